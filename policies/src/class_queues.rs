//! The queues behind the policies that bind a task only when a worker asks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hetra_scheduler::{ClassId, TaskId, TaskMap, View, WorkerId};
use smallvec::SmallVec;

/// A device keeps a successor whose priority exceeds this share of the best waiting.
const LOCALITY_SHARE: f64 = 0.8;

/// A heap of this many entries is not worth sorting.
const SMALL_HEAP: usize = 32;

/// The greatest has the highest priority, and among equals has waited longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// Floats that are not negative order as their bits do.
    priority_bits: u64,
    arrival: Reverse<u64>,
    task: TaskId,
}

/// One class's tasks. Those that another class took stay until they are in the way.
///
/// The bulk is kept sorted, which unlike a large heap or tree is read in the order of memory.
#[derive(Default)]
struct Queue {
    sorted: Vec<Entry>,
    recent: BinaryHeap<Entry>,
}

/// A queue for each device class. A task sits in all that can run it, and leaves all when taken.
#[derive(Default)]
pub(crate) struct ClassQueues {
    queues: Vec<Queue>,
    /// The arrival of each task in the queues.
    waiting: TaskMap<u64>,
    /// If any device has its own memory, the bits of each task's priority for each eligible class.
    priorities: TaskMap<SmallVec<[u64; 3]>>,
    count: usize,
    arrivals: u64,
}

impl Entry {
    fn priority(self) -> f64 {
        f64::from_bits(self.priority_bits)
    }

    fn is_live(&self, waiting: &TaskMap<u64>) -> bool {
        waiting.get(self.task) == Some(&self.arrival.0)
    }
}

impl Queue {
    fn best(&mut self, waiting: &TaskMap<u64>) -> Option<Entry> {
        if self.recent.len() > SMALL_HEAP + self.sorted.len() / 2 {
            self.merge(waiting);
        }
        while self.sorted.pop_if(|entry| !entry.is_live(waiting)).is_some() {}
        while self.recent.peek().is_some_and(|entry| !entry.is_live(waiting)) {
            self.recent.pop();
        }
        self.sorted.last().max(self.recent.peek()).copied()
    }

    fn merge(&mut self, waiting: &TaskMap<u64>) {
        self.sorted.retain(|entry| entry.is_live(waiting));
        self.sorted.extend(self.recent.drain().filter(|entry| entry.is_live(waiting)));
        self.sorted.sort_unstable_by_key(|entry| (entry.priority_bits, entry.arrival));
    }
}

impl ClassQueues {
    /// Queues a task with a priority, which is not negative, for each class that can run it.
    pub(crate) fn push(&mut self, task: TaskId, view: &View, priority: impl Fn(ClassId) -> f64) {
        self.queues.resize_with(view.platform().classes().len(), Queue::default);
        self.arrivals += 1;
        self.count += 1;
        let mut priorities = SmallVec::new();
        for class in view.eligible_classes(task).iter() {
            let (queue, priority_bits) =
                (&mut self.queues[class.index()], priority(class).to_bits());
            // A class that never asks must not collect the tasks that others took.
            if queue.recent.len() > SMALL_HEAP + 2 * self.count {
                queue.merge(&self.waiting);
            }
            queue.recent.push(Entry { priority_bits, arrival: Reverse(self.arrivals), task });
            priorities.push(priority_bits);
        }
        self.waiting.insert(task, self.arrivals);
        if view.platform().memories().len() > 1 {
            self.priorities.insert(task, priorities);
        }
    }

    /// Takes the first task of a worker's class, or one nearly as good whose input the worker has
    /// just produced and would otherwise have to send away.
    pub(crate) fn pop(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let class = view.class_of(worker);
        let best = self.queues.get_mut(class.index())?.best(&self.waiting)?;
        let successors = view.unlocked_by(worker).iter();
        let chosen = successors
            .filter_map(|&task| self.entry(task, class, view))
            .max()
            .filter(|successor| successor.priority() > LOCALITY_SHARE * best.priority())
            .unwrap_or(best);
        self.waiting.remove(chosen.task);
        self.count -= 1;
        Some(chosen.task)
    }

    fn entry(&self, task: TaskId, class: ClassId, view: &View) -> Option<Entry> {
        let (arrival, priorities) = (self.waiting.get(task)?, self.priorities.get(task)?);
        let position = view.eligible_classes(task).iter().position(|listed| listed == class)?;
        Some(Entry { priority_bits: priorities[position], arrival: Reverse(*arrival), task })
    }
}

/// The best speedup among the accelerators that can run a task, or zero if none can.
pub(crate) fn best_speedup(task: TaskId, view: &View) -> f64 {
    let accelerators = view.eligible_classes(task).intersection(view.accelerators());
    accelerators.iter().map(|class| view.speedup(task, class)).fold(0.0, f64::max)
}
