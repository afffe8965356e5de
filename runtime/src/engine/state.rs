//! What the lock guards: the scheduler, and the data that its ids stand for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};

use hetra_devices::DeviceError;
use hetra_scheduler::{
    Action, Cause, Completion, Fault, MemoryId, Nanos, Scheduler, TaskId, TaskSpec, ValueId,
    WorkerId,
};

use super::accounts::{AccountId, Accounts};
use super::ledger::Run;
use super::links::Route;
use super::registry::Registry;
use super::store::Store;
use super::workers::Failure;
use super::{CopyJob, Job, Outbox};
use crate::cost_cache::{CostFile, Measured};
use crate::operation::{Definition, Output, Shared};
use crate::{Error, Journal, Report};

pub(crate) struct State {
    scheduler: Scheduler,
    registry: Registry,
    store: Store,
    /// By task.
    definitions: Vec<Option<Arc<Definition>>>,
    accounts: Accounts,
    /// What events have left for [`Self::advance`] to put in the outbox.
    woken: Vec<Waker>,
    garbage: Vec<Shared>,
    warnings: Vec<String>,
    /// The error of the task that failed last.
    task_error: Option<Error>,
    losses: HashMap<MemoryId, DeviceError>,
    copies_in_flight: usize,
    open_streams: usize,
    idle_wakers: Vec<Waker>,
    /// Whether something has happened that may let a task start.
    needs_dispatch: bool,
    /// Whether a batch is being submitted.
    pub(crate) paused: bool,
    stopped: Option<Error>,
}

/// Requests from users.
impl State {
    pub(crate) fn add_value(&mut self, Output { value: data, extent }: Output) -> ValueId {
        let value = self.scheduler.add_value(extent);
        self.store.slot(value).host = Some(data);
        value
    }

    /// A task that is not `admitted` with its stream's item counts against the host's budget.
    pub(crate) fn submit(
        &mut self,
        definition: &Arc<Definition>,
        inputs: &[ValueId],
        account: AccountId,
        admitted: bool,
    ) -> (TaskId, ValueId) {
        let operation = self.registry.id(definition, &mut self.scheduler);
        let spec = TaskSpec { operation, inputs, stated: None };
        let submitted = match admitted {
            true => self.scheduler.submit(spec),
            false => self.scheduler.submit_within_budget(spec),
        };
        let (task, output) = (submitted.task, submitted.outputs()[0]);
        if self.definitions.len() <= task.index() {
            self.definitions.resize(task.index() + 1, None);
        }
        self.definitions[task.index()] = Some(definition.clone());
        self.accounts.add_task(task, account);
        if let Some(form) = &definition.device
            && !self.scheduler.view().accelerators().is_empty()
        {
            self.store.slot(output).extras().download = Some(form.download);
            self.accounts.add_value(output, account);
            for (&input, &upload) in inputs.iter().zip(&form.uploads) {
                let known = &mut self.store.slot(input).extras().upload;
                *known = known.or(upload);
                self.accounts.add_value(input, account);
            }
        }
        self.needs_dispatch = true;
        (task, output)
    }

    /// Counts a stream that has items yet to submit, or stops counting it.
    pub(crate) fn count_stream(&mut self, open: bool) {
        self.open_streams = if open { self.open_streams + 1 } else { self.open_streams - 1 };
        self.scheduler.set_open_streams(self.open_streams);
        self.needs_dispatch = true;
    }

    pub(crate) fn hold(&mut self, value: ValueId) {
        self.scheduler.hold(value);
    }

    pub(crate) fn release(&mut self, value: ValueId) {
        self.scheduler.release(value);
        // A task may be waiting for the room that the value took.
        self.needs_dispatch |=
            self.scheduler.holds_roots_back() || !self.scheduler.view().accelerators().is_empty();
    }

    pub(crate) fn cancel(&mut self, value: ValueId) {
        self.cancel_tasks(self.scheduler.producer(value).as_slice());
    }

    pub(crate) fn cancel_tasks(&mut self, tasks: &[TaskId]) {
        tasks.iter().for_each(|&task| self.scheduler.cancel(task));
        self.needs_dispatch = true;
    }

    /// The value on the host or its error. Until then, has it fetched and arranges a wake-up.
    pub(crate) fn poll(&mut self, value: ValueId, waker: &Waker) -> Poll<Result<Shared, Error>> {
        let slot = self.store.slot(value);
        if let Some(outcome) = slot.host.clone().map(Ok).or_else(|| slot.error().map(Err)) {
            return Poll::Ready(outcome);
        }
        remember(waker, &mut slot.extras().wakers);
        self.scheduler.fetch(value);
        self.paused = false;
        Poll::Pending
    }

    /// Ready once every task has ended and every copy has landed.
    pub(crate) fn poll_idle(&mut self, waker: &Waker) -> Poll<()> {
        if self.is_idle() {
            return Poll::Ready(());
        }
        remember(waker, &mut self.idle_wakers);
        self.paused = false;
        Poll::Pending
    }

