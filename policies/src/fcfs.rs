use hetra_scheduler::{Policy, TaskId, View, WorkerId};

use crate::class_queues::ClassQueues;

/// First come, first served: gives each idle worker the task that has waited longest.
///
/// A device with its own memory always keeps a successor of its last task.
#[derive(Default)]
pub struct Fcfs {
    ready: ClassQueues,
}

impl Policy for Fcfs {
    fn name(&self) -> &str {
        "fcfs"
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        self.ready.push(task, view, |_| 1.0);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        self.ready.pop(worker, view)
    }
}
