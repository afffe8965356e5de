//! Everything that a policy may look at, apart from the policy itself.

use std::collections::BTreeMap;

use crate::graph::{Graph, Task};
use crate::ids::Serial;
use crate::residency::{Claim, Residency};
use crate::scheduler::HostBudget;
use crate::worker::Worker;
use crate::{
    ClassId, ClassSet, CostModel, Demand, MemoryId, Nanos, OperationId, OperationSpec, Platform,
    Role, TaskId, ValueId, View,
};

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) spec: OperationSpec,
    /// The classes that have a form of it that works.
    pub(crate) classes: ClassSet,
    pub(crate) demand: Demand,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    /// The latest time that any call has given.
    pub(crate) now: Nanos,
    pub(crate) platform: Platform,
    pub(crate) operations: Vec<Operation>,
    pub(crate) costs: CostModel,
    pub(crate) graph: Graph,
    /// The classes on which a task met a device fault.
    pub(crate) refusals: BTreeMap<Serial, ClassSet>,
    pub(crate) residency: Residency,
    pub(crate) host_budget: HostBudget,
    pub(crate) workers: Vec<Worker>,
    /// The number of streams that have items yet to submit.
    pub(crate) open_streams: usize,
    pub(crate) accelerators: ClassSet,
    fallbacks: ClassSet,
    /// The classes that have a worker left.
    alive: ClassSet,
    /// Those of them whose memory has a limit, and the smallest limit of each.
    bounded: ClassSet,
    capacity: Vec<u64>,
}

impl State {
    pub(crate) fn new(platform: Platform) -> Self {
        let mut state = Self {
            now: 0,
            open_streams: 0,
            operations: Vec::new(),
            costs: CostModel::new(&platform),
            graph: Graph::default(),
            refusals: BTreeMap::new(),
            residency: Residency::new(&platform),
            host_budget: HostBudget::default(),
            workers: platform.workers().map(|_| Worker::default()).collect(),
            accelerators: platform.classes_with(Role::Accelerator),
            fallbacks: platform.classes_with(Role::Fallback),
            alive: ClassSet::default(),
            bounded: ClassSet::default(),
            capacity: Vec::new(),
            platform,
        };
        state.survey_workers();
        state
    }

    #[inline]
    pub(crate) fn view(&self) -> View<'_> {
        View { state: self }
    }

    /// Threads read the clock before they queue to report, so their times may arrive out of order.
    /// A policy's clock never goes back.
    #[inline]
    pub(crate) fn advance_to(&mut self, now: Nanos) -> Nanos {
        self.now = self.now.max(now);
        self.now
    }

    /// Notes what each class can still do.
    pub(crate) fn survey_workers(&mut self) {
        (self.alive, self.bounded) = Default::default();
        self.capacity = vec![u64::MAX; self.platform.classes().len()];
        for worker in self.platform.workers().filter(|worker| !self.workers[worker.index()].lost) {
            let class = self.platform.class_of(worker);
            self.alive.insert(class);
            if let Some(budget) = self.platform.memory(self.platform.memory_of(worker)).budget {
                self.bounded.insert(class);
                self.capacity[class.index()] = budget.min(self.capacity[class.index()]);
            }
        }
    }

    #[inline]
    pub(crate) fn spec_of(&self, task: &Task) -> &OperationSpec {
        &self.operations[task.operation.index()].spec
    }

    /// The demand for a task's operation, and the task's size.
    #[inline]
    pub(crate) fn demand_for(&mut self, task: TaskId) -> (&mut Demand, u64) {
        let task = self.graph.task(task);
        (&mut self.operations[task.operation.index()].demand, task.size)
    }

    /// The classes that could run a task now.
    #[inline]
    pub(crate) fn classes_for(&self, task: &Task) -> ClassSet {
        let supported = self.operations[task.operation.index()].classes;
        let mut classes = supported.intersection(self.alive);
        if task.refused || !classes.intersection(self.bounded).is_empty() {
            classes = self.narrow(classes, task);
        }
        self.without_fallbacks(classes)
    }

    /// Those of `classes` that have not refused a task, and have the memory for it.
    fn narrow(&self, classes: ClassSet, task: &Task) -> ClassSet {
        let refused = self.refusals.get(&task.serial).copied().unwrap_or_default();
        let bytes = self.claim_of(task).bytes();
        classes
            .difference(refused)
            .iter()
            .filter(|class| bytes <= self.capacity[class.index()])
            .collect()
    }

    /// The classes that could run an operation's tasks now, if they have the memory.
    pub(crate) fn classes_of(&self, operation: OperationId) -> ClassSet {
        self.without_fallbacks(self.operations[operation.index()].classes.intersection(self.alive))
    }

    #[inline]
    fn without_fallbacks(&self, classes: ClassSet) -> ClassSet {
        let preferred = classes.difference(self.fallbacks);
        if preferred.is_empty() { classes } else { preferred }
    }

    /// Whether nothing has ruled out one of a task's eligible classes since it was announced.
    #[inline]
    pub(crate) fn still_runs_on(&self, task: &Task, class: ClassId) -> bool {
        self.operations[task.operation.index()].classes.contains(class)
    }

    /// What a task needs of a device's memory.
    pub(crate) fn claim_of(&self, task: &Task) -> Claim {
        let spec = self.spec_of(task);
        let bytes = |value: ValueId| self.graph.value(value).extent.bytes;
        let inputs = task.inputs().iter().enumerate();
        let on_device = inputs.filter(|&(position, _)| !spec.reads_on_host(position));
        let outputs = task.outputs().iter().map(|&output| bytes(output));
        Claim::new(
            on_device.map(|(_, &input)| (input, bytes(input))),
            outputs.fold(spec.scratch_bytes.whole(task.size), u64::saturating_add),
        )
    }

    /// Each input of a task, with the memory in which a worker that computes in `memory` reads it.
    #[inline]
    pub(crate) fn reads(
        &self,
        task: TaskId,
        memory: MemoryId,
    ) -> impl Iterator<Item = (ValueId, MemoryId)> {
        (0..self.graph.task(task).inputs().len()).map(move |input| self.read(task, input, memory))
    }

    /// One of [`Self::reads`].
    #[inline]
    pub(crate) fn read(&self, task: TaskId, input: usize, memory: MemoryId) -> (ValueId, MemoryId) {
        let task = self.graph.task(task);
        let on_host = self.spec_of(task).reads_on_host(input);
        (task.inputs()[input], if on_host { MemoryId::HOST } else { memory })
    }
}
