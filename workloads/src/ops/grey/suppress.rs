//! A threshold that varies from pixel to pixel.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use hetra::devices::{DeviceError, Program, Queue, args};
use hetra::{Linear, OnDevice};

use super::runs;
use crate::formula::Formula;
use crate::image::Image;
use crate::ops::ParameterError;

pub(super) static PROGRAM: Program =
    Program::new("suppress", &[runs::SOURCE, include_str!("suppress.cl")]);

/// Zeroes the pixels that do not exceed a share of a reference image. Its reach is 0.
#[derive(Clone, Copy, Debug)]
pub struct Suppress {
    /// In 256ths.
    share: u16,
}

impl Suppress {
    /// Keeps what exceeds `share` of the reference, to the nearest 256th.
    pub fn new(share: f64) -> Result<Self, ParameterError> {
        let suppress = Self { share: (share * 256.0).round() as u16 };
        (0.0..=1.0).contains(&share).then_some(suppress).ok_or(ParameterError::Share(share))
    }

    /// The same as a formula, which can be fused with others.
    pub fn formula(&self) -> Formula {
        let formula = Formula::build(|f| {
            let (value, reference) = (f.input::<u8>(), f.input::<u8>());
            let bar = reference * f.parameter(i32::from(self.share));
            f.output::<u8>((value * 256).gt(bar).select(value, 0));
        });
        formula.expect("it is small")
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Linear {
        Linear::default()
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        Linear::default()
    }

    /// What is left of `image`.
    ///
    /// # Panics
    ///
    /// If the images differ in size.
    pub fn apply(&self, image: &Image<u8>, reference: &Image<u8>) -> Image<u8> {
        assert_eq!(image.dimensions(), reference.dimensions(), "the images differ in size");
        dispatch!(Level::new(), simd => suppress(simd, image, reference, self.share))
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        image: &OnDevice<Image<u8>>,
        reference: &OnDevice<Image<u8>>,
    ) -> Result<OnDevice<Image<u8>>, DeviceError> {
        assert_eq!(image.header, reference.header, "the images differ in size");
        let kept = runs::blank(queue, image.header)?;
        let (pixels, share) = (image.header.area() as u64, u32::from(self.share));
        let args = args![&image.buffer, &reference.buffer, &kept.buffer, pixels, share];
        // SAFETY: the images have that many pixels, and the last run ends in their padding.
        unsafe { queue.launch(&PROGRAM, "suppress", runs::all_runs(image.header), args)? };
        Ok(kept)
    }
}

#[simd]
fn suppress<S: Simd>(_: S, image: &Image<u8>, reference: &Image<u8>, share: u16) -> Image<u8> {
    let mut result = Image::for_overwrite(image.dimensions());
    let pairs = image.pixels().iter().zip(reference.pixels());
    for (kept, (&value, &reference)) in result.pixels_mut().iter_mut().zip(pairs) {
        *kept = if u16::from(value) << 8 > u16::from(reference) * share { value } else { 0 };
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::Dimensions;

    #[test]
    fn compares_any_two_levels_exactly() {
        let size = Dimensions::new(256, 256);
        let (a, b) = (Image::from_fn(size, |x, _| x as u8), Image::from_fn(size, |_, y| y as u8));
        for share in [0.0, 0.75, 1.0] {
            let kept = |x, y| if x as f64 > y as f64 * share { x as u8 } else { 0 };
            assert_eq!(Suppress::new(share).unwrap().apply(&a, &b), Image::from_fn(size, kept));
        }
        assert!([-0.1, 1.1, f64::NAN].into_iter().all(|share| Suppress::new(share).is_err()));
    }
}

#[cfg(test)]
mod conformance {
    use super::*;
    use crate::testing::each_queue;
    use crate::testing::grey::{assert_on_device, markers_and_ceilings};

    #[test]
    fn devices_agree_with_the_cpu() {
        each_queue(|queue| {
            let shares = [0.75, 0.0, 1.0].map(|share| Suppress::new(share).unwrap());
            for ((a, b), suppress) in markers_and_ceilings().into_iter().zip(shares.iter().cycle())
            {
                assert_on_device(queue, [&a, &b], &suppress.apply(&a, &b), |queue, [a, b]| {
                    suppress.apply_on_device(queue, a, b)
                });
            }
        });
    }
}
