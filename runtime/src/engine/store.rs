//! The data behind the scheduler's value ids.

use std::task::Waker;

use hetra_scheduler::{MemoryId, ValueId};
use smallvec::SmallVec;

use super::Outbox;
use crate::Error;
use crate::operation::{Shared, Transfer};

#[derive(Default)]
pub(super) struct Slot {
    pub(super) host: Option<Shared>,
    /// Apart, so that a million pending tasks on the CPU take little memory.
    extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub(super) struct Extras {
    pub(super) on_devices: SmallVec<[(MemoryId, Shared); 1]>,
    pub(super) upload: Option<Transfer>,
    pub(super) download: Option<Transfer>,
    pub(super) error: Option<Error>,
    pub(super) wakers: Vec<Waker>,
}

impl Slot {
    pub(super) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn error(&self) -> Option<Error> {
        self.extras.as_ref()?.error.clone()
    }

    #[inline]
    pub(super) fn copy_in(&mut self, memory: MemoryId) -> Shared {
        let copy = if memory == MemoryId::HOST {
            self.host.as_ref()
        } else {
            self.extras().on_devices.iter().find(|copy| copy.0 == memory).map(|copy| &copy.1)
        };
        copy.expect("the scheduler saw the value arrive").clone()
    }

    #[inline]
    pub(super) fn put(&mut self, memory: MemoryId, copy: Shared, wakers: &mut Vec<Waker>) {
        if memory == MemoryId::HOST {
            self.host = Some(copy);
            self.wake(wakers);
        } else {
            self.extras().on_devices.push((memory, copy));
        }
    }

    /// Done under the lock, because the scheduler may already have promised the room to another
    /// task. It only returns a buffer to its pool.
    pub(super) fn evict(&mut self, memory: MemoryId) {
        self.extras().on_devices.retain(|copy| copy.0 != memory);
    }

    #[inline]
    pub(super) fn wake(&mut self, wakers: &mut Vec<Waker>) {
        if let Some(extras) = &mut self.extras {
            wakers.append(&mut extras.wakers);
        }
    }

    #[inline]
    pub(super) fn clear(&mut self, outbox: &mut Outbox) {
        if let Some(data) = self.host.take() {
            outbox.garbage.push(data);
        }
        if let Some(mut extras) = self.extras.take() {
            extras.on_devices.clear();
            outbox.garbage.push(std::sync::Arc::new(extras));
        }
    }
}

#[derive(Default)]
pub(super) struct Store {
    slots: Vec<Slot>,
}

impl Store {
    #[inline]
    pub(super) fn slot(&mut self, value: ValueId) -> &mut Slot {
        while self.slots.len() <= value.index() {
            self.slots.push(Slot::default());
        }
        &mut self.slots[value.index()]
    }

    pub(super) fn wake_all(&mut self, wakers: &mut Vec<Waker>) {
        self.slots.iter_mut().for_each(|slot| slot.wake(wakers));
    }
}
