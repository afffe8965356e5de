//! Connected components, by union-find over the runs of a mask.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use hetra::Buffer;

use super::segments::{Segments, find_root};
use crate::mask::{GUESSED_ONES, Mask, list_ones, ones};

/// Which pixels count as touching.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connectivity {
    /// Those that share a side.
    Four,
    /// Those that share a side or a corner.
    Eight,
}

impl Connectivity {
    /// All ones if corners count, or else zero.
    pub(super) fn corners(self) -> u64 {
        if self == Self::Eight { !0 } else { 0 }
    }
}

/// The components of a mask, numbered in the order of their first pixels.
pub(super) struct Components {
    /// The mask's runs: its longest possible segments.
    pub(super) runs: Segments,
    /// The component of each run.
    pub(super) of_run: Buffer<u32>,
    pub(super) count: usize,
}

impl Components {
    pub(super) fn new(mask: &Mask, connectivity: Connectivity) -> Self {
        dispatch!(Level::new(), simd => connect(simd, mask, connectivity))
    }
}

/// Dispatched for the bit-counting instructions.
#[simd]
fn connect<S: Simd>(_: S, mask: &Mask, connectivity: Connectivity) -> Components {
    let runs = Segments::new(mask, |_| !0);
    let mut of_run = Buffer::<u32>::for_overwrite(runs.count);
    let parents = &mut *of_run;
    parents.iter_mut().zip(0..).for_each(|(parent, run)| *parent = run);

    let corners = connectivity.corners();
    let rows = || mask.words().rows().zip(runs.starts.rows());
    for ((upper, upper_starts), (lower, lower_starts)) in rows().zip(rows().skip(1)) {
        let mut carries = [0; 2];
        let words = upper.iter().zip(lower).zip(upper_starts.iter().zip(lower_starts));
        for ((&upper, &lower), (upper_starts, lower_starts)) in words {
            // Two runs that touch do so where the later of them starts.
            let reach = |word: u64, carry| word | (word << 1 | carry) & corners;
            let contacts = upper_starts.bits & reach(lower, carries[1])
                | lower_starts.bits & reach(upper, carries[0]);
            carries = [upper >> 63, lower >> 63];
            for bit in ones(contacts) {
                let (above, run) = (upper_starts.segment_at(bit), lower_starts.segment_at(bit));
                let (ancestor, parent) = (parents[parents[above] as usize], parents[run]);
                // Most contacts are a run's first, and need no roots.
                if (parent as usize == run) | (parent == ancestor) {
                    parents[run] = ancestor;
                } else {
                    let (a, b) = (find_root(parents, above), find_root(parents, run));
                    parents[a.max(b)] = a.min(b) as u32;
                }
            }
        }
    }

    // A parent precedes its children, so it already holds its component's number.
    let mut count = 0;
    for run in 0..parents.len() {
        let parent = parents[run] as usize;
        parents[run] = count;
        parents[run] = parents[parent];
        count += u32::from(parent == run);
    }
    Components { runs, of_run, count: count as usize }
}

/// The start and the end of each run. Dispatched for the bit-counting instructions.
#[simd]
fn bounds_of<S: Simd>(_: S, mask: &Mask, runs: usize) -> Buffer<u32> {
    let mut bounds = Buffer::for_overwrite(2 * runs + GUESSED_ONES);
    let (slots, mut filled) = (&mut *bounds, 0);
    for row in mask.words().rows() {
        let mut carry = 0;
        for (column, &word) in row.iter().enumerate() {
            let changes = word ^ (word << 1 | carry);
            filled += list_ones(changes, &mut slots[filled..], |bit| column as u32 * 64 + bit);
            carry = word >> 63;
        }
        slots[filled] = (row.len() * 64) as u32;
        filled += carry as usize;
    }
    bounds
}

/// The pixels `start..end` of row `y`, which are part of `component`.
pub(super) struct Run {
    pub(super) y: u32,
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) component: usize,
}

/// Components with the columns of their runs, for measuring them and flipping those chosen.
pub(super) struct Shapes {
    components: Components,
    /// The start and the end of each run.
    bounds: Buffer<u32>,
}

impl Shapes {
    pub(super) fn new(mask: &Mask, connectivity: Connectivity) -> Self {
        let components = Components::new(mask, connectivity);
        let runs = components.runs.count;
        let bounds = dispatch!(Level::new(), simd => bounds_of(simd, mask, runs));
        Self { components, bounds }
    }

    pub(super) fn count(&self) -> usize {
        self.components.count
    }

    /// Visits the runs in row order.
    pub(super) fn for_each_run(&self, mut visit: impl FnMut(Run)) {
        let Components { runs, of_run, .. } = &self.components;
        let (bounds, of_run) = (self.bounds.as_chunks().0, &**of_run);
        let row_ends = runs.starts.rows().skip(1).map(|row| row[0].before as usize);
        let mut first = 0;
        for (y, last) in (0..).zip(row_ends.chain([runs.count])) {
            for (&[start, end], &component) in bounds[first..last].iter().zip(&of_run[first..last])
            {
                visit(Run { y, start, end, component: component as usize });
            }
            first = last;
        }
    }

    /// A copy of `mask` in which the pixels of the chosen components are inverted.
    pub(super) fn flip(&self, mask: &Mask, is_chosen: impl Fn(usize) -> bool) -> Mask {
        let mut flipped = mask.clone();
        let stride = mask.words().width();
        let words = flipped.words_mut().pixels_mut();
        self.for_each_run(|run| {
            if is_chosen(run.component) {
                let row = &mut words[run.y as usize * stride..];
                let (first, last) = (run.start as usize, run.end as usize - 1);
                row[first / 64..=last / 64].iter_mut().for_each(|word| *word = !*word);
                row[first / 64] ^= !(!0 << (first % 64));
                row[last / 64] ^= !1 << (last % 64);
            }
        });
        flipped
    }
}
