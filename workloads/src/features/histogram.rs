//! Counts one object's levels and reduces the counts to its record.

use fearless_simd::{prelude::*, u8x16, u32x16, u64x8};

use super::log2::sum_of_count_logs;
use super::summaries::Summary;

/// Bins are visited this many at a time, as a vector.
const BLOCK: usize = 16;

/// The first four powers of each level, by block.
static POWERS: [[[u32; BLOCK]; 4]; 256 / BLOCK] = {
    let mut powers = [[[0; _]; _]; _];
    let mut index = 0;
    while index < 4 * 256 {
        let (power, level) = (index / 256, index % 256);
        powers[level / BLOCK][power][level % BLOCK] = (level as u32).pow(power as u32 + 1);
        index += 1;
    }
    powers
};

/// The levels seen since the last [`Self::drain`]. Its methods are inlined into vector code.
#[repr(C, align(64))]
pub(super) struct Histogram {
    counts: [u32; 256],
    area: u32,
    min: u8,
    max: u8,
}

impl Histogram {
    pub(super) fn new() -> Self {
        Self { counts: [0; _], area: 0, min: u8::MAX, max: 0 }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.area == 0
    }

    #[inline(always)]
    pub(super) fn add<S: Simd>(&mut self, simd: S, levels: &[u8]) {
        self.area += levels.len() as u32;
        let (mut min, mut max) = (u8x16::splat(simd, self.min), u8x16::splat(simd, self.max));
        let (blocks, rest) = levels.as_chunks::<16>();
        for block in blocks {
            for &level in block {
                self.counts[usize::from(level)] += 1;
            }
            let block = u8x16::load_array_ref(simd, block);
            (min, max) = (min.min(block), max.max(block));
        }
        (self.min, self.max) = (min.reduce_min(), max.reduce_max());
        for &level in rest {
            self.counts[usize::from(level)] += 1;
            (self.min, self.max) = (self.min.min(level), self.max.max(level));
        }
    }

    /// Summarizes the levels, of which there must be some, and forgets them.
    #[inline(always)]
    pub(super) fn drain<S: Simd>(&mut self, simd: S, edge_level: u32) -> Summary {
        let Self { area, min, max, .. } = *self;
        let used = usize::from(min) / BLOCK..usize::from(max) / BLOCK + 1;
        let blocks = &mut self.counts.as_chunks_mut::<BLOCK>().0[used.clone()];
        let count_logs = sum_of_count_logs(blocks, area);

        let zero = u32x16::splat(simd, 0);
        let mut powers = [u64x8::splat(simd, 0); 4];
        let mut squares = u64x8::splat(simd, 0);
        let (mut edges, mut seen) = (zero, zero);
        let mut middle = [(used.start * BLOCK) as u16; 2];
        for (block, table) in blocks.iter_mut().zip(&POWERS[used]) {
            let counts = u32x16::load_array(simd, std::mem::take(block));
            for (sum, powers) in powers.iter_mut().zip(table) {
                *sum += counts.pairwise_dot_product(u32x16::load_array_ref(simd, powers));
            }
            squares += counts.pairwise_dot_product(counts);
            let levels = u32x16::load_array_ref(simd, &table[0]);
            edges += levels.simd_ge(edge_level).select(counts, zero);
            // The level of the pixel of some rank is the number of bins that end at or before it.
            let ends = seen + running_sums(counts);
            for (level, rank) in middle.iter_mut().zip([(area - 1) / 2, area / 2]) {
                *level += ends.simd_le(rank).to_bitmask().count_ones() as u16;
            }
            seen = u32x16::splat(simd, ends[BLOCK - 1]);
        }
        (self.area, self.min, self.max) = (0, u8::MAX, 0);
        let [first, second, third, fourth] = powers;
        Summary {
            powers: [
                first.reduce_sum(),
                second.reduce_sum(),
                third.reduce_sum(),
                fourth.reduce_sum(),
            ],
            count_squares: squares.reduce_sum(),
            count_logs,
            area,
            edge_pixels: edges.reduce_sum(),
            min: min.into(),
            max: max.into(),
            middle,
        }
    }
}

#[inline(always)]
fn running_sums<S: Simd>(mut counts: u32x16<S>) -> u32x16<S> {
    counts += counts.shift_elements_right::<1>(0);
    counts += counts.shift_elements_right::<2>(0);
    counts += counts.shift_elements_right::<4>(0);
    counts + counts.shift_elements_right::<8>(0)
}
