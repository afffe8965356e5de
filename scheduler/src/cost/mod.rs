//! How long an operation takes on each class of device, and a copy on each link.

mod average;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{ClassId, Linear, Link, MemoryId, Nanos, OperationId, Platform};
use average::Average;

/// A class's estimate is doubted once its operation has run this often on others only.
const STALE_RUNS: u64 = 256;
/// The factor by which an estimate must move to count as a [revision](CostModel::revisions).
const REVISION: f64 = 1.5;
/// The number of recent samples that the [error](CostModel::error) covers, roughly.
const ERROR_MEMORY: f64 = 4.0;
/// The smallest copy whose time says more of a link's rate than of its latency.
const LARGE_COPY: u64 = 1 << 18;

/// Estimated durations per operation, device class and size.
///
/// An estimate is the operation's prior times a correction, which is learned for each power of two
/// in size. A size that has not been measured borrows the correction of the nearest that has.
#[derive(Clone, Debug)]
pub struct CostModel {
    class_count: usize,
    curves: Vec<Option<Curve>>,
    /// By operation, the number of samples on all classes.
    runs: Vec<u64>,
    /// By class.
    biases: Vec<Bias>,
    /// By memory.
    links: Vec<LinkCosts>,
    learning: bool,
    revisions: u64,
    error: f64,
}

#[derive(Clone, Debug)]
struct Curve {
    prior: Linear,
    corrections: SmallVec<[Correction; 1]>,
    evidence: Evidence,
    /// The operation's number of samples when this class gave its last.
    last_run: u64,
    /// The size of that sample and the estimate for it, since most tasks are like the last.
    latest: Option<(u64, Nanos)>,
}

#[derive(Clone, Copy, Debug)]
struct Correction {
    magnitude: u32,
    factor: Average,
    /// The factor at the last revision.
    noted: f64,
}

/// The correction for operations that have not run on a class, if all that have were far off.
#[derive(Clone, Copy, Debug)]
struct Bias {
    operations: usize,
    lowest: f64,
    highest: f64,
    factor: f64,
}

#[derive(Clone, Copy, Debug)]
struct LinkCosts {
    latency: Average,
    nanos_per_byte: Average,
}

/// What stands behind the estimates of one operation on one class.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    /// How many tasks have been timed, those of earlier runs included.
    pub samples: u64,
    /// When the last of them ended, or 0 if that was in an earlier run.
    pub latest: Nanos,
    /// The estimate for that task's size over its prior, or 0 if none was timed in this run.
    pub over_prior: f64,
}

/// What has been learned of one operation on one class at one size, for a later run to start from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The task's size.
    pub size: u64,
    /// Its mean time.
    pub nanoseconds: f64,
    /// How many samples that is worth.
    pub weight: u32,
}

impl CostModel {
    pub(crate) fn new(platform: &Platform) -> Self {
        let link = |memory| LinkCosts::new(platform.memory(memory).link);
        Self {
            class_count: platform.classes().len(),
            curves: Vec::new(),
            runs: Vec::new(),
            biases: vec![Bias::NONE; platform.classes().len()],
            links: platform.memories().map(link).collect(),
            learning: true,
            revisions: 0,
            error: 0.0,
        }
    }

    /// Sets whether estimates follow measured times, as they do by default.
    pub fn set_learning(&mut self, learning: bool) {
        self.learning = learning;
    }

    /// Whether estimates follow measured times.
    pub fn is_learning(&self) -> bool {
        self.learning
    }

    /// A count that goes up whenever an estimate has moved by half or more, so that a policy knows
    /// when to work out again what it derived from them.
    #[inline]
    pub fn revisions(&self) -> u64 {
        self.revisions
    }

    /// By what share of the larger of the two, recent tasks' times differed from their estimates.
    /// It is measured even when estimates do not follow.
    #[inline]
    pub fn error(&self) -> f64 {
        self.error
    }

