//! How long an operation takes on each class of device.

use smallvec::SmallVec;

use crate::{ClassId, Linear, Nanos, OperationId};

/// Estimated durations per operation, device class and size.
///
/// An estimate is the operation's prior times a correction, which is learned for each power of two
/// in size. A size that has not been measured borrows the correction of the nearest that has.
#[derive(Clone, Debug)]
pub struct CostModel {
    class_count: usize,
    curves: Vec<Option<Curve>>,
    learning: bool,
}

#[derive(Clone, Debug)]
struct Curve {
    prior: Linear,
    warmed_up: bool,
    corrections: SmallVec<[Correction; 1]>,
}

#[derive(Clone, Copy, Debug)]
struct Correction {
    magnitude: u32,
    samples: u32,
    factor: f64,
}

impl CostModel {
    pub(crate) fn new(class_count: usize) -> Self {
        Self { class_count, curves: Vec::new(), learning: true }
    }

    /// Sets whether estimates follow measured times, as they do by default.
    pub fn set_learning(&mut self, learning: bool) {
        self.learning = learning;
    }

    /// The expected time of a task, which is at least 1, or `None` if the class cannot run it.
    #[inline]
    pub fn estimate(&self, operation: OperationId, class: ClassId, size: u64) -> Option<Nanos> {
        let curve = self.curves[self.position(operation, class)].as_ref()?;
        let distance = |correction: &&Correction| correction.magnitude.abs_diff(magnitude(size));
        let factor = curve.corrections.iter().min_by_key(distance).map_or(1.0, |near| near.factor);
        Some(((curve.guess(size) * factor + 0.5) as Nanos).max(1))
    }

    pub(crate) fn add_operation(&mut self, priors: &[(ClassId, Linear)]) {
        let first = self.curves.len();
        self.curves.resize(first + self.class_count, None);
        for &(class, prior) in priors {
            let curve = Curve { prior, warmed_up: false, corrections: SmallVec::new() };
            self.curves[first + class.index()] = Some(curve);
        }
    }

    pub(crate) fn record(
        &mut self,
        operation: OperationId,
        class: ClassId,
        size: u64,
        time: Nanos,
    ) {
        let position = self.position(operation, class);
        if let Some(curve) = &mut self.curves[position]
            && self.learning
            && time > 0
        {
            curve.record(size, time);
        }
    }

    #[inline]
    fn position(&self, operation: OperationId, class: ClassId) -> usize {
        operation.index() * self.class_count + class.index()
    }
}

impl Curve {
    /// The number of recent samples that a correction averages, roughly.
    const MEMORY: u32 = 8;
    /// A sample counts as at most this many times the estimate, so that one stall does little.
    const LARGEST_SURPRISE: f64 = 4.0;

    #[inline]
    fn guess(&self, size: u64) -> f64 {
        self.prior.at(size).max(1.0)
    }

    fn record(&mut self, size: u64, time: Nanos) {
        // The first run pays for cold caches and empty pools.
        if !std::mem::replace(&mut self.warmed_up, true) {
            return;
        }
        let factor = time as f64 / self.guess(size);
        let magnitude = magnitude(size);
        match self.corrections.iter_mut().find(|known| known.magnitude == magnitude) {
            Some(known) => {
                known.samples = Self::MEMORY.min(known.samples + 1);
                let factor = factor.min(known.factor * Self::LARGEST_SURPRISE);
                known.factor += (factor - known.factor) / f64::from(known.samples);
            }
            None => self.corrections.push(Correction { magnitude, samples: 1, factor }),
        }
    }
}

#[inline]
fn magnitude(size: u64) -> u32 {
    u64::BITS - size.leading_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An operation on the first of two classes, guessed at 10 ns a unit, after these samples.
    fn estimate_after(samples: &[(u64, Nanos)], learning: bool, size: u64) -> Nanos {
        let (operation, class) = (OperationId::new(0), ClassId::new(0));
        let mut model = CostModel::new(2);
        model.set_learning(learning);
        model.add_operation(&[(class, Linear::per_unit(10.0))]);
        for &(size, time) in samples {
            model.record(operation, class, size, time);
        }
        assert_eq!(model.estimate(operation, ClassId::new(1), size), None);
        model.estimate(operation, class, size).unwrap()
    }

    #[test]
    fn the_prior_stands_until_a_warm_sample_replaces_it() {
        assert_eq!(estimate_after(&[], true, 100), 1000);
        assert_eq!(estimate_after(&[(100, 999_999), (100, 0)], true, 100), 1000);
        assert_eq!(estimate_after(&[(100, 999_999), (100, 300)], true, 100), 300);
        assert_eq!(estimate_after(&[(100, 300); 9], false, 100), 1000);
    }

    #[test]
    fn an_unmeasured_size_scales_from_the_nearest_measured_one() {
        let samples = [(10, 1), (10, 500), (10_000, 20_000)];
        assert_eq!(estimate_after(&samples, true, 20), 1000);
        assert_eq!(estimate_after(&samples, true, 40_000), 80_000);
    }

    #[test]
    fn a_stall_counts_little_and_a_lasting_change_is_followed() {
        let steady = [(100, 1000); 20];
        assert!(estimate_after(&[&steady[..], &[(100, 400_000)]].concat(), true, 100) < 1400);
        let slower = [&steady[..], &[(100, 4000); 30]].concat();
        assert!(estimate_after(&slower, true, 100) > 3900);
    }
}
