//! From grey levels to a mask.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;

use crate::image::Image;
use crate::mask::Mask;

/// Selects the pixels above a level. Its reach is 0 and it needs no scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct Threshold;

impl Threshold {
    /// The pixels whose values are greater than `level`.
    pub fn apply(&self, image: &Image<u8>, level: u8) -> Mask {
        dispatch!(Level::new(), simd => select_above(simd, image, level))
    }
}

#[simd]
fn select_above<S: Simd>(simd: S, image: &Image<u8>, level: u8) -> Mask {
    let mut mask = Mask::for_overwrite(image.dimensions());
    for (row, words) in image.rows().zip(mask.words_mut().rows_mut()) {
        let (blocks, rest) = row.as_chunks();
        for (pixels, word) in blocks.iter().zip(&mut *words) {
            *word = u8x64::load_array_ref(simd, pixels).simd_gt(level).to_bitmask();
        }
        if let Some(last_word) = words.get_mut(blocks.len()) {
            let mut pixels = [0; 64];
            pixels[..rest.len()].copy_from_slice(rest);
            *last_word = u8x64::load_array(simd, pixels).simd_gt(level).to_bitmask();
        }
    }
    mask
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::grey::{grey_images, simd_levels};

    #[test]
    fn every_level_agrees_with_the_plain_version() {
        for image in grey_images() {
            for threshold in [0, 40, 127, 128, 255] {
                let plain = Mask::from_fn(image.dimensions(), |x, y| image.get(x, y) > threshold);
                for level in simd_levels() {
                    let mask = dispatch!(level, simd => select_above(simd, &image, threshold));
                    assert_eq!(mask, plain, "{threshold} {level:?}");
                }
            }
        }
    }
}
