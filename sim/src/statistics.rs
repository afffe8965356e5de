//! Means with their uncertainty.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// A mean over seeds, with its 95% confidence interval by Student's t.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The mean.
    pub mean: f64,
    /// Half the width of the interval. It is 0 for a single sample, which says nothing of the spread.
    pub ci95: f64,
}

impl Interval {
    /// The interval for the mean of independent samples.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let samples: Vec<_> = samples.into_iter().collect();
        let count = samples.len() as f64;
        let ci95 = StudentsT::new(0.0, 1.0, count - 1.0)
            .map_or(0.0, |t| t.inverse_cdf(0.975) * samples.iter().std_dev() / count.sqrt());
        Self { mean: samples.iter().mean(), ci95 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_follows_the_table_of_t() {
        let interval = Interval::of([1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(interval.mean, 3.0);
        assert!((interval.ci95 - 2.776 * 0.5_f64.sqrt()).abs() < 1e-3);
        assert_eq!(Interval::of([7.0]), Interval { mean: 7.0, ci95: 0.0 });
    }
}
