//! When a worker is idle, according to the plan so far.

use std::ops::Range;

use hetra_scheduler::Nanos;

/// A block is split when it has more gaps than this.
const BLOCK: usize = 64;

/// The idle gaps between a worker's tasks, and the end of the last.
///
/// A large plan leaves very many gaps that are too short for anything, so they are kept in blocks
/// that a search can skip.
pub(super) struct Timeline {
    blocks: Vec<Block>,
    end: Nanos,
}

/// Gaps in order of time. There is at least one.
struct Block {
    gaps: Vec<Range<Nanos>>,
    longest: Nanos,
    end: Nanos,
}

impl Block {
    fn new(gaps: Vec<Range<Nanos>>) -> Option<Self> {
        let longest = gaps.iter().map(|gap| gap.end - gap.start).max()?;
        Some(Self { longest, end: gaps.last()?.end, gaps })
    }
}

impl Timeline {
    pub(super) fn new(free_at: Nanos) -> Self {
        Self { blocks: Vec::new(), end: free_at }
    }

    /// The earliest start, from `ready` on, that is followed by `time` of idleness.
    pub(super) fn earliest(&self, ready: Nanos, time: Nanos) -> Nanos {
        let soonest_end = ready.saturating_add(time);
        if self.blocks.last().is_none_or(|last| last.end < soonest_end) {
            return ready.max(self.end);
        }
        let blocks = &self.blocks[self.blocks.partition_point(|block| block.end < soonest_end)..];
        let mut gaps = blocks.iter().filter(|block| block.longest >= time).flat_map(|block| {
            &block.gaps[block.gaps.partition_point(|gap| gap.end < soonest_end)..]
        });
        gaps.find(|gap| gap.end - gap.start >= time).map_or(self.end, |gap| gap.start).max(ready)
    }

    /// Takes a stretch that [`earliest`](Self::earliest) found.
    pub(super) fn occupy(&mut self, start: Nanos, finish: Nanos) {
        if start >= self.end {
            let gap = std::mem::replace(&mut self.end, finish)..start;
            match self.blocks.last_mut() {
                _ if gap.is_empty() => {}
                Some(last) if last.gaps.len() < BLOCK => {
                    (last.longest, last.end) = (last.longest.max(gap.end - gap.start), gap.end);
                    last.gaps.push(gap);
                }
                _ => self.blocks.extend(Block::new(vec![gap])),
            }
            return;
        }
        let block = self.blocks.partition_point(|block| block.end < finish);
        let mut gaps = std::mem::take(&mut self.blocks[block].gaps);
        let taken = gaps.partition_point(|gap| gap.end < finish);
        let rest = [gaps[taken].start..start, finish..gaps[taken].end];
        gaps.splice(taken..=taken, rest.into_iter().filter(|gap| !gap.is_empty()));
        let later = if gaps.len() > BLOCK { gaps.split_off(BLOCK / 2) } else { Vec::new() };
        self.blocks.splice(block..=block, [gaps, later].into_iter().filter_map(Block::new));
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_finds_what_a_scan_of_every_instant_finds() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let (mut timeline, mut busy) = (Timeline::new(0), vec![false; 40_000]);
        for step in 0..3000 {
            let ready = random.random_range(0..(20 * step + 1).min(15_000));
            let time = random.random_range(1..12);
            let start =
                (ready..).find(|&start| !busy[start..start + time].contains(&true)).unwrap();
            assert_eq!(timeline.earliest(ready as Nanos, time as Nanos), start as Nanos);
            timeline.occupy(start as Nanos, (start + time) as Nanos);
            busy[start..start + time].fill(true);
        }
        assert!(timeline.blocks.len() > 3);
    }
}
