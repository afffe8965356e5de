//! Morphological reconstruction of limited reach.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use hetra::devices::{DeviceError, Queue};
use hetra::{Linear, OnDevice};

use super::dealt_row::{DealtRow, WIDEST_SPAN};
use super::stencil::Strip;
use super::wavefront::{HALO, Wavefront};
use crate::image::Image;
use crate::ops::{ParameterError, check_length};

/// Dilations done in one pass over the image. Their rows must fit in the first-level cache.
const STEPS_PER_PASS: usize = 16;
/// For each step, its last two inputs and a row of the ceiling.
const STORED_ROWS: usize = 3 * STEPS_PER_PASS;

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
    pub const LARGEST_REACH: usize = 2048;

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
    pub fn host_scratch(&self) -> Linear {
        Linear::per_unit(1.0).plus((STORED_ROWS * WIDEST_SPAN) as f64)
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        Wavefront::SCRATCH
    }

    /// The grown marker.
    ///
    /// # Panics
    ///
    /// If the images differ in size.
    pub fn apply(&self, marker: &Image<u8>, ceiling: &Image<u8>) -> Image<u8> {
        self.apply_at(Level::new(), marker, ceiling)
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        marker: &OnDevice<Image<u8>>,
        ceiling: &OnDevice<Image<u8>>,
    ) -> Result<OnDevice<Image<u8>>, DeviceError> {
        let mut wavefront = Wavefront::new(queue, marker, ceiling)?;
        for done in (0..self.reach.max(1)).step_by(HALO) {
            wavefront.advance(queue, HALO.min(self.reach - done))?;
        }
        Ok(wavefront.into_image())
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
    let mut result = Image::for_overwrite(marker.dimensions());
    for strip in Strip::cover(marker.width(), DealtRow::<S, S::u8s>::SPAN, steps) {
        let mut stored = [DealtRow::<S, S::u8s>::zeros(simd); STORED_ROWS];
        let (ceilings, inputs) = stored.split_at_mut(STEPS_PER_PASS);
        let (inputs, _) = inputs.as_chunks_mut::<2>();
        for y in 0..marker.height() + steps {
            let new_ceiling = DealtRow::read(simd, ceiling, &strip, y as isize, 0);
            let mut row = DealtRow::read(simd, marker, &strip, y as isize, 0).min(new_ceiling);
            for (step, last_two) in inputs[..steps].iter_mut().enumerate() {
                let upright = last_two[0].max(last_two[1]).max(row);
                last_two[y % 2] = row;
                let ceiling = ceilings[y.wrapping_sub(step + 1) % STEPS_PER_PASS];
                row = upright.left().max(upright).max(upright.right()).min(ceiling);
            }
            ceilings[y % STEPS_PER_PASS] = new_ceiling;
            if let Some(y) = y.checked_sub(steps) {
                row.write(&mut result, &strip, y);
            }
        }
    }
    result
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

#[cfg(test)]
mod conformance {
    use super::*;
    use crate::testing::each_queue;
    use crate::testing::grey::{assert_on_device, markers_and_ceilings_for};

    #[test]
    fn devices_agree_with_the_cpu() {
        each_queue(|queue| {
            for reach in [0, 5, 16, 70] {
                let within = ReconstructWithin::new(reach).unwrap();
                for (marker, ceiling) in markers_and_ceilings_for(queue) {
                    assert_on_device(
                        queue,
                        [&marker, &ceiling],
                        &within.apply(&marker, &ceiling),
                        |queue, [marker, ceiling]| within.apply_on_device(queue, marker, ceiling),
                    );
                }
            }
        });
    }
}
