//! A trace as a Gantt chart, whose size does not grow with the number of tasks.

use std::collections::BTreeMap;
use std::fmt::Write;

use hetra_scheduler::Trace;
use maud::{Markup, html};

use crate::{Axis, WIDTH, svg};

const MOST_LANES: usize = 48;
const LANE_HEIGHT: f64 = 15.0;
const LEFT: f64 = 110.0;
/// Each lane is sampled at this many instants, two for each pixel.
const SAMPLES: usize = 2 * (WIDTH - LEFT - 20.0) as usize;

/// Draws the time from 0 to `end` nanoseconds, with each span in the colour of its name.
pub fn gantt(trace: &Trace, end: u64, colour: impl Fn(&str) -> &'static str) -> Markup {
    // A machine with very many lanes shows its first and its last, where the devices are.
    let hidden = trace.lanes.len().saturating_sub(MOST_LANES);
    let row_of = |lane: usize| match lane.checked_sub(MOST_LANES / 2) {
        None => Some(lane),
        Some(later) => (later >= hidden).then(|| lane - hidden),
    };
    let mut rows = vec![[None; SAMPLES]; trace.lanes.len() - hidden];
    let sample = |time: u64| {
        ((time as f64 / end.max(1) as f64 * SAMPLES as f64).round() as usize).min(SAMPLES)
    };
    for span in &trace.spans {
        if let Some(row) = row_of(span.lane) {
            rows[row][sample(span.start)..sample(span.end)].fill(Some(span.name.as_str()));
        }
    }

    let mut paths = BTreeMap::<_, String>::new();
    for (row, samples) in rows.iter().enumerate() {
        let mut start = 0;
        for run in samples.chunk_by(PartialEq::eq) {
            if let Some(name) = run[0] {
                let _ = write!(paths.entry(name).or_default(), "M{start} {row}h{}", run.len());
            }
            start += run.len();
        }
    }

    let middle = |row: usize| 12.0 + LANE_HEIGHT * row as f64;
    let bottom = middle(rows.len()) - LANE_HEIGHT / 2.0;
    let axis = Axis::linear([0.0, end as f64 / 1e9], [LEFT, LEFT + SAMPLES as f64 / 2.0]);
    let title = if hidden == 0 {
        "Time (s)".into()
    } else {
        format!("Time (s). {hidden} lanes in the middle are left out.")
    };
    let content = html! {
        (axis.along_bottom(4.0, bottom, &title))
        @for (lane, name) in trace.lanes.iter().enumerate() {
            @if let Some(row) = row_of(lane) {
                text x=(LEFT - 6.0) y=(middle(row) + 4.0) text-anchor="end" font-size="11" { (name) }
            }
        }
        g transform={ "translate(" (LEFT) " " (middle(0)) ") scale(0.5 " (LANE_HEIGHT) ")" } stroke-width="0.85" {
            @for (name, path) in &paths {
                path d=(path) stroke=(colour(name)) { title { (name) } }
            }
        }
    };
    svg(bottom + 48.0, "What each worker and link did over time", content)
}
