//! One worker's choice among the ready tasks.

use hetra_scheduler::{ClassId, MemoryId, Nanos, TaskId, View, WorkerId};

use super::links::download_time;
use super::plan::Fit;
use super::trials::Trial;
use super::{Adaptive, Part};
use crate::forecast::finish_on;
use crate::lanes::{Lane, Ready, fastest};

// A task's score is its efficiency, from 0 to 1, plus these weights times what they are named for.
// They were fitted in the simulator.
/// Of the class's share of the operation in the plan.
const SHARE: f64 = 0.1;
/// Of the path after the task over the horizon, and of the square of that.
const URGENCY: f64 = 0.3;
const URGENCY_SQUARED: f64 = 0.5;
/// Of the part of all tasks that wait in its lane.
const BACKLOG: f64 = 0.6;
const TRIAL: f64 = 2.0;

/// The part of a copy's time that counts even when it overlaps the task before.
const HIDDEN_COPY: f64 = 0.05;
/// While a stream flows, a task is late if it takes this many times as long as the whole window.
const STREAM_ROOM: f64 = 2.0;
/// Otherwise the work is expected to take this many times its area bound.
const STRETCH: f64 = 1.3;
const STRETCH_BY_WEIGHT: f64 = 0.25;
/// Each task ahead in a lane counts as this many, for those in other lanes.
const QUEUEING: f64 = 1.5;
/// A device with less of the machine's power than this takes only what it does faster than a core.
const LEAST_WEIGHT: f64 = 1.0 / 4.0;
/// How many tasks behind a lane's head are looked at for inputs that are at hand.
const DEPTH: usize = 4;
/// Once a task has been found among this many lanes, the search ends.
const MOST_LANES: usize = 64;

pub(super) struct Choice<'a> {
    policy: &'a Adaptive,
    view: &'a View<'a>,
    worker: WorkerId,
    class: ClassId,
    /// When the worker could start.
    free: Nanos,
    /// The least time that the work in sight can take.
    horizon: f64,
    /// A task is late if the path after it would end later than this.
    deadline: Nanos,
    trust_in_plan: f64,
    best: Option<Candidate>,
}

#[derive(Clone, Copy)]
struct Candidate {
    score: f64,
    ready: Ready,
    /// When the path after it could end at the soonest.
    path_end: Nanos,
}

impl<'a> Choice<'a> {
    pub(super) fn new(policy: &'a Adaptive, worker: WorkerId, view: &'a View<'a>) -> Self {
        let class = view.class_of(worker);
        let span = policy.plan.span(view);
        let (horizon, room) = if view.more_to_come() {
            (span, span * STREAM_ROOM)
        } else {
            let ranks = policy.lanes.heads(class).take(MOST_LANES).map(|(_, head)| head.rank());
            let path = ranks.fold(policy.path_end.saturating_sub(view.now()), Nanos::max) as f64;
            // The more of the machine a class is, the longer the rest would take without it.
            let stretch = STRETCH * (1.0 + STRETCH_BY_WEIGHT * policy.plan.weight(class));
            (span.max(path), (span * stretch).max(path))
        };
        // Only a stream is known to fall into items that could each stay in one place.
        let weighs_links = view.more_to_come() && policy.omitted.keeps(Part::Transfers);
        Self {
            policy,
            view,
            worker,
            class,
            free: view.free_at(worker),
            horizon: horizon.max(1.0),
            deadline: view.now().saturating_add(room as Nanos),
            trust_in_plan: if weighs_links { policy.links.trust_in_plan() } else { 1.0 },
            best: None,
        }
    }

    /// The task with the best score among those that the worker should not leave to another, and
    /// when the path after it could end.
    pub(super) fn best(mut self) -> Option<(TaskId, Nanos)> {
        let (lanes, view) = (&self.policy.lanes, self.view);
        let depth = if self.minds_transfers() { DEPTH } else { 0 };
        for (seen, (lane, head)) in lanes.heads(self.class).enumerate() {
            if seen >= MOST_LANES && self.best.is_some() {
                break;
            }
            if let Some(finish) = self.consider(lane, head, 0) {
                self.consider_less_urgent(lane, head, finish);
            }
            for ready in lane.tasks.iter().skip(1).take(depth) {
                self.consider(lane, ready, 0);
            }
        }
        let unlocked = view.unlocked_by(self.worker).iter().take(depth);
        for (lane, ready) in unlocked.filter_map(|&task| lanes.find(task, view)) {
            if lane.classes.contains(self.class) {
                self.consider(lane, ready, 0);
            }
        }
        self.best.map(|best| (best.ready.task, best.path_end))
    }

    /// A worker that is too slow for a lane's head may be in time for a task further back, and the
    /// faster workers would reach the last one only after all the others.
    fn consider_less_urgent(&mut self, lane: &Lane, head: Ready, finish: Nanos) {
        let rank =
            self.deadline.saturating_sub(finish).saturating_add(fastest(head.task, self.view));
        if let Some(ready) = lane.first_within(rank).filter(|&ready| ready != head) {
            self.consider(lane, ready, 0);
        }
        if let Some(last) = lane.tasks.last().filter(|&last| last != head) {
            self.consider(lane, last, lane.tasks.len() - 1);
        }
    }

