//! A shell that keeps its own books of every memory, and checks each action against them.

use std::collections::{BTreeMap, BTreeSet};

use hetra_scheduler::{
    Action, Cause, Completion, Extent, Fault, MemoryId, OperationId, Scheduler, Stated, TaskId,
    TaskSpec, ValueId, WorkerId,
};

const HOST: MemoryId = MemoryId::HOST;

#[derive(Debug, Default)]
struct Value {
    bytes: u64,
    holders: BTreeSet<MemoryId>,
    failed: bool,
}

struct Task {
    operation: OperationId,
    inputs: Vec<ValueId>,
    outputs: Vec<ValueId>,
    finished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Job {
    Run(WorkerId, TaskId),
    Copy(ValueId, MemoryId, MemoryId),
}

pub(crate) struct Shell {
    pub(crate) scheduler: Scheduler,
    /// What the workers and links are doing.
    pub(crate) jobs: Vec<Job>,
    /// Jobs on lost devices, which may still report.
    pub(crate) ghosts: Vec<Job>,
    pub(crate) log: Vec<Action>,
    values: BTreeMap<ValueId, Value>,
    tasks: BTreeMap<TaskId, Task>,
}

impl Shell {
    pub(crate) fn new(scheduler: Scheduler) -> Self {
        let (jobs, ghosts, log, values, tasks) = Default::default();
        Self { scheduler, jobs, ghosts, log, values, tasks }
    }

    pub(crate) fn add_value(&mut self, bytes: u64) -> ValueId {
        let value = self.scheduler.add_value(Extent { size: 1, bytes });
        let record = Value { bytes, holders: [HOST].into(), failed: false };
        assert!(self.values.insert(value, record).is_none(), "an id was reused too early");
        value
    }

    pub(crate) fn submit(
        &mut self,
        operation: OperationId,
        inputs: &[ValueId],
        output_bytes: &[u64],
    ) -> (TaskId, Vec<ValueId>) {
        let stated = Some(Stated { size: 1, output_bytes });
        let submitted = self.scheduler.submit_within_budget(TaskSpec { operation, inputs, stated });
        let outputs = submitted.outputs().to_vec();
        for (&output, &bytes) in outputs.iter().zip(output_bytes) {
            assert!(self.values.insert(output, Value { bytes, ..Value::default() }).is_none());
        }
        let task =
            Task { operation, inputs: inputs.to_vec(), outputs: outputs.clone(), finished: false };
        self.tasks.insert(submitted.task, task);
        (submitted.task, outputs)
    }

    /// Ends a job, with a fault if it is a task and one is given.
    pub(crate) fn end(&mut self, position: usize, fault: Option<Fault>) {
        match (self.jobs.swap_remove(position), fault) {
            (Job::Run(worker, _), Some(fault)) => self.scheduler.task_failed(worker, fault),
            (Job::Run(worker, task), None) => {
                let memory = self.memory_of(worker);
                let wanted = self.scheduler.task_done(0, worker, Completion::default());
                let task = self.tasks.get_mut(&task).unwrap();
                let first = !std::mem::replace(&mut task.finished, true);
                for output in &task.outputs {
                    let output = self.values.get_mut(output).unwrap();
                    assert_eq!(wanted, first && !output.failed);
                    output.holders.extend(wanted.then_some(memory));
                }
            }
            (Job::Copy(value, from, to), _) => {
                assert!(self.scheduler.copy_done(value, from, to));
                self.values.get_mut(&value).unwrap().holders.insert(to);
            }
        }
    }

    pub(crate) fn haunt(&mut self) {
        let wanted = self.ghosts.pop().map(|ghost| match ghost {
            Job::Run(worker, _) => self.scheduler.task_done(0, worker, Completion::default()),
            Job::Copy(value, from, to) => self.scheduler.copy_done(value, from, to),
        });
        assert_ne!(wanted, Some(true));
    }

    pub(crate) fn lose_worker(&mut self, lost: WorkerId) {
        let on_it = |job: &mut Job| matches!(job, Job::Run(worker, _) if *worker == lost);
        self.ghosts.extend(self.jobs.extract_if(.., on_it));
        self.scheduler.lose_worker(lost);
    }

    pub(crate) fn lose_memory(&mut self, lost: MemoryId) {
        let platform = self.scheduler.view().platform();
        self.ghosts.extend(self.jobs.extract_if(.., |job| match *job {
            Job::Run(worker, _) => platform.memory_of(worker) == lost,
            Job::Copy(_, from, to) => from == lost || to == lost,
        }));
        for value in self.values.values_mut() {
            value.holders.remove(&lost);
        }
        self.scheduler.lose_memory(lost);
    }

