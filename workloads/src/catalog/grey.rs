//! The operations on colour and grey images.

use hetra::devices::Queue;
use hetra::{BoxError, Linear, OnDevice, Operation};

use super::{Catalog, HEIGHT_BYTES, Reach, cost, pixel_operation};
use crate::image::{Image, Rgb};
use crate::ops::grey::{
    Carve, Deconvolve, Gradient, Histogram, Open, Reconstruct, ReconstructWithin, Smooth,
    TissueHistogram, subtract, suppress, threshold,
};
use crate::recipe::{Area, Settings};

type Grey = Image<u8>;

const GREY_BYTES: Linear = Linear::per_unit(1.0);

pub(super) fn stains(settings: &mut Settings) -> Result<Deconvolve, BoxError> {
    Ok(Deconvolve::new(settings.get("stain")?, settings.get("counterstain")?)?)
}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("deconvolve", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        Ok(pixel_operation!("deconvolve", stains(settings)?, |image: Image<Rgb>|,
            cost: cost::DECONVOLVE, bytes: GREY_BYTES))
    });
    catalog.register("smooth", |settings, context| {
        let smooth = Smooth::new(settings.length("sigma")?)?;
        context.set_reach(Reach::Pixels(smooth.reach()));
        Ok(pixel_operation!("smooth", smooth, |image: Grey|,
            cost: cost::smooth(smooth.reach()), bytes: GREY_BYTES))
    });
    catalog.register("open", |settings, context| {
        let open = Open::new(settings.whole_length("radius")? as usize)?;
        context.set_reach(Reach::Pixels(open.reach()));
        Ok(pixel_operation!("open", open, |image: Grey|,
            cost: cost::open(open.reach()), bytes: GREY_BYTES))
    });
    catalog.register("reconstruct", |settings, context| {
        Ok(match settings.optional_whole_length("reach")? {
            Some(reach) => {
                let within = ReconstructWithin::new(reach as usize)?;
                context.set_reach(Reach::Pixels(within.reach()));
                pixel_operation!("reconstruct", within, |marker: Grey, ceiling: Grey|,
                    cost: cost::reconstruct_within(within.reach()), bytes: GREY_BYTES)
            }
            None => pixel_operation!("reconstruct", Reconstruct, |marker: Grey, ceiling: Grey|,
                cost: cost::RECONSTRUCT, bytes: GREY_BYTES),
        })
    });
    catalog.register("gradient", |_, context| {
        context.set_reach(Reach::Pixels(Gradient.reach()));
        Ok(pixel_operation!("gradient", Gradient, |image: Grey|,
            cost: cost::GRADIENT, bytes: GREY_BYTES))
    });
    catalog.register("carve", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let depth = settings.get::<Area>("depth")?.exact_pixels(settings.mpp());
        Ok(carve(Carve::new(depth)?, settings.get("level")?))
    });
    catalog.register("subtract", |_, _| Ok(subtract().operation("subtract")?));
    catalog.register("suppress", |settings, _| {
        Ok(suppress(settings.get("share")?)?.operation("suppress")?)
    });
    catalog.register("threshold", |settings, _| {
        Ok(threshold(settings.get("level")?).operation("threshold")?)
    });
    catalog.register("histogram", |_, _| Ok(histogram()));
}

fn carve(carve: Carve, level: u8) -> Operation<(Image<u16>, Grey), Image<u16>> {
    let on_cpu = move |heights: &Image<u16>, edges: &Grey| carve.apply(heights, edges, level);
    cost::CARVE
        .of(Operation::new("carve", on_cpu))
        .on_device(
            move |queue: &mut Queue, heights: &OnDevice<Image<u16>>, edges: &OnDevice<Grey>| {
                carve.apply_on_device(queue, heights, edges, level)
            },
        )
        .output_bytes(HEIGHT_BYTES)
}

fn histogram() -> Operation<(Grey, Image<Rgb>), Histogram> {
    let on_cpu = |values: &Grey, colours: &Image<Rgb>| {
        TissueHistogram.apply(values, colours, values.dimensions().into())
    };
    cost::HISTOGRAM
        .of(Operation::new("histogram", on_cpu))
        .on_device(|queue: &mut Queue, values: &OnDevice<Grey>, colours: &OnDevice<Image<Rgb>>| {
            TissueHistogram.apply_on_device(queue, values, colours, values.header.into())
        })
        .output_bytes(Linear::fixed(size_of::<[u32; 256]>() as f64))
}
