//! The watershed of a relief, from its maxima that are deep enough.

mod basins;
mod device;
mod saddle;
mod slopes;
#[cfg(test)]
mod tests;
mod window;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use hetra::devices::{DeviceError, Program, Queue};
use hetra::{Buffer, Linear, OnDevice};

use self::basins::Basins;
use self::saddle::{Saddle, neighbour};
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
/// Of two pixels with equal heights, the earlier in row order counts as higher. Every pixel joins
/// its highest 8-neighbour, if that is higher. At a *saddle* the higher neighbours fall into groups
/// that do not touch, and each lies on a *summit*: the connected pixels that are higher than the
/// saddle. A saddle joins every neighbour on a minor summit, and the highest of the others.
///
/// A summit is *minor* if it rises no more than the depth above the saddle, stays within a radius
/// of it along each axis, and has at most [`Self::MOST_SUMMIT_PIXELS`]. So objects are 8-connected,
/// and whether two pixels join is settled near them, however large their clump is.
#[derive(Clone, Copy, Debug)]
pub struct Watershed {
    depth: u16,
    summit_radius: u8,
}

impl Watershed {
    /// The area of the largest minor summit, which bounds the work at a saddle. As in `merge.cl`.
    pub const MOST_SUMMIT_PIXELS: usize = 128;

    /// Keeps apart the maxima that rise more than `depth` pixels above the pass between them, on
    /// the scale of [`SmoothDistance`], or that spread more than `summit_radius` pixels from it.
    pub fn new(depth: f64, summit_radius: u32) -> Result<Self, ParameterError> {
        check_length("depth of maxima", depth, 255.0)?;
        Ok(Self {
            depth: (depth * f64::from(SmoothDistance::UNITS_PER_PIXEL)).round() as u16,
            summit_radius: summit_radius.min(Self::MOST_SUMMIT_PIXELS as u32) as u8,
        })
    }

    /// How far from an object a height can still change it.
    pub fn reach(&self) -> usize {
        // A saddle beside the object explores a summit, and the pixels around that.
        usize::from(self.summit_radius) + 2
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Linear {
        scratch(16)
    }

    /// The label image of `heights`.
    pub fn apply(&self, heights: &Image<u16>) -> Image<u32> {
        dispatch!(Level::new(), simd => divide(simd, heights, *self))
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
        device::divide(queue, heights, *self)
    }
}

/// Follows the steepest ascent to basins, and merges those at the saddles.
#[simd]
fn divide<S: Simd>(simd: S, heights: &Image<u16>, limits: Watershed) -> Image<u32> {
    let slopes = Slopes::new(simd, heights);
    let basins = Basins::new(simd, heights, &slopes);
    let objects = merge(simd, heights, &slopes, &basins, limits);
    let (objects, basin_of) = (&*objects, &*basins.of_segment);
    paint(simd, &slopes.foreground, &basins.segments, objects.len(), |segment| {
        objects[Basins::number(basin_of[segment])]
    })
}

/// For each basin, the one that stands for its object.
#[simd]
fn merge<S: Simd>(
    simd: S,
    heights: &Image<u16>,
    slopes: &Slopes,
    basins: &Basins,
    limits: Watershed,
) -> Buffer<u32> {
    let peaks = &*basins.peak_heights;
    let mut objects = Buffer::<u32>::for_overwrite(peaks.len());
    let parents = &mut *objects;
    parents.iter_mut().zip(0..).for_each(|(parent, basin)| *parent = basin);

    let mut patch = [[0; _]; _];
    for (y, row) in slopes.saddles.rows().enumerate() {
        for (column, &word) in row.iter().enumerate() {
            for x in ones(word).map(|bit| column * 64 + bit) {
                let saddle = Saddle::new(heights, [x, y], &mut patch);
                let own = find_root(parents, basins.at([x, y]));
                // The height that a neighbour climbs to spares exploring most summits.
                let (mut basin_of, mut shallow, mut apart) = ([0; 9], 0, 0);
                for cell in ones(saddle.higher().into()) {
                    let basin = basins.at(neighbour([x, y], cell));
                    shallow |= u16::from(peaks[basin] - saddle.level() <= limits.depth) << cell;
                    apart |= u16::from(parents[basin] as usize != own) << cell;
                    basin_of[cell] = basin;
                }
                // With no minor summit it joins only its highest neighbour, as every pixel does.
                if shallow != 0 && apart != 0 {
                    for cell in ones(saddle.joined(simd, apart, shallow, limits).into()) {
                        parents[find_root(parents, basin_of[cell])] = own as u32;
                    }
                }
            }
        }
    }
    for basin in 0..parents.len() {
        parents[basin] = find_root(parents, basin) as u32;
    }
    objects
}