    /// The expected time of a task, which is at least 1, or `None` if the class cannot run it.
    #[inline]
    pub fn estimate(&self, operation: OperationId, class: ClassId, size: u64) -> Option<Nanos> {
        let curve = self.curve(operation, class)?;
        Some(match curve.latest {
            Some((known, estimate)) if known == size => estimate,
            _ => self.estimate_anew(curve, class, size),
        })
    }

    /// Apart, so that the rest of [`Self::estimate`] is small enough to inline.
    #[inline(never)]
    fn estimate_anew(&self, curve: &Curve, class: ClassId, size: u64) -> Nanos {
        curve.estimate(size, curve.factor(size, &self.biases[class.index()]))
    }

    /// How well an operation is known on a class.
    #[inline]
    pub fn evidence(&self, operation: OperationId, class: ClassId) -> Evidence {
        self.curve(operation, class).map(|curve| curve.evidence).unwrap_or_default()
    }

    /// What has been learned of an operation on a class.
    pub fn measurements(&self, operation: OperationId, class: ClassId) -> Vec<Measurement> {
        let Some(curve) = self.curve(operation, class) else { return Vec::new() };
        let measurement = |&Correction { magnitude, factor, .. }: &Correction| {
            let size = (1_u128 << magnitude >> 1) as u64;
            Measurement {
                size,
                nanoseconds: curve.guess(size) * factor.mean,
                weight: factor.weight,
            }
        };
        curve.corrections.iter().map(measurement).collect()
    }

    /// Starts from an earlier run's [measurements](Self::measurements), which give way to the first
    /// sample that disagrees. A time that is not a positive number is ignored.
    pub fn restore(&mut self, operation: OperationId, class: ClassId, saved: &[Measurement]) {
        let position = self.position(operation, class);
        let Some(curve) = &mut self.curves[position] else { return };
        for saved in saved.iter().filter(|it| (1.0..Nanos::MAX as f64).contains(&it.nanoseconds)) {
            let factor = saved.nanoseconds / curve.guess(saved.size);
            if curve.corrections.is_empty() {
                self.biases[class.index()].add(factor);
            }
            let correction = curve.correction(saved.size, factor);
            (correction.factor, correction.noted) = (Average::new(factor, 0), factor);
            curve.latest = None;
            curve.evidence.samples += u64::from(saved.weight.max(1));
        }
        self.revisions += 1;
    }

    pub(crate) fn add_operation(&mut self, priors: &[(ClassId, Linear)]) {
        let first = self.curves.len();
        self.curves.resize(first + self.class_count, None);
        self.runs.push(0);
        for &(class, prior) in priors {
            let (corrections, evidence, last_run, latest) = Default::default();
            self.curves[first + class.index()] =
                Some(Curve { prior, corrections, evidence, last_run, latest });
        }
    }

    /// Learns from a task that ended at `now`.
    #[inline]
    pub(crate) fn record(
        &mut self,
        (operation, class, size): (OperationId, ClassId, u64),
        time: Nanos,
        now: Nanos,
    ) {
        let position = self.position(operation, class);
        let Some(curve) = self.curves[position].as_mut().filter(|_| time > 0) else { return };
        let bias = &mut self.biases[class.index()];
        let (sample, expected) = (time as f64 / curve.guess(size), curve.factor(size, bias));
        let miss = (sample - expected).abs() / sample.max(expected);
        self.error += (miss - self.error) / ERROR_MEMORY;
        if !self.learning {
            return;
        }
        let runs = &mut self.runs[operation.index()];
        *runs += 1;
        let stale = *runs - std::mem::replace(&mut curve.last_run, *runs) > STALE_RUNS;
        if curve.corrections.is_empty() {
            bias.add(sample);
        }
        let Correction { factor, noted, .. } = curve.correction(size, expected);
        if stale {
            factor.doubt();
        }
        factor.add(sample);
        if factor.mean > *noted * REVISION || factor.mean * REVISION < *noted {
            *noted = factor.mean;
            self.revisions += 1;
        }
        let (over_prior, samples) = (factor.mean, curve.evidence.samples + 1);
        curve.evidence = Evidence { samples, latest: now, over_prior };
        curve.latest = Some((size, curve.estimate(size, over_prior)));
    }

