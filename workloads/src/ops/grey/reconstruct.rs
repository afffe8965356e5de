//! Morphological reconstruction.
//!
//! Vectorised sweeps down and up the image do nearly all of the work. What they leave is flooded
//! from the highest level down, which visits a pixel at most twice however its path winds.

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
    /// Host memory taken by either form: two sets of buckets, and a device's three images.
    pub fn host_scratch(&self) -> Linear {
        Linear::per_unit((2 * size_of::<u32>() + 3) as f64)
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        Wavefront::SCRATCH
    }

    /// The grown marker.
    ///
    /// # Panics
    ///
    /// If the images differ in size, or have 2³² pixels or more.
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
    let mut image = Image::for_overwrite(marker.dimensions());
    let inputs = marker.pixels().iter().zip(ceiling.pixels());
    for (pixel, (&marker, &ceiling)) in image.pixels_mut().iter_mut().zip(inputs) {
        *pixel = marker.min(ceiling);
    }
    let vectors = image.dimensions().padded_area() / LANES;
    for _ in 0..MOST_ROUND_TRIPS {
        dispatch!(level, simd => sweep::<_, true>(simd, &mut image, ceiling));
        let changed = dispatch!(level, simd => sweep::<_, false>(simd, &mut image, ceiling));
        if changed <= vectors / WORTHWHILE_SHARE {
            break;
        }
    }
    let seeds = dispatch!(level, simd => raise_once(simd, &mut image, ceiling));
    flood(&mut image, ceiling, seeds);
    image
}

/// Carries values down and to the right, or up and to the left. Counts the vectors that changed.
#[simd]
fn sweep<S: Simd, const DOWN: bool>(simd: S, image: &mut Image<u8>, ceiling: &Image<u8>) -> usize {
    let (height, vectors) = (image.height(), image.width().div_ceil(LANES));
    let in_order = |index: usize, len: usize| if DOWN { index } else { len - 1 - index };
    let mut changed = 0;
    for rows_done in 0..height {
        let y = in_order(rows_done, height);
        let previous_y = in_order(rows_done.saturating_sub(1), height);
        let ceilings = ceiling.row(y);
        let (previous_row, row) = (previous_y * image.width(), y * image.width());
        let (width, pixels) = (image.width(), image.pixels_mut());
        let mut carry = 0;
        for vector in 0..vectors {
            let x = in_order(vector, vectors) * LANES;
            let old = load(simd, &pixels[row..][..width], x as isize);
            let limit = load(simd, ceilings, x as isize);
            let new = widened(simd, &pixels[previous_row..][..width], x).max(old).min(limit);
            let new = if DOWN {
                spread_right(new, limit, carry)
            } else {
                spread_right(new.reverse(), limit.reverse(), carry).reverse()
            };
            carry = new[in_order(LANES - 1, LANES)];
            changed += usize::from(new.simd_ne(old).any_true());
            store(new, &mut pixels[row..][x..width]);
        }
    }
    changed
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

/// Raises every pixel that has a higher neighbour and room to rise, and returns those pixels.
#[simd]
fn raise_once<S: Simd>(simd: S, image: &mut Image<u8>, ceiling: &Image<u8>) -> Buckets {
    let mut raised = Buckets::new(image.dimensions().area());
    for y in 0..image.height() {
        for x in (0..image.width()).step_by(LANES) {
            let old = load(simd, image.row(y), x as isize);
            let mut new = old;
            for y in y.saturating_sub(1)..image.height().min(y + 2) {
                new = new.max(widened(simd, image.row(y), x));
            }
            new = new.min(load(simd, ceiling.row(y), x as isize));
            for lane in ones(new.simd_ne(old).to_bitmask()) {
                image.row_mut(y)[x + lane] = new[lane];
                raised.push(new[lane], y * image.width() + x + lane);
            }
        }
    }
    raised
}

/// Levels are taken from the top, so a pixel that is raised here has its final value.
fn flood(image: &mut Image<u8>, ceiling: &Image<u8>, mut seeds: Buckets) {
    let (width, height) = (image.width(), image.height());
    let (pixels, ceiling) = (image.pixels_mut(), ceiling.pixels());
    let mut raised = Buckets::new(pixels.len());
    for level in (1..=u8::MAX).rev() {
        while let Some(pixel) = raised.pop(level).or_else(|| seeds.pop(level)) {
            let (x, y) = (pixel % width, pixel / width);
            let columns = [x.saturating_sub(1), x, (x + 1).min(width - 1)];
            for y in [y.saturating_sub(1), y, (y + 1).min(height - 1)] {
                for neighbour in columns.map(|x| y * width + x) {
                    let value = level.min(ceiling[neighbour]);
                    if value > pixels[neighbour] {
                        pixels[neighbour] = value;
                        raised.push(value, neighbour);
                    }
                }
            }
        }
    }
}

/// The pixels from column `x` on, with zeros outside the row.
#[inline(always)]
fn load<S: Simd>(simd: S, row: &[u8], x: isize) -> u8x64<S> {
    if let Some(pixels) = row.get(x as usize..).and_then(<[u8]>::first_chunk) {
        return u8x64::load_array_ref(simd, pixels);
    }
    let mut padded = [0; LANES];
    let skipped = x.min(0).unsigned_abs();
    let inside = &row[x.max(0) as usize..];
    let len = inside.len().min(LANES - skipped);
    padded[skipped..][..len].copy_from_slice(&inside[..len]);
    u8x64::load_array(simd, padded)
}

/// The highest of each pixel from column `x` on and its two neighbours in the row.
#[inline(always)]
fn widened<S: Simd>(simd: S, row: &[u8], x: usize) -> u8x64<S> {
    let x = x as isize;
    load(simd, row, x - 1).max(load(simd, row, x)).max(load(simd, row, x + 1))
}

#[inline(always)]
fn store<S: Simd>(values: u8x64<S>, rest_of_row: &mut [u8]) {
    match rest_of_row.first_chunk_mut() {
        Some(pixels) => values.store_array(pixels),
        None => rest_of_row.copy_from_slice(&values.to_array()[..rest_of_row.len()]),
    }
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
mod tests {
    use super::*;
    use crate::testing::grey::{geodesic_dilation, markers_and_ceilings, simd_levels};
    use crate::testing::oracle;

    #[test]
    fn agrees_with_dilating_until_nothing_changes() {
        let small = |(image, _): &(Image<u8>, _)| image.dimensions().area() < 3000;
        for (marker, ceiling) in markers_and_ceilings().into_iter().filter(small) {
            let mut expected = geodesic_dilation(&marker, &ceiling, 0);
            loop {
                let grown = geodesic_dilation(&expected, &ceiling, 1);
                if std::mem::replace(&mut expected, grown) == expected {
                    break;
                }
            }
            assert_eq!(Reconstruct.apply(&marker, &ceiling), expected);
        }
    }

    #[test]
    fn every_level_agrees_with_scikit_image() {
        let cases = markers_and_ceilings();
        let stacked = cases.iter().map(|(marker, ceiling)| {
            Image::from_fn(marker.dimensions(), |x, y| [marker.get(x, y), ceiling.get(x, y), 0])
        });
        let lambda = "lambda i: skimage.morphology.reconstruction(i[..., :2].min(2), i[..., 1])";
        let expected: Vec<Vec<u8>> = oracle(lambda, &stacked.collect::<Vec<_>>());
        for ((marker, ceiling), expected) in cases.iter().zip(expected) {
            for level in simd_levels() {
                let grown = reconstruct(level, marker, ceiling);
                assert!(grown.pixels() == expected, "{marker:?} {level:?}");
            }
        }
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
