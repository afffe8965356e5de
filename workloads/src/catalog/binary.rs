//! The operations on masks and labels.

use hetra::Linear;

use super::{Catalog, HEIGHT_BYTES, MASK_BYTES, pixel_operation};
use crate::image::Image;
use crate::mask::Mask;
use crate::ops::binary::{
    AreaFilter, Connectivity, DistanceTransform, FillHoles, Label, Opening, SmoothDistance,
    Watershed,
};

const LABEL_BYTES: Linear = Linear::per_unit(4.0);

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("fill_holes", |settings, _| {
        let fill = FillHoles::new(settings.optional_whole_length("largest")?);
        Ok(pixel_operation!("fill_holes", fill, |mask: Mask|,
            ns: 0.3, speedup: 5.0, bytes: MASK_BYTES))
    });
    catalog.register("open_mask", |settings, _| {
        let open = Opening::new(settings.whole_length("radius")?)?;
        Ok(pixel_operation!("open_mask", open, |mask: Mask|,
            ns: 0.05, speedup: 10.0, bytes: MASK_BYTES))
    });
    catalog.register("area_filter", |settings, _| {
        let filter = AreaFilter::new(settings.area("min_area")?);
        Ok(pixel_operation!("area_filter", filter, |mask: Mask|,
            ns: 0.2, speedup: 5.0, bytes: MASK_BYTES))
    });
    catalog.register("label", |settings, _| {
        let connectivity = match settings.optional("connectivity")? {
            Some(4u32) => Connectivity::Four,
            Some(8) | None => Connectivity::Eight,
            Some(other) => return Err(format!("`connectivity` is 4 or 8, not {other}").into()),
        };
        Ok(pixel_operation!("label", Label::new(connectivity), |mask: Mask|,
            ns: 0.4, speedup: 6.0, bytes: LABEL_BYTES))
    });
    catalog.register("distance", |settings, _| {
        let distance = DistanceTransform::new(settings.whole_length("limit")?)?;
        Ok(pixel_operation!("distance", distance, |mask: Mask|,
            ns: 0.4, speedup: 10.0, bytes: HEIGHT_BYTES))
    });
    catalog.register("smooth_distance", |settings, _| {
        let smooth = SmoothDistance::new(settings.length("sigma")?)?;
        Ok(pixel_operation!("smooth_distance", smooth, |squares: Image<u16>|,
            ns: 0.4, speedup: 20.0, bytes: HEIGHT_BYTES))
    });
    catalog.register("watershed", |settings, _| {
        let watershed = Watershed::new(settings.length("depth")?)?;
        Ok(pixel_operation!("watershed", watershed, |heights: Image<u16>|,
            ns: 1.5, speedup: 6.0, bytes: LABEL_BYTES))
    });
}
