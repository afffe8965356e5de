//! Reports from the runtime's own threads.

use std::ops::Range;
use std::sync::Arc;

use hetra_devices::DeviceError;
use hetra_scheduler::{Completion, Fault, MemoryId, Nanos, ValueId, WorkerId};

use super::State;
use crate::Error;
use crate::engine::Outbox;
use crate::engine::links::Route;
use crate::engine::workers::{Failure, Job};
use crate::operation::{Output, Shared};

impl State {
    #[inline]
    pub(in crate::engine) fn ran(&mut self, mut job: Box<Job>, outbox: &mut Outbox) {
        let (task, run) = (job.task, &job.run);
        self.needs_dispatch = true;
        self.pace.ended(run.worker, run.busy());
        let view = self.scheduler.view();
        let memory = view.platform().memory_of(run.worker);
        match job.outcome.take().expect("the job has run") {
            Ok(Output { value: data, extent }) => {
                let ledger = &mut self.accounts.get(self.tasks.kind(task).account).ledger;
                let output = view.is_pending(task).then(|| view.outputs(task)[0]);
                // A task that was cancelled, or that lost to its other copy, is not counted.
                match output {
                    Some(_) => ledger.task(run, extent.bytes, &view),
                    None => ledger.show(run, &view),
                }
                let duration =
                    (run.weight > 0 && !run.warm_up).then(|| run.time.end - run.time.start);
                let completion = Completion { duration, output: Some(extent) };
                let wanted = self.scheduler.task_done(run.time.end, run.worker, completion);
                self.keep(output.filter(|_| wanted), memory, data, outbox);
            }
            Err(Failure::Task(error)) => {
                if matches!(*error, Error::Skipped { .. }) {
                    self.accounts.get(self.tasks.kind(task).account).ledger.task(run, 0, &view);
                }
                outbox
                    .garbage
                    .extend(self.task_error.replace(*error).map(|old| Arc::new(old) as _));
                self.scheduler.task_failed(run.worker, Fault::Task);
            }
            Err(Failure::Device(error)) => match *error {
                DeviceError::Lost { .. } => self.lose(memory, *error, outbox),
                DeviceError::Compile { .. } => {
                    self.redirect(run.worker, &error, Fault::Unsupported, outbox)
                }
                _ => self.redirect(run.worker, &error, Fault::Device, outbox),
            },
        }
        outbox.spent.push(job);
        self.carry_out_actions(outbox);
    }

    pub(in crate::engine) fn copied(
        &mut self,
        route: Route,
        time: &Range<Nanos>,
        outcome: Result<Shared, DeviceError>,
        outbox: &mut Outbox,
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
            Err(error) => return self.lose(device, error, outbox),
        };
        let wanted = self.scheduler.copy_done(route.value, route.from, route.to);
        self.keep(wanted.then_some(route.value), route.to, data, outbox);
    }

    /// Stores a copy of a value, or drops it if it is no longer wanted.
    #[inline]
    fn keep(
        &mut self,
        value: Option<ValueId>,
        memory: MemoryId,
        data: Shared,
        outbox: &mut Outbox,
    ) {
        match value {
            Some(value) => self.store.slot(value).put(memory, data, &mut outbox.wakers),
            None if memory == MemoryId::HOST => outbox.garbage.push(data),
            None => drop(data),
        }
    }

    fn redirect(
        &mut self,
        worker: WorkerId,
        error: &DeviceError,
        fault: Fault,
        outbox: &mut Outbox,
    ) {
        self.warn(error, outbox);
        self.scheduler.task_failed(worker, fault);
    }

    fn lose(&mut self, memory: MemoryId, error: DeviceError, outbox: &mut Outbox) {
        if !self.losses.contains_key(&memory) {
            self.warn(&error, outbox);
            self.losses.insert(memory, error);
            self.scheduler.lose_memory(memory);
        }
    }

    fn warn(&mut self, error: &DeviceError, outbox: &mut Outbox) {
        let warning = format!("{error}; that work runs elsewhere");
        if self.accounts.fault(&warning) {
            outbox.warnings.push(warning);
        }
    }
}
