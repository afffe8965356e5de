//! What a profiler needs to see of a run.

use std::ops::Range;

use hetra_devices::Queue;
use hetra_scheduler::{MemoryId, Nanos, OperationId, Platform, ValueId, WorkerId};

use crate::Work;

/// Watches a runtime. See [`Builder::observer`](crate::Builder::observer).
pub trait Observer: Send + Sync {
    /// Called once on each worker's thread, before its first task.
    fn probe(&self) -> Box<dyn Probe>;

    /// Called under the scheduler's lock, so it must be quick and must not use the runtime.
    fn notify(&self, event: Event);
}

/// Measures one worker's tasks on its own thread. Its time counts as theirs.
pub trait Probe {
    /// A task is about to run, on the device of the queue if there is one.
    fn before(&mut self, operation: OperationId, queue: Option<&mut Queue>);

    /// That task has ended, in whatever way.
    fn after(&mut self, operation: OperationId, queue: Option<&mut Queue>);
}

/// Something that has happened. Times are on the clock of [`Runtime::now`](crate::Runtime::now).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The runtime starts on these workers.
    Started(&'a Platform),
    /// A value of so many bytes was given. An id is used again once its value is freed.
    Given(ValueId, u64),
    /// A task gave its result or skipped its item.
    Ran(Ran<'a>),
    /// A copy landed.
    Copied {
        /// The memory at the device's end.
        device: MemoryId,
        /// Whether it went to the device.
        upload: bool,
        /// Its size.
        bytes: u64,
        /// When it began and ended.
        time: Range<Nanos>,
    },
    /// There is no task, copy or open stream, so the program's own code holds the run up. It may be
    /// said many times in a row.
    Idle,
}

/// A task that has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ran<'a> {
    /// Its operation.
    pub operation: OperationId,
    /// The operation's name.
    pub name: &'a str,
    /// Its [variant](crate::Operation::variant).
    pub variant: &'a str,
    /// The [work](crate::Operation::work) that it declares for the form that ran.
    pub work: Option<Work>,
    /// Where it ran.
    pub worker: WorkerId,
    /// When it began and ended.
    pub time: Range<Nanos>,
    /// Its size.
    pub size: u64,
    /// Whether it compiled kernels or set a queue up.
    pub warm_up: bool,
    /// What it read.
    pub inputs: &'a [ValueId],
    /// What it gave, and the bytes of that.
    pub output: (ValueId, u64),
    /// Whether a stream still had items to start.
    pub streaming: bool,
}
