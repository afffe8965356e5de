use hetra_scheduler::{Policy, TaskId, View, WorkerId};

use crate::class_queues::best_speedup;
use crate::forecast::repeats;
use crate::lanes::Lanes;

/// Orders tasks by speedup as [`Pams`](crate::Pams) does, and then by the longest path after them.
/// An idle worker starts a second copy of a task that it would finish sooner.
///
/// This follows the HeteroPrio of Beaumont, Eyraud-Dubois and Kumar, except that the first copy is
/// left to run rather than aborted.
#[derive(Default)]
pub struct HeteroPrio {
    ready: Lanes,
}

impl Policy for HeteroPrio {
    fn name(&self) -> &str {
        "heteroprio"
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        self.ready.push(task, view);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        self.ready.refresh(view);
        let class = view.class_of(worker);
        let heads = self.ready.heads(class).map(|(lane, head)| {
            let affinity = match lane.operation {
                None => f64::INFINITY,
                Some(_) if view.accelerators().contains(class) => view.speedup(head.task, class),
                Some(_) => best_speedup(head.task, view).recip(),
            };
            (affinity, head)
        });
        let (_, best) = heads.min_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)))?;
        self.ready.remove(best.task, view);
        Some(best.task)
    }

    fn second_copy(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let repeats = repeats(worker, view);
        Some(repeats.max_by_key(|it| (self.ready.rank(it.task, view), it.first))?.task)
    }
}
