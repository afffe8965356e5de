use hetra_scheduler::{Policy, TaskId, View, WorkerId};

use crate::class_queues::{ClassQueues, best_speedup};

/// Orders tasks by their best speedup on any accelerator. Accelerators take from the high end and
/// CPU cores from the low end.
///
/// This is our reconstruction of the policy of Teodoro et al. (arXiv 1505.03819).
#[derive(Default)]
pub struct Padas {
    ready: ClassQueues,
}

impl Policy for Padas {
    fn name(&self) -> &str {
        "padas"
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        let best = best_speedup(task, view);
        let priority =
            |class| if view.accelerators().contains(class) { best } else { best.recip() };
        self.ready.push(task, view, priority);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        self.ready.pop(worker, view)
    }
}
