//! The kernel's and the processor's counts for one thread.

use std::io::{self, ErrorKind};
use std::time::Duration;

use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, Counter, Group};
use serde::{Deserialize, Serialize};

/// Totals over a sample of one operation's tasks on the CPU, with the kernel's own work left out of
/// the hardware counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    /// How many tasks there were.
    pub tasks: u64,
    /// Their wall time.
    pub seconds: f64,
    /// The part of it in which their thread was on a core.
    pub on_core_s: f64,
    /// Their page faults.
    pub page_faults: u64,
    /// The processor's counts, where the machine exposes them.
    pub hardware: Option<HardwareCounts>,
}

/// What the processor counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HardwareCounts {
    /// Cycles.
    pub cycles: u64,
    /// Instructions retired.
    pub instructions: u64,
    /// Misses of the cache that Linux's `cache-misses` stands for, mostly the last level.
    pub cache_misses: u64,
    /// Mispredicted branches.
    pub branch_misses: u64,
}

impl Counters {
    pub(crate) fn add(&mut self, other: &Self) {
        self.tasks += other.tasks;
        self.seconds += other.seconds;
        self.on_core_s += other.on_core_s;
        self.page_faults += other.page_faults;
        if let Some(more) = other.hardware {
            let total = self.hardware.get_or_insert_default();
            total.cycles += more.cycles;
            total.instructions += more.instructions;
            total.cache_misses += more.cache_misses;
            total.branch_misses += more.branch_misses;
        }
    }

    pub(crate) fn on_core_share(&self) -> f64 {
        (self.on_core_s / self.seconds).min(1.0)
    }
}

impl HardwareCounts {
    pub(crate) fn instructions_per_cycle(&self) -> f64 {
        self.instructions as f64 / self.cycles.max(1) as f64
    }

    pub(crate) fn per_thousand_instructions(&self, events: u64) -> f64 {
        1e3 * events as f64 / self.instructions.max(1) as f64
    }
}

/// The counters of the thread that opened them.
pub(super) struct ThreadCounters {
    software: Events<2>,
    hardware: io::Result<Events<4>>,
}

impl ThreadCounters {
    pub(super) fn open() -> io::Result<Self> {
        let hardware = [
            Hardware::CPU_CYCLES,
            Hardware::INSTRUCTIONS,
            Hardware::CACHE_MISSES,
            Hardware::BRANCH_MISSES,
        ];
        Ok(Self {
            software: Events::open([Software::TASK_CLOCK, Software::PAGE_FAULTS])?,
            hardware: Events::open(hardware),
        })
    }

    pub(super) fn hardware_problem(&self) -> Option<&io::Error> {
        self.hardware.as_ref().err()
    }

    /// The counts since the last call, for one task that took `wall`.
    pub(super) fn take(&mut self, wall: Duration) -> Option<Counters> {
        let hardware = self.hardware.as_mut().ok().and_then(Events::take);
        let [on_core, page_faults] = self.software.take()?;
        Some(Counters {
            tasks: 1,
            seconds: wall.as_secs_f64(),
            on_core_s: on_core as f64 / 1e9,
            page_faults,
            hardware: hardware.map(|[cycles, instructions, cache_misses, branch_misses]| {
                HardwareCounts { cycles, instructions, cache_misses, branch_misses }
            }),
        })
    }
}

/// Why counters did not open, and what can be done.
pub(super) fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::Unsupported => "this machine does not expose them, as is usual in a virtual one".into(),
        ErrorKind::PermissionDenied => "perf events are forbidden here; they need kernel.perf_event_paranoid at 2 or less, and a container that allows them".into(),
        _ => format!("perf events failed: {error}"),
    }
}

/// Events that are counted together or not at all.
struct Events<const N: usize> {
    group: Group,
    counters: Vec<Counter>,
    last: [u64; N],
    /// For how long the kernel has lent the processor's counters to others.
    missed: Duration,
}

impl<const N: usize> Events<N> {
    fn open(events: [impl Event; N]) -> io::Result<Self> {
        let mut group = Group::new()?;
        let add = |event| group.add(Builder::new(event).enabled(true));
        let counters = events.into_iter().map(add).collect::<io::Result<_>>()?;
        group.enable()?;
        Ok(Self { group, counters, last: [0; N], missed: Duration::ZERO })
    }

    /// The counts since the last call, unless a part of that time was missed.
    fn take(&mut self) -> Option<[u64; N]> {
        let data = self.group.read().ok()?;
        let now: [u64; N] = std::array::from_fn(|position| data[&self.counters[position]]);
        let missed = data.time_enabled()?.saturating_sub(data.time_running()?);
        let last = std::mem::replace(&mut self.last, now);
        let is_whole = std::mem::replace(&mut self.missed, missed) == missed;
        is_whole
            .then(|| std::array::from_fn(|position| now[position].saturating_sub(last[position])))
    }
}
