//! How much moving data costs beside computing on it.

use hetra_scheduler::{MemoryId, Nanos, TaskId, View, WorkerId};

/// The weight that earlier tasks keep as each new one is counted.
const FADING: f64 = 0.98;
/// The plan counts for half when copying an output takes this part of the time of making it.
const BREAK_EVEN: f64 = 0.25;

/// Recent tasks on devices: the time that they take, and that their outputs would on the link.
#[derive(Default)]
pub(super) struct LinkPressure {
    running: f64,
    copying: f64,
}

impl LinkPressure {
    /// Counts a task that a worker has been given.
    #[inline]
    pub(super) fn note(&mut self, task: TaskId, worker: WorkerId, view: &View) {
        if view.platform().memory_of(worker) != MemoryId::HOST {
            let run = view.estimate(task, view.class_of(worker)).unwrap_or(0);
            self.running = self.running * FADING + run as f64;
            self.copying = self.copying * FADING + download_time(task, worker, view) as f64;
        }
    }

    /// How much the plan should count, from 0 to 1. It knows nothing of copies, so where they are
    /// dear it is better to leave each item on the device that has it.
    #[inline]
    pub(super) fn trust_in_plan(&self) -> f64 {
        (1.0 + (self.copying / (BREAK_EVEN * self.running).max(1.0)).powi(4)).recip()
    }
}

/// How long the first reader of a task's output would wait for it on the host.
pub(super) fn download_time(task: TaskId, worker: WorkerId, view: &View) -> Nanos {
    let (platform, edge) = (view.platform(), view.successors(task).next());
    edge.map_or(0, |it| {
        platform.transfer_time(it.bytes, platform.memory_of(worker), MemoryId::HOST)
    })
}
