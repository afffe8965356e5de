use std::collections::VecDeque;

use hetra_scheduler::{Nanos, Policy, TaskId, View, WorkerId};

use crate::rank::UpwardRanks;

/// Heterogeneous earliest finish time, applied to tasks as they become ready.
///
/// Highest upward rank first, each is bound for good to the worker that is expected to finish it
/// soonest, counting that worker's queue, its running task and the transfers.
#[derive(Default)]
pub struct Heft {
    unbound: Vec<TaskId>,
    ranks: UpwardRanks,
    backlogs: Vec<Backlog>,
}

/// The tasks bound to one worker, each with the time that it was expected to take.
#[derive(Default)]
struct Backlog {
    tasks: VecDeque<(TaskId, Nanos)>,
    time: Nanos,
}

impl Heft {
    /// Binding waits until a worker asks, so that tasks that became ready together are ranked
    /// together. `lost` takes those that no live worker can run, for the scheduler to take back.
    fn bind(&mut self, view: &View, lost: Option<WorkerId>) {
        self.backlogs.resize_with(view.platform().workers().len(), Backlog::default);
        let rank = |task| (self.ranks.of(task, view), task);
        let mut ranked: Vec<_> = self.unbound.drain(..).map(rank).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let free_at: Vec<_> = view.workers().map(|worker| (worker, view.free_at(worker))).collect();

        for (_, task) in ranked {
            let classes = view.eligible_classes(task);
            let options = free_at.iter().filter_map(|&(worker, free)| {
                let class = Some(view.class_of(worker)).filter(|&class| classes.contains(class))?;
                let run = view.estimate(task, class)?;
                let queue_ends = free.saturating_add(self.backlogs[worker.index()].time);
                // Inputs are copied while the worker is busy with earlier tasks.
                let inputs_arrive = view.now().saturating_add(view.transfer_time(task, worker));
                let finish = queue_ends.max(inputs_arrive).saturating_add(run);
                Some((finish, worker, finish - queue_ends))
            });
            let chosen = options.min().map(|(_, worker, time)| (worker, time));
            let (worker, time) =
                chosen.or(lost.map(|worker| (worker, 0))).expect("a ready task has a live worker");
            let backlog = &mut self.backlogs[worker.index()];
            backlog.tasks.push_back((task, time));
            backlog.time += time;
        }
    }
}

impl Policy for Heft {
    fn name(&self) -> &str {
        "heft"
    }

    fn task_ready(&mut self, task: TaskId, _: &View) {
        self.unbound.push(task);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        if !self.unbound.is_empty() {
            self.bind(view, None);
        }
        let backlog = self.backlogs.get_mut(worker.index())?;
        let (task, time) = backlog.tasks.pop_front()?;
        backlog.time -= time;
        Some(task)
    }

    fn worker_lost(&mut self, worker: WorkerId, view: &View) {
        self.bind(view, Some(worker));
    }
}
