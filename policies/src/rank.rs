//! How much work lies between a task and the end of the graph.

use hetra_scheduler::{Linear, TaskId, TaskMap, View};

/// Costs averaged over the workers, for ordering tasks before they have a place.
pub(crate) struct MeanCosts {
    workers_in_class: Vec<f64>,
    /// Nanoseconds by bytes, between two different workers.
    transfer: Linear,
}

impl MeanCosts {
    pub(crate) fn new(view: &View) -> Self {
        let platform = view.platform();
        let mut workers_in_class = vec![0.0; platform.classes().len()];
        let mut workers_in_memory = vec![0.0; platform.memories().len()];
        for worker in platform.workers() {
            workers_in_class[platform.class_of(worker).index()] += 1.0;
            workers_in_memory[platform.memory_of(worker).index()] += 1.0;
        }
        let workers = platform.workers().len() as f64;
        let mean_time = |bytes| {
            let routes = platform.memories().flat_map(|a| platform.memories().map(move |b| (a, b)));
            let times = routes.map(|(from, to)| {
                let pairs = workers_in_memory[from.index()] * workers_in_memory[to.index()];
                pairs * platform.transfer_time(bytes, from, to) as f64
            });
            times.sum::<f64>() / (workers * (workers - 1.0)).max(1.0)
        };
        let (latency, large) = (mean_time(0), 1 << 24);
        let transfer = Linear::per_unit((mean_time(large) - latency) / large as f64).plus(latency);
        Self { workers_in_class, transfer }
    }

    /// The mean over the workers that can run the task.
    pub(crate) fn task(&self, task: TaskId, view: &View) -> f64 {
        let (mut time, mut workers) = (0.0, 0.0);
        for class in view.eligible_classes(task).iter() {
            let count = self.workers_in_class[class.index()];
            time += count * view.estimate(task, class).unwrap_or(0) as f64;
            workers += count;
        }
        time / f64::max(workers, 1.0)
    }

    pub(crate) fn edge(&self, bytes: u64) -> f64 {
        self.transfer.at(bytes)
    }
}

/// Upward ranks: the longest path, at mean costs, from a task's start to the end of the graph.
#[derive(Default)]
pub(crate) struct UpwardRanks {
    mean: Option<MeanCosts>,
    paths: LongestPaths,
}

impl UpwardRanks {
    pub(crate) fn of(&mut self, task: TaskId, view: &View) -> f64 {
        let mean = self.mean.get_or_insert_with(|| MeanCosts::new(view));
        self.paths.of(task, view, |task| mean.task(task, view), |bytes| mean.edge(bytes))
    }
}

/// The longest path from each task's start to the end of the graph.
///
/// Each is worked out once, from the graph as it stands when first needed, which keeps the cost
/// linear in the graph's size.
#[derive(Default)]
pub(crate) struct LongestPaths {
    known: TaskMap<f64>,
    /// An explicit stack, because chains can be millions of tasks long.
    unranked: Vec<TaskId>,
}

impl LongestPaths {
    pub(crate) fn forget(&mut self) {
        self.known.clear();
    }

    pub(crate) fn known(&self, task: TaskId) -> Option<f64> {
        self.known.get(task).copied()
    }

    /// Overrules the path of a task that is ready, and so is on no other's path.
    pub(crate) fn set(&mut self, task: TaskId, length: f64) {
        self.known.insert(task, length);
    }

    pub(crate) fn take(&mut self, task: TaskId) -> Option<f64> {
        self.known.remove(task)
    }

    pub(crate) fn of(
        &mut self,
        task: TaskId,
        view: &View,
        task_cost: impl Fn(TaskId) -> f64,
        edge_cost: impl Fn(u64) -> f64,
    ) -> f64 {
        self.unranked.push(task);
        while let Some(&top) = self.unranked.last() {
            let depth = self.unranked.len();
            if self.known.get(top).is_none() {
                let mut longest = 0.0;
                for edge in view.successors(top) {
                    match self.known.get(edge.task) {
                        Some(rank) => longest = f64::max(longest, edge_cost(edge.bytes) + rank),
                        None => self.unranked.push(edge.task),
                    }
                }
                if self.unranked.len() > depth {
                    continue;
                }
                self.known.insert(top, task_cost(top) + longest);
            }
            self.unranked.pop();
        }
        self.known.get(task).copied().unwrap_or_default()
    }
}
