//! The copies of one value.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::HOST;
use crate::{Action, MemoryId, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Has its room, and waits for the value to reach the host first.
    Wanted,
    Arriving {
        from: MemoryId,
    },
    Present,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Replica {
    pub(super) memory: MemoryId,
    pub(super) phase: Phase,
    pub(super) pins: u32,
    pub(super) last_use: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Placement {
    pub(super) bytes: u64,
    pub(super) copies: SmallVec<[Replica; 2]>,
}

impl Placement {
    pub(super) fn only_in(memory: MemoryId, bytes: u64) -> Self {
        let copy = Replica { memory, phase: Phase::Present, pins: 0, last_use: 0 };
        Self { bytes, copies: smallvec![copy] }
    }

    pub(super) fn copy(&self, memory: MemoryId) -> Option<&Replica> {
        self.copies.iter().find(|copy| copy.memory == memory)
    }

    pub(super) fn copy_mut(&mut self, memory: MemoryId) -> Option<&mut Replica> {
        self.copies.iter_mut().find(|copy| copy.memory == memory)
    }

    pub(super) fn present(&self) -> impl Iterator<Item = MemoryId> {
        self.copies.iter().filter(|copy| copy.phase == Phase::Present).map(|copy| copy.memory)
    }

    pub(super) fn is_present(&self, memory: MemoryId) -> bool {
        self.present().any(|holder| holder == memory)
    }

    pub(super) fn is_moving(&self) -> bool {
        self.copies.iter().any(|copy| copy.phase != Phase::Present)
    }

    /// The host if it has the value, and otherwise a device that does.
    pub(super) fn source(&self) -> Option<MemoryId> {
        self.present().min()
    }

    pub(super) fn is_evictable(&self, copy: &Replica) -> bool {
        let reading_from_it = Phase::Arriving { from: copy.memory };
        copy.phase == Phase::Present
            && copy.pins == 0
            && self.copies.iter().all(|other| other.phase != reading_from_it)
    }

    pub(super) fn want(&mut self, memory: MemoryId) {
        if self.copy(memory).is_none() {
            self.copies.push(Replica { memory, phase: Phase::Wanted, pins: 0, last_use: 0 });
        }
    }

    pub(super) fn drop_copy(&mut self, memory: MemoryId) {
        self.copies.retain(|copy| copy.memory != memory);
    }

    /// Starts every wanted copy that has a route, or else the first leg of one.
    pub(super) fn start_copies(
        &mut self,
        value: ValueId,
        direct_links: bool,
        actions: &mut VecDeque<Action>,
    ) {
        let Some(from) = self.source() else { return };
        let reaches = |to: MemoryId| direct_links || from == HOST || to == HOST;
        if self.copies.iter().any(|copy| copy.phase == Phase::Wanted && !reaches(copy.memory)) {
            self.want(HOST);
        }
        for copy in &mut self.copies {
            if copy.phase == Phase::Wanted && reaches(copy.memory) {
                copy.phase = Phase::Arriving { from };
                actions.push_back(Action::Copy { value, from, to: copy.memory, bytes: self.bytes });
            }
        }
    }

    /// Drops the copy in a lost memory, and every copy if no other had landed.
    pub(super) fn lose(&mut self, lost: MemoryId) {
        self.drop_copy(lost);
        for copy in &mut self.copies {
            if copy.phase == (Phase::Arriving { from: lost }) {
                copy.phase = Phase::Wanted;
            }
        }
        if self.source().is_none() {
            self.copies.clear();
        }
    }
}
