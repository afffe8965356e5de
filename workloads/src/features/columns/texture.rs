//! Haralick's texture features.

use super::float_columns;
use crate::features::Cooccurrence;
use crate::features::log2::{FRACTION_BITS, count_log};
use crate::features::texture::CLOSENESS_BITS;
use crate::table::Column;

pub(super) const FEATURES: [&str; 13] = [
    "angular_second_moment",
    "contrast",
    "correlation",
    "variance",
    "inverse_difference_moment",
    "sum_average",
    "sum_variance",
    "sum_entropy_bits",
    "entropy_bits",
    "difference_variance",
    "difference_entropy_bits",
    "information_1",
    "information_2",
];

/// The first 13 features of Haralick et al. (1973), in columns whose names start with `prefix`.
pub fn texture_columns(prefix: &str, records: &[Cooccurrence]) -> Vec<Column> {
    let names = FEATURES.map(|feature| format!("{prefix}_{feature}"));
    float_columns(names, records.iter().map(features)).into()
}

/// With no pairs, every quotient is undefined.
fn features(record: &Cooccurrence) -> [f64; FEATURES.len()] {
    let total = record.total as f64;
    let entropy_of = |logs: u64| {
        (count_log(record.total as u32) - logs) as f64 / (total * f64::from(1 << FRACTION_BITS))
    };
    let [entropy, step_entropy, sum_entropy, difference_entropy] =
        record.count_logs.map(entropy_of);
    // Second moments times the squared total, which are whole numbers.
    let spread = |[sum, squares]: [u64; 2]| {
        i128::from(record.total) * i128::from(squares) - i128::from(sum).pow(2)
    };
    let (of_sums, contrast) = (spread(record.sums), spread([0, record.differences[1]]));
    let unscaled = |moment: i128| moment as f64 / (total * total);
    // Both of Haralick's HXY1 and HXY2 come to the sum of the two marginal entropies.
    let mutual = (2.0 * step_entropy - entropy).clamp(0.0, f64::INFINITY);
    [
        record.cell_squares as f64 / (total * total),
        unscaled(contrast),
        (of_sums - contrast) as f64 / (of_sums + contrast) as f64,
        unscaled(of_sums + contrast) / 4.0,
        record.closeness as f64 / (total * f64::from(1 << CLOSENESS_BITS)),
        record.sums[0] as f64 / total,
        unscaled(of_sums),
        sum_entropy,
        entropy,
        unscaled(spread(record.differences)),
        difference_entropy,
        -mutual / step_entropy,
        (1.0 - libm::exp2(-2.0 * mutual)).sqrt(),
    ]
}
