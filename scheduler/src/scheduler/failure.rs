//! Errors, cancellation and lost devices. Each releases every reservation and resolves every
//! dependant.

use super::{Entry, Scheduler};
use crate::graph::{Stage, Status};
use crate::{Action, Cause, ClassSet, MemoryId, TaskId, ValueId, WorkerId};

/// Whose fault it was that a task did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The task's own: it would fail anywhere.
    Task,
    /// The device's, as when it runs out of memory. The task goes to another class.
    Device,
    /// The operation cannot work on this class, as when its kernel does not compile. This task and
    /// all later ones go to another.
    Unsupported,
}

impl Scheduler {
    /// Reports that a worker could not finish its task.
    pub fn task_failed(&mut self, worker: WorkerId, fault: Fault) {
        self.note(|| Entry::TaskFailed(worker, fault));
        let Some(task) = self.end_run(worker) else { return };
        let class = self.state.platform.class_of(worker);
        self.state.refusals.entry(task.serial).or_default().insert(class);
        let record = self.state.graph.task_mut(task);
        record.refused = true;
        if fault == Fault::Unsupported {
            let operation = &mut self.state.operations[record.operation.index()];
            operation.classes = operation.classes.difference(ClassSet::from_iter([class]));
        }
        let record = self.state.graph.task(task);
        if fault == Fault::Task || record.copies == 0 && self.state.classes_for(record).is_empty() {
            self.fail(task, Cause::Failed(task, worker));
        }
        self.reassign(task);
    }

    /// Fails a task and all that depend on it, unless it has ended. If it is running, it runs to
    /// its end and its outputs are dropped.
    pub fn cancel(&mut self, task: TaskId) {
        self.note(|| Entry::Cancel(task));
        if self.state.graph.find(task).is_some() {
            self.fail(task, Cause::Cancelled(task));
        }
    }

    /// The task that has yet to produce a value.
    pub fn producer(&self, value: ValueId) -> Option<TaskId> {
        self.state.graph.producer(value)
    }

    /// Reports that a worker is gone. Its tasks go to others, and its later reports are ignored.
    pub fn lose_worker(&mut self, worker: WorkerId) {
        self.note(|| Entry::LoseWorker(worker));
        let orphans = self.remove_workers(&[worker]);
        orphans.into_iter().for_each(|task| self.announce(task));
    }

    /// Reports that a device's memory is gone, and with it the workers that compute in it. Values
    /// that had no other copy fail.
    ///
    /// # Panics
    ///
    /// If the memory is the host's.
    pub fn lose_memory(&mut self, memory: MemoryId) {
        self.note(|| Entry::LoseMemory(memory));
        assert_ne!(memory, MemoryId::HOST, "the host's memory cannot be lost");
        if self.lost_memories.contains(&memory) {
            return;
        }
        self.lost_memories.push(memory);
        let platform = &self.state.platform;
        let workers = platform.workers().filter(|&worker| platform.memory_of(worker) == memory);
        let orphans = self.remove_workers(&workers.collect::<Vec<_>>());

        for casualty in self.state.residency.lose(memory, &mut self.actions) {
            if !casualty.survived {
                self.state.graph.value_mut(casualty.value).status = Status::Failed;
                let cause = Cause::Lost(memory);
                self.actions.push_back(Action::Fail { value: casualty.value, cause });
            }
            self.free_if_unused(casualty.value);
        }
        // A produced value does not list its readers, and this is too rare to make it.
        for task in self.view().tasks().collect::<Vec<_>>() {
            let graph = &self.state.graph;
            let inputs = graph.find(task).map_or(&[][..], |record| record.inputs());
            if let Some(&lost) = inputs.iter().find(|&&v| graph.value(v).status == Status::Failed) {
                self.fail(task, Cause::Input(lost));
            }
        }
        orphans.into_iter().for_each(|task| self.announce(task));
    }

    /// Marks workers as lost, and returns the tasks that they had or were going to get.
    fn remove_workers(&mut self, workers: &[WorkerId]) -> Vec<TaskId> {
        let mut orphans = Vec::new();
        for &worker in workers {
            if std::mem::replace(&mut self.state.workers[worker.index()].lost, true) {
                continue;
            }
            self.state.workers[worker.index()].running_since = None;
            self.state.survey_workers();
            self.roster.remove(worker);
            while let Some(task) = self.unassign_front(worker) {
                orphans.extend((self.state.graph.task(task).copies == 0).then_some(task));
            }
            self.policy.worker_lost(worker, &self.state.view());
            orphans.extend(std::iter::from_fn(|| self.take_from_policy(worker)));
        }
        orphans
    }

    /// Ends a task that nothing holds and that cannot run.
    #[cold]
    pub(super) fn abandon(&mut self, task: TaskId) {
        self.fail(task, Cause::NoDevice(task));
        self.retire(task);
    }

    #[cold]
    pub(super) fn fail_declined_tasks(&mut self) {
        let graph = &self.state.graph;
        let ready = graph.task_ids().filter(|&task| graph.task(task).stage == Stage::Ready);
        for task in ready.collect::<Vec<_>>() {
            self.fail(task, Cause::Declined(task));
        }
    }

    /// Fails a task's outputs and, without recursion, everything downstream. The task itself stays
    /// with whoever holds it.
    pub(super) fn fail(&mut self, task: TaskId, cause: Cause) {
        let mut stranded = Vec::new();
        self.settle_as_failed(task, cause, &mut stranded);
        while let Some((reader, input)) = stranded.pop() {
            self.settle_as_failed(reader, Cause::Input(input), &mut stranded);
            if self.input_resolved(reader) {
                self.retire(reader);
            }
        }
    }

    fn settle_as_failed(
        &mut self,
        task: TaskId,
        cause: Cause,
        stranded: &mut Vec<(TaskId, ValueId)>,
    ) {
        let graph = &mut self.state.graph;
        let record = graph.task_mut(task);
        if std::mem::replace(&mut record.settled, true) {
            return;
        }
        self.queued_settled += usize::from(record.stage == Stage::Ready);
        for position in record.input_count as usize..record.values.len() {
            let value = graph.task(task).values[position];
            graph.value_mut(value).status = Status::Failed;
            self.actions.push_back(Action::Fail { value, cause });
            let readers = std::mem::take(&mut graph.value_mut(value).waiting);
            stranded.extend(readers.into_iter().map(|slot| (graph.task_in(slot), value)));
        }
    }
}
