//! What each worker and link did, in a fixed number of slices of time.

use std::collections::BTreeMap;
use std::fmt::Write;

use hetra::Trace;
use hetra_charts::duration;
use maud::{Markup, html};

use super::markup::swatch;

const SLICES: usize = 600;
const HEIGHT: u64 = 8;

/// For the operations that took most time. The last is for all the others.
const COLOURS: [&str; 10] = [
    "#3f6fb5", "#e58a2c", "#3d9a6a", "#cf4f58", "#8a66bd", "#3fb0c2", "#d9b92e", "#d678b0",
    "#8c6248", "#a9adb5",
];

/// For each slice of one lane, the nanoseconds of each colour.
type Lane = Vec<[u64; COLOURS.len()]>;

pub(super) fn html(trace: &Trace) -> Markup {
    let start = trace.spans.iter().map(|span| span.start).min().unwrap_or(0);
    let end = trace.spans.iter().map(|span| span.end).max().unwrap_or(0);
    let slice = (end - start).div_ceil(SLICES as u64).max(1);
    let legend = legend(trace);
    let named = &legend[..legend.len().min(COLOURS.len() - 1)];

    let mut lanes: Vec<Lane> = vec![vec![[0; COLOURS.len()]; SLICES]; trace.lanes.len()];
    for span in &trace.spans {
        let colour = named.iter().position(|&(name, _)| name == span.name).unwrap_or(named.len());
        let (from, to) = (span.start - start, span.end - start);
        for index in from / slice..to.div_ceil(slice) {
            let overlap = to.min((index + 1) * slice) - from.max(index * slice);
            lanes[span.lane][index as usize][colour] += overlap;
        }
    }

    let time = |nanoseconds: u64| duration(nanoseconds as f64 / 1e9);
    let percent_busy = |lane: &Lane| {
        let busy: u64 = lane.as_flattened().iter().sum();
        (100.0 * busy as f64 / (end - start).max(1) as f64).round()
    };
    html! {
        div.lanes {
            @for (name, lane) in trace.lanes.iter().zip(&lanes) {
                span { (name) }
                (drawing(lane, slice))
                span { (percent_busy(lane)) "%" }
            }
            span {}
            div.axis { span { "0" } span { (time(end - start)) } }
            span { "busy" }
        }
        p.keys {
            @for (&(name, total), colour) in legend.iter().zip(COLOURS) {
                span { (swatch(colour)) " " (name) " " (time(total)) } " "
            }
        }
    }
}

/// The name and total time that each colour stands for.
fn legend(trace: &Trace) -> Vec<(&str, u64)> {
    let mut totals = BTreeMap::<&str, u64>::new();
    for span in &trace.spans {
        *totals.entry(&span.name).or_default() += span.end - span.start;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
    if totals.len() >= COLOURS.len() {
        let others = totals.drain(COLOURS.len() - 1..).map(|(_, total)| total).sum();
        totals.push(("others", others));
    }
    totals
}

/// Each slice is a stack of its colours, as tall as the lane was busy.
fn drawing(lane: &Lane, slice: u64) -> Markup {
    let stacks = Vec::from_iter(lane.iter().map(|times| {
        let mut total = 0;
        times.map(|time| {
            total += time;
            ((total * HEIGHT + slice / 2) / slice).min(HEIGHT)
        })
    }));
    let (mut paths, mut x) = (COLOURS.map(|_| String::new()), 0);
    for same in stacks.chunk_by(PartialEq::eq) {
        let (width, mut bottom) = (same.len(), 0);
        for (path, top) in paths.iter_mut().zip(same[0]) {
            if top > bottom {
                let _ = write!(path, "M{x} {}h{width}v{}H{x}z", HEIGHT - top, top - bottom);
            }
            bottom = top;
        }
        x += width;
    }
    html! {
        svg viewBox={ "0 0 " (SLICES) " " (HEIGHT) } preserveAspectRatio="none" {
            @for (colour, path) in COLOURS.iter().zip(paths).filter(|(_, path)| !path.is_empty()) {
                path fill=(colour) d=(path) {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hetra::Span;

    use super::*;

    #[test]
    fn half_a_million_tasks_make_a_small_drawing_with_the_right_totals() {
        let spans = (0..500_000).map(|n| {
            let (start, name) = (n * 4000, format!("<step {}>", n * n % 23));
            Span { lane: 0, name, start, end: start + 3000, size: 0 }
        });
        let page = html(&Trace { lanes: vec!["cpu".into()], spans: spans.collect() }).into_string();
        assert!(page.len() < 100_000, "{}", page.len());
        assert!(page.contains(">75%<") && page.contains(">2.00 s<") && page.contains("others"));
        assert!(!page.contains("<step"));
    }
}
