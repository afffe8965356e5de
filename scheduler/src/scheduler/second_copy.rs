//! Running a late task a second time elsewhere. The first copy to finish produces the outputs.
//!
//! Both copies are ordinary assignments. The loser finds its task settled, as if it had been
//! cancelled, and whichever leaves its worker last retires the task.

use super::Scheduler;
use crate::{ClassSet, TaskId, WorkerId};

impl Scheduler {
    /// Asks the policy on behalf of each idle worker, until one of its class gets nothing. Returns
    /// whether any got a task.
    pub(super) fn offer_second_copies(&mut self) -> bool {
        let (mut declined, mut any) = (ClassSet::default(), false);
        for position in (0..self.roster.len()).rev() {
            let worker = self.roster.get(position);
            let class = self.state.platform.class_of(worker);
            if declined.contains(class) || !self.state.workers[worker.index()].queue.is_empty() {
                continue;
            }
            let view = self.state.view();
            let Some(task) = self.policy.second_copy(worker, &view) else {
                declined.insert(class);
                continue;
            };
            let policy = self.policy.name();
            assert!(view.can_repeat(task, worker), "`{policy}` repeated a task that it may not");
            self.roster.engage(worker);
            self.assign(task, worker);
            any = true;
        }
        any
    }

    /// Finds a new place for a task that a worker gave up, unless another worker still has it.
    pub(super) fn reassign(&mut self, task: TaskId) {
        if self.state.graph.task(task).copies == 0 {
            self.announce(task);
        }
    }

    /// Retires a settled task that a worker is done with, unless another worker still has it.
    #[inline]
    pub(super) fn retire_if_last(&mut self, task: TaskId) {
        if self.state.graph.task(task).copies == 0 {
            self.retire(task);
        }
    }
}

impl crate::View<'_> {
    /// Whether `worker` may start a [second copy](crate::Policy::second_copy) of a task: its
    /// operation is repeatable, exactly one other worker has it, and `worker` can run it.
    pub fn can_repeat(&self, task: TaskId, worker: WorkerId) -> bool {
        self.state.graph.find(task).is_some_and(|record| {
            self.state.spec_of(record).repeatable
                && (record.copies, record.settled) == (1, false)
                && self.state.classes_for(record).contains(self.class_of(worker))
                && self.state.workers[worker.index()].queue.iter().all(|it| it.task != task)
        })
    }
}
