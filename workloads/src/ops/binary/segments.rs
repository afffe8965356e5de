//! Horizontal stretches of pixels, numbered in row order and found from any of their pixels.

use fearless_simd::{mask32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use hetra::Buffer;

use super::check_size;
use crate::image::Image;
use crate::mask::{Mask, ones};

/// Where segments start within one mask word.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Starts {
    /// The first pixel of each segment.
    pub(super) bits: u64,
    /// The number of segments that start in earlier words.
    pub(super) before: u64,
}

impl Starts {
    /// The segment that holds this word's pixel `bit`, or else the last one before it.
    #[inline(always)]
    pub(super) fn segment_at(self, bit: usize) -> usize {
        self.before as usize + (self.bits << (63 - bit)).count_ones() as usize - 1
    }
}

/// A division of a mask's pixels into segments, each within a row.
pub(super) struct Segments {
    /// One element for each word of the mask.
    pub(super) starts: Image<Starts>,
    pub(super) count: usize,
}

impl Segments {
    /// Divides `mask`. `joined(word)` holds the pixels of a word, counted in row order, that may
    /// continue the segment on their left.
    #[inline(always)]
    pub(super) fn new(mask: &Mask, joined: impl Fn(usize) -> u64) -> Self {
        check_size(mask.dimensions());
        let mut starts = Image::for_overwrite(mask.words().dimensions());
        let mut count = 0;
        for (y, (row, words)) in starts.rows_mut().zip(mask.words().rows()).enumerate() {
            let mut carry = 0;
            for (column, (starts, &word)) in row.iter_mut().zip(words).enumerate() {
                let bits = word & !((word << 1 | carry) & joined(y * words.len() + column));
                *starts = Starts { bits, before: count };
                count += u64::from(bits.count_ones());
                carry = word >> 63;
            }
        }
        Self { starts, count: count as usize }
    }
}

/// The label image in which segment `s` of `mask` is part of object `object_of(s)`, a number below
/// `objects`.
#[simd]
pub(super) fn paint<S: Simd>(
    simd: S,
    mask: &Mask,
    segments: &Segments,
    objects: usize,
    object_of: impl Fn(usize) -> u32,
) -> Image<u32> {
    let mut label_of = Buffer::<u32>::for_overwrite(objects);
    let label_of = &mut *label_of;
    label_of.fill(u32::MAX);
    let mut labels = Image::for_overwrite(mask.dimensions());
    let inputs = mask.words().rows().zip(segments.starts.rows());
    let mut label = 0;
    for (y, (row, (words, starts))) in labels.rows_mut().zip(inputs).enumerate() {
        let row_start = y * row.len();
        for (column, (pixels, (&word, starts))) in
            row.chunks_mut(64).zip(words.iter().zip(starts)).enumerate()
        {
            let quarter = |bits: u64, index| mask32x16::from_bitmask(simd, bits >> (16 * index));
            // Each segment paints the rest of the word, and the next one paints over it.
            let mut quarters = [u32x16::splat(simd, label); 4];
            for (segment, bit) in (starts.before as usize..).zip(ones(starts.bits)) {
                let first = &mut label_of[object_of(segment) as usize];
                label = (*first).min((row_start + column * 64 + bit + 1) as u32);
                *first = label;
                for (index, painted) in quarters.iter_mut().enumerate() {
                    *painted =
                        quarter(!0 << bit, index).select(u32x16::splat(simd, label), *painted);
                }
            }
            let store = |pixels: &mut [u32; 64]| {
                for (index, pixels) in pixels.as_chunks_mut().0.iter_mut().enumerate() {
                    let painted =
                        quarter(word, index).select(quarters[index], u32x16::splat(simd, 0));
                    painted.store_array(pixels);
                }
            };
            if let Some(whole) = pixels.first_chunk_mut() {
                store(whole);
            } else {
                let mut whole = [0; 64];
                store(&mut whole);
                pixels.copy_from_slice(&whole[..pixels.len()]);
            }
        }
    }
    labels
}

/// The root of `node` in a forest whose roots are their own parents. Halves the path on the way.
#[inline(always)]
pub(super) fn find_root(parents: &mut [u32], mut node: usize) -> usize {
    loop {
        let parent = parents[node] as usize;
        let grandparent = parents[parent];
        if grandparent as usize == parent {
            return parent;
        }
        parents[node] = grandparent;
        node = grandparent as usize;
    }
}