    /// Brings every value to the host, so that handles still work when the devices are closed.
    pub(crate) fn fetch_all(&mut self) {
        self.scheduler.fetch_all();
    }

    pub(crate) fn journal(&self) -> Option<Journal> {
        self.scheduler.journal().cloned()
    }

    pub(super) fn take_measured(&mut self) -> Vec<(CostFile, Measured)> {
        self.registry.take_measured(&self.scheduler.view())
    }

    pub(crate) fn take_report(&mut self, account: AccountId) -> Report {
        self.accounts.get(account).ledger.take(&self.scheduler.view(), &self.registry)
    }

    pub(crate) fn open_account(&mut self) -> AccountId {
        self.accounts.open(self.scheduler.view().platform())
    }

    pub(crate) fn close_account(&mut self, account: AccountId) {
        self.accounts.close(account);
    }

    /// Ready once every task of one account has ended.
    pub(crate) fn poll_account(&mut self, account: AccountId, waker: &Waker) -> Poll<()> {
        // Tasks that a policy declined have failed, but stay with it and are never retired.
        let (idle, account) = (self.is_idle(), self.accounts.get(account));
        if account.unfinished_tasks == 0 || idle {
            return Poll::Ready(());
        }
        remember(waker, &mut account.wakers);
        self.paused = false;
        Poll::Pending
    }
}

/// Reports from the runtime's own threads.
impl State {
    pub(super) fn ran(&mut self, task: TaskId, run: &Run, outcome: Result<Output, Failure>) {
        self.needs_dispatch = true;
        let view = self.scheduler.view();
        let memory = view.platform().memory_of(run.worker);
        match outcome {
            Ok(Output { value: data, extent }) => {
                let ledger = self.accounts.of_task(task);
                let output = view.is_pending(task).then(|| view.outputs(task)[0]);
                // A task that was cancelled, or that lost to its other copy, is not counted.
                match output {
                    Some(_) => ledger.task(run, extent.bytes, &view),
                    None => ledger.show(run, &view),
                }
                let duration = (!run.warm_up).then(|| run.time.end - run.time.start);
                let completion = Completion { duration, output: Some(extent) };
                let wanted = self.scheduler.task_done(run.time.end, run.worker, completion);
                self.keep(output.filter(|_| wanted), memory, data);
            }
            Err(Failure::Task(error)) => {
                if matches!(*error, Error::Skipped { .. }) {
                    self.accounts.of_task(task).task(run, 0, &view);
                }
                self.garbage.extend(self.task_error.replace(*error).map(|old| Arc::new(old) as _));
                self.scheduler.task_failed(run.worker, Fault::Task);
            }
            Err(Failure::Device(error)) => match *error {
                DeviceError::Lost { .. } => self.lose(memory, *error),
                DeviceError::Compile { .. } => {
                    self.redirect(run.worker, &error, Fault::Unsupported)
                }
                _ => self.redirect(run.worker, &error, Fault::Device),
            },
        }
    }

    pub(super) fn copied(
        &mut self,
        route: Route,
        time: &Range<Nanos>,
        outcome: Result<Shared, DeviceError>,
    ) {
        self.needs_dispatch = true;
        self.copies_in_flight -= 1;
        let (device, upload) = (route.device(), route.is_upload());
        let data = match outcome {
            Ok(data) => {
                let ledger = self.accounts.of_value(route.value);
                ledger.copy(device, upload, route.bytes, time, &self.scheduler.view());
                self.scheduler.copy_timed(device, route.bytes, time.end - time.start);
                data
            }
            // The host still has the value. The error lands in its place, and sends the tasks that
            // read it here elsewhere.
            Err(error) if upload && !matches!(error, DeviceError::Lost { .. }) => Arc::new(error),
            Err(error) => return self.lose(device, error),
        };
        let wanted = self.scheduler.copy_done(route.value, route.from, route.to);
        self.keep(wanted.then_some(route.value), route.to, data);
    }

    /// Stores a copy of a value, or drops it if it is no longer wanted.
    fn keep(&mut self, value: Option<ValueId>, memory: MemoryId, data: Shared) {
        match value {
            Some(value) => self.store.slot(value).put(memory, data, &mut self.woken),
            None if memory == MemoryId::HOST => self.garbage.push(data),
            None => drop(data),
        }
    }

    fn redirect(&mut self, worker: WorkerId, error: &DeviceError, fault: Fault) {
        self.warn(error);
        self.scheduler.task_failed(worker, fault);
    }

    fn lose(&mut self, memory: MemoryId, error: DeviceError) {
        if !self.losses.contains_key(&memory) {
            self.warn(&error);
            self.losses.insert(memory, error);
            self.scheduler.lose_memory(memory);
        }
    }

