//! Gaussian smoothing in fixed point.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use hetra::OnDevice;
use hetra::devices::{DeviceError, Program, Queue, args};
use hetra::{Buffer, Linear};

use super::stencil::{Border, Stencil, Window};
use super::{TABLE_BYTES, runs};
use crate::image::Image;
use crate::ops::{ParameterError, check_length};

pub(super) static PROGRAM: Program =
    Program::new("smooth", &[runs::SOURCE, include_str!("smooth.cl")]);

/// Between the passes pixels have this many fraction bits, which lets two add up in 16 bits.
const FRACTION_BITS: u32 = 7;
const SPAN: usize = 2560;
/// Vectors of 16-bit sums that are kept in registers together.
const SUMS: usize = 4;

/// A Gaussian cut off at three deviations, on an image mirrored at its edges.
///
/// Columns are filtered first, then rows. The result is within one level of exact arithmetic, and
/// within the range of the pixels that it was made from.
#[derive(Clone, Debug)]
pub struct Smooth {
    /// For each distance from the centre, the weight of the two pixels there, in 65,536ths. The
    /// centre counts as two pixels, so the weights add up to a half.
    weights: Vec<u16>,
}

impl Smooth {
    /// The largest deviation. Beyond it, truncated products could add up to half a level.
    pub const LARGEST_SIGMA: f64 = 20.0;

    /// A Gaussian whose standard deviation is `sigma` pixels. With 0 it changes nothing.
    pub fn new(sigma: f64) -> Result<Self, ParameterError> {
        check_length("smoothing's deviation", sigma, Self::LARGEST_SIGMA)?;
        let heights = (1..=(3.0 * sigma).ceil() as u32)
            .map(|distance| libm::exp(-0.5 * (f64::from(distance) / sigma).powi(2)));
        let total = 1.0 + 2.0 * heights.clone().sum::<f64>();
        let sides = heights.map(|height| (65536.0 * height / total).round() as u16);
        let mut weights: Vec<u16> = sides.take_while(|&weight| weight > 0).collect();
        weights.insert(0, (1 << 15) - weights.iter().sum::<u16>());
        Ok(Self { weights })
    }

    /// How far the result looks.
    pub fn reach(&self) -> usize {
        self.weights.len() - 1
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Linear {
        Linear::fixed((self.stencil().scratch_bytes() + 4 * SPAN) as f64)
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        Linear::fixed(TABLE_BYTES)
    }

    /// The smoothed image.
    pub fn apply(&self, image: &Image<u8>) -> Image<u8> {
        self.apply_at(Level::new(), image)
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        image: &OnDevice<Image<u8>>,
    ) -> Result<OnDevice<Image<u8>>, DeviceError> {
        let weights = queue.upload_slice(&self.weights)?;
        let result = runs::blank(queue, image.header)?;
        let [width, height] = runs::extent(image.header);
        let margin = self.reach().next_multiple_of(runs::RUN);
        let (reach, bias) = (self.reach() as i32, u32::from(self.bias()));
        let args = args![
            &image.buffer,
            &result.buffer,
            width,
            height,
            margin as i32,
            &weights,
            reach,
            bias
        ];
        let grid = runs::strips(image.header, margin);
        // SAFETY: both images have this size, and there is a weight for each distance up to the reach.
        unsafe { queue.launch(&PROGRAM, "smooth_strip", grid, args)? };
        Ok(result)
    }

    fn stencil(&self) -> Stencil {
        Stencil { reach: self.reach(), span: SPAN, border: Border::Mirror }
    }

    /// What each sum starts from, to make up for its truncated products.
    fn bias(&self) -> u16 {
        self.weights.len() as u16 / 2
    }

    fn apply_at(&self, level: Level, image: &Image<u8>) -> Image<u8> {
        let mut columns = Buffer::for_overwrite(2 * SPAN);
        self.stencil().apply(image, |window, width, output| {
            dispatch!(level, simd => self.filter_columns(simd, window, width, &mut columns));
            dispatch!(level, simd => self.filter_row(simd, &columns, width, output));
        })
    }

    #[simd]
    fn filter_columns<S: Simd>(&self, simd: S, window: Window, width: usize, output: &mut [u16]) {
        let (reach, lanes) = (self.reach(), S::u16s::LEN);
        let block = SUMS * lanes;
        for x in (0..width + 2 * reach).step_by(block) {
            let mut sums = [S::u16s::splat(simd, self.bias()); SUMS];
            for (distance, &weight) in self.weights.iter().enumerate() {
                let above = window.pixels(reach - distance, x, block).chunks_exact(2 * lanes);
                let below = window.pixels(reach + distance, x, block).chunks_exact(2 * lanes);
                for ((sums, above), below) in sums.chunks_exact_mut(2).zip(above).zip(below) {
                    let above = S::u8s::from_slice(simd, above).widen();
                    let below = S::u8s::from_slice(simd, below).widen();
                    sums[0] += weigh::<S>((above.0 + below.0) << FRACTION_BITS, weight);
                    sums[1] += weigh::<S>((above.1 + below.1) << FRACTION_BITS, weight);
                }
            }
            for (sum, output) in sums.iter().zip(output[x..][..block].chunks_exact_mut(lanes)) {
                sum.store_slice(output);
            }
        }
    }

    #[simd]
    fn filter_row<S: Simd>(&self, simd: S, row: &[u16], width: usize, output: &mut [u8]) {
        let (reach, lanes) = (self.reach(), S::u16s::LEN);
        let block = SUMS * lanes;
        for x in (0..width).step_by(block) {
            let mut sums = [S::u16s::splat(simd, self.bias() + (1 << (FRACTION_BITS - 1))); SUMS];
            for (distance, &weight) in self.weights.iter().enumerate() {
                let left = row[x + reach - distance..][..block].chunks_exact(lanes);
                let right = row[x + reach + distance..][..block].chunks_exact(lanes);
                for ((sum, left), right) in sums.iter_mut().zip(left).zip(right) {
                    let pair = S::u16s::from_slice(simd, left) + S::u16s::from_slice(simd, right);
                    *sum += weigh::<S>(pair, weight);
                }
            }
            let output = output[x..][..block].chunks_exact_mut(2 * lanes);
            for (sums, output) in sums.chunks_exact(2).zip(output) {
                (sums[0] >> FRACTION_BITS).narrow(sums[1] >> FRACTION_BITS).store_slice(output);
            }
        }
    }
}

/// The upper halves of the products. Compilers do not reliably find the instruction for it.
#[inline(always)]
fn weigh<S: Simd>(mut values: S::u16s, weight: u16) -> S::u16s {
    match (values.token().level(), values.as_mut_slice()) {
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512(avx512), lanes) => weigh_avx512(avx512, lanes, weight),
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2(avx2), lanes) => weigh_avx2(avx2, lanes, weight),
        (_, lanes) => {
            for lane in lanes {
                *lane = ((u32::from(*lane) * u32::from(weight)) >> 16) as u16;
            }
        }
    }
    values
}

