//! Morphological reconstruction of limited reach.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::stencil::{Border, LANES, Strip};
use super::{ParameterError, Scratch, check_length};
use crate::image::Image;

/// Dilations done in one pass over the image. Their rows must fit in the first-level cache.
const STEPS_PER_PASS: usize = 16;
/// Vectors in one row of a strip, which stays in registers from one dilation to the next.
const VECTORS: usize = 8;

type Row<S> = [<S as Simd>::u8s; VECTORS];

/// A fixed number of geodesic dilations: grows a marker under a ceiling, a pixel at a time.
///
/// The marker is first lowered to the ceiling. Each step then gives a pixel the highest value in
/// its 3 x 3 neighbourhood, or its ceiling if that is lower. Unlike with
/// [`Reconstruct`](super::Reconstruct), tiles with a halo give exactly the untiled result.
#[derive(Clone, Copy, Debug)]
pub struct ReconstructWithin {
    reach: usize,
}

impl ReconstructWithin {
    /// The largest reach.
    pub const LARGEST_REACH: usize = 1024;

    /// A reconstruction that stops after `reach` dilations.
    pub fn new(reach: usize) -> Result<Self, ParameterError> {
        check_length("reconstruction's reach", reach as f64, Self::LARGEST_REACH as f64)?;
        Ok(Self { reach })
    }

    /// How far the result looks, in the marker and in the ceiling.
    pub fn reach(&self) -> usize {
        self.reach
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Scratch {
        Scratch { fixed: 0, per_pixel: 1 }
    }

    /// The grown marker.
    ///
    /// # Panics
    ///
    /// If the images differ in size.
    pub fn apply(&self, marker: &Image<u8>, ceiling: &Image<u8>) -> Image<u8> {
        self.apply_at(Level::new(), marker, ceiling)
    }

    fn apply_at(&self, level: Level, marker: &Image<u8>, ceiling: &Image<u8>) -> Image<u8> {
        assert_eq!(marker.dimensions(), ceiling.dimensions(), "the images differ in size");
        let pass = |marker: &Image<u8>, done: usize| {
            let steps = STEPS_PER_PASS.min(self.reach - done);
            dispatch!(level, simd => dilate(simd, marker, ceiling, steps))
        };
        let later_passes = (STEPS_PER_PASS..self.reach).step_by(STEPS_PER_PASS);
        later_passes.fold(pass(marker, 0), |grown, done| pass(&grown, done))
    }
}

/// Streams rows through all the steps at once. Each step gives out the row above the one it takes.
#[simd]
fn dilate<S: Simd>(simd: S, marker: &Image<u8>, ceiling: &Image<u8>, steps: usize) -> Image<u8> {
    let lanes = S::u8s::LEN;
    let zeros: Row<S> = [S::u8s::splat(simd, 0); VECTORS];
    let mut result = Image::for_overwrite(marker.dimensions());
    for strip in Strip::cover(marker.width(), VECTORS * lanes, steps) {
        let mut last_two_inputs = [[zeros; 2]; STEPS_PER_PASS];
        let mut ceilings = [zeros; STEPS_PER_PASS];
        for y in 0..marker.height() + steps {
            let new_ceiling = load(simd, &strip, ceiling, y);
            let mut row = load(simd, &strip, marker, y);
            for (pixels, &ceiling) in row.iter_mut().zip(&new_ceiling) {
                *pixels = pixels.min(ceiling);
            }
            for (step, inputs) in last_two_inputs[..steps].iter_mut().enumerate() {
                let mut upright = row;
                for (i, maximum) in upright.iter_mut().enumerate() {
                    *maximum = inputs[0][i].max(inputs[1][i]).max(row[i]);
                }
                inputs[y % 2] = row;
                let ceiling = &ceilings[y.wrapping_sub(step + 1) % STEPS_PER_PASS];
                // Wrapping round spoils one more pixel of the margin with each step.
                for (i, pixels) in row.iter_mut().enumerate() {
                    let left = shifted_right::<S>(upright[(i + VECTORS - 1) % VECTORS], upright[i]);
                    let right = upright[i].slide::<1>(upright[(i + 1) % VECTORS]);
                    *pixels = upright[i].max(left).max(right).min(ceiling[i]);
                }
            }
            ceilings[y % STEPS_PER_PASS] = new_ceiling;
            if let Some(y) = y.checked_sub(steps) {
                let mut bytes = [0; VECTORS * LANES];
                for (pixels, bytes) in row.iter().zip(bytes.chunks_exact_mut(lanes)) {
                    pixels.store_slice(bytes);
                }
                let output = &mut result.row_mut(y)[strip.columns.clone()];
                output.copy_from_slice(&bytes[steps..][..output.len()]);
            }
        }
    }
    result
}

#[inline(always)]
fn load<S: Simd>(simd: S, strip: &Strip, image: &Image<u8>, y: usize) -> Row<S> {
    let mut bytes = [0; VECTORS * LANES];
    strip.load(image, y as isize, Border::Constant(0), &mut bytes);
    let mut row = [S::u8s::splat(simd, 0); VECTORS];
    for (pixels, bytes) in row.iter_mut().zip(bytes.chunks_exact(S::u8s::LEN)) {
        *pixels = S::u8s::from_slice(simd, bytes);
    }
    row
}

/// `pixels` moved up a lane, with the last lane of `before` coming in.
#[inline(always)]
fn shifted_right<S: Simd>(before: S::u8s, pixels: S::u8s) -> S::u8s {
    match S::u8s::LEN {
        16 => before.slide::<15>(pixels),
        32 => before.slide::<31>(pixels),
        _ => before.slide::<63>(pixels),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::grey::{geodesic_dilation, markers_and_ceilings, simd_levels};

    #[test]
    fn every_level_agrees_with_repeated_dilation() {
        for (marker, ceiling) in markers_and_ceilings() {
            let mut expected = geodesic_dilation(&marker, &ceiling, 0);
            for reach in 0..=35 {
                for level in simd_levels() {
                    let grown =
                        ReconstructWithin::new(reach).unwrap().apply_at(level, &marker, &ceiling);
                    assert_eq!(grown, expected, "{reach} {level:?}");
                }
                expected = geodesic_dilation(&expected, &ceiling, 1);
            }
        }
    }

    #[test]
    fn refuses_an_oversized_reach() {
        assert!(ReconstructWithin::new(ReconstructWithin::LARGEST_REACH + 1).is_err());
    }
}
