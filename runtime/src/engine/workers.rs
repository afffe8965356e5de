//! The threads that run tasks.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam::channel::Receiver;
use hetra_devices::{DeviceError, Queue};
use hetra_scheduler::{OperationId, TaskId, WorkerId};
use smallvec::SmallVec;

use super::ledger::Run;
use super::{Engine, drop_quietly};
use crate::error::panic_message;
use crate::operation::{Definition, Output, Shared};
use crate::{Error, Inputs, Skip};

pub(crate) struct Job {
    pub(super) task: TaskId,
    pub(super) operation: OperationId,
    pub(super) size: u64,
    pub(super) definition: Arc<Definition>,
    pub(super) inputs: SmallVec<[Shared; 3]>,
}

pub(super) enum Failure {
    Task(Box<Error>),
    Device(Box<DeviceError>),
}

/// Runs a worker's tasks until it is dismissed: on a device if it has a queue, and otherwise here.
///
/// An idle worker sleeps in its channel, so an idle runtime uses no CPU.
pub(crate) fn serve_tasks(
    engine: &Engine,
    worker: WorkerId,
    mut queue: Option<Queue>,
    inbox: &Receiver<Option<Job>>,
) {
    let device = queue.as_ref().map_or("cpu".to_owned(), |queue| queue.info().id.to_string());
    let mut next = None;
    while let Some(job) = next.or_else(|| inbox.recv().ok().flatten()) {
        let Job { task, operation, size, definition, inputs } = job;
        let span = tracing::trace_span!("task", operation = definition.name, device, size);
        let start = engine.now();
        let outcome = span.in_scope(|| run(&definition, &inputs, queue.as_mut(), &device));
        let time = start..engine.now();
        let warm_up = queue.as_mut().is_some_and(Queue::take_warm_up);
        // The report lets the scheduler promise the inputs' memory to another task.
        drop_quietly((definition, inputs));
        let run = Run { worker, operation, size, time, warm_up };
        let now = Some(run.time.end);
        (_, next) = engine.update_as(Some(worker), now, |state| state.ran(task, &run, outcome));
    }
}

fn run(
    definition: &Definition,
    inputs: &[Shared],
    mut queue: Option<&mut Queue>,
    device: &str,
) -> Result<Output, Failure> {
    let names = || (definition.name.clone(), device.to_owned());
    let attempt = catch_unwind(AssertUnwindSafe(|| match &mut queue {
        Some(queue) => run_on_device(definition, inputs, queue).map_err(device_failure),
        None => (definition.cpu)(&Inputs(inputs)).map_err(|cause| {
            let (operation, device) = names();
            Failure::Task(Box::new(if cause.is::<Skip>() {
                Error::Skipped { operation }
            } else {
                Error::Failed { operation, device, cause: cause.into() }
            }))
        }),
    }));
    // Whatever happened, no kernel may still be using memory that is about to be given back.
    queue.map(Queue::finish).transpose().map_err(device_failure)?;
    attempt.unwrap_or_else(|panic| {
        let ((operation, device), message) = (names(), panic_message(&*panic));
        Err(Failure::Task(Box::new(Error::Panicked { operation, device, message })))
    })
}

fn run_on_device(
    definition: &Definition,
    inputs: &[Shared],
    queue: &mut Queue,
) -> Result<Output, DeviceError> {
    if let Some(failed_upload) = inputs.iter().find_map(|input| input.downcast_ref()) {
        return Err(DeviceError::clone(failed_upload));
    }
    let form = definition.device.as_ref().expect("only device forms are eligible on devices");
    (form.run)(queue, &Inputs(inputs))
}

fn device_failure(error: DeviceError) -> Failure {
    Failure::Device(Box::new(error))
}
