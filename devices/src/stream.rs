//! A driver's stream, and how far its work is known to have come.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::driver::{Command, Driver, Resource};
use crate::error::Result;

/// Only its queue submits to it, but any thread may wait for it.
pub(crate) struct Stream {
    resource: Resource,
    pub(crate) driver: Arc<dyn Driver>,
    submitted: AtomicU64,
    finished: AtomicU64,
}

/// A point in a stream.
pub(crate) struct Fence {
    resource: Resource,
    commands: u64,
}

impl Stream {
    pub(crate) fn new(driver: Arc<dyn Driver>) -> Result<Self> {
        Ok(Self { resource: driver.stream()?, driver, submitted: 0.into(), finished: 0.into() })
    }

    /// # Safety
    ///
    /// As for [`Driver::submit`].
    pub(crate) unsafe fn submit(&self, command: Command) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.driver.submit(&self.resource, command)? };
        // Counted only now, so that another thread's fence never claims a command that it precedes.
        self.submitted.fetch_add(1, AcqRel);
        Ok(())
    }

    /// The number of commands so far.
    pub(crate) fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    pub(crate) fn has_finished(&self, commands: u64) -> bool {
        self.finished.load(Acquire) >= commands
    }

    pub(crate) fn fence(&self) -> Result<Fence> {
        let commands = self.submitted();
        Ok(Fence { resource: self.driver.fence(&self.resource)?, commands })
    }

    pub(crate) fn wait(&self, fence: &Fence) -> Result<()> {
        if !self.has_finished(fence.commands) {
            self.driver.wait(&fence.resource)?;
            self.finished.fetch_max(fence.commands, AcqRel);
        }
        Ok(())
    }

    pub(crate) fn finish(&self) -> Result<()> {
        if self.has_finished(self.submitted()) { Ok(()) } else { self.wait(&self.fence()?) }
    }
}
