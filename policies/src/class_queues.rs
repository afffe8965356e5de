//! The queues behind the policies that bind a task only when a worker asks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetra_scheduler::{ClassId, TaskId, TaskMap, View, WorkerId};
use smallvec::SmallVec;

/// A device keeps a successor whose priority exceeds this share of the best waiting.
const LOCALITY_SHARE: f64 = 0.8;

/// The highest priority first, and among equals the task that has waited longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// Floats that are not negative order as their bits do.
    priority_bits: Reverse<u64>,
    arrival: u64,
}

impl Place {
    fn priority(self) -> f64 {
        f64::from_bits(self.priority_bits.0)
    }
}

/// A queue for each device class. A task sits in all that can run it, and leaves all when taken.
#[derive(Default)]
pub(crate) struct ClassQueues {
    queues: Vec<BTreeMap<Place, TaskId>>,
    places: TaskMap<SmallVec<[(ClassId, Place); 2]>>,
    arrivals: u64,
}

impl ClassQueues {
    /// Queues a task with a priority, which is not negative, for each class that can run it.
    pub(crate) fn push(&mut self, task: TaskId, view: &View, priority: impl Fn(ClassId) -> f64) {
        self.queues.resize_with(view.platform().classes().len(), BTreeMap::new);
        self.arrivals += 1;
        let places = view.eligible_classes(task).iter().map(|class| {
            let priority_bits = Reverse(priority(class).to_bits());
            let place = Place { priority_bits, arrival: self.arrivals };
            self.queues[class.index()].insert(place, task);
            (class, place)
        });
        self.places.insert(task, places.collect());
    }

    /// Takes the first task of a worker's class, or one nearly as good whose input the worker has
    /// just produced and would otherwise have to send away.
    pub(crate) fn pop(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let class = view.class_of(worker);
        let (best_place, &best) = self.queues.get(class.index())?.first_key_value()?;
        let successors = view.unlocked_by(worker).iter();
        let task = successors
            .filter_map(|&task| Some((self.place(task, class)?, task)))
            .min()
            .filter(|(place, _)| place.priority() > LOCALITY_SHARE * best_place.priority())
            .map_or(best, |(_, successor)| successor);
        for (class, place) in self.places.remove(task)? {
            self.queues[class.index()].remove(&place);
        }
        Some(task)
    }

    fn place(&self, task: TaskId, class: ClassId) -> Option<Place> {
        let places = self.places.get(task)?;
        places.iter().find(|(listed, _)| *listed == class).map(|&(_, place)| place)
    }
}

/// The best speedup among the accelerators that can run a task, or zero if none can.
pub(crate) fn best_speedup(task: TaskId, view: &View) -> f64 {
    let accelerators = view.eligible_classes(task).intersection(view.accelerators());
    accelerators.iter().map(|class| view.speedup(task, class)).fold(0.0, f64::max)
}
