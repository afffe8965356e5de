//! Grey images: reading one as a plane, and counting its levels.

use hetra::{BoxError, Linear, Operation};

use super::{Catalog, Reach};
use crate::image::{Image, Tile};
use crate::ops::grey::Histogram;
use crate::recipe::Settings;

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("read_grey", |settings, context| {
        context.set_reach(Reach::Pixels(0));
        let slide = context.slide.clone();
        // A plan cannot know the image, so it takes the bits that the settings suggest.
        let suggested = if settings.optional::<u32>("white")?.is_some() { 16 } else { 8 };
        let bits = if slide.is_stand_in() { suggested } else { slide.grey_bits()? };
        let scale = scale(settings, bits)?;
        let read = move |tile: &Tile| -> Result<_, BoxError> {
            let stored = slide.read_grey(tile.window)?;
            let mut plane = Image::for_overwrite(stored.dimensions());
            for (level, &stored) in plane.pixels_mut().iter_mut().zip(stored.pixels()) {
                *level = scale[stored as usize];
            }
            Ok(plane)
        };
        Ok(Operation::fallible("read", read)
            .cpu_time(Linear::per_unit(3.0))
            .output_bytes(Linear::per_unit(1.0))
            .host_scratch(Linear::per_unit(4.0).plus(context.slide.scratch_bytes() as f64)))
    });
    catalog.register("grey_histogram", |_, _| {
        let count = |plane: &Image<u8>| {
            let mut counts = [0; 256];
            plane.pixels().iter().for_each(|&level| counts[usize::from(level)] += 1);
            Histogram::from(counts)
        };
        Ok(Operation::new("grey_histogram", count)
            .output_bytes(Linear::fixed(size_of::<[u32; 256]>() as f64)))
    });
}

/// The level for each stored value. Cameras put 10 to 16 bits in 16, so there `white` has no default.
fn scale(settings: &mut Settings, bits: usize) -> Result<Vec<u8>, BoxError> {
    let brightest = (1 << bits) - 1;
    let black: u32 = settings.optional("black")?.unwrap_or(0);
    let white = settings.optional("white")?.or((bits == 8).then_some(brightest)).ok_or(
        "the image has 16 bits, so `white` must say which value becomes level 255, \
         such as 4095 for a 12-bit camera",
    )?;
    if black >= white || white > brightest {
        let rule = format!("`black` must be below `white`, and that at most {brightest}");
        return Err(
            format!("the image has {bits} bits, so {rule}; they are {black} and {white}").into()
        );
    }
    let range = white - black;
    let level =
        |stored: u32| (((stored.clamp(black, white) - black) * 255 + range / 2) / range) as u8;
    Ok((0..=brightest).map(level).collect())
}
