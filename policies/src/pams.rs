use hetra_scheduler::{Policy, TaskId, View, WorkerId};

use crate::class_queues::{ClassQueues, best_speedup};

/// Gives an accelerator the task with its own highest speedup, and a CPU core the task that gains
/// least from any accelerator.
///
/// From Teodoro et al. (arXiv 1505.03819). With more than one class of accelerator it is our
/// reconstruction.
#[derive(Default)]
pub struct Pams {
    ready: ClassQueues,
}

impl Policy for Pams {
    fn name(&self) -> &str {
        "pams"
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        self.ready.push(task, view, |class| {
            if view.accelerators().contains(class) {
                view.speedup(task, class)
            } else {
                best_speedup(task, view).recip()
            }
        });
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        self.ready.pop(worker, view)
    }
}
