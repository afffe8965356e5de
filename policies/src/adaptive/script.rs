//! Following a whole-graph planner, where that is quicker and for as long as times are predictable.
//!
//! On a small graph of unequal tasks, fitting them together matters more than keeping each class to
//! its best work. No simple measure tells those graphs from others, so a rehearsal does.

use hetra_scheduler::{Nanos, Policy, TaskId, View, WorkerId};

use crate::Planner;
use crate::lanes::fastest;

/// The sizes of graph that are rehearsed.
const TASKS: std::ops::RangeInclusive<usize> = 3..=2048;
/// Rehearsals take some microseconds a task while every worker waits, so the graph must keep each
/// worker busy for this long a task.
const LEAST_TIME: Nanos = 20_000;
/// A fixed order is brittle, so a planner must win by this factor.
const MARGIN: f64 = 1.005;
/// The [error](hetra_scheduler::CostModel::error) beyond which a rehearsal says too little.
const LARGEST_ERROR: f64 = 0.05;

#[derive(Default)]
pub(super) struct Script {
    planner: Option<Planner>,
    /// The fewest tasks on record since a rehearsal was last considered.
    fewest_tasks: usize,
}

impl Script {
    /// The planner to follow, if any. It holds the same tasks as the lanes.
    #[inline]
    pub(super) fn planner(&mut self) -> Option<&mut Planner> {
        self.planner.as_mut()
    }

    #[inline]
    pub(super) fn planned_worker(&self, task: TaskId) -> Option<WorkerId> {
        self.planner.as_ref()?.planned_worker(task)
    }

    /// Gives the planner up once the run is no longer the one that was rehearsed.
    #[inline]
    pub(super) fn review(&mut self, view: &View) {
        self.fewest_tasks = self.fewest_tasks.min(view.task_count());
        if self.planner.is_some() && (self.is_new_graph(view) || !is_foreseeable(view)) {
            self.abandon();
        }
    }

    pub(super) fn abandon(&mut self) {
        self.planner = None;
    }

    /// Each graph is considered once, which keeps the cost constant for each task.
    #[inline]
    pub(super) fn is_worth_rehearsing(&mut self, view: &View) -> bool {
        if !self.is_new_graph(view) {
            return false;
        }
        let tasks = view.task_count();
        self.fewest_tasks = tasks;
        let work = || view.tasks().map(|task| fastest(task, view)).fold(0, Nanos::saturating_add);
        TASKS.contains(&tasks)
            && is_foreseeable(view)
            && view.is_at_rest()
            && work() >= LEAST_TIME * (tasks * view.platform().workers().len()) as Nanos
    }

    /// Adopts the quickest planner if it beats `unscripted`, and returns whether it did.
    pub(super) fn rehearse(&mut self, unscripted: impl Policy + 'static, view: &View) -> bool {
        let span = |policy: Box<dyn Policy>| Some(view.rehearse(policy)? - view.now());
        let Some(to_beat) = span(unscripted.into()) else { return false };
        let spans = [Planner::heft, Planner::peft].map(|new| Some((span(new().into())?, new)));
        let best = spans.into_iter().flatten().min_by_key(|&(span, _)| span);
        let winner = best.filter(|&(span, _)| span as f64 * MARGIN < to_beat as f64);
        self.planner = winner.map(|(_, new)| new());
        self.planner.is_some()
    }

    /// Tells the adopted planner which tasks are ready, in the order of the rehearsal.
    pub(super) fn start(&mut self, ready: impl Iterator<Item = TaskId>, view: &View) {
        let Some(planner) = &mut self.planner else { return };
        let mut ready: Vec<_> = ready.collect();
        ready.sort_unstable();
        ready.into_iter().for_each(|task| planner.task_ready(task, view));
    }

    fn is_new_graph(&self, view: &View) -> bool {
        view.task_count() > 2 * self.fewest_tasks
    }
}

fn is_foreseeable(view: &View) -> bool {
    !view.more_to_come() && view.costs().error() <= LARGEST_ERROR
}
