//! One strip of columns, from top to bottom.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use smallvec::SmallVec;

use super::lower::{Chain, Place, Row};
use super::machine::{self, BLOCK, Step};
use super::{Plan, Rows};
use crate::{Dimensions, Formula, Pixel};

/// Columns that are worked out twice at each side of a strip. A stored row has twice as many more
/// at each end, for borders and for reads that run on to the end of a block.
pub(super) const MARGIN: usize = 2 * Formula::MOST_REACH;

/// The parts into which a row is cut for fetching ahead.
const SHARES: usize = 256;

pub(super) struct Strip<'a> {
    pub(super) plan: &'a Plan,
    pub(super) level: Level,
    pub(super) inputs: &'a [&'a [u8]],
    pub(super) size: Dimensions,
    /// Of the outputs. The first is a multiple of 64, so that it starts a word of a mask.
    pub(super) columns: Range<usize>,
    pub(super) rows: Range<usize>,
}

impl Strip<'_> {
    pub(super) fn run(&self, scratch: &mut [u8], outputs: &mut [&mut [u8]]) {
        let Range { start: top, end: bottom } = self.rows;
        let lag = 2 * self.plan.reach[1];
        let steps = self.plan.chains().map(|chain| chain.steps.len()).sum::<usize>();
        // A lone chain reads without a pause, which the processor follows by itself.
        let shares = if self.plan.chains().count() > 1 { SHARES } else { 0 };
        for turn in top..bottom + lag {
            let mut done = 0;
            for (index, stage) in self.plan.stages.iter().enumerate() {
                // Each stage runs as many rows ahead of the outputs as they need.
                let [across, down] = stage.halo;
                let needed = top.saturating_sub(down)..self.size.height.min(bottom + down);
                let Some(y) = (turn + down).checked_sub(lag).filter(|y| needed.contains(y)) else {
                    continue;
                };
                let is_last = index + 1 == self.plan.stages.len();
                let left = if is_last { self.columns.start } else { self.origin() };
                let columns = left..self.size.width.min(self.columns.end + across);
                for chain in &stage.chains {
                    // Each chain fetches a share of the images' next rows, by its length.
                    let share = [done, done + chain.steps.len()].map(|it| it * shares / steps);
                    done += chain.steps.len();
                    let [read, written] =
                        [lag / 2, lag + top].map(|it| (turn + 1).saturating_sub(it));
                    let ahead = [
                        self.upcoming(self.inputs, &self.plan.inputs, read, share),
                        self.upcoming(outputs, &self.plan.outputs, written, share),
                    ];
                    self.run_chain(chain, y, columns.clone(), scratch, outputs, ahead);
                }
                self.extend(stage, y, scratch);
            }
        }
    }

    /// The addresses of part of the images' rows `y`, counted in [`SHARES`] of them all,
    /// as far as it lies in one image.
    fn upcoming(
        &self,
        images: &[impl AsRef<[u8]>],
        pixels: &[Pixel],
        y: usize,
        share: [usize; 2],
    ) -> Range<usize> {
        let [from, to] = share.map(|it| it * images.len());
        let (image, pixel) = (images[from / SHARES].as_ref(), pixels[from / SHARES]);
        // After the only row of a strip comes that of the next strip.
        let (y, left) =
            if self.size.height == 1 { (0, self.columns.end) } else { (y, self.columns.start) };
        let at = |share: usize| {
            let x = left + self.columns.len() * share.min(SHARES) / SHARES;
            y * pixel.row_bytes(self.size.width) + x * pixel.bits() / 8
        };
        let part = image.get(at(from % SHARES)..at(from % SHARES + to - from));
        let Range { start, end } = part.unwrap_or_default().as_ptr_range();
        start.addr()..end.addr()
    }

    /// The first column that stages work out.
    fn origin(&self) -> usize {
        self.columns.start.saturating_sub(if self.plan.reach[0] > 0 { MARGIN } else { 0 })
    }

    /// Where a stage's row has column `x + dx` in the scratch memory.
    #[inline]
    fn locate(&self, stage: &Rows, y: usize, x: usize, dx: isize) -> usize {
        let column = (x + 2 * MARGIN).wrapping_add_signed(dx) - self.origin();
        stage.start + y % stage.kept * stage.pitch + column * stage.pixel_bytes
    }

    /// Writes the border beyond whichever ends of the row lie in this strip.
    fn extend(&self, stage: &Rows, y: usize, scratch: &mut [u8]) {
        let (width, across, len) = (self.size.width, stage.halo[0], stage.pixel_bytes);
        let before = if self.columns.start == 0 { -(across as isize) } else { 0 }..0;
        for x in before.chain(width as isize..(self.columns.end + across) as isize) {
            let to = self.locate(stage, y, 0, x);
            match stage.border.locate(x, width).map(|x| self.locate(stage, y, x, 0)) {
                Some(from) => scratch.copy_within(from..from + len, to),
                None => scratch[to..to + len].fill(0),
            }
        }
    }

    fn run_chain(
        &self,
        chain: &Chain,
        y: usize,
        columns: Range<usize>,
        scratch: &mut [u8],
        outputs: &mut [&mut [u8]],
        ahead: [Range<usize>; 2],
    ) {
        let (plan, x, (target, stored)) = (self.plan, columns.start, chain.target);
        let span_of = |bits: u8| columns.len().next_multiple_of(BLOCK) * usize::from(bits) / 8;
        let start_in =
            |pixel: Pixel, y| y * pixel.row_bytes(self.size.width) + x * pixel.bits() / 8;

        // No chain reads the row that it writes, so its operands lie before or after that.
        let written = match target {
            Place::Stage(stage, _) => Some(self.locate(&plan.stages[stage], y, x, 0)),
            Place::Temporary(slot) => Some(plan.temporaries[slot]),
            _ => None,
        };
        let whole_blocks = columns.len().next_multiple_of(BLOCK >> (chain.bits / 16));
        let written =
            written.map_or(0..0, |start| start..start + whole_blocks * usize::from(stored / 8));
        let (before, rest) = scratch.split_at_mut(written.start);
        let (mut row, after) = rest.split_at_mut(written.len());
        let in_scratch = |start: usize| match start.checked_sub(written.end) {
            Some(start) => &after[start..],
            None => &before[start..],
        };
        if let Place::Output(index) = target {
            let pixel = plan.outputs[index];
            let start = start_in(pixel, y - self.rows.start);
            row = &mut outputs[index][start..][..pixel.row_bytes(columns.len())];
        }

        let in_input = |index: usize| &self.inputs[index][start_in(plan.inputs[index], y)..];
        // The last block of an image may end beyond it, and is then read from a longer copy.
        let mut padded = Vec::new();
        for &(_, (place, bits)) in &chain.steps {
            if let Place::Input(index) = place
                && in_input(index).len() < span_of(bits)
            {
                padded.resize(self.inputs.len(), Vec::new());
                in_input(index).clone_into(&mut padded[index]);
                padded[index].resize(span_of(bits), 0);
            }
        }
        let constant = |index| (&bytemuck::cast_slice(&plan.constants)[index * BLOCK..], 0);
        let operand = |(place, bits): Row| match place {
            Place::Constant(index) => constant(index),
            Place::Temporary(slot) => (in_scratch(plan.temporaries[slot]), bits),
            Place::Input(index) => {
                let copy = padded.get(index).filter(|copy| !copy.is_empty());
                (copy.map_or_else(|| in_input(index), Vec::as_slice), bits)
            }
            Place::Stage(stage, [dx, dy]) => {
                let stage = &plan.stages[stage];
                match stage.border.locate(y as isize + dy as isize, self.size.height) {
                    Some(y) => (in_scratch(self.locate(stage, y, x, dx as isize)), bits),
                    None => constant(0),
                }
            }
            Place::Output(_) => unreachable!("outputs are only written"),
        };
        let mut steps = SmallVec::<[Step; 32]>::new();
        for &(op, source) in &chain.steps {
            let (row, bits) = operand(source);
            steps.push(Step { op, bits, row });
        }
        dispatch!(self.level, simd => machine::run(simd, &steps, chain.bits, stored, &mut *row, ahead));

        if stored == 1 && !columns.len().is_multiple_of(64) {
            let last = row.last_chunk_mut().expect("a word");
            *last = (u64::from_le_bytes(*last) & ((1 << (columns.len() % 64)) - 1)).to_le_bytes();
        }
    }
}
