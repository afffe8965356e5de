//! The shape of a block's tile, and which stages share its memory.

use crate::Pixel;
use crate::stages::{self, Stage};

/// The sizes of a block. The smaller ones serve only where no tile of a larger one fits.
const THREADS: [usize; 3] = [256, 128, 64];
/// What every device gives a block.
const SHARED_BYTES: usize = 32 << 10;
/// `PADDING` in `formula.cl`, at both ends.
const PADDING_BYTES: usize = 128;

#[derive(Clone)]
pub(super) struct Tiling {
    /// In a block.
    pub(super) threads: usize,
    /// Pixels in a thread's run.
    pub(super) run: usize,
    /// Threads side by side.
    pub(super) across: usize,
    /// Runs of one thread, one below the other.
    pub(super) rows: usize,
    /// Pixels at each side that other blocks own.
    pub(super) margin: [usize; 2],
    /// The array of shared memory that holds each stage but the last.
    pub(super) slots: Vec<usize>,
    /// The bytes of a pixel in each array.
    slot_sizes: Vec<usize>,
}

/// The bytes of a stage's pixels in shared memory.
pub(super) fn size(stage: &Stage) -> usize {
    stage.lane(stage.results[0]).bits() / 8
}

impl Tiling {
    /// The tile that fits and wastes least on its margins, if any fits.
    pub(super) fn new(stages: &[Stage], inputs: &[Pixel], outputs: &[Pixel]) -> Option<Self> {
        let (slots, slot_sizes) = share_memory(stages);
        let images =
            inputs.iter().chain(outputs).map(|pixel| pixel.bits().div_ceil(8).next_power_of_two());
        let widest = images.chain(slot_sizes.iter().copied()).max().unwrap_or(1);
        let writes_mask = outputs.contains(&Pixel::Mask);
        // Runs of 16 bytes give the widest loads, and a mask is written in whole bytes.
        let run = (16 / widest).max(if writes_mask { 8 } else { 4 });
        if slots.is_empty() {
            let threads = THREADS[0];
            let across = if writes_mask || inputs.contains(&Pixel::Mask) { 32 } else { threads };
            return Some(Self { threads, run, across, rows: 1, margin: [0, 0], slots, slot_sizes });
        }

        // With longer runs, neighbouring rows would not stay in registers.
        let run = run.min(8);
        let [reach_x, reach_y] = stages::reach(stages);
        let margin = [reach_x.next_multiple_of(run), reach_y];
        let least = Self { threads: 0, run, across: 0, rows: 0, margin, slots, slot_sizes };
        THREADS.into_iter().find_map(|threads| {
            let widths = [4, 8, 16, 32].into_iter().filter(|across| threads / across <= 32);
            widths
                .flat_map(|across| (1..=6).map(move |rows| (across, rows)))
                .map(|(across, rows)| Self { threads, across, rows, ..least.clone() })
                .filter(|it| {
                    it.useful_share() > 0.0 && it.slot_bytes().sum::<usize>() <= SHARED_BYTES
                })
                .max_by(|a, b| a.useful_share().total_cmp(&b.useful_share()))
        })
    }

    fn tile(&self) -> [usize; 2] {
        [self.across * self.run, self.threads / self.across * self.rows]
    }

    /// The width and height of what a block writes.
    pub(super) fn core(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.tile()[axis].saturating_sub(2 * self.margin[axis]))
    }

    pub(super) fn useful_share(&self) -> f64 {
        let area = |[width, height]: [usize; 2]| (width * height) as f64;
        area(self.core()) / area(self.tile())
    }

    pub(super) fn slot_bytes(&self) -> impl Iterator<Item = usize> {
        let [width, height] = self.tile();
        self.slot_sizes.iter().map(move |size| width * height * size + PADDING_BYTES)
    }
}

/// Gives each stored stage an array whose earlier contents have no reader left.
fn share_memory(stages: &[Stage]) -> (Vec<usize>, Vec<usize>) {
    let mut last_reader = vec![0; stages.len()];
    for (reader, stage) in stages.iter().enumerate() {
        stage.reads().for_each(|(source, _)| last_reader[source] = reader);
    }
    let (mut slots, mut sizes, mut busy_until) = (Vec::new(), Vec::new(), Vec::new());
    for (index, stage) in stages[..stages.len() - 1].iter().enumerate() {
        let slot = busy_until.iter().position(|&last| last < index).unwrap_or_else(|| {
            busy_until.push(0);
            sizes.push(0);
            sizes.len() - 1
        });
        (busy_until[slot], sizes[slot]) = (last_reader[index], size(stage).max(sizes[slot]));
        slots.push(slot);
    }
    (slots, sizes)
}