fearless_simd::kernel!(
    #[inline(always)]
    fn weigh_avx512(avx512: Avx512, lanes: &mut [u16], weight: u16) {
        use fearless_simd::u16x32;
        let (values, weights) = (u16x32::from_slice(avx512, lanes), u16x32::splat(avx512, weight));
        let products = std::arch::x86_64::_mm512_mulhi_epu16(values.into(), weights.into());
        u16x32::simd_from(avx512, products).store_slice(lanes);
    }
);

fearless_simd::kernel!(
    #[inline(always)]
    fn weigh_avx2(avx2: Avx2, lanes: &mut [u16], weight: u16) {
        use fearless_simd::u16x16;
        let (values, weights) = (u16x16::from_slice(avx2, lanes), u16x16::splat(avx2, weight));
        let products = std::arch::x86_64::_mm256_mulhi_epu16(values.into(), weights.into());
        u16x16::simd_from(avx2, products).store_slice(lanes);
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Dimensions;
    use crate::testing::grey::{assert_within, grey_images, mirrored, simd_levels};
    use crate::testing::oracle;

    const SIGMAS: [f64; 6] = [0.0, 0.125, 0.7, 2.0, 5.0, Smooth::LARGEST_SIGMA];

    fn plain(smooth: &Smooth, image: &Image<u8>) -> Image<u8> {
        let filter = |pixel_at: &dyn Fn(isize) -> u32| {
            let terms = (0..).zip(&smooth.weights).map(|(distance, &weight)| {
                (pixel_at(-distance) + pixel_at(distance)) * u32::from(weight) / 65536
            });
            terms.sum::<u32>() + u32::from(smooth.bias())
        };
        let columns = Image::from_fn(image.dimensions(), |x, y| {
            filter(&|dy| 128 * u32::from(mirrored(image, x as isize, y as isize + dy)))
        });
        Image::from_fn(image.dimensions(), |x, y| {
            let sum = filter(&|dx| mirrored(&columns, x as isize + dx, y as isize));
            u8::try_from((sum + 64) / 128).unwrap()
        })
    }

    #[test]
    fn every_level_agrees_with_the_plain_version() {
        for smooth in SIGMAS.map(|sigma| Smooth::new(sigma).unwrap()) {
            for image in grey_images() {
                let expected = plain(&smooth, &image);
                for level in simd_levels() {
                    assert_eq!(smooth.apply_at(level, &image), expected, "{smooth:?} {level:?}");
                }
            }
        }
    }

    #[test]
    fn is_within_rounding_of_opencv() {
        let images = grey_images();
        for sigma in [0.7_f64, 2.0, 20.0] {
            let side = 2.0 * (3.0 * sigma).ceil() + 1.0;
            let lambda = format!("lambda i: cv2.GaussianBlur(i / 1, ({side}, {side}), {sigma})");
            for (image, expected) in images.iter().zip(oracle(&lambda, &images)) {
                assert_within(0.75, &Smooth::new(sigma).unwrap().apply(image), &expected);
            }
        }
    }

    /// Smoothing is monotonic, so this also keeps every result within its input's range.
    #[test]
    fn leaves_flat_images_unchanged() {
        for smooth in SIGMAS.map(|sigma| Smooth::new(sigma).unwrap()) {
            for value in 0..=u8::MAX {
                let image = Image::from_fn(Dimensions::new(2, 2), |_, _| value);
                assert_eq!(smooth.apply(&image), image, "{value} {smooth:?}");
            }
        }
    }

    #[test]
    fn refuses_bad_deviations() {
        for sigma in [-1.0, 20.1, f64::NAN, f64::INFINITY] {
            assert!(Smooth::new(sigma).is_err(), "{sigma}");
        }
    }
}

#[cfg(test)]
mod conformance {
    use super::*;
    use crate::testing::grey::{assert_on_device, grey_images};
    use crate::testing::{each_queue, small_inputs_only};

    #[test]
    fn devices_agree_with_the_cpu() {
        each_queue(|queue| {
            let sigmas = [2.0, 0.0, 5.3, Smooth::LARGEST_SIGMA];
            for &sigma in if small_inputs_only(queue) { &sigmas[..1] } else { &sigmas } {
                let smooth = Smooth::new(sigma).unwrap();
                for image in grey_images() {
                    assert_on_device(queue, [&image], &smooth.apply(&image), |queue, [image]| {
                        smooth.apply_on_device(queue, image)
                    });
                }
            }
        });
    }
}
