//! What a policy may know.

use crate::graph::{Stage, Status};
use crate::state::State;
use crate::{
    ClassId, ClassSet, CostModel, MemoryId, Nanos, OperationId, OperationSpec, Platform, TaskId,
    ValueId, WorkerId,
};

/// A dependency on, or of, another task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The task at the other end.
    pub task: TaskId,
    /// The expected size of the value that passes between them.
    pub bytes: u64,
}

/// An amount of work of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// The number of tasks.
    pub tasks: u64,
    /// The total of their sizes.
    pub size: u128,
}

impl Volume {
    #[inline]
    pub(crate) fn add(&mut self, size: u64) {
        self.tasks += 1;
        self.size += u128::from(size);
    }

    #[inline]
    pub(crate) fn remove(&mut self, size: u64) {
        self.tasks -= 1;
        self.size -= u128::from(size);
    }
}

/// How much has been asked of one operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// The tasks that no worker has yet, ready or not.
    pub waiting: Volume,
    /// All that have been given to workers so far.
    pub handed_out: Volume,
}

/// A read-only view of the scheduler. All times in it are estimates.
///
/// Methods that take a task panic if it has ended, except [`is_pending`](Self::is_pending) and
/// [`is_ready`](Self::is_ready). A task that a policy holds has not ended.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) state: &'a State,
}

impl<'a> View<'a> {
    /// The time of the latest event. It never goes back.
    #[inline]
    pub fn now(&self) -> Nanos {
        self.state.now
    }

    /// The machine.
    #[inline]
    pub fn platform(&self) -> &'a Platform {
        &self.state.platform
    }

    /// The estimates, by operation.
    #[inline]
    pub fn costs(&self) -> &'a CostModel {
        &self.state.costs
    }

    /// An operation's description.
    #[inline]
    pub fn operation(&self, operation: OperationId) -> &'a OperationSpec {
        &self.state.operations[operation.index()].spec
    }

    /// Every operation.
    pub fn operations(&self) -> impl ExactSizeIterator<Item = OperationId> + use<> {
        (0..self.state.operations.len()).map(OperationId::new)
    }

    /// How much has been asked of an operation.
    #[inline]
    pub fn demand(&self, operation: OperationId) -> Demand {
        self.state.operations[operation.index()].demand
    }

    /// The classes that can run an operation's tasks, if they have the memory.
    pub fn classes_of(&self, operation: OperationId) -> ClassSet {
        self.state.classes_of(operation)
    }

    /// The number of tasks on record.
    #[inline]
    pub fn task_count(&self) -> usize {
        self.state.graph.tasks.len()
    }

    /// Whether a stream has more items to submit as earlier ones finish, so that the tasks in
    /// sight are not the end of the work.
    #[inline]
    pub fn more_to_come(&self) -> bool {
        self.state.open_streams > 0
    }

    /// The classes whose role is [`Accelerator`](crate::Role::Accelerator).
    #[inline]
    pub fn accelerators(&self) -> ClassSet {
        self.state.accelerators
    }

    /// The bytes in use or reserved in a device's memory.
    pub fn bytes_used(&self, memory: MemoryId) -> u64 {
        self.state.residency.used(memory)
    }
}

/// Workers.
impl<'a> View<'a> {
    /// The workers that have not been lost.
    pub fn workers(&self) -> impl Iterator<Item = WorkerId> + use<'a> {
        let state = self.state;
        state.platform.workers().filter(move |worker| !state.workers[worker.index()].lost)
    }

    /// Whether no worker has a task.
    pub fn is_at_rest(&self) -> bool {
        self.state.workers.iter().all(|worker| worker.queue.is_empty())
    }

    /// The class that a worker belongs to.
    #[inline]
    pub fn class_of(&self, worker: WorkerId) -> ClassId {
        self.platform().class_of(worker)
    }

    /// When a worker will have finished all that it has been given: now, if it is idle.
    pub fn free_at(&self, worker: WorkerId) -> Nanos {
        let record = &self.state.workers[worker.index()];
        let start = record.running_since.unwrap_or(self.now());
        record.queue.iter().fold(start, |free, assignment| {
            let arrival = self.now().saturating_add(self.transfer_time(assignment.task, worker));
            let start = if arrival > self.now() { free.max(arrival) } else { free };
            let time = self.estimate(assignment.task, self.class_of(worker)).unwrap_or(0);
            start.saturating_add(time).max(self.now())
        })
    }

    /// The tasks that a worker has been given, in the order in which it will run them.
    #[inline]
    pub fn assigned_to(&self, worker: WorkerId) -> impl Iterator<Item = TaskId> + use<'a> {
        self.state.workers[worker.index()].queue.iter().map(|assignment| assignment.task)
    }

    /// When a worker started its first task, if it is running it.
    #[inline]
    pub fn running_since(&self, worker: WorkerId) -> Option<Nanos> {
        self.state.workers[worker.index()].running_since
    }

    /// The tasks that a worker's last task made ready, if the worker has its own memory. Some may
    /// have been taken since.
    #[inline]
    pub fn unlocked_by(&self, worker: WorkerId) -> &'a [TaskId] {
        &self.state.workers[worker.index()].unlocked
    }
}

