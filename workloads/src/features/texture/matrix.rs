//! Counts one object's pairs of levels and reduces the counts to its record.

use bytemuck::{Pod, Zeroable};

use crate::features::log2::count_log;

const STEPS: usize = 32;

/// The bits after the binary point in [`Cooccurrence::closeness`].
pub(in crate::features) const CLOSENESS_BITS: u32 = 30;

/// 1 / (1 + d²) in fixed point, for each difference d.
static CLOSENESS: [u32; STEPS] = {
    let (mut table, mut difference) = ([0; _], 0);
    while difference < STEPS {
        table[difference] = (1 << CLOSENESS_BITS) / (1 + difference * difference) as u32;
        difference += 1;
    }
    table
};

/// Sums over one object's symmetric co-occurrence matrix, which holds each pair in both orders.
/// Kernels share this layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Cooccurrence {
    /// The sum of the cells.
    pub(in crate::features) total: u64,
    /// The sum of their squares.
    pub(in crate::features) cell_squares: u64,
    /// The sums of count x log2(count) in fixed point: over the cells, and over the counts of each
    /// step, each sum of two steps and each difference.
    pub(in crate::features) count_logs: [u64; 4],
    /// Over the pairs, the sum of their two steps' sum, and of its square.
    pub(in crate::features) sums: [u64; 2],
    /// The same for their absolute difference.
    pub(in crate::features) differences: [u64; 2],
    /// Over the pairs, the sum of 1 / (1 + difference²).
    pub(in crate::features) closeness: u64,
}

/// The place in the matrix of a pair of levels.
#[inline(always)]
pub(super) fn cell(first: u8, second: u8) -> u16 {
    u16::from(first >> 3) << 5 | u16::from(second >> 3)
}

/// The pairs seen since the last [`Self::drain`], each in one order.
pub(super) struct Matrix {
    counts: [u32; STEPS * STEPS],
    lowest: u16,
    highest: u16,
}

impl Matrix {
    pub(super) fn new() -> Self {
        Self { counts: [0; _], lowest: u16::MAX, highest: 0 }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, cells: &[u16]) {
        (self.lowest, self.highest) =
            cells.iter().fold((self.lowest, self.highest), |(lowest, highest), cell| {
                let (row, column) = (cell >> 5, cell & 31);
                (lowest.min(row.min(column)), highest.max(row.max(column)))
            });
        for &cell in cells {
            self.counts[usize::from(cell) % (STEPS * STEPS)] += 1;
        }
    }

    /// Reduces the pairs and forgets them. Only the steps in use are visited, a third or so.
    #[inline(never)] // In vector code the logarithms would become gathers.
    pub(super) fn drain(&mut self) -> Cooccurrence {
        let mut record = Cooccurrence::zeroed();
        let used =
            usize::from(self.lowest).min(STEPS)..usize::from(self.highest).min(STEPS - 1) + 1;
        (self.lowest, self.highest) = (u16::MAX, 0);
        let (mut steps, mut sums, mut differences) = ([0; STEPS], [0; 2 * STEPS], [0; STEPS]);
        for row in used.clone() {
            let mut take = |row, column| std::mem::take(&mut self.counts[row * STEPS + column]);
            let equal = 2 * take(row, row);
            let (mut squares, mut logs, mut unequal) = (0, 0, 0);
            for column in used.start..row {
                let count = take(row, column) + take(column, row);
                squares += u64::from(count).pow(2);
                logs += count_log(count);
                unequal += count;
                steps[column] += count;
                sums[row + column] += 2 * count;
                differences[row - column] += 2 * count;
            }
            record.cell_squares += 2 * squares + u64::from(equal).pow(2);
            record.count_logs[0] += 2 * logs + count_log(equal);
            steps[row] = equal + unequal;
            sums[2 * row] += equal;
            differences[0] += equal;
        }

        for step in used.clone() {
            record.total += u64::from(steps[step]);
            record.count_logs[1] += count_log(steps[step]);
            for sum in [2 * step, 2 * step + 1] {
                record.count_logs[2] += count_log(sums[sum]);
                add_powers(&mut record.sums, sum, sums[sum]);
            }
            let (difference, count) = (step - used.start, differences[step - used.start]);
            record.count_logs[3] += count_log(count);
            add_powers(&mut record.differences, difference, count);
            record.closeness += u64::from(count) * u64::from(CLOSENESS[difference]);
        }
        record
    }
}

fn add_powers(sums: &mut [u64; 2], value: usize, count: u32) {
    sums[0] += u64::from(count) * value as u64;
    sums[1] += u64::from(count) * (value * value) as u64;
}
