//! Measuring tasks on their worker's thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hetra::devices::Queue;
use hetra::observer::Probe;
use hetra::policy::OperationId;
use parking_lot::Mutex;

use super::counters::{ThreadCounters, explain};
use super::{Log, entry};

/// Reading the counters takes microseconds, so they are read for one task in about this much of an
/// operation's time.
const SAMPLE_PERIOD: Duration = Duration::from_millis(2);

pub(super) struct WorkerProbe {
    log: Arc<Mutex<Log>>,
    counters: Option<ThreadCounters>,
    /// By operation, the tasks to let pass before the next sample.
    pauses: Vec<u128>,
    /// When the running task began, if it is a sample.
    sampled: Option<Instant>,
}

impl WorkerProbe {
    pub(super) fn new(log: Arc<Mutex<Log>>) -> Self {
        let counters = ThreadCounters::open();
        if let Some(problem) = counters.as_ref().map_or_else(Some, ThreadCounters::hardware_problem)
        {
            log.lock().no_hardware_counters = Some(explain(problem));
        }
        Self { log, counters: counters.ok(), pauses: Vec::new(), sampled: None }
    }
}

impl Probe for WorkerProbe {
    fn before(&mut self, operation: OperationId, queue: Option<&mut Queue>) {
        let pause = entry(&mut self.pauses, operation.index());
        if *pause > 0 {
            *pause -= 1;
            return;
        }
        match (queue, &mut self.counters) {
            (Some(queue), _) => queue.list_launches(),
            (None, Some(counters)) => _ = counters.take(Duration::ZERO),
            (None, None) => return,
        }
        self.sampled = Some(Instant::now());
    }

    fn after(&mut self, operation: OperationId, queue: Option<&mut Queue>) {
        let Some(wall) = self.sampled.take().map(|began| began.elapsed()) else { return };
        let pause = &mut self.pauses[operation.index()];
        if let Some(queue) = queue {
            // One task's kernels stand for all.
            *pause = u128::MAX;
            let (device, launches) = (queue.info().id.to_string(), queue.take_launches());
            self.log
                .lock()
                .launches
                .insert((operation.index(), device), launches.unwrap_or_default());
        } else if let Some(counts) = self.counters.as_mut().and_then(|counters| counters.take(wall))
        {
            *pause = SAMPLE_PERIOD.as_nanos() / wall.as_nanos().max(1);
            entry(&mut self.log.lock().run.counters, operation.index()).add(&counts);
        }
    }
}
