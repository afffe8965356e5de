//! Reading a tile's pixels.

use hetra::{BoxError, Linear, Operation, Skip};

use super::Catalog;
use crate::image::{Image, Rgb, Tile};
use crate::ops::grey::{Deconvolve, is_glass};
use crate::recipe::Settings;

/// A pipeline's rule for tiles in which it can find nothing.
pub(crate) struct Glass {
    stain: Deconvolve,
    contrast: u8,
}

impl Glass {
    pub(crate) fn new(settings: &mut Settings) -> Result<Self, BoxError> {
        Ok(Self { stain: super::grey::stains(settings)?, contrast: settings.get("contrast")? })
    }

    fn covers(&self, tile: &Tile, pixels: &Image<Rgb>) -> bool {
        // The first tile always runs, so that a slide of bare glass still gets its columns.
        (tile.core.x, tile.core.y) != (0, 0) && is_glass(pixels, &self.stain, self.contrast)
    }
}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("read", |_, context| {
        let (slide, glass) = (context.slide.clone(), context.glass.clone());
        let read = move |tile: &Tile| {
            let pixels = slide.read(tile.window)?;
            match &glass {
                Some(glass) if glass.covers(tile, &pixels) => Err(BoxError::from(Skip)),
                _ => Ok(pixels),
            }
        };
        Ok(Operation::fallible("read", read)
            .cpu_time(Linear::per_unit(2.0))
            .output_bytes(Linear::per_unit(3.0))
            .host_scratch(Linear::fixed(context.slide.scratch_bytes() as f64)))
    });
}
