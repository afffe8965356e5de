//! The plot of makespan against error, and what the other drawings share with it.

use hetra_sim::{Experiment, Interval, Results, Row};
use maud::{Markup, html};

use super::table::decimals;

pub(super) const WIDTH: f64 = 900.0;
pub(super) const FAINT: &str = "#e3e6ea";
const MUTED: &str = "#5b6470";

const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#222222",
    "#a6761d", "#b2df8a", "#e31a1c", "#f0e442",
];

/// How many things can be told apart by colour.
pub(super) const COLOUR_COUNT: usize = COLOURS.len();

pub(super) fn colour(position: usize) -> &'static str {
    COLOURS.get(position).unwrap_or(&"#9aa3ad")
}

/// A linear map from data to pixels.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) data: [f64; 2],
    pub(super) pixels: [f64; 2],
}

impl Axis {
    pub(super) fn at(self, value: f64) -> f64 {
        let share = (value - self.data[0]) / self.span();
        ((self.pixels[0] + share * (self.pixels[1] - self.pixels[0])) * 10.0).round() / 10.0
    }

    fn span(self) -> f64 {
        (self.data[1] - self.data[0]).max(1e-9)
    }

    /// A few round values, each as its pixel and its label.
    pub(super) fn ticks(self) -> impl Iterator<Item = (f64, String)> {
        let power = 10_f64.powf((self.span() / 8.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * power);
        let step = steps.find(|step| self.span() / step <= 8.0).unwrap_or(10.0 * power);
        let digits = (-step.log10().floor()).max(0.0) as usize;
        let multiples =
            (self.data[0] / step).ceil() as i64..=(self.data[1] / step + 1e-9).floor() as i64;
        multiples.map(move |n| (self.at(n as f64 * step), format!("{:.digits$}", n as f64 * step)))
    }

    /// Grid lines from `top` to `bottom`, with labels and a title below.
    pub(super) fn along_bottom(self, top: f64, bottom: f64, title: &str) -> Markup {
        html! {
            @for (x, label) in self.ticks() {
                line x1=(x) x2=(x) y1=(top) y2=(bottom) stroke=(FAINT) {}
                text x=(x) y=(bottom + 18.0) text-anchor="middle" { (label) }
            }
            text x=(self.pixels[0].midpoint(self.pixels[1])) y=(bottom + 38.0) text-anchor="middle" { (title) }
        }
    }
}

/// A drawing that also stands alone as a file.
pub(super) fn svg(height: f64, description: &str, content: Markup) -> Markup {
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (height) } role="img"
            aria-label=(description) font-family="system-ui, sans-serif" font-size="13" fill=(MUTED) {
            rect width=(WIDTH) height=(height) fill="white" {}
            (content)
        }
    }
}

/// Lines over the levels of error or, if there is only one, a bar for each policy.
pub(super) fn makespans(experiment: &Experiment, results: &Results) -> Markup {
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let title = format!(
        "Simulated makespan of {} on {}, learning {}",
        name(experiment.workload.name()),
        name(&experiment.machine.name),
        if experiment.learning { "on" } else { "off" },
    );
    let (height, content) = match experiment.errors.len() {
        1 => bars(results.rows()),
        _ => lines(experiment, results),
    };
    svg(
        height,
        &title,
        html! { text x="16" y="24" font-size="16" fill="#1c2128" { (title) } (content) },
    )
}

fn highest(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.makespan().mean + row.makespan().ci95).fold(0.0, f64::max)
}

