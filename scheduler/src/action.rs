//! What the scheduler asks its shell to do.

use crate::{MemoryId, TaskId, ValueId, WorkerId};

/// One step for the shell. Steps take effect in the order given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Run a task, then report `task_done` or `task_failed`. The worker is idle, the inputs are in
    /// place, and memory is reserved.
    Run {
        /// Where.
        worker: WorkerId,
        /// What.
        task: TaskId,
    },
    /// Copy a value, then report `copy_done`. Room for it is reserved.
    Copy {
        /// What.
        value: ValueId,
        /// A memory that holds it, and will until the report.
        from: MemoryId,
        /// The memory that needs it.
        to: MemoryId,
        /// Its size.
        bytes: u64,
    },
    /// Drop one copy of a value that has another.
    Evict {
        /// What.
        value: ValueId,
        /// The memory that needs the room.
        memory: MemoryId,
    },
    /// Tell those who wait for a value that they will never have it.
    Fail {
        /// What.
        value: ValueId,
        /// Why.
        cause: Cause,
    },
    /// Drop every copy of a value that nothing refers to any more.
    Free {
        /// What.
        value: ValueId,
    },
    /// Drop what is kept for a task that has ended, in whatever way.
    Retire {
        /// What.
        task: TaskId,
    },
}

/// Why a value does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Its task failed on this worker, and no other could take it over.
    Failed(TaskId, WorkerId),
    /// Its task was cancelled.
    Cancelled(TaskId),
    /// No worker can run its task, or none has the memory for it.
    NoDevice(TaskId),
    /// The policy left its task waiting while every worker was idle.
    Declined(TaskId),
    /// Its only copy was in this memory, which was lost.
    Lost(MemoryId),
    /// Its task reads this value, which failed earlier and has not been freed.
    Input(ValueId),
}
