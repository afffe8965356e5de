//! A row of a strip, laid out so that a pixel's neighbours are in the same lane as itself.

use fearless_simd::{prelude::*, u8x64};

use super::stencil::{Border, LANES, Strip};
use crate::image::Image;

const VECTORS: usize = 8;
/// Pixels in a row, margins included.
pub(super) const SPAN: usize = VECTORS * LANES;

/// A [`DealtRow`] in memory.
pub(super) type StoredRow = [[u8; LANES]; VECTORS];

/// Pixels dealt out to vectors like cards: pixel `x` is in lane `x / 8` of vector `x % 8`.
///
/// Moving the row sideways by a pixel then shuffles one vector and merely renames the other seven.
#[derive(Clone, Copy)]
pub(super) struct DealtRow<S: Simd>([u8x64<S>; VECTORS]);

impl<S: Simd> DealtRow<S> {
    /// Reads row `y` of a strip, with the value `outside` beyond the image.
    #[inline(always)]
    pub(super) fn read(simd: S, image: &Image<u8>, strip: &Strip, y: isize, outside: u8) -> Self {
        let mut pixels = [[0; LANES]; VECTORS];
        strip.load(image, y, Border::Constant(outside), pixels.as_flattened_mut());
        Self::load(simd, &pixels).unzipped().unzipped().unzipped()
    }

    /// Writes all but the margins to row `y` of a strip.
    #[inline(always)]
    pub(super) fn write(self, image: &mut Image<u8>, strip: &Strip, y: usize) {
        let mut pixels = [[0; LANES]; VECTORS];
        self.zipped().zipped().zipped().store(&mut pixels);
        strip.store(&pixels.as_flattened()[strip.margin..], image, y);
    }

    #[inline(always)]
    pub(super) fn load(simd: S, stored: &StoredRow) -> Self {
        let mut vectors = [u8x64::splat(simd, 0); VECTORS];
        for (vector, stored) in vectors.iter_mut().zip(stored) {
            *vector = u8x64::load_array_ref(simd, stored);
        }
        Self(vectors)
    }

    #[inline(always)]
    pub(super) fn store(self, stored: &mut StoredRow) {
        for (vector, stored) in self.0.iter().zip(stored) {
            vector.store_array(stored);
        }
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
        Self([h.slide::<{ LANES - 1 }>(h), a, b, c, d, e, f, g])
    }

    /// Each pixel's right neighbour. The row wraps round, which spoils a pixel of the margin.
    #[inline(always)]
    pub(super) fn right(self) -> Self {
        let [a, b, c, d, e, f, g, h] = self.0;
        Self([b, c, d, e, f, g, h, a.slide::<1>(a)])
    }

    /// The even bytes, then the odd ones.
    #[inline(always)]
    fn unzipped(self) -> Self {
        let mut vectors = self.0;
        for i in 0..VECTORS / 2 {
            (vectors[i], vectors[i + VECTORS / 2]) = self.0[2 * i].deinterleave(self.0[2 * i + 1]);
        }
        Self(vectors)
    }

    #[inline(always)]
    fn zipped(self) -> Self {
        let mut vectors = self.0;
        for i in 0..VECTORS / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = self.0[i].interleave(self.0[i + VECTORS / 2]);
        }
        Self(vectors)
    }
}
