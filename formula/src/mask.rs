//! Binary images, a bit a pixel.

use hetra::{Buffer, Data, Portable};

use crate::image::{Dimensions, Image};

/// A set of pixels. Column `x` is bit `x % 64` of its row's word `x / 64`, and the bits past the
/// last column are zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    width: usize,
    words: Image<u64>,
}

impl Mask {
    /// A mask for the caller to fill, with arbitrary words.
    pub fn for_overwrite(dimensions: Dimensions) -> Self {
        Self { width: dimensions.width, words: Image::for_overwrite(Self::in_words(dimensions)) }
    }

    /// A mask with no pixel set.
    pub fn empty(dimensions: Dimensions) -> Self {
        Self { width: dimensions.width, words: Image::zeroed(Self::in_words(dimensions)) }
    }

    /// The mask of the pixels for which `is_set(x, y)` holds.
    pub fn from_fn(dimensions: Dimensions, mut is_set: impl FnMut(usize, usize) -> bool) -> Self {
        let words = Image::from_fn(Self::in_words(dimensions), |word, y| {
            let columns = word * 64..dimensions.width.min(word * 64 + 64);
            columns.fold(0, |bits, x| bits | u64::from(is_set(x, y)) << (x % 64))
        });
        Self { width: dimensions.width, words }
    }

    /// Words in a row and number of rows, for a mask of these dimensions.
    pub fn in_words(dimensions: Dimensions) -> Dimensions {
        Dimensions::new(dimensions.width.div_ceil(64), dimensions.height)
    }

    /// The width and height in pixels.
    #[inline]
    pub fn dimensions(&self) -> Dimensions {
        Dimensions::new(self.width, self.words.height())
    }

    /// Whether the pixel at column `x` and row `y` is set.
    #[inline]
    pub fn get(&self, x: usize, y: usize) -> bool {
        self.words.get(x / 64, y) >> (x % 64) & 1 == 1
    }

    /// The words that hold the bits.
    #[inline]
    pub fn words(&self) -> &Image<u64> {
        &self.words
    }

    /// The words that hold the bits. Those past the last column must be left zero.
    #[inline]
    pub fn words_mut(&mut self) -> &mut Image<u64> {
        &mut self.words
    }

    /// The mask of the pixels that are not set in this one.
    pub fn complement(&self) -> Self {
        let mut complement = Self::for_overwrite(self.dimensions());
        for (inverted, word) in complement.words.pixels_mut().iter_mut().zip(self.words.pixels()) {
            *inverted = !word;
        }
        complement.clear_padding();
        complement
    }

    /// Zeroes the bits past the last column.
    pub fn clear_padding(&mut self) {
        let (last, padding) = (self.words.width() - 1, self.words.width() * 64 - self.width);
        self.words.rows_mut().for_each(|row| row[last] &= !0 >> padding);
    }
}

impl Data for Mask {
    fn size(&self) -> usize {
        self.dimensions().padded_area()
    }

    fn bytes(&self) -> usize {
        self.words.bytes()
    }
}

impl Portable for Mask {
    type Header = Dimensions;

    fn header(&self) -> Dimensions {
        self.dimensions()
    }

    fn payload(&self) -> &[u8] {
        self.words.payload()
    }

    fn from_parts(dimensions: Dimensions, payload: Buffer<u8>) -> Self {
        Self {
            width: dimensions.width,
            words: Image::from_parts(Self::in_words(dimensions), payload),
        }
    }

    fn size_from(dimensions: &Dimensions) -> usize {
        dimensions.padded_area()
    }
}
