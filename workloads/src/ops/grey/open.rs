//! Grey opening by a disk.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use hetra::Buffer;

use super::stencil::{Border, LANES, Stencil, Window};
use super::{ParameterError, Scratch, check_length};
use crate::image::Image;

const SPAN: usize = 512;
/// Bytes from one line of minima to the next.
const STRIDE: usize = SPAN + LANES;
/// Vectors of running minima that are kept in registers together.
const MINIMA: usize = 8;

/// Removes every bright detail that a disk does not fit into.
///
/// The disk is the pixels with `dx² + dy² <= radius²`. Those outside the image are ignored.
///
/// A disk is a row of upright chords. The minima along chords of every height come from one walk
/// outwards from the centre row, so a pixel costs a few steps per unit of radius, not of area.
#[derive(Clone, Debug)]
pub struct Open {
    /// How far each distinct chord extends above its centre, in increasing order.
    half_heights: Vec<usize>,
    /// For each column of the disk, from the left, the index of its chord.
    chords: Vec<usize>,
}

impl Open {
    /// The largest radius.
    pub const LARGEST_RADIUS: usize = 128;

    /// An opening by a disk of `radius` pixels. With 0 it changes nothing.
    pub fn new(radius: usize) -> Result<Self, ParameterError> {
        check_length("opening's radius", radius as f64, Self::LARGEST_RADIUS as f64)?;
        let columns = (0..=2 * radius).map(|x| (x * (2 * radius - x)).isqrt());
        let mut half_heights: Vec<usize> = columns.clone().take(radius + 1).collect();
        half_heights.dedup();
        let chords = columns.map(|height| half_heights.partition_point(|&h| h < height)).collect();
        Ok(Self { half_heights, chords })
    }

    /// How far the result looks: twice the radius.
    pub fn reach(&self) -> usize {
        2 * self.radius()
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Scratch {
        Scratch { fixed: self.stencil().scratch_bytes() + self.line_bytes(), per_pixel: 1 }
    }

    /// The opened image.
    pub fn apply(&self, image: &Image<u8>) -> Image<u8> {
        self.apply_at(Level::new(), image)
    }

    fn radius(&self) -> usize {
        self.chords.len() / 2
    }

    fn stencil(&self) -> Stencil {
        Stencil { reach: self.radius(), span: SPAN, border: Border::Constant(u8::MAX) }
    }

    /// A line for each chord, and one for the last vectors to overhang into.
    fn line_bytes(&self) -> usize {
        (self.half_heights.len() + 1) * STRIDE
    }

    /// A dilation is the negative of the negative's erosion, so one routine serves for both halves.
    fn apply_at(&self, level: Level, image: &Image<u8>) -> Image<u8> {
        let mut lines = Buffer::for_overwrite(self.line_bytes());
        let mut erode_and_negate = |image: &Image<u8>| {
            self.stencil().apply(image, |window, width, output| {
                dispatch!(level, simd => self.erode_chords(simd, window, width, &mut lines));
                dispatch!(level, simd => self.join_chords(simd, &lines, width, output));
            })
        };
        let negated_erosion = erode_and_negate(image);
        erode_and_negate(&negated_erosion)
    }

    #[simd]
    fn erode_chords<S: Simd>(&self, simd: S, window: Window, width: usize, lines: &mut [u8]) {
        let (radius, block) = (self.radius(), MINIMA * S::u8s::LEN);
        for x in (0..width + 2 * radius).step_by(block) {
            let mut minima = Minima::new(simd);
            minima.include(window.pixels(radius, x, block));
            let mut height = 0;
            for (&half_height, line) in self.half_heights.iter().zip(lines.chunks_mut(STRIDE)) {
                while height < half_height {
                    height += 1;
                    minima.include(window.pixels(radius - height, x, block));
                    minima.include(window.pixels(radius + height, x, block));
                }
                minima.store_xor(0, &mut line[x..][..block]);
            }
        }
    }

    #[simd]
    fn join_chords<S: Simd>(&self, simd: S, lines: &[u8], width: usize, output: &mut [u8]) {
        let block = MINIMA * S::u8s::LEN;
        for x in (0..width).step_by(block) {
            let mut minima = Minima::new(simd);
            for (dx, chord) in self.chords.iter().enumerate() {
                minima.include(&lines[chord * STRIDE + x + dx..][..block]);
            }
            minima.store_xor(u8::MAX, &mut output[x..][..block]);
        }
    }
}

struct Minima<S: Simd>([S::u8s; MINIMA]);

impl<S: Simd> Minima<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([S::u8s::splat(simd, u8::MAX); MINIMA])
    }

    #[inline(always)]
    fn include(&mut self, pixels: &[u8]) {
        for (minimum, pixels) in self.0.iter_mut().zip(pixels.chunks_exact(S::u8s::LEN)) {
            *minimum = minimum.min(S::u8s::from_slice(minimum.token(), pixels));
        }
    }

    #[inline(always)]
    fn store_xor(&self, flipped_bits: u8, pixels: &mut [u8]) {
        for (&minimum, pixels) in self.0.iter().zip(pixels.chunks_exact_mut(S::u8s::LEN)) {
            (minimum ^ flipped_bits).store_slice(pixels);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::grey::{grey_images, neighbours, simd_levels};
    use crate::testing::oracle;

    fn plain(radius: usize, image: &Image<u8>) -> Image<u8> {
        let filter = |image: &Image<u8>, pick: fn(u8, u8) -> u8| {
            Image::from_fn(image.dimensions(), |x, y| {
                neighbours(image.dimensions(), x, y, radius)
                    .filter(|&(u, v)| u.abs_diff(x).pow(2) + v.abs_diff(y).pow(2) <= radius.pow(2))
                    .fold(image.get(x, y), |picked, (u, v)| pick(picked, image.get(u, v)))
            })
        };
        filter(&filter(image, u8::min), u8::max)
    }

    #[test]
    fn agrees_with_the_plain_version() {
        for radius in [0, 1, 2, 5] {
            for image in grey_images() {
                assert_eq!(Open::new(radius).unwrap().apply(&image), plain(radius, &image));
            }
        }
    }

    #[test]
    fn every_level_agrees_with_opencv() {
        let images = grey_images();
        for radius in [3, 20, 50, Open::LARGEST_RADIUS] {
            let disk = format!("skimage.morphology.disk({radius})");
            let lambda = format!("lambda i: cv2.morphologyEx(i, cv2.MORPH_OPEN, {disk})");
            let open = Open::new(radius).unwrap();
            for (image, expected) in images.iter().zip(oracle::<u8, u8>(&lambda, &images)) {
                for level in simd_levels() {
                    let opened = open.apply_at(level, image);
                    assert!(opened.pixels() == expected, "{image:?} {radius} {level:?}");
                }
            }
        }
    }

    #[test]
    fn refuses_oversized_disks() {
        assert!(Open::new(Open::LARGEST_RADIUS + 1).is_err());
        assert!(Open::new(usize::MAX).is_err());
    }
}
