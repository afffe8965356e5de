//! The textbook planners, which place a whole graph before it runs and then keep to the plan.

mod batch;
mod cpop;
mod peft;
mod timeline;

use std::collections::VecDeque;

use hetra_scheduler::{Nanos, Policy, TaskId, TaskMap, View, WorkerId};

use crate::class_queues::ClassQueues;
use crate::rank::UpwardRanks;
use batch::{Batch, Booking};

/// What tells one planner from another: it books every task of a batch.
type Rule = fn(&Batch) -> Vec<Booking>;

/// A list scheduler that plans every task in sight, with insertion into idle gaps. Each worker
/// then runs its tasks in the planned order, however wrong the estimates turn out to be.
///
/// Submit the graph in one batch: tasks that come later are planned after those before them. A
/// task that cannot run as planned goes to the first worker that can take it, and the loss of a
/// worker has all that remains planned again.
pub struct Planner {
    name: &'static str,
    rule: Rule,
    ranks: UpwardRanks,
    /// Where to start looking for tasks to plan.
    unplanned: Vec<TaskId>,
    plans: TaskMap<Plan>,
    /// The tasks that are ready and have not been handed out, strays aside.
    held: TaskMap<()>,
    agendas: Vec<Agenda>,
    /// Ready tasks that left the plan. Others may be waiting for them, so they go first.
    strays: ClassQueues,
    /// From the loss of a worker to the next plan, that worker and the tasks that it hands back.
    lost: Option<(WorkerId, Vec<TaskId>)>,
}

/// How far the planning of a task has got.
#[derive(Clone, Copy)]
enum Plan {
    /// It has this position in the batch that is being planned.
    Pending(usize),
    Booked {
        worker: WorkerId,
        finish: Nanos,
        handed_out: bool,
    },
}

/// A worker's planned tasks in order, and when the last should end.
#[derive(Default)]
struct Agenda {
    tasks: VecDeque<TaskId>,
    end: Nanos,
}

impl Planner {
    /// `heft-static`, the HEFT of Topcuoglu, Hariri and Wu (2002): by upward rank, each task goes
    /// where it finishes earliest.
    pub fn heft() -> Self {
        Self::new("heft-static", |batch| batch.book(batch.upward_ranks(), |_, _| 0.0))
    }

    /// `cpop`, from the same paper: the critical path goes to the one worker that runs it fastest.
    pub fn cpop() -> Self {
        Self::new("cpop", cpop::plan)
    }

    /// `peft`, of Arabnejad and Barbosa (2014): each task goes where the whole graph could, at
    /// best, finish earliest.
    pub fn peft() -> Self {
        Self::new("peft", peft::plan)
    }

    fn new(name: &'static str, rule: Rule) -> Self {
        let (ranks, unplanned, plans, held, agendas, strays, lost) = Default::default();
        Self { name, rule, ranks, unplanned, plans, held, agendas, strays, lost }
    }

    /// Every task with no plan that is connected to one in `unplanned`. Following edges, rather
    /// than listing the whole graph, keeps a stream of small submissions linear.
    fn gather(&mut self, view: &View) -> Vec<TaskId> {
        let mut tasks = Vec::new();
        while let Some(task) = self.unplanned.pop() {
            let wanted = view.is_pending(task) || self.held.get(task).is_some();
            if wanted && self.plans.get(task).is_none() {
                self.plans.insert(task, Plan::Pending(0));
                tasks.push(task);
                let edges = view.successors(task).chain(view.predecessors(task));
                self.unplanned.extend(edges.map(|edge| edge.task));
            }
        }
        tasks.sort_unstable();
        for (position, &task) in tasks.iter().enumerate() {
            self.plans.insert(task, Plan::Pending(position));
        }
        tasks
    }

    fn plan(&mut self, view: &View) {
        self.agendas.resize_with(view.platform().workers().len(), Agenda::default);
        let tasks = self.gather(view);
        let free_at = view.workers().map(|worker| {
            let agenda = &self.agendas[worker.index()];
            (worker, view.free_at(worker).max(if agenda.tasks.is_empty() { 0 } else { agenda.end }))
        });
        let batch = Batch::new(&tasks, free_at.collect(), &self.plans, &mut self.ranks, view);
        let mut bookings = (self.rule)(&batch);
        // Bookings come in an order of dependency, which a stable sort keeps among equal starts.
        bookings.sort_by_key(|booking| booking.start);
        for Booking { task, worker, finish, .. } in bookings {
            self.plans.insert(tasks[task], Plan::Booked { worker, finish, handed_out: false });
            let agenda = &mut self.agendas[worker.index()];
            agenda.tasks.push_back(tasks[task]);
            agenda.end = finish;
        }
    }

    fn mark_handed_out(&mut self, task: TaskId) {
        if let Some(&Plan::Booked { worker, finish, .. }) = self.plans.get(task) {
            self.plans.insert(task, Plan::Booked { worker, finish, handed_out: true });
        }
    }

    fn is_handed_out(&self, task: TaskId) -> bool {
        matches!(self.plans.get(task), Some(Plan::Booked { handed_out: true, .. }))
    }
}

impl Policy for Planner {
    fn name(&self) -> &str {
        self.name
    }

    fn plans_ahead(&self) -> bool {
        true
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        if self.lost.is_some() {
            self.plans.remove(task);
        }
        let runs_on = |worker| view.eligible_classes(task).contains(view.class_of(worker));
        match self.plans.get(task) {
            Some(&Plan::Booked { worker, handed_out, .. }) if handed_out || !runs_on(worker) => {
                self.mark_handed_out(task);
                return self.strays.push(task, view, |_| 1.0);
            }
            Some(_) => {}
            None => self.unplanned.push(task),
        }
        self.held.insert(task, ());
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        if let Some(stray) = self.strays.pop(worker, view) {
            return Some(stray);
        }
        if let Some((_, returned)) = self.lost.as_mut().filter(|(lost, _)| *lost == worker) {
            return returned.pop();
        }
        self.lost = None;
        if !self.unplanned.is_empty() {
            self.plan(view);
        }
        loop {
            let &task = self.agendas.get(worker.index())?.tasks.front()?;
            let ready = self.held.remove(task).is_some();
            if !ready && view.is_pending(task) && !self.is_handed_out(task) {
                return None;
            }
            self.agendas[worker.index()].tasks.pop_front();
            if ready {
                self.mark_handed_out(task);
                return Some(task);
            }
        }
    }

    fn planned_worker(&self, task: TaskId) -> Option<WorkerId> {
        match self.plans.get(task)? {
            Plan::Booked { worker, .. } => Some(*worker),
            Plan::Pending(_) => None,
        }
    }

    fn worker_lost(&mut self, worker: WorkerId, view: &View) {
        for task in std::mem::take(&mut self.agendas).into_iter().flat_map(|agenda| agenda.tasks) {
            if !self.is_handed_out(task) {
                self.plans.remove(task);
                self.unplanned.push(task);
            }
        }
        // The scheduler takes these back and works out afresh which classes can run them.
        let mut returned = self.unplanned.clone();
        returned.retain(|&task| {
            self.held.get(task).is_some()
                && view.eligible_classes(task).contains(view.class_of(worker))
                && self.held.remove(task).is_some()
        });
        self.lost = Some((worker, returned));
    }
}
