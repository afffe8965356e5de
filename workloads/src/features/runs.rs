//! Run-length encodes a label image, which is the only pass over all its pixels.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, prelude::*, u32x16};
use fearless_simd_macros::simd;
use hetra::Buffer;

use crate::image::Image;
use crate::mask::{GUESSED_ONES, list_ones};

/// A run whose row is known from its place in the list.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LabelledRun {
    pub start: u16,
    pub end: u16,
    pub label: u32,
}

/// The runs of every label but 0, in row order.
pub(super) struct LabelledRuns {
    runs: Buffer<LabelledRun>,
    /// The number of runs up to the end of each row.
    row_ends: Vec<u32>,
}

impl LabelledRuns {
    pub(super) fn of(labels: &Image<u32>) -> Self {
        dispatch!(Level::new(), simd => encode(simd, labels))
    }

    /// Calls `visit` with each run and its row.
    #[inline]
    pub(super) fn for_each(&mut self, mut visit: impl FnMut(&mut LabelledRun, u32)) {
        let mut y = 0;
        for (run, index) in self.runs.iter_mut().zip(0..) {
            while self.row_ends[y] == index {
                y += 1;
            }
            visit(run, y as u32);
        }
    }
}

#[simd]
fn encode<S: Simd>(simd: S, labels: &Image<u32>) -> LabelledRuns {
    let (width, area) = (labels.width(), labels.dimensions().area());
    // Dense tissue has a run in about 50 pixels. Sizes come in steps, so that the pool has them.
    let mut runs = Buffer::<LabelledRun>::for_overwrite((area / 32).max(width));
    let mut count = 0;
    let mut row_ends = Vec::with_capacity(labels.height());
    let mut bounds = vec![0; width + 2 + GUESSED_ONES];
    for row in labels.rows() {
        if count + width > runs.len() {
            let mut larger = Buffer::for_overwrite((runs.len() * 8).min(area));
            larger[..count].copy_from_slice(&runs[..count]);
            runs = larger;
        }
        let runs = &mut *runs;
        for pair in split_row(simd, row, &mut bounds).windows(2) {
            let label = row[usize::from(pair[0])];
            runs[count] = LabelledRun { start: pair[0], end: pair[1], label };
            count += usize::from(label != 0);
        }
        row_ends.push(count as u32);
    }
    runs.truncate(count);
    LabelledRuns { runs, row_ends }
}

/// Column 0, each column whose label differs from the one before, and the width.
#[simd]
fn split_row<'a, S: Simd>(simd: S, row: &[u32], bounds: &'a mut [u16]) -> &'a [u16] {
    let (blocks, rest) = row[1..].as_chunks::<64>();
    let mut count = 1;
    for (index, (block, before)) in blocks.iter().zip(row.as_chunks::<64>().0).enumerate() {
        let mut changes = 0;
        for lane in [0, 16, 32, 48] {
            let here = u32x16::from_slice(simd, &block[lane..][..16]);
            let left = u32x16::from_slice(simd, &before[lane..][..16]);
            changes |= here.simd_ne(left).to_bitmask() << lane;
        }
        let column = |bit| (index as u32 * 64 + 1 + bit) as u16;
        count += list_ones(changes, &mut bounds[count..], column);
    }
    for x in row.len() - rest.len()..row.len() {
        bounds[count] = x as u16;
        count += usize::from(row[x] != row[x - 1]);
    }
    bounds[count] = row.len() as u16;
    &bounds[..=count]
}