    /// Dispatches, and carries out the actions.
    pub(crate) fn step(&mut self) {
        self.scheduler.dispatch(0);
        while let Some(action) = self.scheduler.next_action() {
            self.carry_out(action);
            self.log.push(action);
            self.assert_within_budgets();
        }
    }

    /// Ends every job, the oldest first.
    pub(crate) fn drain(&mut self) {
        self.step();
        while !self.jobs.is_empty() {
            self.end(0, None);
            self.step();
        }
    }

    /// The memories that hold a value, or `None` if it failed.
    pub(crate) fn holders(&self, value: ValueId) -> Option<&BTreeSet<MemoryId>> {
        Some(&self.values[&value]).filter(|value| !value.failed).map(|value| &value.holders)
    }

    pub(crate) fn assert_empty(&self) {
        assert!(self.values.is_empty() && self.tasks.is_empty(), "{:?}", self.values);
        assert_eq!((self.scheduler.task_count(), self.scheduler.value_count()), (0, 0));
        let view = self.scheduler.view();
        assert!(view.operations().all(|it| view.demand(it).waiting == Default::default()));
        assert!(view.platform().memories().all(|memory| view.bytes_used(memory) == 0));
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Run { worker, task } => {
                assert!(!self.jobs.iter().any(|job| matches!(job, Job::Run(w, _) if *w == worker)));
                assert!(self.scheduler.view().workers().any(|alive| alive == worker));
                for (input, memory) in self.reads(Job::Run(worker, task)) {
                    assert!(self.holders(input).unwrap().contains(&memory), "an input is missing");
                }
                self.jobs.push(Job::Run(worker, task));
            }
            Action::Copy { value, from, to, bytes } => {
                let record = &self.values[&value];
                assert!(record.holders.contains(&from) && !record.holders.contains(&to));
                assert!(
                    from == HOST || to == HOST || self.scheduler.view().platform().direct_links
                );
                assert_eq!(bytes, record.bytes);
                self.jobs.push(Job::Copy(value, from, to));
            }
            Action::Evict { value, memory } => {
                let in_use =
                    self.jobs.iter().any(|&job| self.reads(job).contains(&(value, memory)));
                assert!(!in_use, "a pinned copy was evicted");
                let holders = &mut self.values.get_mut(&value).unwrap().holders;
                assert!(holders.remove(&memory) && !holders.is_empty(), "a value was lost");
            }
            Action::Fail { value, cause } => {
                if let Cause::Input(input) = cause {
                    assert!(self.values[&input].failed);
                }
                let record = self.values.get_mut(&value).unwrap();
                assert!(!record.failed && record.holders.is_empty());
                record.failed = true;
            }
            Action::Free { value } => {
                let reads_it = |job: &Job| self.reads(*job).iter().any(|read| read.0 == value);
                assert!(!self.jobs.iter().any(reads_it), "a value in use was freed");
                self.values.remove(&value).unwrap();
            }
            Action::Retire { task } => drop(self.tasks.remove(&task).unwrap()),
        }
    }

    fn memory_of(&self, worker: WorkerId) -> MemoryId {
        self.scheduler.view().platform().memory_of(worker)
    }

    fn reads(&self, job: Job) -> Vec<(ValueId, MemoryId)> {
        match job {
            Job::Copy(value, from, _) => vec![(value, from)],
            Job::Run(worker, task) => {
                let task = &self.tasks[&task];
                let spec = self.scheduler.view().operation(task.operation);
                let memory = |i| if spec.reads_on_host(i) { HOST } else { self.memory_of(worker) };
                task.inputs.iter().enumerate().map(|(i, &input)| (input, memory(i))).collect()
            }
        }
    }

    fn assert_within_budgets(&self) {
        let view = self.scheduler.view();
        for memory in view.platform().memories() {
            let held = self.values.values().filter(|value| value.holders.contains(&memory));
            let being_written = self.jobs.iter().map(|&job| match job {
                Job::Copy(value, _, to) if to == memory => self.values[&value].bytes,
                Job::Run(worker, task) if self.memory_of(worker) == memory => {
                    let task = &self.tasks[&task];
                    let outputs = task.outputs.iter().map(|output| self.values[output].bytes);
                    view.operation(task.operation).scratch_bytes.whole(1) + outputs.sum::<u64>()
                }
                _ => 0,
            });
            let used: u64 = held.map(|value| value.bytes).chain(being_written).sum();
            let budget = view.platform().memory(memory).budget.unwrap_or(u64::MAX);
            assert!(used <= budget && view.bytes_used(memory) <= budget, "over budget");
        }
    }
}