/// Tasks.
impl<'a> View<'a> {
    /// Every task that has yet to finish, ready or not, in no particular order.
    pub fn tasks(&self) -> impl Iterator<Item = TaskId> + use<'a> {
        let graph = &self.state.graph;
        graph.task_ids().filter(|&task| !graph.task(task).settled)
    }

    /// Whether a task has neither finished, nor failed, nor been cancelled.
    #[inline]
    pub fn is_pending(&self, task: TaskId) -> bool {
        self.state.graph.find(task).is_some_and(|task| !task.settled)
    }

    /// Whether the policy holds a task.
    #[inline]
    pub fn is_ready(&self, task: TaskId) -> bool {
        self.state.graph.find(task).is_some_and(|task| task.stage == Stage::Ready)
    }

    /// What kind of task it is.
    #[inline]
    pub fn operation_of(&self, task: TaskId) -> OperationId {
        self.state.graph.task(task).operation
    }

    /// The size at which its costs are estimated.
    #[inline]
    pub fn size_of(&self, task: TaskId) -> u64 {
        self.state.graph.task(task).size
    }

    /// What it reads.
    #[inline]
    pub fn inputs(&self, task: TaskId) -> &'a [ValueId] {
        self.state.graph.task(task).inputs()
    }

    /// What it produces.
    #[inline]
    pub fn outputs(&self, task: TaskId) -> &'a [ValueId] {
        self.state.graph.task(task).outputs()
    }

    /// The classes that can run it and have the memory. They do not change while a policy holds it.
    #[inline]
    pub fn eligible_classes(&self, task: TaskId) -> ClassSet {
        let task = self.state.graph.task(task);
        if task.stage == Stage::Waiting { self.state.classes_for(task) } else { task.eligible }
    }

    /// How long it would run on a class, or `None` if its operation has no form for that class.
    #[inline]
    pub fn estimate(&self, task: TaskId, class: ClassId) -> Option<Nanos> {
        let task = self.state.graph.task(task);
        self.state.costs.estimate(task.operation, class, task.size)
    }

    /// Its time on one CPU core over its time on `class`: infinite if no core can run it, and
    /// otherwise zero if the class cannot.
    pub fn speedup(&self, task: TaskId, class: ClassId) -> f64 {
        let mut cores = self.platform().classes().filter(|&c| !self.accelerators().contains(c));
        match (cores.find_map(|core| self.estimate(task, core)), self.estimate(task, class)) {
            (Some(on_core), Some(on_class)) => on_core as f64 / on_class as f64,
            (Some(_), None) => 0.0,
            (None, _) => f64::INFINITY,
        }
    }

    /// The bytes of its inputs that exist but would have to be copied for it to run on `worker`.
    pub fn missing_bytes(&self, task: TaskId, worker: WorkerId) -> u64 {
        self.missing_inputs(task, worker).map(|(bytes, ..)| bytes).fold(0, u64::saturating_add)
    }

    /// How long those copies would take, one after another.
    #[inline]
    pub fn transfer_time(&self, task: TaskId, worker: WorkerId) -> Nanos {
        if self.platform().memories().len() == 1 {
            return 0;
        }
        self.missing_inputs(task, worker)
            .map(|(bytes, from, to)| self.platform().transfer_time(bytes, from, to))
            .fold(0, Nanos::saturating_add)
    }

    /// The unfinished tasks whose outputs it reads, once for each value.
    pub fn predecessors(&self, task: TaskId) -> impl Iterator<Item = Edge> + use<'a> {
        let graph = &self.state.graph;
        graph.task(task).inputs().iter().filter_map(|&input| {
            Some(Edge { task: graph.producer(input)?, bytes: graph.value(input).extent.bytes })
        })
    }

    /// The tasks that wait for its outputs, once for each value.
    pub fn successors(&self, task: TaskId) -> impl Iterator<Item = Edge> + use<'a> {
        let graph = &self.state.graph;
        graph.task(task).outputs().iter().flat_map(move |&output| {
            let value = graph.value(output);
            let edge = |&slot| Edge { task: graph.task_in(slot), bytes: value.extent.bytes };
            value.waiting.iter().map(edge).filter(|edge| !graph.task(edge.task).settled)
        })
    }

    fn missing_inputs(
        &self,
        task: TaskId,
        worker: WorkerId,
    ) -> impl Iterator<Item = (u64, MemoryId, MemoryId)> + use<'a> {
        let state = self.state;
        state.reads(task, state.platform.memory_of(worker)).filter_map(|(input, memory)| {
            let value = state.graph.value(input);
            (value.status == Status::Produced && !state.residency.holds(memory, input))
                .then(|| (value.extent.bytes, state.residency.source(input), memory))
        })
    }
}
