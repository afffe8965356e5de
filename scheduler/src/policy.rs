//! The part of scheduling that is a matter of choice.

use crate::{TaskId, View, WorkerId};

/// Decides which ready task each worker runs next.
///
/// A policy holds each task from [`task_ready`](Self::task_ready) until it returns that task from
/// [`next_task`](Self::next_task), which it must do exactly once. It need not care about
/// cancellation or faults: the scheduler discards a task that is no longer wanted, announces again
/// one that must go elsewhere, and asks for another.
///
/// Calls come one at a time and hold up every other worker, so they should be short.
pub trait Policy: Send {
    /// The name in reports.
    fn name(&self) -> &str;

    /// A task's inputs all exist, and at least one class can run it.
    fn task_ready(&mut self, task: TaskId, view: &View);

    /// A worker is idle, or has room to prefetch. Returns a task that its class is eligible for.
    ///
    /// A policy may decline, and is asked again after the next event. If it declines for every
    /// worker while nothing runs there is no next event, so the tasks that it holds fail.
    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId>;

    /// A worker is idle and got nothing from [`next_task`](Self::next_task). Returns a task that
    /// another worker has and that this one [can repeat](View::can_repeat). The first copy to
    /// finish counts, and the other runs to its end.
    fn second_copy(&mut self, _worker: WorkerId, _view: &View) -> Option<TaskId> {
        None
    }

    /// Whether it plans a graph as a whole, and so should be shown all of it at once.
    fn plans_ahead(&self) -> bool {
        false
    }

    /// The worker that a task will be given, if that is settled before the task is ready. Each
    /// input is then sent there as soon as it exists, if there is room.
    fn planned_worker(&self, _task: TaskId) -> Option<WorkerId> {
        None
    }

    /// A worker is gone. The scheduler then asks for that worker's tasks until it gets none and
    /// announces each again, which is enough for a policy that never declines.
    fn worker_lost(&mut self, _worker: WorkerId, _view: &View) {}
}

impl<P: Policy + 'static> From<P> for Box<dyn Policy> {
    fn from(policy: P) -> Self {
        Box::new(policy)
    }
}
