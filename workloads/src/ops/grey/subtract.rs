//! The difference of two images.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::image::Image;

/// Takes one image from another, stopping at zero. Its reach is 0 and it needs no scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct Subtract;

impl Subtract {
    /// How far `image` stands above `background`.
    ///
    /// # Panics
    ///
    /// If the images differ in size.
    pub fn apply(&self, image: &Image<u8>, background: &Image<u8>) -> Image<u8> {
        assert_eq!(image.dimensions(), background.dimensions(), "the images differ in size");
        dispatch!(Level::new(), simd => subtract(simd, image, background))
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
