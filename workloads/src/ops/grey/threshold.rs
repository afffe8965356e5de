//! From grey levels to a mask.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;
use hetra::OnDevice;
use hetra::devices::{DeviceError, Program, Queue, args};

use super::runs;
use crate::formula::Formula;
use crate::image::Image;
use crate::mask::Mask;

pub(super) static PROGRAM: Program =
    Program::new("threshold", &[runs::SOURCE, include_str!("threshold.cl")]);

/// Selects the pixels above a level. Its reach is 0 and it needs no scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct Threshold;

impl Threshold {
    /// The same as a formula, which can be fused with others.
    pub fn formula(&self, level: u8) -> Formula {
        let formula =
            Formula::build(|f| f.output::<bool>(f.input::<u8>().gt(f.parameter(i32::from(level)))));
        formula.expect("it is small")
    }

    /// The pixels whose values are greater than `level`.
    pub fn apply(&self, image: &Image<u8>, level: u8) -> Mask {
        dispatch!(Level::new(), simd => select_above(simd, image, level))
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        image: &OnDevice<Image<u8>>,
        level: u8,
    ) -> Result<OnDevice<Mask>, DeviceError> {
        let words = queue.alloc(Mask::in_words(image.header).area() * size_of::<u64>())?;
        let [width, height] = runs::extent(image.header);
        let args = args![&image.buffer, &words, width, height, u32::from(level)];
        // SAFETY: the image and the mask have this size.
        unsafe { queue.launch(&PROGRAM, "threshold", runs::strips(image.header, 0), args)? };
        Ok(OnDevice { header: image.header, buffer: words })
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

#[cfg(test)]
mod conformance {
    use super::*;
    use crate::testing::each_queue;
    use crate::testing::grey::{assert_on_device, grey_images};

    #[test]
    fn devices_agree_with_the_cpu() {
        each_queue(|queue| {
            for (image, level) in
                grey_images().iter().zip([0, 127, 128, 90, 255].into_iter().cycle())
            {
                assert_on_device(
                    queue,
                    [image],
                    &Threshold.apply(image, level),
                    |queue, [image]| Threshold.apply_on_device(queue, image, level),
                );
            }
        });
    }
}
