//! Carrying out the scheduler's actions.

use std::mem::replace;
use std::sync::Arc;

use hetra_scheduler::{Action, Cause, MemoryId, Nanos, TaskId, ValueId, WorkerId};

use super::State;
use crate::Error;
use crate::engine::ledger::Run;
use crate::engine::links::Route;
use crate::engine::pace::SAMPLE;
use crate::engine::{CopyJob, Job, Outbox};
use crate::operation::Output;

impl State {
    #[inline]
    pub(super) fn carry_out_actions(&mut self, outbox: &mut Outbox) {
        if self.scheduler.has_actions() {
            self.carry_out_each(outbox);
        }
    }

    fn carry_out_each(&mut self, outbox: &mut Outbox) {
        while let Some(action) = self.scheduler.next_action() {
            match action {
                Action::Run { worker, task } => self.start(worker, task, outbox),
                Action::Copy { value, from, to, bytes } => {
                    self.copy(Route { value, from, to, bytes }, outbox)
                }
                Action::Evict { value, memory } => self.store.slot(value).evict(memory),
                Action::Fail { value, cause } => self.fail(value, cause, outbox),
                Action::Free { value } => self.store.slot(value).clear(outbox),
                Action::Retire { task } => self.retire(task, outbox),
            }
        }
    }

    #[inline]
    fn start(&mut self, worker: WorkerId, task: TaskId, outbox: &mut Outbox) {
        let view = self.scheduler.view();
        let (operation, size) = (view.operation_of(task), view.size_of(task));
        let estimate = view.costs().estimate(operation, view.class_of(worker), size);
        self.pace.started(worker, estimate.unwrap_or(Nanos::MAX));

        let kind = self.tasks.kind(task);
        let is_watched = self.accounts.tracing || self.observer.is_some();
        let weight = match self.pace.soloist() == Some(worker) && !is_watched {
            true if kind.started > 0 => SAMPLE * u32::from(kind.started.is_multiple_of(SAMPLE)),
            _ => 1,
        };
        kind.started = kind.started.wrapping_add(1);
        let run = || Run { worker, operation, size, time: 0..0, weight, warm_up: false };
        // Only a holder can add a hold, so if the task's is the last, it stays so.
        let wanted = self.scheduler.holds(view.outputs(task)[0]) > 1;
        let mut job = match outbox.spent.pop() {
            Some(mut job) => {
                if !Arc::ptr_eq(&job.definition, &kind.definition) {
                    let last = replace(&mut job.definition, kind.definition.clone());
                    outbox.garbage.push(last);
                }
                (job.task, job.run, job.wanted) = (task, run(), wanted);
                job
            }
            None => {
                let definition = kind.definition.clone();
                Box::new(Job {
                    task,
                    run: run(),
                    definition,
                    inputs: Vec::new(),
                    wanted,
                    output: Output::default(),
                    failure: None,
                })
            }
        };

        let (spec, memory) = (view.operation(operation), view.platform().memory_of(worker));
        // With no device about, a task that is not repeatable is the last use of what only it holds.
        let runs_once = !spec.repeatable && view.platform().memories().len() == 1;
        for (position, &input) in view.inputs(task).iter().enumerate() {
            let slot = self.store.slot(input);
            let taken = slot.host.take_if(|_| runs_once && self.scheduler.holds(input) == 1);
            let memory = if spec.reads_on_host(position) { MemoryId::HOST } else { memory };
            job.inputs.push(taken.unwrap_or_else(|| slot.copy_in(memory)));
        }
        outbox.jobs.push(job);
    }

    #[inline]
    fn retire(&mut self, task: TaskId, outbox: &mut Outbox) {
        let (account, definition) = self.tasks.remove(task);
        if let Some(definition) = definition {
            outbox.garbage.push(definition);
        }
        let unfinished = &mut self.accounts.get(account).unfinished_tasks;
        *unfinished -= 1;
        if *unfinished == 0 {
            outbox.wakers.append(&mut self.idle_wakers);
        }
    }

    #[inline(never)]
    fn copy(&mut self, route: Route, outbox: &mut Outbox) {
        let slot = self.store.slot(route.value);
        let extras = slot.extras();
        let transfer = if route.is_upload() { extras.upload } else { extras.download };
        let transfer = transfer.expect("a device form reads or wrote the value");
        outbox.copies.push(CopyJob { route, source: slot.copy_in(route.from), transfer });
        self.copies_in_flight += 1;
    }

    #[cold]
    fn fail(&mut self, value: ValueId, cause: Cause, outbox: &mut Outbox) {
        let error = self.explain(cause);
        let slot = self.store.slot(value);
        slot.extras().error = Some(error);
        slot.wake(&mut outbox.wakers);
    }

    fn explain(&mut self, cause: Cause) -> Error {
        let mut name = |task| self.tasks.kind(task).definition.name.clone();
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
