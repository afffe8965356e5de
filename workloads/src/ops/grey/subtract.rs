//! The difference of two images.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use hetra::OnDevice;
use hetra::devices::{DeviceError, Program, Queue, args};

use super::runs;
use crate::formula::Formula;
use crate::image::Image;

pub(super) static PROGRAM: Program =
    Program::new("subtract", &[runs::SOURCE, include_str!("subtract.cl")]);

/// Takes one image from another, stopping at zero. Its reach is 0 and it needs no scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct Subtract;

impl Subtract {
    /// The same as a formula, which can be fused with others.
    pub fn formula(&self) -> Formula {
        Formula::build(|f| f.output::<u8>(f.input::<u8>() - f.input::<u8>())).expect("it is small")
    }

    /// How far `image` stands above `background`.
    ///
    /// # Panics
    ///
    /// If the images differ in size.
    pub fn apply(&self, image: &Image<u8>, background: &Image<u8>) -> Image<u8> {
        assert_eq!(image.dimensions(), background.dimensions(), "the images differ in size");
        dispatch!(Level::new(), simd => subtract(simd, image, background))
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        image: &OnDevice<Image<u8>>,
        background: &OnDevice<Image<u8>>,
    ) -> Result<OnDevice<Image<u8>>, DeviceError> {
        assert_eq!(image.header, background.header, "the images differ in size");
        let difference = runs::blank(queue, image.header)?;
        let pixels = image.header.area() as u64;
        let args = args![&image.buffer, &background.buffer, &difference.buffer, pixels];
        // SAFETY: the images have that many pixels, and the last run ends in their padding.
        unsafe { queue.launch(&PROGRAM, "subtract", runs::all_runs(image.header), args)? };
        Ok(difference)
    }
}

#[simd]
fn subtract<S: Simd>(_: S, image: &Image<u8>, background: &Image<u8>) -> Image<u8> {
    let mut result = Image::for_overwrite(image.dimensions());
    let pairs = image.pixels().iter().zip(background.pixels());
    for (difference, (pixel, &background)) in result.pixels_mut().iter_mut().zip(pairs) {
        *difference = pixel.saturating_sub(background);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::grey::markers_and_ceilings;

    #[test]
    fn stops_at_zero() {
        for (a, b) in markers_and_ceilings() {
            let plain =
                Image::from_fn(a.dimensions(), |x, y| a.get(x, y).max(b.get(x, y)) - a.get(x, y));
            assert_eq!(Subtract.apply(&b, &a), plain);
        }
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
            for (a, b) in markers_and_ceilings() {
                assert_on_device(queue, [&b, &a], &Subtract.apply(&b, &a), |queue, [b, a]| {
                    Subtract.apply_on_device(queue, b, a)
                });
            }
        });
    }
}
