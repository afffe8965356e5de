//! Statistics of the levels under an object.

use super::float_columns;
use crate::features::log2::{FRACTION_BITS, count_log};
use crate::features::summaries::Summary;
use crate::features::summarize::slope_per_level;
use crate::ops::grey::Deconvolve;
use crate::table::Column;

pub(super) const STATISTICS: usize = 9;

/// The statistics of a plane from [`Deconvolve`], in columns whose names start with `prefix`.
pub fn stain_columns(prefix: &str, summaries: &[Summary]) -> Vec<Column> {
    statistics_columns(prefix, "od", summaries, 1.0 / Deconvolve::LEVELS_PER_DENSITY)
}

/// The same statistics of such a plane's [`Gradient`](crate::ops::grey::Gradient), and its share of
/// edge pixels, for pixels `mpp` microns wide.
pub fn gradient_columns(prefix: &str, summaries: &[Summary], mpp: f64) -> Vec<Column> {
    let mut columns = statistics_columns(prefix, "od_per_um", summaries, slope_per_level(mpp));
    let shares =
        summaries.iter().map(|summary| [f64::from(summary.edge_pixels) / f64::from(summary.area)]);
    columns.extend(float_columns([format!("{prefix}_edge_fraction")], shares));
    columns
}

/// The same statistics of any plane, in its own levels.
pub fn grey_columns(prefix: &str, summaries: &[Summary]) -> Vec<Column> {
    statistics_columns(prefix, "level", summaries, 1.0)
}

fn statistics_columns(prefix: &str, unit: &str, summaries: &[Summary], step: f64) -> Vec<Column> {
    let names = [
        format!("{prefix}_mean_{unit}"),
        format!("{prefix}_std_{unit}"),
        format!("{prefix}_min_{unit}"),
        format!("{prefix}_max_{unit}"),
        format!("{prefix}_median_{unit}"),
        format!("{prefix}_skewness"),
        format!("{prefix}_kurtosis"),
        format!("{prefix}_entropy_bits"),
        format!("{prefix}_energy"),
    ];
    float_columns(names, summaries.iter().map(|summary| statistics(summary, step))).into()
}

#[inline]
fn statistics(summary: &Summary, step: f64) -> [f64; STATISTICS] {
    if summary.area == 0 {
        return [f64::NAN; _];
    }
    let area = f64::from(summary.area);
    let mean = summary.powers[0] as f64 / area;
    let [variance, third, fourth] = central_moments(summary, (mean + 0.5) as i64);
    let deviation = variance.sqrt();
    let information = count_log(summary.area) - summary.count_logs;
    [
        mean * step,
        deviation * step,
        f64::from(summary.min) * step,
        f64::from(summary.max) * step,
        f64::from(summary.middle[0] + summary.middle[1]) / 2.0 * step,
        third / (variance * deviation),
        fourth / (variance * variance) - 3.0,
        information as f64 / (area * f64::from(1 << FRACTION_BITS)),
        summary.count_squares as f64 / (area * area),
    ]
}

/// The second, third and fourth moments about the mean, given the level `nearest` to it.
///
/// Moving the sums to that level is exact and does all the cancelling. The half level or less that
/// remains is no more than the deviation, so floats lose nothing there.
#[inline]
fn central_moments(summary: &Summary, nearest: i64) -> [f64; 3] {
    let mut sums = [i64::from(summary.area); 5];
    sums[1..].copy_from_slice(bytemuck::cast_slice(&summary.powers));
    // Each step turns one more factor of level into level - nearest, so no sum outgrows 2^60.
    for power in [4, 3, 2, 1, 4, 3, 2, 4, 3, 4] {
        sums[power] -= nearest * sums[power - 1];
    }
    let sum = |power: usize| sums[power] as f64;
    let rest = sum(1) / sum(0);
    [
        (sum(2) - rest * sum(1)) / sum(0),
        (sum(3) - rest * (3.0 * sum(2) - 2.0 * rest * sum(1))) / sum(0),
        (sum(4) - rest * (4.0 * sum(3) - rest * (6.0 * sum(2) - 3.0 * rest * sum(1)))) / sum(0),
    ]
}
