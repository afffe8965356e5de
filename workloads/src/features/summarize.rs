//! Reduces the pixels under each object to a record, by way of their histogram.

pub(super) mod device;
#[cfg(test)]
mod tests;

use std::hint::black_box;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use hetra::{Buffer, Data, Linear, Portable};

use super::histogram::Histogram;
use super::objects::{Layout, Objects, Run};
use super::per_object;
use super::summaries::{Summaries, Summary};
use crate::image::{Dimensions, Image};
use crate::ops::grey::Deconvolve;

/// Pixels are copied this many at a time, and those past the run's end are overwritten.
const PIECE: usize = 64;
/// An object with more pixels than this is counted in several goes.
const BATCH: usize = 4096;
/// Rows are fetched this far below the object in hand, so that fetches are few and long.
const ROWS_AHEAD: usize = 32;

/// Summarizes one plane under each object. It needs no scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct Summarize {
    /// Pixels of this level or more are counted as edges.
    edge_level: u32,
}

impl Summarize {
    /// The usual slope for [`Self::gradient`], in optical density a micron.
    pub const EDGE_SLOPE: f64 = 0.4;

    /// For a stain.
    pub fn intensity() -> Self {
        Self { edge_level: 256 }
    }

    /// For a stain's [`Gradient`](crate::ops::grey::Gradient), with pixels `mpp` microns wide. Those
    /// where the optical density changes by `edge_slope` a micron or more are edges.
    pub fn gradient(edge_slope: f64, mpp: f64) -> Self {
        // The allowance keeps a slope that is a whole number of levels from rounding up past it.
        Self { edge_level: ((edge_slope / slope_per_level(mpp) - 1e-9).ceil() as u32).min(256) }
    }

    /// A record for each object, from a plane of the objects' window.
    ///
    /// # Panics
    ///
    /// If there are objects and the plane is not the size of their window.
    pub fn apply(&self, objects: &Objects, plane: &Image<u8>) -> Summaries {
        check_plane(&objects.header(), plane.dimensions());
        let mut records = Buffer::for_overwrite(objects.len());
        dispatch!(Level::new(), simd => {
            summarize_all(simd, objects, plane, self.edge_level, &mut records);
        });
        Summaries { tile_size: objects.size(), records }
    }

    /// The most that the result takes, on the host or a device, for objects of `min_area` or more.
    pub fn output_memory(min_area: u32) -> Linear {
        per_object(size_of::<Summary>(), min_area)
    }
}

/// The optical density a micron that a level of gradient stands for. A gradient's level is the
/// change in the stain's over two pixels.
pub(super) fn slope_per_level(mpp: f64) -> f64 {
    1.0 / (2.0 * mpp * Deconvolve::LEVELS_PER_DENSITY)
}

fn check_plane(layout: &Layout, plane: Dimensions) {
    let window = layout.tile.window.dimensions();
    assert!(layout.objects == 0 || plane == window, "the plane must cover the objects' window");
}

#[simd]
fn summarize_all<S: Simd>(
    simd: S,
    objects: &Objects,
    plane: &Image<u8>,
    edge_level: u32,
    records: &mut [Summary],
) {
    let (pixels, width) = (plane.pixels(), plane.width());
    let mut histogram = Histogram::new();
    let mut levels = [0; BATCH + PIECE];
    let mut warm = 0;
    for (runs, record) in objects.runs().zip(records) {
        let (top, bottom) = (runs[0].y as usize, runs[runs.len() - 1].y as usize + 1);
        if bottom > warm {
            let rows = warm.max(top)..plane.height().min(bottom + ROWS_AHEAD);
            warm = rows.end;
            pull_into_cache(&pixels[rows.start * width..rows.end * width]);
        }
        // Runs are short and of any length. Joined end to end, they cost no mispredicted branches.
        let mut len = 0;
        for &Run { start, end, y } in runs {
            let row = y as usize * width;
            let (mut at, end) = (row + usize::from(start), row + usize::from(end));
            while at < end {
                match pixels.get(at..at + PIECE) {
                    Some(piece) => levels[len..][..PIECE].copy_from_slice(piece),
                    None => copy_last(&pixels[at..], &mut levels[len..]),
                }
                len += (end - at).min(PIECE);
                at += PIECE;
                if len >= BATCH {
                    histogram.add(simd, &levels[..len]);
                    len = 0;
                }
            }
        }
        histogram.add(simd, &levels[..len]);
        *record = histogram.drain(simd, edge_level);
    }
}

/// Whole rows stream from memory several times faster than an object's scattered lines arrive.
fn pull_into_cache(pixels: &[u8]) {
    black_box(pixels.iter().step_by(64).fold(0, |seen, pixel| seen | pixel));
}

/// Out of line, lest the compiler merge it with the usual copy into one of unknown length.
#[cold]
#[inline(never)]
fn copy_last(pixels: &[u8], levels: &mut [u8]) {
    levels[..pixels.len()].copy_from_slice(pixels);
}
