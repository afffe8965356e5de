//! What changes when tasks are so short that the lock costs more than they do.
//!
//! While a *short* task runs, its worker will soon be back, so the inbox can stay open. While all
//! tasks are *tiny*, one core gets through them faster than several that pass the scheduler's
//! memory between them, so the others are left asleep. Both rest on estimates, and the sentry ends
//! both if a task runs long after all.

use std::time::Duration;

use hetra_scheduler::{Nanos, View, WorkerId};

/// A task is short if one like it on each worker that has a brief task would end this often.
const SHORT_GAP: Nanos = 10_000;
/// A task under this is tiny. It is below the default prior, so an unknown task is not.
const TINY: Nanos = 500;
/// How often workers empty an open inbox though they have work, and see whether tasks are tiny. A
/// task under this is brief.
const PERIOD: Nanos = 250_000;
/// A soloist with work in hand empties it only every so many periods, since posters would otherwise
/// outrun it and the graph outgrow the cache.
const SOLO_PERIODS: u32 = 4;
/// To wake a core for a tiny task holds up all that depend on it, so with nothing larger in sight a
/// second core is tried only every so many periods.
const PROBE_PERIODS: u32 = 64;
/// The sentry's nap, which is longer so that it does not step in while workers come and go.
pub(super) const NAP: Duration = Duration::from_nanos(2 * PERIOD);

/// A soloist times one task in this many, since that costs as much as the rest of a task's way.
/// It is prime, so that it does not keep step with costs that come round.
pub(super) const SAMPLE: u32 = 17;

#[derive(Default)]
pub(super) struct Pace {
    /// By worker, what is expected of its task.
    expected: Vec<Expected>,
    brief: usize,
    short: u32,
    running: usize,
    /// Whether tasks are tiny, and the core that runs them.
    solo: bool,
    soloist: Option<WorkerId>,
    /// How many other cores to offer work, lest a larger task starve behind the tiny ones.
    probes: usize,
    /// Whether the sentry is away, perhaps in a user's destructor, so that no estimate is trusted.
    unguarded: bool,
    period: Period,
    periods: u32,
}

#[derive(Clone, Copy, Default)]
struct Expected {
    brief: bool,
    short: bool,
}

#[derive(Default)]
struct Period {
    end: Nanos,
    /// The tasks that ended in it, and their total time.
    tasks: u64,
    busy: Nanos,
    /// Whether a task started that was not expected to be tiny.
    mixed: bool,
}

impl Pace {
    pub(super) fn new(workers: usize) -> Self {
        Self { expected: vec![Expected::default(); workers], ..Self::default() }
    }

    #[inline]
    pub(super) fn started(&mut self, worker: WorkerId, estimate: Nanos) {
        let estimate = if self.unguarded { Nanos::MAX } else { estimate };
        let brief = estimate < PERIOD;
        self.running += 1;
        self.brief += usize::from(brief);
        let short = brief && estimate < SHORT_GAP * self.brief as Nanos;
        self.short += u32::from(short);
        self.expected[worker.index()] = Expected { brief, short };
        if estimate >= TINY {
            self.widen();
        } else if self.solo {
            self.soloist.get_or_insert(worker);
        }
    }

    #[inline]
    pub(super) fn ended(&mut self, worker: WorkerId, time: Nanos) {
        self.running -= 1;
        let Expected { brief, short } = std::mem::take(&mut self.expected[worker.index()]);
        self.brief -= usize::from(brief);
        self.short -= u32::from(short);
        self.soloist.take_if(|soloist| *soloist == worker);
        self.period.tasks += 1;
        self.period.busy += time;
    }

    /// Starts a new period if it is time, and returns whether it did.
    #[inline]
    pub(super) fn tick(&mut self, now: Nanos, view: &View) -> bool {
        let due = now >= self.period.end;
        if due {
            self.begin_period(now, view);
        }
        due
    }

    /// Whether the period that has just begun should begin by emptying the inbox.
    pub(super) fn collects(&self) -> bool {
        !self.solo || self.periods.is_multiple_of(SOLO_PERIODS)
    }

