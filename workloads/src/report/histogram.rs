//! The distribution of one measurement.

use hetra_charts::figure;
use maud::{Markup, html};

const BARS: usize = 32;
const HEIGHT: usize = 40;

/// One in this many values at each end lies off the axis, so that outliers do not squash the rest.
const OUTLIERS: usize = 200;

pub(super) fn html(name: &str, values: &[f32]) -> Markup {
    let mut values = Vec::from_iter(values.iter().copied().filter(|value| value.is_finite()));
    let Some(last) = values.len().checked_sub(1) else {
        return html! { figure { b { (name) } figcaption { "never defined" } } };
    };
    let [low, median, high] = [last / OUTLIERS, last / 2, last - last / OUTLIERS]
        .map(|rank| f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1));
    let counts = counts(&values, low, high);
    let tallest = counts.iter().copied().max().unwrap_or(1);
    let mut bars = String::new();
    for count in counts {
        let mut digits = itoa::Buffer::new();
        bars.extend(["V", digits.format(HEIGHT - (count * HEIGHT).div_ceil(tallest)), "h1"]);
    }
    let [low, median, high] = [low, median, high].map(figure);
    html! {
        figure {
            b { (name) }
            svg viewBox={ "0 0 " (BARS) " " (HEIGHT) } preserveAspectRatio="none" {
                path d={ "M0 " (HEIGHT) (bars) "V" (HEIGHT) "z" } {}
            }
            figcaption { span { (low) } span { "median " (median) } span { (high) } }
        }
    }
}

fn counts(values: &[f32], low: f64, high: f64) -> [usize; BARS] {
    // Whole numbers get whole bars, or the bars between them would look like gaps in the data.
    let is_discrete = high - low < BARS as f64 && values.iter().all(|value| value.fract() == 0.0);
    let bins = if is_discrete { (high - low) as usize + 1 } else { BARS };
    let mut counts = [0; BARS];
    for value in values.iter().copied().map(f64::from).filter(|value| (low..=high).contains(value))
    {
        counts[(((value - low) / (high - low) * bins as f64) as usize).min(bins - 1)] += 1;
    }
    std::array::from_fn(|bar| counts[bar * bins / BARS])
}
