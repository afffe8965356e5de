//! The operations on masks and labels.

use hetra::Linear;

use super::{Catalog, HEIGHT_BYTES, MASK_BYTES, Reach, cost, pixel_operation};
use crate::image::Image;
use crate::mask::Mask;
use crate::ops::binary::{
    AreaFilter, Connectivity, DistanceTransform, FillHoles, Label, Opening, SmoothDistance,
    Watershed,
};

const LABEL_BYTES: Linear = Linear::per_unit(4.0);

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("fill_holes", |settings, context| {
        let largest = settings.optional_whole_length("largest")?;
        let fill = FillHoles::new(largest);
        context.set_reach(largest.map_or(Reach::Unbounded, |side| Reach::Pixels(side as usize)));
        Ok(pixel_operation!("fill_holes", fill, |mask: Mask|,
            cost: cost::COMPONENTS, bytes: MASK_BYTES))
    });
    catalog.register("open_mask", |settings, context| {
        let radius = settings.whole_length("radius")?;
        let open = Opening::new(radius)?;
        context.set_reach(Reach::Pixels(2 * radius as usize));
        Ok(pixel_operation!("open_mask", open, |mask: Mask|,
            cost: cost::mask_morphology(radius, 2), bytes: MASK_BYTES))
    });
    catalog.register("area_filter", |settings, context| {
        let min_area = settings.area("min_area")?;
        let filter = AreaFilter::new(min_area);
        context.set_reach(Reach::Pixels(min_area as usize));
        Ok(pixel_operation!("area_filter", filter, |mask: Mask|,
            cost: cost::COMPONENTS, bytes: MASK_BYTES))
    });
    catalog.register("label", |settings, context| {
        context.set_reach(Reach::Pixels(1));
        let connectivity = match settings.optional("connectivity")? {
            Some(4u32) => Connectivity::Four,
            Some(8) | None => Connectivity::Eight,
            Some(other) => return Err(format!("`connectivity` is 4 or 8, not {other}").into()),
        };
        Ok(pixel_operation!("label", Label::new(connectivity), |mask: Mask|,
            cost: cost::LABEL, bytes: LABEL_BYTES))
    });
    catalog.register("distance", |settings, context| {
        let limit = settings.whole_length("limit")?;
        let distance = DistanceTransform::new(limit)?;
        context.set_reach(Reach::Pixels(limit as usize));
        Ok(pixel_operation!("distance", distance, |mask: Mask|,
            cost: cost::DISTANCE, bytes: HEIGHT_BYTES))
    });
    catalog.register("smooth_distance", |settings, context| {
        let smooth = SmoothDistance::new(settings.length("sigma")?)?;
        context.set_reach(Reach::Pixels(smooth.reach()));
        Ok(pixel_operation!("smooth_distance", smooth, |squares: Image<u16>|,
            cost: cost::SMOOTH_DISTANCE, bytes: HEIGHT_BYTES))
    });
    catalog.register("watershed", |settings, context| {
        let summit_radius = settings.optional_whole_length("summit_radius")?.unwrap_or(u32::MAX);
        let watershed = Watershed::new(settings.length("depth")?, summit_radius)?;
        context.set_reach(Reach::Pixels(watershed.reach()));
        Ok(pixel_operation!("watershed", watershed, |heights: Image<u16>|,
            cost: cost::WATERSHED, bytes: LABEL_BYTES))
    });
}
