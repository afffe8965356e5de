//! A record of everything that a scheduler was told and decided, and its replay.

use super::{Completion, Fault, Scheduler};
use crate::{
    Action, CostModel, Extent, MemoryId, Nanos, OperationId, OperationSpec, Platform, Policy,
    Stated, TaskId, TaskSpec, ValueId, WorkerId,
};

/// One call of the [`Scheduler`] method of the same name.
#[derive(Clone, Debug)]
pub(super) enum Entry {
    /// The estimates, after the shell changed them.
    Costs(Box<CostModel>),
    AddOperation(Box<OperationSpec>),
    AddValue(Extent),
    Submit(OperationId, Vec<ValueId>, Option<(u64, Vec<u64>)>, bool),
    SetHostBudget(u64),
    SetOpenStreams(usize),
    Hold(ValueId),
    Release(ValueId),
    Fetch(ValueId),
    TaskDone(Nanos, WorkerId, Completion),
    CopyDone(ValueId, MemoryId, MemoryId),
    CopyTimed(MemoryId, u64, Nanos),
    TaskFailed(WorkerId, Fault),
    Cancel(TaskId),
    LoseWorker(WorkerId),
    LoseMemory(MemoryId),
    Dispatch(Nanos, usize),
    NextAction(Option<Action>),
}

impl Entry {
    pub(super) fn submit(spec: TaskSpec, budgeted: bool) -> Self {
        let stated = spec.stated.map(|stated| (stated.size, stated.output_bytes.to_vec()));
        Self::Submit(spec.operation, spec.inputs.to_vec(), stated, budgeted)
    }
}

/// The events of a run, with their times, and the actions that they led to.
///
/// It grows with the run, so it is for tests and for tracking down a decision.
#[derive(Clone, Debug)]
pub struct Journal {
    platform: Platform,
    entries: Vec<Entry>,
    /// Whether the shell has had the estimates in hand since the last entry.
    pub(super) costs_lent: bool,
}

/// The first action at which a replay departed from its journal.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("entry {position} of the journal is {recorded:?}, but the replay gave {replayed:?}")]
pub struct Divergence {
    /// How many entries came before.
    pub position: usize,
    /// What the run did.
    pub recorded: Option<Action>,
    /// What the replay did.
    pub replayed: Option<Action>,
}

impl Journal {
    /// What the scheduler decided, in order.
    pub fn actions(&self) -> impl Iterator<Item = Action> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::NextAction(action) => *action,
            _ => None,
        })
    }

    /// Tells a new scheduler the same events, and checks that it takes the same actions.
    pub fn replay(&self, policy: Box<dyn Policy>) -> Result<(), Divergence> {
        let mut scheduler = Scheduler::new(self.platform.clone(), policy);
        for (position, entry) in self.entries.iter().cloned().enumerate() {
            match entry {
                Entry::Costs(costs) => *scheduler.costs_mut() = *costs,
                Entry::AddOperation(spec) => _ = scheduler.add_operation(*spec),
                Entry::AddValue(extent) => _ = scheduler.add_value(extent),
                Entry::Submit(operation, inputs, stated, budgeted) => {
                    let stated = (stated.as_ref())
                        .map(|(size, output_bytes)| Stated { size: *size, output_bytes });
                    scheduler.add_task(TaskSpec { operation, inputs: &inputs, stated }, budgeted);
                }
                Entry::SetOpenStreams(streams) => scheduler.set_open_streams(streams),
                Entry::SetHostBudget(bytes) => scheduler.set_host_budget(bytes),
                Entry::Hold(value) => scheduler.hold(value),
                Entry::Release(value) => scheduler.release(value),
                Entry::Fetch(value) => scheduler.fetch(value),
                Entry::TaskDone(now, worker, how) => _ = scheduler.task_done(now, worker, how),
                Entry::CopyDone(value, from, to) => _ = scheduler.copy_done(value, from, to),
                Entry::CopyTimed(memory, bytes, time) => scheduler.copy_timed(memory, bytes, time),
                Entry::TaskFailed(worker, fault) => scheduler.task_failed(worker, fault),
                Entry::Cancel(task) => scheduler.cancel(task),
                Entry::LoseWorker(worker) => scheduler.lose_worker(worker),
                Entry::LoseMemory(memory) => scheduler.lose_memory(memory),
                Entry::Dispatch(now, cores) => scheduler.dispatch_to_few(now, cores),
                Entry::NextAction(recorded) => {
                    let replayed = scheduler.next_action();
                    if replayed != recorded {
                        return Err(Divergence { position, recorded, replayed });
                    }
                }
            }
        }
        Ok(())
    }
}

impl Scheduler {
    /// A scheduler with no tasks that keeps a [`Journal`].
    pub fn with_journal(platform: Platform, policy: Box<dyn Policy>) -> Self {
        let journal = Journal { platform: platform.clone(), entries: vec![], costs_lent: false };
        Self { journal: Some(Box::new(journal)), ..Self::new(platform, policy) }
    }

    /// The journal so far, if one is kept.
    pub fn journal(&self) -> Option<&Journal> {
        self.journal.as_deref()
    }

    /// Every public method that changes the scheduler starts with this.
    #[inline]
    pub(super) fn note(&mut self, entry: impl FnOnce() -> Entry) {
        if self.journal.is_some() {
            self.append(entry);
        }
    }

    #[cold]
    fn append(&mut self, entry: impl FnOnce() -> Entry) {
        let Some(journal) = &mut self.journal else { return };
        if std::mem::take(&mut journal.costs_lent) {
            journal.entries.push(Entry::Costs(Box::new(self.state.costs.clone())));
        }
        journal.entries.push(entry());
    }
}
