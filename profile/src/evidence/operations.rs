//! Summing tasks by operation and device.

use std::collections::{BTreeMap, HashMap};

use hetra::Work;
use hetra::devices::Launch;

use super::{Kernel, OperationUse, Timing};
use crate::Counters;
use crate::record::{Recording, Task, seconds};

/// A row for each name and variant that ran, from the one that took longest.
pub(crate) struct Rows {
    pub(crate) operations: Vec<OperationUse>,
    /// By the runtime's id for an operation.
    positions: Vec<usize>,
}

#[derive(Clone, Default)]
struct Tally {
    tasks: u64,
    seconds: f64,
    /// The number, time and size of those that compiled nothing.
    warm: [f64; 3],
    work: Option<Work>,
    counters: Counters,
    kernels: Vec<Kernel>,
}

/// By name, variant and device.
type Tallies<'a> = BTreeMap<(&'a str, &'a str, &'a str), Tally>;

impl Rows {
    pub(crate) fn new(recording: &Recording, comparisons: &[Recording]) -> Self {
        let own = tally(recording);
        // Of several comparisons, the one with most of an operation's tasks on a device counts.
        let mut compared = Tallies::new();
        for (key, tally) in comparisons.iter().flat_map(tally) {
            if tally.warm[0] > compared.get(&key).map_or(0.0, |known| known.warm[0]) {
                compared.insert(key, tally);
            }
        }
        let mut keys: Vec<_> = own.keys().map(|&(name, variant, _)| (name, variant)).collect();
        keys.dedup();
        let namesakes = keys.chunk_by(|a, b| a.0 == b.0);
        let labels = namesakes
            .flat_map(|namesakes| namesakes.iter().map(|&key| (key, label(key, namesakes))));

        let devices: Vec<_> = recording.devices().map(|(name, _)| name).collect();
        let row = |((name, variant), operation)| {
            let timings = devices.iter().enumerate().filter_map(|(position, &device)| {
                let key = (name, variant, device);
                timing(position, own.get(&key), compared.get(&key).or(own.get(&key))?).into()
            });
            let mut devices: Vec<Timing> = timings.collect();
            let on_core = devices.first().filter(|it| it.device == 0).and_then(Timing::rate);
            for timing in devices.iter_mut().filter(|timing| timing.device > 0) {
                timing.speedup = on_core.zip(timing.rate()).map(|(core, own)| core / own);
            }
            (
                (name, variant),
                OperationUse { operation, critical_path_s: 0.0, amdahl_limit: None, devices },
            )
        };
        let mut rows: Vec<_> = labels.map(row).collect();
        rows.sort_by(|a, b| b.1.seconds().total_cmp(&a.1.seconds()));

        let places: HashMap<_, _> = rows.iter().map(|row| row.0).zip(0..).collect();
        let positions = recording
            .operations
            .iter()
            .map(|it| places.get(&(&*it.name, &*it.variant)).map_or(0, |&place| place));
        Self {
            positions: positions.collect(),
            operations: rows.into_iter().map(|row| row.1).collect(),
        }
    }

    pub(crate) fn of(&self, task: &Task) -> usize {
        self.positions[task.operation]
    }
}

fn label((name, variant): (&str, &str), namesakes: &[(&str, &str)]) -> String {
    let is_shared = |word| namesakes.iter().all(|other| other.1.split(' ').any(|it| it == word));
    match &*Vec::from_iter(variant.split(' ').filter(|&word| !is_shared(word))).join(" ") {
        "" => name.to_owned(),
        own => format!("{name} ({own})"),
    }
}

fn timing(device: usize, in_run: Option<&Tally>, timed: &Tally) -> Timing {
    let [tasks, seconds, size] = timed.warm;
    Timing {
        device,
        tasks: in_run.map_or(0, |tally| tally.tasks),
        seconds: in_run.map_or(0.0, |tally| tally.seconds),
        warm_up_s: in_run.map_or(0.0, |tally| tally.seconds - tally.warm[1]),
        work: timed.work,
        each_s: (tasks > 0.0).then(|| (seconds / tasks).max(1e-9)),
        size: size / tasks.max(1.0),
        speedup: None,
        counters: Some(timed.counters).filter(|counters| counters.seconds > 0.0),
        kernels: timed.kernels.clone(),
    }
}

fn tally(recording: &Recording) -> Tallies<'_> {
    let devices: Vec<_> = recording.devices().map(|(name, _)| name).collect();
    let mut by_id = BTreeMap::<_, Vec<&Task>>::new();
    for task in &recording.run.tasks {
        by_id.entry((task.operation, recording.device_of(task))).or_default().push(task);
    }
    let mut tallies = Tallies::new();
    for ((id, device), tasks) in by_id {
        let declared = &recording.operations[id];
        let tally =
            tallies.entry((&declared.name, &declared.variant, devices[device])).or_default();
        tally.work = declared.work[usize::from(device > 0)];
        for task in tasks {
            tally.tasks += 1;
            tally.seconds += seconds(&task.time);
            if !task.warm_up {
                let [count, time, size] = tally.warm;
                tally.warm = [count + 1.0, time + seconds(&task.time), size + task.size as f64];
            }
        }
        recording
            .run
            .counters
            .get(id)
            .filter(|_| device == 0)
            .inspect(|counts| tally.counters.add(counts));
        if let Some(launches) = recording.launches.get(&(id, devices[device].to_owned())) {
            tally.kernels = launches.iter().map(Kernel::from).collect();
        }
    }
    tallies
}

impl From<&Launch> for Kernel {
    fn from(Launch { kernel, occupancy, .. }: &Launch) -> Self {
        Self {
            name: (*kernel).to_owned(),
            registers: occupancy.map(|it| it.registers),
            stack_bytes: occupancy.map(|it| it.stack_bytes),
            occupancy: occupancy.map(|it| it.share),
        }
    }
}
