//! What changes when tasks are so short that the lock costs more than they do.
//!
//! While a *short* task runs, its worker will soon be back, so the inbox can stay open. While all
//! tasks are *tiny*, one core gets through them faster than several that pass the scheduler's
//! memory between them, so the others are left asleep. Both rest on estimates, and the sentry ends
//! both if a task runs long after all.

use std::time::Duration;

use hetra_scheduler::{Nanos, View, WorkerId};

/// A task is short if one like it on each busy worker would end this often.
const SHORT_GAP: Nanos = 10_000;
/// A task under this is tiny. It is below the default prior, so an unknown task is not.
const TINY: Nanos = 500;
/// How often workers empty an open inbox though they have work, and see whether tasks are tiny.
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
pub(super) const SAMPLE: u32 = 16;

#[derive(Default)]
pub(super) struct Pace {
    /// By worker, whether it runs a short task.
    runs_short: Vec<bool>,
    short: usize,
    running: usize,
    /// Whether tasks are tiny, and the core that runs them.
    solo: bool,
    soloist: Option<WorkerId>,
    /// Whether to offer a second core work, lest a larger task starve behind the tiny ones.
    probe: bool,
    period: Period,
    periods: u32,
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
        Self { runs_short: vec![false; workers], ..Self::default() }
    }

    #[inline]
    pub(super) fn started(&mut self, worker: WorkerId, estimate: Nanos) {
        self.running += 1;
        let short = estimate < PERIOD.min(SHORT_GAP * self.running as Nanos);
        self.runs_short[worker.index()] = short;
        self.short += usize::from(short);
        if estimate >= TINY {
            self.widen();
        } else if self.solo {
            self.soloist.get_or_insert(worker);
        }
    }

    #[inline]
    pub(super) fn ended(&mut self, worker: WorkerId, time: Nanos) {
        self.running -= 1;
        self.short -= usize::from(std::mem::take(&mut self.runs_short[worker.index()]));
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

    /// Stops counting on the running tasks to end soon.
    pub(super) fn stalled(&mut self) {
        self.runs_short.fill(false);
        self.short = 0;
        self.widen();
    }

    /// How many more cores the next dispatch should give work to, if there is a limit.
    #[inline]
    pub(super) fn take_limit(&mut self) -> Option<usize> {
        let probe = std::mem::take(&mut self.probe);
        self.solo.then(|| usize::from(self.soloist.is_none()) + usize::from(probe))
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
        self.soloist.is_none() && self.running < self.runs_short.len()
    }

    #[cold]
    fn begin_period(&mut self, now: Nanos, view: &View) {
        let next = Period { end: now + PERIOD, ..Period::default() };
        let Period { tasks, busy, mixed, .. } = std::mem::replace(&mut self.period, next);
        self.periods = self.periods.wrapping_add(1);
        self.solo = !mixed && tasks >= SAMPLE.into() && busy < TINY * tasks;
        self.soloist = self.soloist.filter(|_| self.solo);
        self.probe =
            self.solo && (self.periods.is_multiple_of(PROBE_PERIODS) || has_larger_work(view));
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
