//! Morphological reconstruction.
//!
//! Vectorised sweeps down and up the image do nearly all of the work. What they leave is flooded
//! from the highest level down, which visits a pixel at most twice however its path winds.

use std::iter::StepBy;
use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;
use hetra::devices::{DeviceError, Queue};
use hetra::{Buffer, Linear, OnDevice};

use super::stencil::LANES;
use super::wavefront::Wavefront;
use crate::image::Image;
use crate::mask::ones;

/// Sweeping goes on while a round trip changes more than one vector in this many.
const WORTHWHILE_SHARE: usize = 8;
const MOST_ROUND_TRIPS: usize = 16;
/// Around the largest window: two vectors a row, and two rows.
const MOST_WALL_PIXELS: usize = (2 * LANES + 3) * 16_384;
/// On a device: enough dilations to cross a block by a winding path.
const STEPS_PER_PASS: usize = 256;
const PASSES_PER_CHECK: usize = 4;

/// Reconstruction by dilation, 8-connected: grows a marker under a ceiling until nothing changes.
///
/// The marker is first lowered to the ceiling. The reach is unlimited, so a tile's result can
/// differ from the whole image's anywhere; see [`ReconstructWithin`](super::ReconstructWithin).
#[derive(Clone, Copy, Debug)]
pub struct Reconstruct;

impl Reconstruct {
    /// Host memory taken by either form: two walled images with a set of buckets for each, and a
    /// device's three images.
    pub fn host_scratch(&self) -> Linear {
        let walled = 2 * (1 + size_of::<u32>());
        Linear::per_unit((walled + 3) as f64).plus((walled * MOST_WALL_PIXELS) as f64)
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        Wavefront::SCRATCH
    }

    /// The grown marker.
    ///
    /// # Panics
    ///
    /// If the images differ in size, or have nearly 2³² pixels or more.
    pub fn apply(&self, marker: &Image<u8>, ceiling: &Image<u8>) -> Image<u8> {
        reconstruct(Level::new(), marker, ceiling)
    }

    /// [`Self::apply`] on a device.
    ///
    /// A path that winds across the image many times, such as a spiral, leaves a device nothing to
    /// do in parallel. After four crossings the host finishes the work.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        marker: &OnDevice<Image<u8>>,
        ceiling: &OnDevice<Image<u8>>,
    ) -> Result<OnDevice<Image<u8>>, DeviceError> {
        let mut wavefront = Wavefront::new(queue, marker, ceiling)?;
        for _ in 0..wavefront.passes_to_cross() {
            for _ in 0..PASSES_PER_CHECK {
                wavefront.advance(queue, STEPS_PER_PASS)?;
            }
            if wavefront.has_settled(queue)? {
                return Ok(wavefront.into_image());
            }
        }
        let unfinished = wavefront.into_image().download(queue)?;
        let finished = self.apply(&unfinished, &ceiling.download(queue)?);
        OnDevice::upload(queue, &finished)
    }
}

fn reconstruct(level: Level, marker: &Image<u8>, ceiling: &Image<u8>) -> Image<u8> {
    assert_eq!(marker.dimensions(), ceiling.dimensions(), "the images differ in size");
    let mut field = Field::new(marker, ceiling);
    for _ in 0..MOST_ROUND_TRIPS {
        dispatch!(level, simd => field.sweep::<_, true>(simd));
        let changed = dispatch!(level, simd => field.sweep::<_, false>(simd));
        if changed <= field.vectors().len() / WORTHWHILE_SHARE {
            break;
        }
    }
    let seeds = dispatch!(level, simd => field.raise_once(simd));
    field.flood(seeds);
    let mut image = Image::for_overwrite(marker.dimensions());
    let rows = field.values[field.margin()..].chunks_exact(field.stride);
    image.rows_mut().zip(rows).for_each(|(row, grown)| row.copy_from_slice(&grown[..row.len()]));
    image
}

/// The images with walls of zeros between their rows and around them, so that there are no edges.
struct Field {
    values: Buffer<u8>,
    ceilings: Buffer<u8>,
    stride: usize,
}

impl Field {
    fn new(marker: &Image<u8>, ceiling: &Image<u8>) -> Self {
        // An odd number of cache lines keeps the pixels of a column out of each other's sets.
        let stride = ((marker.width() / LANES + 1) | 1) * LANES;
        let len = (marker.height() + 2) * stride + 2 * LANES;
        let mut field = Self { values: Buffer::zeroed(len), ceilings: Buffer::zeroed(len), stride };
        for (y, (marker, ceiling)) in marker.rows().zip(ceiling.rows()).enumerate() {
            let start = field.margin() + y * stride;
            field.ceilings[start..][..ceiling.len()].copy_from_slice(ceiling);
            for (value, (&marker, &ceiling)) in
                field.values[start..].iter_mut().zip(marker.iter().zip(ceiling))
            {
                *value = marker.min(ceiling);
            }
        }
        field
    }

    /// The zeros before the first pixel.
    fn margin(&self) -> usize {
        self.stride + LANES
    }

    /// Where each vector of the rows starts.
    fn vectors(&self) -> StepBy<Range<usize>> {
        (self.margin()..self.values.len() - self.margin()).step_by(LANES)
    }

