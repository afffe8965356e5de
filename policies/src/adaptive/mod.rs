//! The default policy. Each part has a file:
//!
//! - `plan` solves the area program now and then, to learn which class should do which operation.
//! - `choice` scores the ready tasks for one worker, and declines those that it would finish late.
//! - `links` tells when copies are so dear that the plan should give way to locality.
//! - `trials` has a class try an operation that it would not otherwise be seen to run.
//! - `script` follows a whole-graph planner where a rehearsal shows that to be quicker.

mod choice;
mod links;
mod plan;
mod script;
mod trials;

use std::collections::VecDeque;

use hetra_scheduler::{ClassId, Nanos, Policy, TaskId, View, WorkerId};

use crate::forecast::repeats;
use crate::lanes::{Lanes, fastest};
use choice::Choice;
use links::LinkPressure;
use plan::Plan;
use script::Script;
use trials::Trials;

/// A task shorter than this is not worth ranking, and goes first if only one class can run it.
const TINY: Nanos = 5_000;

/// A second copy must be expected to finish this many times sooner.
const REPEAT_GAIN: f64 = 1.1;

/// A part of [`Adaptive`] that can be switched off, to measure what it is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Keeping each class to the operations that the area program gives it.
    Plan,
    /// Preferring tasks with a long path after them.
    Urgency,
    /// Preferring operations with many tasks ready, since they hold up the work of other classes.
    Backlog,
    /// Leaving a task to a faster worker rather than finishing it late.
    Declining,
    /// Preferring tasks whose inputs are at hand.
    Transfers,
    /// Trying operations on classes that are believed to be bad at them.
    Trials,
    /// Repeating a late task on an idle worker.
    SecondCopies,
    /// Following a whole-graph planner that wins a rehearsal.
    Rehearsal,
}

/// The parts that are switched off.
#[derive(Clone, Copy, Default)]
struct Omitted(u8);

impl Omitted {
    fn and(self, part: Part) -> Self {
        Self(self.0 | 1 << part as u8)
    }

    fn keeps(self, part: Part) -> bool {
        self.0 >> part as u8 & 1 == 0
    }
}

/// Keeps each class of device to the work at which it is comparatively best, as measured, and
/// minds the critical path and the transfers. It needs no hints.
///
/// On CPU cores alone it takes the oldest task while a stream flows, so that each item is finished
/// while it is in cache, and otherwise the task with the longest path after it.
#[derive(Default)]
pub struct Adaptive {
    /// By class, the tasks that only it can run and that have not been looked at.
    inboxes: Vec<VecDeque<TaskId>>,
    lanes: Lanes,
    plan: Plan,
    links: LinkPressure,
    trials: Trials,
    script: Script,
    /// The soonest that the work can end, given the tasks that were handed out.
    path_end: Nanos,
    lost: Option<WorkerId>,
    omitted: Omitted,
}

impl Adaptive {
    /// The policy with one part switched off.
    #[must_use]
    pub fn without(self, part: Part) -> Self {
        Self { omitted: self.omitted.and(part), ..self }
    }

    /// Moves a class's new tasks to the lanes, until one turns out to be tiny.
    #[inline]
    fn take_tiny(&mut self, class: ClassId, view: &View) -> Option<TaskId> {
        while let Some(task) = self.inboxes.get_mut(class.index())?.pop_front() {
            if view.estimate(task, class).is_some_and(|time| time < TINY) {
                return Some(task);
            }
            self.lanes.push(task, view);
        }
        None
    }

    fn choose(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        if self.plan.is_due(view) {
            self.plan.renew(view);
            if self.omitted.keeps(Part::Trials) {
                self.trials.renew(&self.plan, view);
            }
        }
        if self.omitted.keeps(Part::Rehearsal) && self.script.is_worth_rehearsing(view) {
            let omitted = self.omitted.and(Part::Rehearsal);
            let unscripted = Self { omitted, ..Self::default() };
            if self.script.rehearse(unscripted, view) {
                for task in self.inboxes.iter_mut().flat_map(|inbox| inbox.drain(..)) {
                    self.lanes.push(task, view);
                }
                self.script.start(self.lanes.tasks(), view);
                return self.script.planner()?.next_task(worker, view);
            }
        }
        let (task, path_end) = Choice::new(self, worker, view).best()?;
        self.path_end = self.path_end.max(path_end);
        self.plan.count_task();
        self.links.note(task, worker, view);
        self.trials.note(view.operation_of(task), view.class_of(worker), view);
        Some(task)
    }
}

impl Policy for Adaptive {
    fn name(&self) -> &str {
        "adaptive"
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        let mut classes = view.eligible_classes(task).iter();
        if let Some(planner) = self.script.planner() {
            planner.task_ready(task, view);
        } else if let (Some(only), None) = (classes.next(), classes.next()) {
            if self.inboxes.len() <= only.index() {
                self.inboxes.resize_with(only.index() + 1, VecDeque::new);
            }
            return self.inboxes[only.index()].push_back(task);
        }
        self.lanes.push(task, view);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let class = view.class_of(worker);
        if let Some(tiny) = self.take_tiny(class, view) {
            return Some(tiny);
        }
        self.lanes.heads(class).next()?;
        if self.lanes.refresh(view) {
            self.path_end = 0;
            self.plan.expire();
        }
        self.script.review(view);
        let task = if let Some(planner) = self.script.planner() {
            planner.next_task(worker, view)?
        } else if view.platform().classes().len() == 1 || self.lost == Some(worker) {
            self.lanes.heads(class).next()?.1.task
        } else {
            self.choose(worker, view)?
        };
        self.lanes.remove(task, view);
        Some(task)
    }

    /// While more is to come a late task holds up only its own item, and a copy would take a worker
    /// and memory from the next.
    fn second_copy(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let scripted = self.script.planner().is_some();
        if view.more_to_come() || scripted || !self.omitted.keeps(Part::SecondCopies) {
            return None;
        }
        let from_now = |time: Nanos| (time - view.now()) as f64;
        let late = repeats(worker, view)
            .filter(|it| from_now(it.second) * REPEAT_GAIN < from_now(it.first));
        let path_ends = late.map(|it| {
            let tail = self.lanes.rank(it.task, view).saturating_sub(fastest(it.task, view));
            (it.first.saturating_add(tail), it.task)
        });
        Some(path_ends.max()?.1)
    }

    fn planned_worker(&self, task: TaskId) -> Option<WorkerId> {
        self.script.planned_worker(task)
    }

    fn worker_lost(&mut self, worker: WorkerId, _: &View) {
        self.lost = Some(worker);
        self.plan.expire();
        self.script.abandon();
    }
}
