//! Rows of 16-bit pixels, taken a vector at a time.

use fearless_simd::{prelude::*, u16x32};
use hetra::Buffer;

use crate::image::Dimensions;

/// Pixels in a vector: half a mask word.
pub(super) const CHUNK: usize = 32;

/// The chunk of `row` that starts at `x`.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, row: &[u16], x: usize) -> u16x32<S> {
    u16x32::from_slice(simd, &row[x..x + CHUNK])
}

/// Stores as much of a chunk at `x` as `row` has room for.
#[inline(always)]
pub(super) fn store<S: Simd>(chunk: u16x32<S>, row: &mut [u16], x: usize) {
    let rest = &mut row[x..];
    match rest.first_chunk_mut() {
        Some(whole) => chunk.store_array(whole),
        None => rest.copy_from_slice(&chunk.to_array()[..rest.len()]),
    }
}

/// The last few rows of an image, surrounded by zeros. Column 0 is at index [`CHUNK`] of each.
pub(super) struct RecentRows {
    /// A slot for each row that is kept, then a row of zeros.
    pixels: Buffer<u16>,
    stride: usize,
    slots: usize,
    image: Dimensions,
}

impl RecentRows {
    /// Keeps enough rows to look `reach` rows up and down.
    pub(super) fn new(image: Dimensions, reach: usize) -> Self {
        let stride = Self::stride(image);
        let slots = image.height.min(2 * reach + 1);
        Self { pixels: Buffer::zeroed((slots + 1) * stride), stride, slots, image }
    }

    /// The length of a row with its margins.
    pub(super) fn stride(image: Dimensions) -> usize {
        image.width.next_multiple_of(64) + 2 * CHUNK
    }

    /// Keeps row `y` in place of the oldest, and returns the copy.
    #[inline(always)]
    pub(super) fn insert(&mut self, y: usize, row: &[u16]) -> &mut [u16] {
        let slot = &mut self.pixels[y % self.slots * self.stride..][..self.stride];
        slot[CHUNK..][..row.len()].copy_from_slice(row);
        slot
    }

    /// Row `y + dy`, which is all zeros outside the image.
    #[inline(always)]
    pub(super) fn row(&self, y: usize, dy: isize) -> &[u16] {
        let y = y.wrapping_add_signed(dy);
        let slot = if y < self.image.height { y % self.slots } else { self.slots };
        &self.pixels[slot * self.stride..][..self.stride]
    }
}

/// Fills `list` with the `candidates` that are `wanted`, and returns the filled part.
///
/// Chunks of tissue and of background alternate unpredictably, so a loop over such a list is
/// faster than a loop that tests each chunk.
#[inline(always)]
pub(super) fn select(
    list: &mut [u32],
    candidates: impl Iterator<Item = usize>,
    wanted: impl Fn(usize) -> bool,
) -> &[u32] {
    let mut count = 0;
    for candidate in candidates {
        list[count] = candidate as u32;
        count += usize::from(wanted(candidate));
    }
    &list[..count]
}
