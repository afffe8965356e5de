//! Reading a tile's pixels, unless it is glass.

use hetra::{BoxError, Linear, Operation, Skip};

use super::{Catalog, Reach};
use crate::image::{Image, Rect, Rgb, Tile};
use crate::ops::grey::{Deconvolve, has_only_specks, is_flat, is_glass};
use crate::recipe::{Area, Settings};
use crate::slide::{Level, Slide};

/// The side of a coarse pixel, over that of a square as large as the smallest object. Wherever such
/// an object lies, it then fills over two fifths of one coarse pixel.
const COARSE_SIDE: f64 = 0.75;

/// A larger object may be narrow, so coarse pixels are never wider than this, in microns.
const WIDEST_COARSE_PIXEL: f64 = 2.2;

/// Coarse pixels may vary by this part of the contrast. It is less than two fifths, to allow for
/// what a level loses to JPEG.
const COARSE_CONTRAST_DIVISOR: u8 = 4;

/// A pipeline's rule for tiles in which it can find nothing.
pub(crate) struct Glass {
    stain: Deconvolve,
    contrast: u8,
    /// The most pixels each way that may be averaged without hiding an object.
    coarseness: f64,
    /// One tile always runs, so that a slide of bare glass still gets its columns.
    spared: Rect,
}

impl Glass {
    pub(crate) fn new(settings: &mut Settings, spared: Rect) -> Result<Self, BoxError> {
        let mpp = settings.mpp();
        let smallest = settings.optional::<Area>("min_area")?.map_or(0, |area| area.pixels(mpp));
        Ok(Self {
            stain: super::grey::stains(settings)?,
            contrast: settings.get("contrast")?,
            coarseness: (COARSE_SIDE * f64::from(smallest).sqrt()).min(WIDEST_COARSE_PIXEL / mpp),
            spared,
        })
    }

    fn level<'a>(&self, slide: &'a Slide) -> Option<&'a Level> {
        slide.levels().iter().rfind(|level| level.downsample().round() <= self.coarseness)
    }

    /// A level that cannot be read shows nothing.
    fn shows_in_pyramid(&self, slide: &Slide, window: Rect) -> bool {
        let Some(level) = self.level(slide) else { return false };
        let mut unreadable = false;
        let pieces = level.pieces(level.covering(window)).inspect(|p| unreadable |= p.is_err());
        let pieces = pieces.map_while(|piece| Some(piece.ok()?.1));
        is_flat(pieces, &self.stain, self.contrast / COARSE_CONTRAST_DIVISOR) && !unreadable
    }

    fn shows_in(&self, pixels: &Image<Rgb>) -> bool {
        is_glass(pixels, &self.stain, self.contrast)
            || self.coarseness >= 2.0
                && has_only_specks(pixels, &self.stain, self.contrast, self.coarseness as u8)
    }
}

pub(super) fn register(catalog: &mut Catalog) {
    catalog.register("read", |_, context| {
        context.set_reach(Reach::Pixels(0));
        let (slide, glass) = (context.slide.clone(), context.glass.clone());
        let level = glass.as_ref().and_then(|glass| glass.level(&slide));
        let scratch = slide.scratch_bytes().max(level.map_or(0, Level::scratch_bytes));
        let read = move |tile: &Tile| {
            let glass = glass.as_ref().filter(|glass| glass.spared != tile.core);
            if glass.is_some_and(|glass| glass.shows_in_pyramid(&slide, tile.window)) {
                return Err(BoxError::from(Skip));
            }
            let pixels = slide.read(tile.window)?;
            if glass.is_some_and(|glass| glass.shows_in(&pixels)) {
                return Err(Skip.into());
            }
            Ok(pixels)
        };
        Ok(Operation::fallible("read", read)
            .cpu_time(Linear::per_unit(2.0))
            .output_bytes(Linear::per_unit(3.0))
            .host_scratch(Linear::fixed(scratch as f64)))
    });
}
