//! The state machine: the events that it takes, and the life of a task that succeeds.

mod dispatch;
mod failure;
mod host_budget;
mod journal;
mod rehearsal;
mod second_copy;

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::graph::{Graph, Stage, Status, Task, Value};
use crate::ids::Serial;
use crate::state::{Operation, State};
use crate::worker::Assignment;
use crate::{
    Action, Cause, CostModel, Demand, Extent, MemoryId, Nanos, OperationId, OperationSpec,
    Platform, Policy, TaskId, TaskSpec, ValueId, View, WorkerId,
};
use dispatch::Roster;
pub use failure::Fault;
pub(crate) use host_budget::HostBudget;
use journal::Entry;
pub use journal::{Divergence, Journal};

/// What [`Scheduler::submit`] made.
#[derive(Clone, Debug)]
pub struct Submitted {
    /// The task.
    pub task: TaskId,
    outputs: SmallVec<[ValueId; 4]>,
}

impl Submitted {
    /// Its outputs, each of which the caller now holds once.
    #[inline]
    pub fn outputs(&self) -> &[ValueId] {
        &self.outputs
    }
}

/// What a worker learned by running a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// How long it took, unless that says nothing of the next time, as when it compiled a kernel.
    pub duration: Option<Nanos>,
    /// How large its first output turned out, if not as expected.
    pub output: Option<Extent>,
}

/// Tracks tasks, values and memory, and asks a policy where each task should run.
///
/// A shell reports any number of events, calls [`dispatch`](Self::dispatch), and then takes
/// [`next_action`](Self::next_action) until there is none. Ids are reused, so it must also take
/// the actions of earlier events before it adds a value or a task, unless those events only added.
pub struct Scheduler {
    state: State,
    policy: Box<dyn Policy>,
    actions: VecDeque<Action>,
    roster: Roster,
    /// The tasks that the policy holds, and how many of those are settled.
    queued: usize,
    queued_settled: usize,
    /// The tasks that workers hold.
    assigned: usize,
    /// Whether any operation is repeatable.
    may_repeat: bool,
    lost_memories: Vec<MemoryId>,
    journal: Option<Box<Journal>>,
}

impl Scheduler {
    /// A scheduler with no tasks.
    pub fn new(platform: Platform, policy: Box<dyn Policy>) -> Self {
        Self {
            roster: Roster::new(&platform),
            state: State::new(platform),
            policy,
            actions: VecDeque::new(),
            queued: 0,
            queued_settled: 0,
            assigned: 0,
            may_repeat: false,
            lost_memories: Vec::new(),
            journal: None,
        }
    }

