//! Recording what a runtime does.

mod counters;
mod probe;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub use counters::{Counters, HardwareCounts};
use hetra::devices::Launch;
use hetra::observer::{Event, Observer, Probe, Ran};
use hetra::policy::{Nanos, Platform, WorkerId};
use hetra::{BuildError, Builder, Runtime, Work};
use parking_lot::Mutex;
use probe::WorkerProbe;

/// A runtime whose work can be recorded.
pub struct Profiler {
    runtime: Runtime,
    log: Arc<Mutex<Log>>,
}

/// The tasks and copies of one [`Profiler::record`]. It takes about 100 bytes a task.
pub struct Recording {
    pub(crate) time: Range<Nanos>,
    pub(crate) policy: String,
    pub(crate) window: usize,
    pub(crate) platform: Platform,
    pub(crate) operations: Vec<Declared>,
    pub(crate) launches: Launches,
    pub(crate) no_hardware_counters: Option<String>,
    pub(crate) run: Run,
}

/// By operation and device.
type Launches = BTreeMap<(usize, String), Vec<Launch>>;

#[derive(Clone, Default)]
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) variant: String,
    /// On the CPU, and on an accelerator.
    pub(crate) work: [Option<Work>; 2],
}

#[derive(Default)]
pub(crate) struct Run {
    /// In order of ending, so each comes after those whose results it reads.
    pub(crate) tasks: Vec<Task>,
    /// Every task's inputs, end to end.
    inputs: Vec<Value>,
    pub(crate) copies: Vec<Transfer>,
    /// By operation.
    pub(crate) counters: Vec<Counters>,
}

pub(crate) struct Task {
    pub(crate) operation: usize,
    pub(crate) worker: WorkerId,
    pub(crate) time: Range<Nanos>,
    pub(crate) size: u64,
    inputs: Range<usize>,
    pub(crate) output: Value,
    pub(crate) warm_up: bool,
    /// Whether a stream had items yet to start when it ended.
    pub(crate) streaming: bool,
    /// Whether the runtime then had nothing left to do.
    pub(crate) ends_phase: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Value {
    /// Unlike the runtime's id, it is never used again.
    pub(crate) serial: u64,
    pub(crate) bytes: u64,
}

pub(crate) struct Transfer {
    /// A runtime's classes and memories go together, so this is the position of either.
    pub(crate) device: usize,
    pub(crate) upload: bool,
    pub(crate) bytes: u64,
    pub(crate) time: Range<Nanos>,
}

#[derive(Default)]
struct Log {
    platform: Platform,
    operations: Vec<Option<Declared>>,
    launches: Launches,
    no_hardware_counters: Option<String>,
    /// By the runtime's id.
    values: Vec<Value>,
    serial: u64,
    is_recording: bool,
    run: Run,
}

impl Profiler {
    /// Builds the runtime.
    pub fn start(builder: Builder) -> Result<Self, BuildError> {
        let log = Arc::<Mutex<Log>>::default();
        Ok(Self { runtime: builder.observer(Arc::new(Watcher(log.clone()))).build()?, log })
    }

    /// The runtime, for work that is not recorded.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Records from now until `work` has returned and all its tasks have ended.
    pub fn record<T>(&mut self, work: impl FnOnce(&Runtime) -> T) -> (T, Recording) {
        // A runtime that has stopped tells `work` so itself.
        let _ = self.runtime.wait_until_idle();
        let mut log = self.log.lock();
        (log.run, log.is_recording) = (Run::default(), true);
        drop(log);
        let start = self.runtime.now();
        let result = work(&self.runtime);
        let _ = self.runtime.wait_until_idle();
        let mut log = self.log.lock();
        log.is_recording = false;
        let recording = Recording {
            time: start..self.runtime.now(),
            policy: self.runtime.policy().to_owned(),
            window: self.runtime.window(),
            platform: log.platform.clone(),
            operations: log
                .operations
                .iter()
                .map(|known| known.clone().unwrap_or_default())
                .collect(),
            launches: log.launches.clone(),
            no_hardware_counters: log.no_hardware_counters.clone(),
            run: std::mem::take(&mut log.run),
        };
        (result, recording)
    }
}

impl Recording {
    pub(crate) fn seconds(&self) -> f64 {
        seconds(&self.time)
    }

    pub(crate) fn inputs(&self, task: &Task) -> &[Value] {
        &self.run.inputs[task.inputs.clone()]
    }

    pub(crate) fn device_of(&self, task: &Task) -> usize {
        self.platform.class_of(task.worker).index()
    }

    /// Each device's name and number of workers.
    pub(crate) fn devices(&self) -> impl Iterator<Item = (&str, usize)> {
        let platform = &self.platform;
        platform.classes().map(|class| {
            let workers = platform.workers().filter(|&worker| platform.class_of(worker) == class);
            (&*platform.class(class).name, workers.count())
        })
    }

    /// The runs of tasks between the times at which the runtime had nothing to do.
    pub(crate) fn phases(&self) -> impl Iterator<Item = &[Task]> {
        self.run.tasks.split_inclusive(|task| task.ends_phase)
    }
}

pub(crate) fn seconds(time: &Range<Nanos>) -> f64 {
    hetra_sim::seconds(time.end.saturating_sub(time.start))
}

/// From the first start to the last end.
pub(crate) fn span(tasks: &[Task]) -> Range<Nanos> {
    let times = tasks.iter().map(|task| task.time.clone());
    times.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

struct Watcher(Arc<Mutex<Log>>);

impl Observer for Watcher {
    fn probe(&self) -> Box<dyn Probe> {
        Box::new(WorkerProbe::new(self.0.clone()))
    }

    fn notify(&self, event: Event) {
        let log = &mut *self.0.lock();
        match event {
            Event::Started(platform) => log.platform = platform.clone(),
            Event::Given(value, bytes) => _ = log.add_value(value.index(), bytes),
            Event::Ran(task) => log.add_task(task),
            Event::Copied { device, upload, bytes, time } if log.is_recording => {
                log.run.copies.push(Transfer { device: device.index(), upload, bytes, time });
            }
            Event::Idle => {
                log.run.tasks.last_mut().into_iter().for_each(|task| task.ends_phase = true)
            }
            _ => {}
        }
    }
}

impl Log {
    fn add_value(&mut self, id: usize, bytes: u64) -> Value {
        self.serial += 1;
        *entry(&mut self.values, id) = Value { serial: self.serial, bytes };
        self.values[id]
    }

    fn add_task(&mut self, ran: Ran) {
        let Ran { name, variant, work, worker, time, size, warm_up, streaming, .. } = ran;
        let (operation, output) =
            (ran.operation.index(), self.add_value(ran.output.0.index(), ran.output.1));
        if !self.is_recording {
            return;
        }
        let declare = || Declared { name: name.into(), variant: variant.into(), work: [None; 2] };
        let is_accelerator = self.platform.class_of(worker).index() > 0;
        entry(&mut self.operations, operation).get_or_insert_with(declare).work
            [usize::from(is_accelerator)] = work;
        let first = self.run.inputs.len();
        self.run
            .inputs
            .extend(ran.inputs.iter().map(|input| *entry(&mut self.values, input.index())));
        let inputs = first..self.run.inputs.len();
        self.run.tasks.push(Task {
            operation,
            worker,
            time,
            size,
            inputs,
            output,
            warm_up,
            streaming,
            ends_phase: false,
        });
    }
}

/// A place in a table that grows as needed.
fn entry<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if table.len() <= index {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
