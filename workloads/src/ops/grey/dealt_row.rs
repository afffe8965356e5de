//! A row of a strip, laid out so that a pixel's neighbours are in the same lane as itself.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::stencil::{Border, LANES, Strip};
use crate::image::Image;

const VECTORS: usize = 8;
/// The span of a row of the widest vectors, and so the most bytes that a row takes.
pub(super) const WIDEST_SPAN: usize = VECTORS * LANES;

/// Pixels dealt out to vectors like cards: pixel `x` is in lane `x / 8` of vector `x % 8`.
///
/// Moving the row sideways by a pixel then shuffles one vector and merely renames the other seven.
#[derive(Clone, Copy)]
pub(super) struct DealtRow<S, V>([V; VECTORS], PhantomData<S>);

impl<S: Simd, V: SimdInt<S, Element = u8>> DealtRow<S, V> {
    /// Pixels in a row, margins included.
    pub(super) const SPAN: usize = VECTORS * V::LEN;

    #[inline(always)]
    pub(super) fn zeros(simd: S) -> Self {
        Self([V::splat(simd, 0); VECTORS], PhantomData)
    }

    /// Reads row `y` of a strip, with the value `outside` beyond the image.
    #[inline(always)]
    pub(super) fn read(simd: S, image: &Image<u8>, strip: &Strip, y: isize, outside: u8) -> Self {
        let mut spare = [0; WIDEST_SPAN];
        let pixels = strip.read(image, y, Border::Constant(outside), &mut spare[..Self::SPAN]);
        let mut row = Self::zeros(simd);
        for (vector, pixels) in row.0.iter_mut().zip(pixels.chunks_exact(V::LEN)) {
            *vector = V::from_slice(simd, pixels);
        }
        row.unzipped().unzipped().unzipped()
    }

    /// Writes all but the margins to row `y` of a strip.
    #[inline(always)]
    pub(super) fn write(self, image: &mut Image<u8>, strip: &Strip, y: usize) {
        let mut pixels = [0; WIDEST_SPAN];
        let row = self.zipped().zipped().zipped();
        for (vector, pixels) in row.0.iter().zip(pixels.chunks_exact_mut(V::LEN)) {
            vector.store_slice(pixels);
        }
        strip.store(&pixels[strip.margin..], image, y);
    }

    #[inline(always)]
    pub(super) fn min(mut self, other: Self) -> Self {
        for (vector, &other) in self.0.iter_mut().zip(&other.0) {
            *vector = vector.min(other);
        }
        self
    }

    #[inline(always)]
    pub(super) fn max(mut self, other: Self) -> Self {
        for (vector, &other) in self.0.iter_mut().zip(&other.0) {
            *vector = vector.max(other);
        }
        self
    }

    /// 255 minus each pixel.
    #[inline(always)]
    pub(super) fn negated(mut self) -> Self {
        for vector in &mut self.0 {
            *vector = !*vector;
        }
        self
    }

    /// Each pixel's left neighbour. The row wraps round, which spoils a pixel of the margin.
    #[inline(always)]
    pub(super) fn left(self) -> Self {
        let [a, b, c, d, e, f, g, h] = self.0;
        Self([h.rotate_elements_right::<1>(), a, b, c, d, e, f, g], PhantomData)
    }

    /// Each pixel's right neighbour. The row wraps round, which spoils a pixel of the margin.
    #[inline(always)]
    pub(super) fn right(self) -> Self {
        let [a, b, c, d, e, f, g, h] = self.0;
        Self([b, c, d, e, f, g, h, a.rotate_elements_left::<1>()], PhantomData)
    }

    /// The even bytes, then the odd ones.
    #[inline(always)]
    fn unzipped(self) -> Self {
        let mut vectors = self.0;
        for i in 0..VECTORS / 2 {
            (vectors[i], vectors[i + VECTORS / 2]) = self.0[2 * i].deinterleave(self.0[2 * i + 1]);
        }
        Self(vectors, PhantomData)
    }

    #[inline(always)]
    fn zipped(self) -> Self {
        let mut vectors = self.0;
        for i in 0..VECTORS / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = self.0[i].interleave(self.0[i + VECTORS / 2]);
        }
        Self(vectors, PhantomData)
    }
}
