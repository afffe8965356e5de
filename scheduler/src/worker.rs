//! What each worker has been given.

use std::collections::VecDeque;

use crate::residency::Claim;
use crate::{Nanos, TaskId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Worker {
    /// Tasks in the order in which they will run. Memory is reserved in that order too.
    pub(crate) queue: VecDeque<Assignment>,
    /// When the front task started, if it has.
    pub(crate) running_since: Option<Nanos>,
    /// The tasks that its last task made ready, if it has its own memory.
    pub(crate) unlocked: Vec<TaskId>,
    pub(crate) lost: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Assignment {
    pub(crate) task: TaskId,
    /// What it holds of a device's memory, once that is reserved.
    pub(crate) claim: Option<Box<Claim>>,
    /// How many inputs, from the first, are known to be in place.
    pub(crate) inputs_in_place: usize,
}
