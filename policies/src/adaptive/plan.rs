//! Which class should do which operation, and how long the work in sight should take.

use hetra_scheduler::{ClassId, Nanos, OperationId, View, Volume};

use crate::AreaBound;

/// A class with time to spare is priced at this share of the dearest, so that ratios stay finite.
const LEAST_PRICE: f64 = 1e-3;
/// The weight that the mix of recent work keeps from one plan to the next.
const FADING: f64 = 0.9;

/// A plan lasts until one in this many of the tasks in sight has been handed out.
const PLANS: usize = 16;
/// While a stream flows its mix changes slowly, and a plan lasts for at least this many tasks,
/// or for the larger number if no estimate was revised during the plan before.
const STREAM_INTERVAL: usize = 32;
const SETTLED_INTERVAL: usize = 96;

/// How well an operation suits a class.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    /// The priced time on the class where that is least, over the priced time on this one.
    pub(super) efficiency: f64,
    /// The part of the operation's work that this class should do.
    pub(super) share: f64,
    /// The time of a usual task, or infinity.
    pub(super) time: f64,
}

impl Fit {
    /// That of work which has nowhere else to go, or which is newer than the plan.
    pub(super) const PERFECT: Self = Self { efficiency: 1.0, share: 1.0, time: f64::INFINITY };
}

/// A number of tasks and their total size.
#[derive(Clone, Copy, Default)]
struct Amount {
    tasks: f64,
    size: f64,
}

/// How much work of one operation has been arriving.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    ever: Amount,
    lately: Amount,
}

#[derive(Default)]
pub(super) struct Plan {
    /// By class.
    workers: Vec<f64>,
    prices: Vec<f64>,
    /// By operation and class.
    fits: Vec<Fit>,
    /// By operation.
    arrivals: Vec<Arrivals>,
    operations_in_use: usize,
    span: f64,
    made_at: Nanos,
    more_to_come: bool,
    revisions: u64,
    /// The number of tasks to hand out before planning again.
    credit: usize,
}

impl Plan {
    #[inline]
    pub(super) fn is_due(&self, view: &View) -> bool {
        self.credit == 0 || self.more_to_come != view.more_to_come()
    }

    pub(super) fn expire(&mut self) {
        self.credit = 0;
    }

    /// Notes that a task has been handed out.
    #[inline]
    pub(super) fn count_task(&mut self) {
        self.credit = self.credit.saturating_sub(1);
    }

    #[inline]
    pub(super) fn fit(&self, operation: OperationId, class: ClassId) -> Fit {
        let fit = self.fits.get(operation.index() * self.workers.len() + class.index());
        fit.copied().unwrap_or(Fit::PERFECT)
    }

    /// How much later the work ends for each nanosecond that one of a class's workers loses.
    pub(super) fn price(&self, class: ClassId) -> f64 {
        self.prices[class.index()]
    }

    /// The part of the machine's power that a class has.
    pub(super) fn weight(&self, class: ClassId) -> f64 {
        self.price(class) * self.workers[class.index()]
    }

    /// How long the work in sight would take from now, if it could be split freely.
    pub(super) fn span(&self, view: &View) -> f64 {
        let done = if self.more_to_come { 0 } else { view.now().saturating_sub(self.made_at) };
        (self.span - done as f64).max(0.0)
    }

    pub(super) fn operations_in_use(&self) -> usize {
        self.operations_in_use
    }

    /// Solves the area program on the work that is left. While a stream flows, that is the mix that
    /// it has been bringing: the tasks in the window lean towards a pipeline's last steps.
    pub(super) fn renew(&mut self, view: &View) {
        let classes = view.platform().classes();
        (self.made_at, self.more_to_come) = (view.now(), view.more_to_come());
        self.workers.clear();
        self.workers.resize(classes.len(), 0.0);
        view.workers().for_each(|worker| self.workers[view.class_of(worker).index()] += 1.0);
        self.arrivals.resize(view.operations().len(), Arrivals::default());
        self.fits.clear();
        self.operations_in_use = 0;

        let mut work = Vec::with_capacity(self.arrivals.len() * classes.len());
        for (operation, arrivals) in view.operations().zip(&mut self.arrivals) {
            let demand = view.demand(operation);
            let waiting = Amount::of(&[demand.waiting]);
            arrivals.update(Amount::of(&[demand.waiting, demand.handed_out]));
            let left = if self.more_to_come { arrivals.lately } else { waiting };
            self.operations_in_use += usize::from(left.tasks >= 0.5);
            let size = left.mean_size().or(arrivals.ever.mean_size()).unwrap_or(1);
            let able = view.classes_of(operation);
            for class in classes.clone() {
                let time = view.costs().estimate(operation, class, size);
                let time =
                    time.filter(|_| able.contains(class)).map_or(f64::INFINITY, |t| t as f64);
                self.fits.push(Fit { time, ..Fit::PERFECT });
                // Never quite none, so that an operation has its place when work for it comes.
                work.push(time * left.tasks.max(1e-9));
            }
        }
        self.adopt(&AreaBound::solve(&self.workers, &work), view);
        let revisions = view.costs().revisions();
        let settled = std::mem::replace(&mut self.revisions, revisions) == revisions;
        let least = match (self.more_to_come, settled) {
            (false, _) => 1,
            (true, false) => STREAM_INTERVAL,
            (true, true) => SETTLED_INTERVAL,
        };
        self.credit = (view.task_count().max(self.arrivals.len()) / PLANS).max(least);
    }

    fn adopt(&mut self, area: &AreaBound, view: &View) {
        let prices = area.prices().iter().map(|&price| if price.is_finite() { price } else { 0.0 });
        let least_price = prices.clone().fold(f64::MIN_POSITIVE, f64::max) * LEAST_PRICE;
        self.prices.clear();
        self.prices.extend(prices.map(|price| price.max(least_price)));

        let busy =
            |worker| self.price(view.class_of(worker)) * (view.free_at(worker) - view.now()) as f64;
        self.span = view.workers().map(busy).sum();
        let rows = self.fits.chunks_exact_mut(self.prices.len());
        for (operation, fits) in view.operations().zip(rows) {
            let priced = fits.iter().zip(&self.prices).map(|(fit, price)| fit.time * price);
            let Some(least) = priced.filter(|time| time.is_normal()).reduce(f64::min) else {
                continue;
            };
            self.span += least * view.demand(operation).waiting.tasks as f64;
            let shares = area.shares(operation.index());
            for ((fit, price), &share) in fits.iter_mut().zip(&self.prices).zip(shares) {
                (fit.efficiency, fit.share) = (least / (fit.time * price), share);
            }
        }
    }
}

impl Amount {
    fn of(volumes: &[Volume]) -> Self {
        Self {
            tasks: volumes.iter().map(|volume| volume.tasks as f64).sum(),
            size: volumes.iter().map(|volume| volume.size as f64).sum(),
        }
    }

    fn mean_size(self) -> Option<u64> {
        (self.tasks > 0.0).then(|| (self.size / self.tasks).round() as u64)
    }
}

impl Arrivals {
    /// Tasks that failed or were skipped leave the total, so that they do not count as work.
    fn update(&mut self, ever: Amount) {
        self.lately = Amount {
            tasks: (self.lately.tasks * FADING + ever.tasks - self.ever.tasks).max(0.0),
            size: (self.lately.size * FADING + ever.size - self.ever.size).max(0.0),
        };
        self.ever = ever;
    }
}
