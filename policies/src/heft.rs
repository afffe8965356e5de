use std::collections::VecDeque;

use hetra_scheduler::{MemoryId, Nanos, Policy, TaskId, View, WorkerId};

use crate::rank::UpwardRanks;

/// Heterogeneous earliest finish time, applied to tasks as they become ready.
///
/// Highest upward rank first, each is bound for good to the worker that is expected to finish it
/// soonest, counting that worker's queue, its running task and the transfers.
#[derive(Default)]
pub struct Heft {
    /// Ready tasks, with room for their ranks.
    unbound: Vec<(f64, TaskId)>,
    ranks: UpwardRanks,
    backlogs: Vec<Backlog>,
    /// While binding, the live workers by class, each with the time at which its backlog ends.
    queue_ends: Vec<Vec<(Nanos, WorkerId)>>,
}

/// The tasks bound to one worker, each with the time that it was expected to take.
#[derive(Default)]
struct Backlog {
    tasks: VecDeque<(TaskId, Nanos)>,
    time: u128,
    /// The last task that it took, if that started at once, and when that should end.
    running: Option<(TaskId, Nanos)>,
}

impl Backlog {
    fn end(&self, worker: WorkerId, view: &View) -> Nanos {
        let free_at = match self.running {
            Some((task, end)) if view.is_pending(task) => end.max(view.now()),
            _ => view.free_at(worker),
        };
        (self.time + u128::from(free_at)).try_into().unwrap_or(Nanos::MAX)
    }
}

impl Heft {
    /// Binding waits until a worker asks, so that tasks that became ready together are ranked
    /// together. `lost` takes those that no live worker can run, for the scheduler to take back.
    fn bind(&mut self, view: &View, lost: Option<WorkerId>) {
        self.backlogs.resize_with(view.platform().workers().len(), Backlog::default);
        self.queue_ends.resize_with(view.platform().classes().len(), Vec::new);
        self.queue_ends.iter_mut().for_each(Vec::clear);
        for worker in view.workers() {
            let end = self.backlogs[worker.index()].end(worker, view);
            self.queue_ends[view.class_of(worker).index()].push((end, worker));
        }
        if self.unbound.len() > 1 {
            self.unbound.iter_mut().for_each(|(rank, task)| *rank = self.ranks.of(*task, view));
            self.unbound.sort_by(|a, b| b.0.total_cmp(&a.0));
        }

        for (_, task) in self.unbound.drain(..) {
            let options = view.eligible_classes(task).iter().filter_map(|class| {
                let (start, worker, lane) =
                    earliest_start(task, &self.queue_ends[class.index()], view)?;
                Some((start.saturating_add(view.estimate(task, class)?), worker, class, lane))
            });
            let chosen = options.min().map(|(finish, worker, class, lane)| {
                (
                    worker,
                    finish - std::mem::replace(&mut self.queue_ends[class.index()][lane].0, finish),
                )
            });
            let (worker, time) =
                chosen.or(lost.map(|worker| (worker, 0))).expect("a ready task has a live worker");
            let backlog = &mut self.backlogs[worker.index()];
            backlog.tasks.push_back((task, time));
            backlog.time += u128::from(time);
        }
    }
}

/// When one of these workers could first start a task, which it is, and its position.
fn earliest_start(
    task: TaskId,
    queue_ends: &[(Nanos, WorkerId)],
    view: &View,
) -> Option<(Nanos, WorkerId, usize)> {
    let mut best: Option<(Nanos, WorkerId, usize)> = None;
    for (lane, &(end, worker)) in queue_ends.iter().enumerate() {
        if best.is_none_or(|(start, ..)| end < start) {
            // Inputs are copied while the worker is busy with earlier tasks.
            let start = end.max(view.now().saturating_add(view.transfer_time(task, worker)));
            best = best.filter(|best| best.0 <= start).or(Some((start, worker, lane)));
        }
    }
    best
}

impl Policy for Heft {
    fn name(&self) -> &str {
        "heft"
    }

    fn task_ready(&mut self, task: TaskId, _: &View) {
        self.unbound.push((0.0, task));
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        if !self.unbound.is_empty() {
            self.bind(view, None);
        }
        let backlog = self.backlogs.get_mut(worker.index())?;
        backlog.running = None;
        let (task, time) = backlog.tasks.pop_front()?;
        backlog.time -= u128::from(time);
        if view.platform().memory_of(worker) == MemoryId::HOST
            && view.transfer_time(task, worker) == 0
        {
            let run = view.estimate(task, view.class_of(worker)).unwrap_or(0);
            backlog.running = Some((task, view.now().saturating_add(run)));
        }
        Some(task)
    }

    fn worker_lost(&mut self, worker: WorkerId, view: &View) {
        self.bind(view, Some(worker));
    }
}
