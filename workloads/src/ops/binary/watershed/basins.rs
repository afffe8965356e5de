//! The peak that each pixel climbs to.
//!
//! Pixels side by side mostly climb together, so bit operations first gather them into segments
//! that share a next step. Only the segments are then followed one by one.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use hetra::Buffer;

use super::slopes::{Slopes, Steps};
use crate::image::Image;
use crate::mask::ones;
use crate::ops::binary::segments::Segments;

/// Marks a link that holds a basin's number rather than the next segment uphill.
const ARRIVED: u32 = 1 << 31;

pub(super) struct Basins {
    pub(super) segments: Segments,
    /// Each segment's basin, for [`Basins::number`] to read.
    pub(super) of_segment: Buffer<u32>,
    /// The height of each basin's peak.
    pub(super) peak_heights: Buffer<u16>,
}

impl Basins {
    #[simd]
    pub(super) fn new<S: Simd>(_: S, heights: &Image<u16>, slopes: &Slopes) -> Self {
        let joined = join(&slopes.steps);
        let joined = joined.pixels();
        let segments = Segments::new(&slopes.foreground, |word| joined[word]);
        let (mut of_segment, peak_heights) = link(heights, slopes, &segments);
        climb(&mut of_segment);
        Self { segments, of_segment, peak_heights }
    }

    /// The basin that an element of `of_segment` names.
    #[inline(always)]
    pub(super) fn number(link: u32) -> usize {
        (link & !ARRIVED) as usize
    }

    /// The basin of a foreground pixel.
    #[inline(always)]
    pub(super) fn at(&self, [x, y]: [usize; 2]) -> usize {
        Self::number(self.of_segment[self.segments.starts.get(x / 64, y).segment_at(x % 64)])
    }
}

/// The pixels that are sure to reach the same peak as their left neighbours: one of the two steps
/// onto the other, or both step into the same segment of the row above or below.
#[inline(always)]
fn join(steps: &Image<Steps>) -> Image<u64> {
    let (stride, steps_by_word) = (steps.width(), steps.pixels());
    let mut joined = Image::<u64>::for_overwrite(steps.dimensions());
    let words = joined.pixels_mut();
    // No pixel steps off the image, so no bit that is carried from row to row matters.
    let mut carry = 0;
    for (joined, steps) in words.iter_mut().zip(steps_by_word) {
        let level = !(steps.up | steps.down);
        *joined = steps.left & level | (steps.right & level) << 1 | carry;
        carry = (steps.right & level) >> 63;
    }
    let height = steps.height();
    for y in 1..height {
        let (above, row) = words[(y - 1) * stride..].split_at_mut(stride);
        join_through(above, steps.row(y), |steps| steps.up, row);
    }
    for y in (0..height - 1).rev() {
        let (row, below) = words[y * stride..].split_at_mut(stride);
        join_through(&below[..stride], steps.row(y), |steps| steps.down, row);
    }
    joined
}

/// Joins the neighbours that both step `towards` the row whose joins are `next`, if everything
/// between the pixels that they land on is joined.
#[inline(always)]
fn join_through(next: &[u64], steps: &[Steps], towards: impl Fn(&Steps) -> u64, row: &mut [u64]) {
    let mut carries = [0; 2];
    for (column, (joined, steps)) in row.iter_mut().zip(steps).enumerate() {
        let here = next[column];
        let ahead = here >> 1 | next.get(column + 1).map_or(0, |word| word << 63);
        // What the left pixel of a pair needs, and whether it leaves the join between them unused.
        let left_ok = towards(steps) & (!steps.left | here);
        let left_skips = steps.right;
        let right_ok = towards(steps) & (!steps.right | ahead);
        let between_ok = here | steps.left | left_skips << 1 | carries[1];
        *joined |= (left_ok << 1 | carries[0]) & right_ok & between_ok;
        carries = [left_ok >> 63, left_skips >> 63];
    }
}

/// Links each segment to one further uphill or, if it holds a peak, to a new basin. Also returns
/// the heights of the peaks.
#[inline(always)]
fn link(heights: &Image<u16>, slopes: &Slopes, segments: &Segments) -> (Buffer<u32>, Buffer<u16>) {
    let (words, steps) = (slopes.foreground.words().pixels(), slopes.steps.pixels());
    let (starts, stride) = (segments.starts.pixels(), slopes.steps.width());
    let peaks_of =
        |word: u64, steps: &Steps| word & !(steps.up | steps.down | steps.left | steps.right);
    let peak_count =
        words.iter().zip(steps).map(|(&word, steps)| peaks_of(word, steps).count_ones());
    let mut peak_pixels = Buffer::<u32>::for_overwrite(peak_count.sum::<u32>() as usize);
    let mut of_segment = Buffer::for_overwrite(segments.count);
    let (links, peaks) = (&mut *of_segment, &mut *peak_pixels);
    let (mut segment, mut basin, mut carry) = (0, 0, 0);
    for (index, (&word, steps)) in words.iter().zip(steps).enumerate() {
        // A segment has one peak, or one stretch of pixels that leave the row.
        let summits = peaks_of(word, steps);
        let leaving = steps.up | steps.down;
        let exits = summits | leaving & (starts[index].bits | !(leaving << 1 | carry));
        carry = leaving >> 63;
        for bit in ones(exits) {
            let has = |plane: u64| (plane >> bit & 1) as usize;
            if has(summits) == 1 {
                peaks[basin] =
                    (index / stride * heights.width() + index % stride * 64 + bit) as u32;
                links[segment] = ARRIVED | basin as u32;
                basin += 1;
            } else {
                let word = index + stride - 2 * stride * has(steps.up);
                let target = word * 64 + bit + has(steps.right) - has(steps.left);
                let next = starts[target / 64].segment_at(target % 64);
                // A segment in the row above has its link already, which is a shortcut.
                links[segment] = next as u32;
                links[segment] = links[next.min(segment)];
            }
            segment += 1;
        }
    }
    // In a loop of their own, many of these reads wait for memory at once.
    let (mut peak_heights, heights) = (Buffer::for_overwrite(peaks.len()), heights.pixels());
    peak_heights.iter_mut().zip(peaks).for_each(|(peak, pixel)| *peak = heights[*pixel as usize]);
    (of_segment, peak_heights)
}

/// Follows every link to its basin. From the bottom up, one hop is nearly always enough.
#[inline(always)]
fn climb(links: &mut [u32]) {
    for segment in (0..links.len()).rev() {
        let first = links[segment];
        let mut end = links[select_unpredictable(first < ARRIVED, first as usize, segment)];
        if end < ARRIVED {
            while end < ARRIVED {
                end = links[end as usize];
            }
            let mut passed = first;
            while passed < ARRIVED {
                passed = std::mem::replace(&mut links[passed as usize], end);
            }
        }
        links[segment] = end;
    }
}
