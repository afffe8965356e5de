//! The operations that take channels apart, and that grow and combine masks.

use hetra::devices::Queue;
use hetra::{Linear, OnDevice, Operation};

use super::{Catalog, MASK_BYTES, Reach, cost, pixel_operation};
use crate::image::{Image, Rgb};
use crate::mask::Mask;
use crate::ops::binary::{Combine, Dilation};
use crate::ops::grey::{Darkness, Open};
use crate::ops::pixel_test::{ColourRatio, Unlabelled};

/// As [`pixel_operation`], for one input and no scratch memory.
macro_rules! point_operation {
    ($name:literal, $op:expr, $type:ty, cost: $cost:expr, bytes: $bytes:expr) => {{
        let op = $op;
        $cost
            .of(Operation::new($name, move |input: &$type| op.apply(input)))
            .on_device(move |queue: &mut Queue, input: &OnDevice<$type>| {
                op.apply_on_device(queue, input)
            })
            .output_bytes($bytes)
    }};
}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("darkness", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let darkness = Darkness(settings.get("channel")?);
        Ok(point_operation!("darkness", darkness, Image<Rgb>,
            cost: cost::DARKNESS, bytes: Linear::per_unit(1.0)))
    });
    catalog.register("colour_ratio", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let (channel, other) = (settings.get("channel")?, settings.get("over")?);
        let ratio = ColourRatio::new(channel, other, settings.get("above")?)?;
        Ok(point_operation!("colour_ratio", ratio, Image<Rgb>,
            cost: cost::COLOUR_RATIO, bytes: MASK_BYTES))
    });
    catalog.register("unlabelled", |_, context| {
        context.set_reach(Reach::Pixels(0));
        Ok(point_operation!("unlabelled", Unlabelled, Image<u32>,
            cost: cost::UNLABELLED, bytes: MASK_BYTES))
    });
    catalog.register("open_octagon", |settings, context| {
        let (radius, diagonal) =
            (settings.whole_length("radius")?, settings.whole_length("diagonal")?);
        let open = Open::octagon(radius as usize, diagonal as usize)?;
        context.set_reach(Reach::Pixels(open.reach()));
        Ok(pixel_operation!("open_octagon", open, |image: Image<u8>|,
            cost: cost::open(open.reach()), bytes: Linear::per_unit(1.0)))
    });
    catalog.register("dilate_mask", |settings, context| {
        let radius = settings.whole_length("radius")?;
        let dilation = Dilation::new(radius)?;
        context.set_reach(Reach::Pixels(radius as usize));
        Ok(pixel_operation!("dilate_mask", dilation, |mask: Mask|,
            cost: cost::mask_morphology(radius, 1), bytes: MASK_BYTES))
    });
    for (name, combine, cost, reach) in [
        ("intersect", Combine::Intersect, cost::COMBINE_MASKS, Reach::Pixels(0)),
        ("exclude", Combine::Exclude, cost::COMBINE_MASKS, Reach::Pixels(0)),
        ("keep_seeded", Combine::KeepSeeded, cost::COMPONENTS, Reach::Unbounded),
    ] {
        catalog.register(name, move |_, context| {
            context.set_reach(reach);
            Ok(pixel_operation!(name, combine, |mask: Mask, other: Mask|,
                cost: cost, bytes: MASK_BYTES))
        });
    }
}