    /// Learns from a copy between the host and `memory`, and returns the link as now estimated.
    pub(crate) fn record_copy(&mut self, memory: MemoryId, bytes: u64, time: Nanos) -> Link {
        let LinkCosts { latency, nanos_per_byte } = &mut self.links[memory.index()];
        let (bytes_f, time_f) = (bytes as f64, time as f64);
        if self.learning && time > 0 {
            // Either part is at least a share of the whole, however wrong the other's estimate is.
            if bytes >= LARGE_COPY {
                nanos_per_byte.add((time_f - latency.mean).max(time_f / 4.0) / bytes_f);
            } else {
                latency.add((time_f - nanos_per_byte.mean * bytes_f).max(time_f / 4.0));
            }
        }
        Link { latency: latency.mean as Nanos, bytes_per_second: 1e9 / nanos_per_byte.mean }
    }

    #[inline]
    fn curve(&self, operation: OperationId, class: ClassId) -> Option<&Curve> {
        self.curves[self.position(operation, class)].as_ref()
    }

    #[inline]
    fn position(&self, operation: OperationId, class: ClassId) -> usize {
        operation.index() * self.class_count + class.index()
    }
}

impl Curve {
    #[inline]
    fn estimate(&self, size: u64, factor: f64) -> Nanos {
        ((self.guess(size) * factor + 0.5) as Nanos).max(1)
    }

    #[inline]
    fn guess(&self, size: u64) -> f64 {
        self.prior.at(size).max(1.0)
    }

    #[inline]
    fn factor(&self, size: u64, bias: &Bias) -> f64 {
        let distance = |correction: &&Correction| correction.magnitude.abs_diff(magnitude(size));
        match &self.corrections[..] {
            [only] => only.factor.mean,
            all => all.iter().min_by_key(distance).map_or(bias.factor, |near| near.factor.mean),
        }
    }

    /// The correction for a size, which starts at `noted` if it is new.
    #[inline]
    fn correction(&mut self, size: u64, noted: f64) -> &mut Correction {
        let magnitude = magnitude(size);
        let known = self.corrections.iter().position(|known| known.magnitude == magnitude);
        let position = known.unwrap_or_else(|| {
            self.corrections.push(Correction { magnitude, factor: Average::new(noted, 0), noted });
            self.corrections.len() - 1
        });
        &mut self.corrections[position]
    }
}

impl Bias {
    const NONE: Self = Self { operations: 0, lowest: f64::INFINITY, highest: 0.0, factor: 1.0 };
    /// It takes this many operations, each wrong by this factor in the same direction.
    const OPERATIONS: usize = 3;
    const GROSS: f64 = 4.0;

    /// Takes in an operation's first correction.
    fn add(&mut self, factor: f64) {
        self.operations += 1;
        (self.lowest, self.highest) = (self.lowest.min(factor), self.highest.max(factor));
        let mildest = 1_f64.clamp(self.lowest, self.highest);
        let gross = !(Self::GROSS.recip()..=Self::GROSS).contains(&mildest);
        self.factor = if gross && self.operations >= Self::OPERATIONS { mildest } else { 1.0 };
    }
}

impl LinkCosts {
    fn new(link: Link) -> Self {
        Self {
            latency: Average::new(link.latency as f64, 0),
            nanos_per_byte: Average::new(1e9 / link.bytes_per_second, 0),
        }
    }
}

#[inline]
fn magnitude(size: u64) -> u32 {
    u64::BITS - size.leading_zeros()
}