fn lines(experiment: &Experiment, results: &Results) -> (f64, Markup) {
    const LABEL_HEIGHT: f64 = 16.0;
    let (rows, policies) = (results.rows(), experiment.policies.len());
    let (bound, top) = (rows[0].lower_bound().mean, highest(rows));
    let margin = 0.06 * (top - bound).max(0.01 * bound);
    let x = Axis {
        data: [100.0 * rows[0].error, 100.0 * rows[rows.len() - 1].error],
        pixels: [76.0, WIDTH - 120.0],
    };
    let y = Axis { data: [bound - margin, top + margin], pixels: [400.0, 44.0] };
    let series = |policy| rows.iter().skip(policy).step_by(policies);
    let point = |row: &Row, side: f64| {
        let Interval { mean, ci95 } = row.makespan();
        (x.at(100.0 * row.error), y.at((mean + side * ci95).max(y.data[0])))
    };
    let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
        points.map(|(x, y)| format!("{x},{y} ")).collect::<String>()
    };

    // Each line is named at its end, and names that would overlap are moved up.
    let ends = rows[rows.len() - policies..].iter().enumerate();
    let mut names: Vec<_> =
        ends.map(|(policy, row)| (point(row, 0.0).1, &*row.policy, colour(policy))).collect();
    names.sort_by(|a, b| b.0.total_cmp(&a.0));
    names.insert(0, (y.at(bound), "lower bound", MUTED));
    (1..names.len()).for_each(|n| names[n].0 = names[n].0.min(names[n - 1].0 - LABEL_HEIGHT));

    let title =
        format!("Error in the estimates (%, {}). Bands are 95% intervals.", experiment.error_model);
    let content = html! {
        (x.along_bottom(y.pixels[1], y.pixels[0], &title))
        @for (pixel, label) in y.ticks() {
            line x1=(x.pixels[0]) x2=(x.pixels[1]) y1=(pixel) y2=(pixel) stroke=(FAINT) {}
            text x=(x.pixels[0] - 8.0) y=(pixel + 4.0) text-anchor="end" { (label) }
        }
        text transform="translate(20 222) rotate(-90)" text-anchor="middle" { "Makespan (s)" }
        line x1=(x.pixels[0]) x2=(x.pixels[1]) y1=(y.at(bound)) y2=(y.at(bound)) stroke=(MUTED) stroke-dasharray="5 4" {}
        @for policy in 0..policies {
            @let mut band = series(policy).map(|row| point(row, 1.0)).chain(series(policy).rev().map(|row| point(row, -1.0)));
            g fill=(colour(policy)) {
                polygon points=(path(&mut band)) opacity="0.14" {}
                polyline points=(path(&mut series(policy).map(|row| point(row, 0.0)))) fill="none" stroke=(colour(policy)) stroke-width="2" {}
                @for row in series(policy) {
                    circle cx=(point(row, 0.0).0) cy=(point(row, 0.0).1) r="3.5" { title { (row.policy) ": " (seconds(row)) } }
                }
            }
        }
        @for (pixel, name, fill) in names {
            text x=(x.pixels[1] + 10.0) y=(pixel + 4.0) fill=(fill) font-weight="600" { (name) }
        }
    };
    (450.0, content)
}

fn bars(rows: &[Row]) -> (f64, Markup) {
    let x = Axis { data: [0.0, highest(rows)], pixels: [110.0, WIDTH - 100.0] };
    let middle = |position: usize| 60.0 + 30.0 * position as f64;
    let (bottom, bound) = (middle(rows.len()) - 12.0, x.at(rows[0].lower_bound().mean));
    let content = html! {
        (x.along_bottom(42.0, bottom, "Makespan (s). Whiskers are 95% intervals, and the dashed line is the lower bound."))
        @for (position, row) in rows.iter().enumerate() {
            @let (Interval { mean, ci95 }, y) = (row.makespan(), middle(position));
            text x=(x.pixels[0] - 8.0) y=(y + 4.0) text-anchor="end" { (row.policy) }
            rect x=(x.pixels[0]) y=(y - 10.0) width=(x.at(mean) - x.pixels[0]) height="20" fill=(colour(position)) opacity="0.8" {}
            line x1=(x.at((mean - ci95).max(0.0))) x2=(x.at(mean + ci95)) y1=(y) y2=(y) stroke="black" stroke-width="1.5" {}
            text x=(x.at(mean + ci95) + 6.0) y=(y + 4.0) { (seconds(row)) }
        }
        line x1=(bound) x2=(bound) y1="42" y2=(bottom) stroke="black" stroke-dasharray="5 4" {}
    };
    (bottom + 50.0, content)
}

fn seconds(row: &Row) -> String {
    let mean = row.makespan().mean;
    format!("{mean:.*} s", decimals(mean))
}