    fn warn(&mut self, error: &DeviceError) {
        let warning = format!("{error}; that work runs elsewhere");
        if self.accounts.fault(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Carrying out the scheduler's actions.
impl State {
    pub(super) fn new(
        engine: u64,
        scheduler: Scheduler,
        saved: Vec<CostFile>,
        tracing: bool,
    ) -> Self {
        Self {
            accounts: Accounts::new(scheduler.view().platform(), tracing),
            scheduler,
            registry: Registry::new(engine, saved),
            store: Store::default(),
            definitions: Vec::new(),
            woken: Vec::new(),
            garbage: Vec::new(),
            warnings: Vec::new(),
            task_error: None,
            losses: HashMap::new(),
            copies_in_flight: 0,
            open_streams: 0,
            idle_wakers: Vec::new(),
            needs_dispatch: false,
            paused: false,
            stopped: None,
        }
    }

    pub(super) fn advance(&mut self, now: impl FnOnce() -> Nanos, outbox: &mut Outbox) {
        if self.needs_dispatch && !self.paused {
            self.needs_dispatch = false;
            self.scheduler.dispatch(now());
        }
        self.carry_out_actions(outbox);
        if self.is_idle() {
            outbox.wakers.append(&mut self.idle_wakers);
            self.accounts.wake_all(&mut outbox.wakers);
        }
        outbox.wakers.append(&mut self.woken);
        outbox.garbage.extend(self.garbage.drain(..));
        outbox.warnings.append(&mut self.warnings);
    }

    pub(super) fn stopped(&self) -> Option<Error> {
        self.stopped.clone()
    }

    /// Gives up on a scheduler that has panicked, and wakes everyone to tell them.
    pub(super) fn stop(&mut self, message: String, outbox: &mut Outbox) -> Error {
        self.store.wake_all(&mut outbox.wakers);
        self.accounts.wake_all(&mut outbox.wakers);
        outbox.wakers.extend(self.woken.drain(..).chain(self.idle_wakers.drain(..)));
        self.stopped.insert(Error::Stopped(message)).clone()
    }

    fn is_idle(&self) -> bool {
        self.scheduler.is_idle() && self.copies_in_flight == 0
    }

    fn carry_out_actions(&mut self, outbox: &mut Outbox) {
        while let Some(action) = self.scheduler.next_action() {
            match action {
                Action::Run { worker, task } => outbox.jobs.push((worker, self.job(worker, task))),
                Action::Copy { value, from, to, bytes } => {
                    let (route, slot) = (Route { value, from, to, bytes }, self.store.slot(value));
                    let extras = slot.extras();
                    let transfer = if route.is_upload() { extras.upload } else { extras.download };
                    let transfer = transfer.expect("a device form reads or wrote the value");
                    outbox.copies.push(CopyJob { route, source: slot.copy_in(from), transfer });
                    self.copies_in_flight += 1;
                }
                Action::Evict { value, memory } => self.store.slot(value).evict(memory),
                Action::Fail { value, cause } => {
                    let error = self.explain(cause);
                    let slot = self.store.slot(value);
                    slot.extras().error = Some(error);
                    slot.wake(&mut outbox.wakers);
                }
                Action::Free { value } => self.store.slot(value).clear(outbox),
                Action::Retire { task } => {
                    self.accounts.retire(task, &mut outbox.wakers);
                    let definition = self.definitions[task.index()].take();
                    outbox.garbage.extend(definition.map(|definition| definition as Shared));
                }
            }
        }
    }

    fn job(&mut self, worker: WorkerId, task: TaskId) -> Job {
        let view = self.scheduler.view();
        let operation = view.operation_of(task);
        let (spec, memory) = (view.operation(operation), view.platform().memory_of(worker));
        let inputs = view.inputs(task).iter().enumerate().map(|(position, &input)| {
            let on_host = spec.reads_on_host(position);
            self.store.slot(input).copy_in(if on_host { MemoryId::HOST } else { memory })
        });
        let inputs = inputs.collect();
        let definition = self.definition(task).clone();
        Job { task, operation, size: view.size_of(task), definition, inputs }
    }

    fn definition(&self, task: TaskId) -> &Arc<Definition> {
        self.definitions[task.index()].as_ref().expect("the task has not been retired")
    }

    fn explain(&mut self, cause: Cause) -> Error {
        let name = |task| self.definition(task).name.clone();
        match cause {
            Cause::Failed(..) => self.task_error.take().expect("a CPU can take over any other"),
            Cause::Cancelled(task) => Error::Cancelled { operation: name(task) },
            Cause::Declined(task) => Error::Declined { operation: name(task) },
            Cause::NoDevice(_) => unreachable!("every operation has a CPU form"),
            Cause::Lost(memory) => Error::Lost(self.losses[&memory].clone()),
            Cause::Input(input) => self.store.slot(input).error().expect("the input failed first"),
        }
    }
}

fn remember(waker: &Waker, wakers: &mut Vec<Waker>) {
    // A repeat only costs a spare wake-up, and a full search would make many waiters quadratic.
    if !wakers.iter().rev().take(16).any(|known| known.will_wake(waker)) {
        wakers.push(waker.clone());
    }
}