    /// The state, as a policy sees it.
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.state.view()
    }

    /// The policy's name.
    pub fn policy_name(&self) -> &str {
        self.policy.name()
    }

    /// The estimates, for changing their settings.
    pub fn costs_mut(&mut self) -> &mut CostModel {
        if let Some(journal) = &mut self.journal {
            journal.costs_lent = true;
        }
        &mut self.state.costs
    }

    /// The number of tasks on record.
    pub fn task_count(&self) -> usize {
        self.state.graph.tasks.len()
    }

    /// Whether nothing runs and nothing will until another task is submitted.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.assigned == 0 && self.queued == self.queued_settled && !self.holds_roots_back()
    }

    /// The number of values on record.
    pub fn value_count(&self) -> usize {
        self.state.graph.values.len()
    }

    /// Whether there is a [next action](Self::next_action).
    #[inline]
    pub fn has_actions(&self) -> bool {
        !self.actions.is_empty()
    }

    /// The next thing that the shell must do.
    #[inline]
    pub fn next_action(&mut self) -> Option<Action> {
        if self.journal.is_some() {
            let action = self.actions.front().copied();
            self.note(|| Entry::NextAction(action));
        }
        self.actions.pop_front()
    }

    /// Adds a kind of task.
    pub fn add_operation(&mut self, spec: OperationSpec) -> OperationId {
        self.note(|| Entry::AddOperation(Box::new(spec.clone())));
        self.may_repeat |= spec.repeatable;
        self.state.costs.add_operation(&spec.priors);
        let classes = spec.priors.iter().map(|&(class, _)| class).collect();
        self.state.operations.push(Operation { spec, classes, demand: Demand::default() });
        OperationId::new(self.state.operations.len() - 1)
    }

    /// Adds a value that exists on the host. The caller holds it once.
    pub fn add_value(&mut self, extent: Extent) -> ValueId {
        self.note(|| Entry::AddValue(extent));
        ValueId::new(self.state.graph.values.insert(Value::new(extent, Status::Produced, 1)))
    }

    /// Adds a task. Its inputs were added before it, so there can be no cycle.
    #[inline]
    pub fn submit(&mut self, spec: TaskSpec) -> Submitted {
        self.add_task(spec, false)
    }

    #[inline]
    fn add_task(&mut self, spec: TaskSpec, budgeted: bool) -> Submitted {
        self.note(|| Entry::submit(spec, budgeted));
        let Graph { tasks, values, last_serial } = &mut self.state.graph;
        let serial = last_serial.and_then(|last| last.checked_add(1)).unwrap_or(Serial::MIN);
        let index = tasks.insert(Task::new(serial, spec, budgeted));
        let slot = u32::try_from(index).expect("out of TaskIds");
        let task = TaskId { serial: *last_serial.insert(serial), slot };
        let record = &mut tasks[index];

        let (mut largest, mut failed_input) = (None, None);
        for &input in spec.inputs {
            record.values.push(input);
            let value = &mut values[input.index()];
            value.holds += 1;
            largest = largest.max(Some(value.extent.size));
            match value.status {
                Status::Pending { .. } => {
                    value.waiting.push(slot);
                    record.pending_inputs += 1;
                }
                Status::Produced => {}
                Status::Failed => failed_input = failed_input.or(Some(input)),
            }
        }

        let size = spec.stated.map_or(largest.unwrap_or(1), |task| task.size);
        let operation = &mut self.state.operations[spec.operation.index()];
        record.size = size;
        operation.demand.waiting.add(size);
        let mut outputs = SmallVec::new();
        let derived = [operation.spec.output_bytes.whole(size)];
        for &bytes in spec.stated.map_or(&derived[..], |task| task.output_bytes) {
            let held_by_task_and_caller = 2;
            let status = Status::Pending { producer: slot };
            let value = Value::new(Extent { size, bytes }, status, held_by_task_and_caller);
            let output = ValueId::new(values.insert(value));
            record.values.push(output);
            outputs.push(output);
        }

        let ready = record.pending_inputs == 0;
        if let Some(input) = failed_input {
            self.fail(task, Cause::Input(input));
        }
        if ready && budgeted {
            self.announce_within_budget(task);
        } else if ready {
            self.announce(task);
        }
        Submitted { task, outputs }
    }

    /// Says how many streams have items that they have yet to submit, for
    /// [`View::more_to_come`].
    pub fn set_open_streams(&mut self, streams: usize) {
        self.note(|| Entry::SetOpenStreams(streams));
        self.state.open_streams = streams;
    }

    /// Adds a hold on a value that the caller already holds.
    pub fn hold(&mut self, value: ValueId) {
        self.note(|| Entry::Hold(value));
        self.state.graph.value_mut(value).holds += 1;
    }

    /// The shell's holds on a value, and one for each time that a task on record reads or writes it.
    #[inline]
    pub fn holds(&self, value: ValueId) -> u32 {
        self.state.graph.value(value).holds
    }

    /// Gives up one hold. A value is freed when nobody holds it and no task refers to it.
    #[inline]
    pub fn release(&mut self, value: ValueId) {
        self.note(|| Entry::Release(value));
        self.drop_hold(value);
    }

    /// Has a value copied to the host once it exists, if it is not produced there.
    pub fn fetch(&mut self, value: ValueId) {
        self.note(|| Entry::Fetch(value));
        let record = self.state.graph.value_mut(value);
        record.fetched = true;
        if record.status == Status::Produced {
            self.state.residency.bring_to_host(value, &mut self.actions);
        }
    }

    /// [Fetches](Self::fetch) every value.
    pub fn fetch_all(&mut self) {
        let values: Vec<_> = self.state.graph.values.iter().map(|(index, _)| index).collect();
        values.into_iter().for_each(|index| self.fetch(ValueId::new(index)));
    }

    /// Reports that a worker finished its task. Returns whether the outputs are wanted, which they
    /// are not if the task was cancelled, the worker lost or a second copy finished meanwhile.
    #[inline]
    pub fn task_done(&mut self, now: Nanos, worker: WorkerId, completion: Completion) -> bool {
        self.note(|| Entry::TaskDone(now, worker, completion));
        let now = self.state.advance_to(now);
        let Some(task) = self.end_run(worker) else { return false };
        let record = self.state.graph.task_mut(task);
        if let Some(duration) = completion.duration {
            let class = self.state.platform.class_of(worker);
            self.state.costs.record((record.operation, class, record.size), duration, now);
        }
        let wanted = !std::mem::replace(&mut record.settled, true);
        if wanted {
            let (mut extent, budgeted) = (completion.output, record.budgeted);
            for position in record.input_count as usize..record.values.len() {
                let output = self.state.graph.task(task).values[position];
                self.produce(output, extent.take(), budgeted, worker);
            }
        }
        self.retire_if_last(task);
        wanted
    }

    /// Reports that a copy has landed. Returns whether it is wanted, which it is not if the memory
    /// at either end was lost meanwhile.
    pub fn copy_done(&mut self, value: ValueId, from: MemoryId, to: MemoryId) -> bool {
        self.note(|| Entry::CopyDone(value, from, to));
        let wanted = !self.lost_memories.iter().any(|&lost| lost == from || lost == to);
        if wanted {
            self.state.residency.arrived(value, to, &mut self.actions);
            self.free_if_unused(value);
        }
        wanted
    }

    /// Reports how long a copy to or from a device's memory had the link, which refines its
    /// [estimate](crate::Memory::link).
    pub fn copy_timed(&mut self, memory: MemoryId, bytes: u64, duration: Nanos) {
        self.note(|| Entry::CopyTimed(memory, bytes, duration));
        let link = self.state.costs.record_copy(memory, bytes, duration);
        self.state.platform.set_link(memory, link);
    }

    #[inline]
    fn produce(
        &mut self,
        output: ValueId,
        extent: Option<Extent>,
        budgeted: bool,
        worker: WorkerId,
    ) {
        let memory = self.state.platform.memory_of(worker);
        let value = self.state.graph.value_mut(output);
        value.status = Status::Produced;
        self.state.host_budget.used -= value.charge();
        (value.extent, value.charged) = (extent.unwrap_or(value.extent), budgeted);
        self.state.host_budget.used += value.charge();
        let (bytes, readers) = (value.extent.bytes, std::mem::take(&mut value.waiting));
        self.state.residency.add(output, bytes, memory);
        if value.fetched {
            self.state.residency.bring_to_host(output, &mut self.actions);
        }
        for &slot in &readers {
            let reader = self.state.graph.task_in(slot);
            if self.state.platform.memories().len() > 1
                && let Some(planned) = self.policy.planned_worker(reader)
                && !self.state.workers[planned.index()].lost
                && self.state.spec_of(self.state.graph.task(reader)).host_inputs == 0
            {
                let destination = self.state.platform.memory_of(planned);
                self.state.residency.prefetch(output, bytes, destination, &mut self.actions);
            }
            if self.input_resolved(reader) {
                if memory != MemoryId::HOST {
                    self.state.workers[worker.index()].unlocked.push(reader);
                }
                self.resize(reader);
                self.announce(reader);
            }
        }
    }

    /// Returns whether that was the last input that the task waited for.
    #[inline]
    fn input_resolved(&mut self, task: TaskId) -> bool {
        let record = self.state.graph.task_mut(task);
        record.pending_inputs -= 1;
        record.pending_inputs == 0
    }

    /// Replaces a size that was worked out from estimates by the one from the real inputs.
    #[inline]
    fn resize(&mut self, task: TaskId) {
        let record = self.state.graph.task(task);
        if record.sized_by_inputs {
            let size = self.state.graph.largest_size(record.inputs());
            if size == record.size {
                return;
            }
            let bytes = self.state.spec_of(record).output_bytes.whole(size);
            let output = record.outputs()[0];
            let (demand, expected) = self.state.demand_for(task);
            demand.waiting.remove(expected);
            demand.waiting.add(size);
            self.state.graph.task_mut(task).size = size;
            self.state.graph.value_mut(output).extent = Extent { size, bytes };
        }
    }

    /// Hands the policy a task that nothing else holds, or ends it if it cannot run.
    #[inline]
    fn announce(&mut self, task: TaskId) {
        let record = self.state.graph.task(task);
        let eligible = self.state.classes_for(record);
        if record.settled || eligible.is_empty() {
            return self.abandon(task);
        }
        let record = self.state.graph.task_mut(task);
        record.eligible = eligible;
        if std::mem::replace(&mut record.stage, Stage::Ready) == Stage::Assigned {
            self.state.operations[record.operation.index()].demand.waiting.add(record.size);
        }
        self.queued += 1;
        self.policy.task_ready(task, &self.state.view());
    }

    /// Takes a worker's running task from it, or returns `None` if its loss already did.
    #[inline]
    fn end_run(&mut self, worker: WorkerId) -> Option<TaskId> {
        let record = &mut self.state.workers[worker.index()];
        if record.lost {
            return None;
        }
        record.running_since.take().expect("the worker was not running a task");
        record.unlocked.clear();
        let task = self.unassign_front(worker);
        self.roster.reported(worker, &self.state.platform);
        task
    }

    /// Takes the first task off a worker's queue, and gives back the memory reserved for it.
    #[inline]
    fn unassign_front(&mut self, worker: WorkerId) -> Option<TaskId> {
        let Assignment { task, claim, .. } =
            self.state.workers[worker.index()].queue.pop_front()?;
        if let Some(claim) = claim {
            self.state.residency.release(self.state.platform.memory_of(worker), &claim);
        }
        self.assigned -= 1;
        self.state.graph.task_mut(task).copies -= 1;
        Some(task)
    }

    #[inline]
    fn retire(&mut self, task: TaskId) {
        // Read in place, since to copy a record that has just been written stalls the processor.
        let record = &self.state.graph.tasks[task.index()];
        if record.refused {
            self.state.refusals.remove(&record.serial);
        }
        if record.stage != Stage::Assigned {
            self.state.operations[record.operation.index()].demand.waiting.remove(record.size);
        }
        for position in 0..record.values.len() {
            self.drop_hold(self.state.graph.tasks[task.index()].values[position]);
        }
        self.state.graph.tasks.remove(task.index());
        self.actions.push_back(Action::Retire { task });
    }

    #[inline]
    fn drop_hold(&mut self, value: ValueId) {
        self.state.graph.value_mut(value).holds -= 1;
        self.free_if_unused(value);
    }

    #[inline]
    fn free_if_unused(&mut self, value: ValueId) {
        if self.state.graph.value(value).holds == 0 && !self.state.residency.is_moving(value) {
            self.state.host_budget.used -= self.state.graph.values.remove(value.index()).charge();
            self.state.residency.remove(value);
            self.actions.push_back(Action::Free { value });
        }
    }
}
