//! The tasks that are planned together, and the list scheduling that all the planners share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hetra_scheduler::{ClassId, ClassSet, Nanos, TaskId, TaskMap, View, WorkerId};

use super::Plan;
use super::timeline::Timeline;
use crate::rank::{MeanCosts, UpwardRanks};

/// A task's place in the plan.
#[derive(Clone, Copy)]
pub(super) struct Booking {
    pub(super) task: usize,
    pub(super) worker: WorkerId,
    pub(super) start: Nanos,
    pub(super) finish: Nanos,
}

/// Tasks are known by their positions, which follow the order of submission.
pub(super) struct Batch<'a> {
    pub(super) view: &'a View<'a>,
    pub(super) mean: MeanCosts,
    pub(super) tasks: &'a [TaskId],
    /// The live workers, and when each is done with earlier batches.
    pub(super) workers: Vec<(WorkerId, Nanos)>,
    plans: &'a TaskMap<Plan>,
    upward_ranks: Vec<f64>,
    /// Kept, since working them out takes as long as a task has inputs.
    eligible: Vec<ClassSet>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(
        tasks: &'a [TaskId],
        workers: Vec<(WorkerId, Nanos)>,
        plans: &'a TaskMap<Plan>,
        ranks: &mut UpwardRanks,
        view: &'a View<'a>,
    ) -> Self {
        let upward_ranks = tasks.iter().map(|&task| ranks.of(task, view)).collect();
        let eligible = tasks.iter().map(|&task| view.eligible_classes(task)).collect();
        Self { view, mean: MeanCosts::new(view), tasks, workers, plans, upward_ranks, eligible }
    }

    pub(super) fn upward_ranks(&self) -> &[f64] {
        &self.upward_ranks
    }

    /// The tasks that read a task's outputs, each with the mean time of the transfer.
    pub(super) fn successors(&self, task: usize) -> impl Iterator<Item = (usize, f64)> {
        self.view.successors(self.tasks[task]).filter_map(|edge| {
            match self.plans.get(edge.task)? {
                Plan::Pending(successor) => Some((*successor, self.mean.edge(edge.bytes))),
                Plan::Booked { .. } => None,
            }
        })
    }

    /// A task's time on a class, or `None` if it is not eligible there. One that is eligible
    /// nowhere will fail when it is ready, and until then holds a place anywhere.
    pub(super) fn time(&self, task: usize, class: ClassId) -> Option<Nanos> {
        let classes = self.eligible[task];
        if classes.contains(class) {
            self.view.estimate(self.tasks[task], class)
        } else {
            classes.is_empty().then_some(1)
        }
    }

    /// The highest priority first among those whose predecessors have had their turn. Priorities
    /// are rounded to the nanosecond, so that ties are ties, and those go to the oldest.
    pub(super) fn order(&self, priorities: &[f64]) -> Vec<usize> {
        let tasks = 0..self.tasks.len();
        let mut waiting_for = vec![0_u32; tasks.len()];
        tasks
            .clone()
            .flat_map(|task| self.successors(task))
            .for_each(|(to, _)| waiting_for[to] += 1);
        let key = |task: usize| (priorities[task].round() as Nanos, Reverse(task));
        let mut free: BinaryHeap<_> =
            tasks.filter(|&task| waiting_for[task] == 0).map(key).collect();
        let next = || {
            let (_, Reverse(task)) = free.pop()?;
            for (successor, _) in self.successors(task) {
                waiting_for[successor] -= 1;
                free.extend((waiting_for[successor] == 0).then(|| key(successor)));
            }
            Some(task)
        };
        std::iter::from_fn(next).collect()
    }

    /// Books each task, by priority, on the worker where its finish plus `penalty` is least.
    pub(super) fn book(
        &self,
        priorities: &[f64],
        penalty: impl Fn(usize, WorkerId) -> f64,
    ) -> Vec<Booking> {
        let platform = self.view.platform();
        let mut timelines: Vec<_> = self.workers.iter().map(|&(_, at)| Timeline::new(at)).collect();
        let mut booked: Vec<Option<Booking>> = vec![None; self.tasks.len()];
        let (mut times, mut arrivals) = (Vec::new(), vec![None; platform.memories().len()]);
        let book = |task| {
            times.clear();
            times.extend(platform.classes().map(|class| self.time(task, class)));
            arrivals.fill(None);
            let options = self.workers.iter().enumerate().filter_map(|(lane, &(worker, _))| {
                let time = times[platform.class_of(worker).index()]?;
                let arrival = arrivals[platform.memory_of(worker).index()]
                    .get_or_insert_with(|| self.inputs_arrive(task, worker, &booked));
                let start = timelines[lane].earliest(*arrival, time);
                let booking = Booking { task, worker, start, finish: start.saturating_add(time) };
                Some((booking.finish as f64 + penalty(task, worker), lane, booking))
            });
            let (_, lane, booking) =
                options.min_by(|a, b| a.0.total_cmp(&b.0)).expect("an eligible class has a worker");
            timelines[lane].occupy(booking.start, booking.finish);
            booked[task] = Some(booking);
            booking
        };
        self.order(priorities).into_iter().map(book).collect()
    }

    fn inputs_arrive(&self, task: usize, worker: WorkerId, booked: &[Option<Booking>]) -> Nanos {
        let (task, platform) = (self.tasks[task], self.view.platform());
        let existing = self.view.now().saturating_add(self.view.transfer_time(task, worker));
        let arrivals = self.view.predecessors(task).filter_map(|edge| {
            let (source, finish) = match *self.plans.get(edge.task)? {
                Plan::Pending(position) => booked[position].map(|it| (it.worker, it.finish))?,
                Plan::Booked { worker, finish, .. } => (worker, finish),
            };
            let [from, to] = [source, worker].map(|end| platform.memory_of(end));
            Some(finish.saturating_add(platform.transfer_time(edge.bytes, from, to)))
        });
        arrivals.fold(existing, Nanos::max)
    }
}
