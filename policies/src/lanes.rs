//! Ready tasks, grouped so that a choice among groups stands for a choice among all of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hetra_scheduler::{ClassId, ClassSet, Nanos, OperationId, TaskId, View};

use crate::rank::LongestPaths;
use crate::sorted::SortedSet;

/// Ranks are worked out again only after one task in this many has been handed out, which keeps
/// the cost of ranking constant for each task.
const RERANK_SHARE: usize = 16;

/// A ready task. The most urgent comes first, and among equals the oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ready {
    rank: Reverse<Nanos>,
    pub(crate) task: TaskId,
}

impl Ready {
    /// The longest path, at the fastest times, from its start to the end of the work. That is 0
    /// while more is to come, since the end is then out of sight.
    pub(crate) fn rank(self) -> Nanos {
        self.rank.0
    }
}

/// The tasks of one operation that the same classes can run, or all that only one class can.
pub(crate) struct Lane {
    /// `None` if only one class can run them.
    pub(crate) operation: Option<OperationId>,
    pub(crate) classes: ClassSet,
    pub(crate) tasks: SortedSet<Ready>,
}

#[derive(Default)]
pub(crate) struct Lanes {
    lanes: Vec<Lane>,
    by_key: BTreeMap<(Option<OperationId>, ClassSet), u32>,
    /// By class, the lanes that have a task for it.
    occupied: Vec<Vec<u32>>,
    /// For a task in a lane it holds the rank under which the task is listed.
    paths: LongestPaths,
    /// What the ranks were worked out from, and the number of tasks taken since.
    basis: Basis,
    taken: usize,
}

#[derive(Clone, Copy, Default)]
struct Basis {
    revisions: u64,
    more_to_come: bool,
    task_count: usize,
}

impl Lanes {
    pub(crate) fn push(&mut self, task: TaskId, view: &View) {
        let (operation, classes) = key(task, view);
        let index = *self.by_key.entry((operation, classes)).or_insert_with(|| {
            self.occupied.resize_with(view.platform().classes().len(), Vec::new);
            self.lanes.push(Lane { operation, classes, tasks: SortedSet::default() });
            self.lanes.len() as u32 - 1
        });
        if self.lanes[index as usize].tasks.is_empty() {
            classes.iter().for_each(|class| self.occupied[class.index()].push(index));
        }
        let ready = self.listing(task, view);
        self.lanes[index as usize].tasks.insert(ready);
    }

    pub(crate) fn remove(&mut self, task: TaskId, view: &View) {
        let rank = self.paths.take(task).expect("the task is in a lane") as Nanos;
        let index = self.by_key[&key(task, view)];
        let lane = &mut self.lanes[index as usize];
        lane.tasks.remove(Ready { rank: Reverse(rank), task });
        self.taken += 1;
        for class in lane.classes.iter().filter(|_| lane.tasks.is_empty()) {
            let occupied = &mut self.occupied[class.index()];
            let position = occupied.iter().position(|&it| it == index);
            occupied.swap_remove(position.expect("the lane had a task"));
        }
    }

    /// The lanes that have a task for a class, each with its most urgent one.
    pub(crate) fn heads(&self, class: ClassId) -> impl Iterator<Item = (&Lane, Ready)> {
        let occupied = self.occupied.get(class.index()).into_iter().flatten();
        let lanes = occupied.map(|&index| &self.lanes[index as usize]);
        lanes.filter_map(|lane| Some((lane, lane.tasks.first()?)))
    }

    /// Every task, in no particular order.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.lanes.iter().flat_map(|lane| lane.tasks.iter()).map(|ready| ready.task)
    }

    /// A task and its lane, if it is in one.
    pub(crate) fn find(&self, task: TaskId, view: &View) -> Option<(&Lane, Ready)> {
        let rank = self.paths.known(task).filter(|_| view.is_ready(task))? as Nanos;
        let lane = &self.lanes[*self.by_key.get(&key(task, view))? as usize];
        let ready = Ready { rank: Reverse(rank), task };
        (lane.tasks.first_from(ready) == Some(ready)).then_some((lane, ready))
    }

    /// The rank of any task on record, as [`Ready::rank`] defines it.
    pub(crate) fn rank(&mut self, task: TaskId, view: &View) -> Nanos {
        if view.more_to_come() {
            return 0;
        }
        self.paths.of(task, view, |task| fastest(task, view) as f64, |_| 0.0) as Nanos
    }

    /// Ranks every task again if the estimates or the graph have changed enough, and returns
    /// whether it did.
    pub(crate) fn refresh(&mut self, view: &View) -> bool {
        let (revisions, more_to_come) = (view.costs().revisions(), view.more_to_come());
        let (old, task_count) = (self.basis, view.task_count());
        let grown = task_count > old.task_count + old.task_count / 2;
        let due = self.taken >= task_count / RERANK_SHARE;
        let stale = if more_to_come == old.more_to_come {
            !more_to_come && (grown || due && revisions != old.revisions)
        } else {
            due
        };
        self.basis.task_count = task_count.min(old.task_count);
        if !stale {
            return false;
        }
        (self.basis, self.taken) = (Basis { revisions, more_to_come, task_count }, 0);
        self.paths.forget();
        let occupied: BTreeSet<_> = self.occupied.iter().flatten().copied().collect();
        for index in occupied {
            let tasks = std::mem::take(&mut self.lanes[index as usize].tasks);
            self.lanes[index as usize].tasks = tasks.map(|ready| self.listing(ready.task, view));
        }
        true
    }

    /// Ranks a task that is about to be listed.
    fn listing(&mut self, task: TaskId, view: &View) -> Ready {
        if view.more_to_come() {
            self.paths.set(task, 0.0);
        }
        Ready { rank: Reverse(self.rank(task, view)), task }
    }
}

impl Lane {
    /// The most urgent task, or nearly so, whose rank is at most `rank`.
    pub(crate) fn first_within(&self, rank: Nanos) -> Option<Ready> {
        let from = Ready { rank: Reverse(rank), task: self.tasks.first()?.task };
        self.tasks.first_from(from)
    }
}

/// What the tasks in a task's lane have in common.
fn key(task: TaskId, view: &View) -> (Option<OperationId>, ClassSet) {
    let classes = view.eligible_classes(task);
    (classes.iter().nth(1).map(|_| view.operation_of(task)), classes)
}

/// A task's time on the class that runs it fastest.
pub(crate) fn fastest(task: TaskId, view: &View) -> Nanos {
    let times = view.eligible_classes(task).iter().filter_map(|class| view.estimate(task, class));
    times.min().unwrap_or(0)
}
