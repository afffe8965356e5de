//! The watershed of a relief, from its maxima that are deep enough.

mod basins;
mod device;
mod slopes;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use hetra::devices::{DeviceError, Program, Queue};
use hetra::{Buffer, Linear, OnDevice};

use self::basins::Basins;
use self::slopes::Slopes;
use super::segments::{find_root, paint};
use super::{SmoothDistance, scratch};
use crate::image::Image;
use crate::mask::ones;
use crate::ops::{ParameterError, check_length};

pub(super) static WATERSHED: Program = Program::new(
    "watershed",
    &[
        include_str!("forest.cl"),
        include_str!("watershed/climb.cl"),
        include_str!("watershed/merge.cl"),
        include_str!("watershed/paint.cl"),
    ],
);

/// Divides the pixels of nonzero height into objects, one for each maximum deeper than a limit.
///
/// Of two pixels with equal heights, the earlier in row order counts as higher. Taken from the
/// highest to the lowest, a pixel joins the object of its highest 8-neighbour, or starts one if
/// no neighbour is higher. Then, for each higher neighbour in row order, the neighbour's object
/// merges with the pixel's if either rises no more than the limit above the pixel.
///
/// So objects are 8-connected, and every connected clump is divided whatever lies outside it.
#[derive(Clone, Copy, Debug)]
pub struct Watershed {
    depth: u16,
}

impl Watershed {
    /// Keeps apart the maxima that rise more than `depth` pixels above the pass between them, on
    /// the scale of [`SmoothDistance`].
    pub fn new(depth: f64) -> Result<Self, ParameterError> {
        check_length("depth of maxima", depth, 255.0)?;
        Ok(Self { depth: (depth * f64::from(SmoothDistance::UNITS_PER_PIXEL)).round() as u16 })
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Linear {
        scratch(16)
    }

    /// The label image of `heights`.
    pub fn apply(&self, heights: &Image<u16>) -> Image<u32> {
        dispatch!(Level::new(), simd => divide(simd, heights, self.depth))
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        scratch(12)
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        heights: &OnDevice<Image<u16>>,
    ) -> Result<OnDevice<Image<u32>>, DeviceError> {
        device::divide(queue, heights, self.depth.into())
    }
}

/// Follows the steepest ascent to basins, and merges those at the saddles alone.
///
/// That is enough: neighbours that touch each other have met higher up, where whatever was
/// shallow enough to merge did so.
#[simd]
fn divide<S: Simd>(simd: S, heights: &Image<u16>, depth: u16) -> Image<u32> {
    let slopes = Slopes::new(simd, heights);
    let basins = Basins::new(simd, heights, &slopes);
    let objects = merge(simd, heights, &slopes, &basins, depth);
    let (objects, basin_of) = (&*objects, &*basins.of_segment);
    paint(simd, &slopes.foreground, &basins.segments, objects.len(), |segment| {
        objects[Basins::number(basin_of[segment])]
    })
}

/// For each basin, the one that holds its object's highest pixel.
#[simd]
fn merge<S: Simd>(
    _: S,
    heights: &Image<u16>,
    slopes: &Slopes,
    basins: &Basins,
    depth: u16,
) -> Buffer<u32> {
    let (width, pixels, peaks) = (heights.width(), heights.pixels(), &*basins.peak_heights);
    let mut objects = Buffer::<u32>::for_overwrite(peaks.len());
    let parents = &mut *objects;
    parents.iter_mut().zip(0..).for_each(|(parent, basin)| *parent = basin);

    for &saddle in saddles_from_the_top(heights, slopes).iter() {
        let pixel = saddle as u32 as usize;
        let (x, y, level) = (pixel % width, pixel / width, pixels[pixel]);
        let mut own = find_root(parents, basins.at(x, y));
        for v in y.saturating_sub(1)..heights.height().min(y + 2) {
            for u in x.saturating_sub(1)..width.min(x + 2) {
                let neighbour = v * width + u;
                if (pixels[neighbour], Reverse(neighbour)) <= (level, Reverse(pixel)) {
                    continue;
                }
                let other = find_root(parents, basins.at(u, v));
                let [lower, higher] =
                    if peaks[own] < peaks[other] { [own, other] } else { [other, own] };
                if peaks[lower] - level <= depth {
                    parents[lower] = higher as u32;
                    own = higher;
                }
            }
        }
    }
    for basin in 0..parents.len() {
        parents[basin] = find_root(parents, basin) as u32;
    }
    objects
}

/// The saddles in descending order, with each one's pixel index in the low 32 bits.
#[inline(always)]
fn saddles_from_the_top(heights: &Image<u16>, slopes: &Slopes) -> Buffer<u64> {
    let count = slopes.saddles.pixels().iter().map(|word| word.count_ones() as usize).sum();
    let mut saddles = Buffer::for_overwrite(count);
    let mut slots = saddles.iter_mut();
    for (y, row) in slopes.saddles.rows().enumerate() {
        for (column, &word) in row.iter().enumerate() {
            for (bit, slot) in ones(word).zip(&mut slots) {
                let pixel = y * heights.width() + column * 64 + bit;
                *slot = u64::from(!heights.pixels()[pixel]) << 32 | pixel as u64;
            }
        }
    }
    saddles.sort_unstable();
    saddles
}