    /// Keeps a task if it is the best so far. If it would have been but for its lateness, returns
    /// when it would have finished.
    #[inline]
    fn consider(&mut self, lane: &Lane, ready: Ready, ahead: usize) -> Option<Nanos> {
        let score = self.score(lane, ready)?;
        let finish = finish_on(ready.task, self.worker, self.free, self.view);
        // With nothing under way, whoever would finish a task first must take it, or none might.
        let can_leave_it =
            || !self.view.is_at_rest() || self.is_sooner_elsewhere(lane, ready.task, 0, finish);
        if self.trial(lane) == Trial::No
            && self.costs_more_than_it_saves(ready.task)
            && can_leave_it()
        {
            return None;
        }
        let tail = match ready.rank() {
            0 => 0,
            rank => rank.saturating_sub(fastest(ready.task, self.view)),
        };
        let path_end = finish.saturating_add(tail);
        let late = path_end > self.deadline && self.trial(lane) != Trial::EvenIfLate;
        if late && self.is_sooner_elsewhere(lane, ready.task, ahead, finish) {
            return Some(finish);
        }
        self.best = Some(Candidate { score, ready, path_end });
        None
    }

    /// A task's score, if that is the best so far. Ties go to the more urgent, then the older.
    #[inline]
    fn score(&self, lane: &Lane, ready: Ready) -> Option<f64> {
        let Adaptive { plan, omitted, .. } = self.policy;
        let planned = lane.operation.filter(|_| omitted.keeps(Part::Plan));
        let fit = planned.map_or(Fit::PERFECT, |operation| plan.fit(operation, self.class));
        let mut bonus = if self.trial(lane) == Trial::No { 0.0 } else { TRIAL };
        if omitted.keeps(Part::Urgency) {
            let urgency = ready.rank() as f64 / self.horizon;
            bonus += urgency * (URGENCY + URGENCY_SQUARED * urgency);
        }
        if omitted.keeps(Part::Backlog) {
            bonus += BACKLOG * lane.tasks.len() as f64 / self.view.task_count() as f64;
        }
        let wins = |score: &f64| {
            self.best.is_none_or(|best| {
                *score > best.score || *score == best.score && ready < best.ready
            })
        };
        let merit = 1.0 + self.trust_in_plan * (fit.efficiency + SHARE * fit.share - 1.0);
        Some(merit + bonus).filter(wins)?;
        Some(merit * self.useful_share(ready.task) + bonus).filter(wins)
    }

    /// The part of the worker's time on a task that would not go to waiting for its inputs.
    #[inline]
    fn useful_share(&self, task: TaskId) -> f64 {
        let view = self.view;
        if !self.minds_transfers() {
            return 1.0;
        }
        let transfer = view.transfer_time(task, self.worker);
        // A copy that overlaps the task before still takes the link, and room that others need.
        let stall = transfer.saturating_sub(self.free - view.now());
        let lost = stall as f64 + HIDDEN_COPY * transfer as f64;
        let run = view.estimate(task, self.class).unwrap_or(1) as f64;
        run / (run + lost)
    }

    /// Whether a faster worker would wait longer for a task's output than it would take to run it,
    /// or the device is too weak to be worth the risk of any wait.
    #[inline]
    fn costs_more_than_it_saves(&self, task: TaskId) -> bool {
        let view = self.view;
        self.minds_transfers() && {
            let fastest = fastest(task, view);
            let too_weak = || {
                view.platform().memory_of(self.worker) != MemoryId::HOST
                    && self.policy.plan.weight(self.class) < LEAST_WEIGHT
                    && view.speedup(task, self.class) < 1.0
            };
            let too_far = || {
                download_time(task, self.worker, view) > fastest
                    && view.missing_bytes(task, self.worker) > 0
            };
            view.estimate(task, self.class) > Some(fastest) && (too_weak() || too_far())
        }
    }

    /// Whether a different kind of worker would finish a task sooner, after `ahead` others like it.
    /// That is never so for the worker that would finish it soonest, so every task is taken.
    fn is_sooner_elsewhere(&self, lane: &Lane, task: TaskId, ahead: usize, finish: Nanos) -> bool {
        let view = self.view;
        let kind = |worker| (view.class_of(worker), view.platform().memory_of(worker));
        let mut others = view.workers().filter(|&other| {
            kind(other) != kind(self.worker) && lane.classes.contains(view.class_of(other))
        });
        // They are sooner if between them they get through this task and those ahead by then.
        let mut tasks = 0.0;
        self.policy.omitted.keeps(Part::Declining)
            && others.any(|other| {
                let first = finish_on(task, other, view.free_at(other), view);
                if first < finish {
                    let run = view.estimate(task, view.class_of(other)).unwrap_or(1);
                    tasks += 1.0 + ((finish - first) / run) as f64;
                }
                tasks > ahead as f64 * QUEUEING
            })
    }

    #[inline]
    fn trial(&self, lane: &Lane) -> Trial {
        lane.operation.map_or(Trial::No, |operation| self.policy.trials.get(operation, self.class))
    }

    #[inline]
    fn minds_transfers(&self) -> bool {
        self.view.platform().memories().len() > 1 && self.policy.omitted.keeps(Part::Transfers)
    }
}