    /// Stops counting on any task to end soon: those running, and those that start before
    /// [`Self::guarded`].
    pub(super) fn stalled(&mut self) {
        self.expected.fill(Expected::default());
        (self.brief, self.short, self.unguarded) = (0, 0, true);
        self.widen();
    }

    /// Notes that the sentry is back on watch.
    pub(super) fn guarded(&mut self) {
        self.unguarded = false;
    }

    /// How many more cores the next dispatch should give work to, if there is a limit.
    #[inline]
    pub(super) fn take_limit(&mut self) -> Option<usize> {
        let probes = std::mem::take(&mut self.probes);
        self.solo.then(|| usize::from(self.soloist.is_none()) + probes)
    }

    /// The core that runs tiny tasks while the others rest.
    #[inline]
    pub(super) fn soloist(&self) -> Option<WorkerId> {
        self.soloist
    }

    /// Whether a worker is expected to report soon.
    #[inline]
    pub(super) fn is_brisk(&self) -> bool {
        self.short > 0
    }

    /// Whether a worker could use a task.
    #[inline]
    pub(super) fn is_hungry(&self) -> bool {
        self.soloist.is_none() && self.running < self.expected.len()
    }

    #[cold]
    fn begin_period(&mut self, now: Nanos, view: &View) {
        let next = Period { end: now + PERIOD, ..Period::default() };
        let Period { tasks, busy, mixed, .. } = std::mem::replace(&mut self.period, next);
        self.periods = self.periods.wrapping_add(1);
        self.solo = !mixed && tasks >= SAMPLE.into() && busy < TINY * tasks;
        self.soloist = self.soloist.filter(|_| self.solo);
        self.probes = match self.solo {
            // A policy may hand out every tiny task that is ready before it gets to the larger one.
            true if has_larger_work(view) => self.expected.len(),
            true => self.periods.is_multiple_of(PROBE_PERIODS).into(),
            false => 0,
        };
    }

    fn widen(&mut self) {
        (self.solo, self.soloist, self.period.mixed) = (false, None, true);
    }
}

/// Whether any operation's waiting tasks are not tiny, going by their mean size.
fn has_larger_work(view: &View) -> bool {
    view.operations().any(|operation| {
        let waiting = view.demand(operation).waiting;
        waiting.size.checked_div(waiting.tasks.into()).is_some_and(|size| {
            let estimate = |class| view.costs().estimate(operation, class, size as u64);
            view.classes_of(operation).iter().any(|class| estimate(class) >= Some(TINY))
        })
    })
}

#[cfg(test)]
mod tests {
    use hetra_scheduler::{MemoryId, Platform, Role};

    use super::*;

    fn workers(count: usize) -> (Pace, Vec<WorkerId>) {
        let mut platform = Platform::default();
        let cpu = platform.add_class("cpu", Role::Cpu).unwrap();
        (Pace::new(count), (0..count).map(|_| platform.add_worker(cpu, MemoryId::HOST)).collect())
    }

    #[test]
    fn only_tasks_that_end_soon_make_another_count_as_short() {
        for (others, brisk) in [(1_000_000_000, false), (240_000, true)] {
            let (mut pace, workers) = workers(25);
            workers[1..].iter().for_each(|&worker| pace.started(worker, others));
            pace.started(workers[0], 240_000);
            assert_eq!(pace.is_brisk(), brisk);
        }
    }

    #[test]
    fn no_task_is_short_while_the_sentry_is_away() {
        let (mut pace, workers) = workers(2);
        pace.stalled();
        pace.started(workers[0], 1);
        assert!(!pace.is_brisk());
        pace.guarded();
        pace.started(workers[1], 1);
        assert!(pace.is_brisk());
    }

    #[test]
    fn samples_fall_on_every_place_in_a_short_cycle() {
        for cycle in 2..=16 {
            let places = (0..cycle).map(|sample| sample * SAMPLE % cycle);
            assert_eq!(std::collections::BTreeSet::from_iter(places).len(), cycle as usize);
        }
    }
}