    /// Carries values down and to the right, or up and to the left. Counts the vectors that changed.
    #[simd]
    fn sweep<S: Simd, const DOWN: bool>(&mut self, simd: S) -> usize {
        let (mut vectors, stride) = (self.vectors(), self.stride);
        let (values, ceilings) = (&mut *self.values, &*self.ceilings);
        let (mut carry, mut changed) = (0, 0);
        while let Some(at) = if DOWN { vectors.next() } else { vectors.next_back() } {
            let (old, limit) = (load(simd, values, at), load(simd, ceilings, at));
            let previous_row = widened(simd, values, if DOWN { at - stride } else { at + stride });
            let new = previous_row.max(old).min(limit);
            let new = if DOWN {
                spread_right(new, limit, carry)
            } else {
                spread_right(new.reverse(), limit.reverse(), carry).reverse()
            };
            carry = new[if DOWN { LANES - 1 } else { 0 }];
            changed += usize::from(new.simd_ne(old).any_true());
            new.store_slice(&mut values[at..at + LANES]);
        }
        changed
    }

    /// Raises every pixel that has a higher neighbour and room to rise, and returns those pixels.
    #[simd]
    fn raise_once<S: Simd>(&mut self, simd: S) -> Buckets {
        let mut raised = Buckets::new(self.values.len());
        let (vectors, stride) = (self.vectors(), self.stride);
        let (values, ceilings) = (&mut *self.values, &*self.ceilings);
        for at in vectors {
            let upright =
                widened(simd, values, at - stride).max(widened(simd, values, at + stride));
            let new = widened(simd, values, at).max(upright).min(load(simd, ceilings, at));
            for lane in ones(new.simd_ne(load(simd, values, at)).to_bitmask()) {
                values[at + lane] = new[lane];
                raised.push(new[lane], at + lane);
            }
        }
        raised
    }

    /// Levels are taken from the top, so a pixel that is raised here has its final value.
    fn flood(&mut self, mut seeds: Buckets) {
        let stride = self.stride;
        let (values, ceilings) = (&mut *self.values, &self.ceilings[..]);
        let mut raised = Buckets::new(values.len());
        for level in (1..=u8::MAX).rev() {
            while let Some(mut pixel) = raised.pop(level).or_else(|| seeds.pop(level)) {
                // The first neighbour that reaches this level is followed at once.
                let mut visit = |neighbour: usize, next: &mut Option<usize>| {
                    let value = level.min(ceilings[neighbour]);
                    if value > values[neighbour] {
                        values[neighbour] = value;
                        match next {
                            None if value == level => *next = Some(neighbour),
                            _ => raised.push(value, neighbour),
                        }
                    }
                };
                let mut previous = pixel;
                loop {
                    let mut next = None;
                    let step = pixel.abs_diff(previous);
                    if step == 1 || step == stride {
                        // After a straight step only the three neighbours ahead are new.
                        let (ahead, aside) = (2 * pixel - previous, stride + 1 - step);
                        for neighbour in [ahead, ahead - aside, ahead + aside] {
                            visit(neighbour, &mut next);
                        }
                    } else {
                        for offset in [1, stride, stride - 1, stride + 1] {
                            visit(pixel - offset, &mut next);
                            visit(pixel + offset, &mut next);
                        }
                    }
                    let Some(next) = next else { break };
                    (previous, pixel) = (pixel, next);
                }
            }
        }
    }
}

/// Carries each value, and `carry` from the left, as far right as the limits let it.
#[inline(always)]
fn spread_right<S: Simd>(mut values: u8x64<S>, mut limits: u8x64<S>, carry: u8) -> u8x64<S> {
    macro_rules! double_the_distance {
        ($($lanes:literal),*) => {$(
            values = values.max(values.shift_elements_right::<$lanes>(0).min(limits));
            limits = limits.min(limits.shift_elements_right::<$lanes>(u8::MAX));
        )*};
    }
    double_the_distance!(1, 2, 4, 8, 16, 32);
    values.max(limits.min(carry))
}

#[inline(always)]
fn load<S: Simd>(simd: S, pixels: &[u8], at: usize) -> u8x64<S> {
    u8x64::from_slice(simd, &pixels[at..at + LANES])
}

/// The highest of each pixel from `at` on and its two neighbours in the row.
#[inline(always)]
fn widened<S: Simd>(simd: S, pixels: &[u8], at: usize) -> u8x64<S> {
    let pixels = &pixels[at - 1..][..LANES + 2];
    load(simd, pixels, 0).max(load(simd, pixels, 1)).max(load(simd, pixels, 2))
}

/// A stack of pixels for each grey level. A pixel is in at most one of them.
struct Buckets {
    tops: [u32; 256],
    below: Buffer<u32>,
}

impl Buckets {
    const END: u32 = u32::MAX;

    fn new(pixels: usize) -> Self {
        assert!(pixels <= Self::END as usize, "the image is too large");
        Self { tops: [Self::END; 256], below: Buffer::for_overwrite(pixels) }
    }

    #[inline]
    fn push(&mut self, level: u8, pixel: usize) {
        self.below[pixel] = std::mem::replace(&mut self.tops[usize::from(level)], pixel as u32);
    }

    #[inline]
    fn pop(&mut self, level: u8) -> Option<usize> {
        let top = &mut self.tops[usize::from(level)];
        let pixel = (*top != Self::END).then_some(*top as usize)?;
        *top = self.below[pixel];
        Some(pixel)
    }
}

#[cfg(test)]
mod tests;

#[cfg(test)]
mod conformance {
    use super::*;
    use crate::testing::each_queue;
    use crate::testing::grey::{assert_on_device, markers_and_ceilings_for};

    #[test]
    fn devices_agree_with_the_cpu() {
        each_queue(|queue| {
            for (marker, ceiling) in markers_and_ceilings_for(queue) {
                assert_on_device(
                    queue,
                    [&marker, &ceiling],
                    &Reconstruct.apply(&marker, &ceiling),
                    |queue, [marker, ceiling]| Reconstruct.apply_on_device(queue, marker, ceiling),
                );
            }
        });
    }
}
