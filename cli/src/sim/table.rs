//! The results as a table, for the terminal and the report.

use bytesize::ByteSize;
use hetra_sim::{Experiment, Interval, Results, Row};

pub(super) const LEGEND: &str = "± is the 95% interval over seeds. No schedule can beat the bound. \
    Differences from the best are paired by seed.";

/// What was simulated, in a sentence.
pub(super) fn setting(experiment: &Experiment, results: &Results) -> String {
    let Experiment { workload, machine, error_model, learning, seeds, .. } = experiment;
    let devices =
        machine.devices.iter().map(|device| format!("{} {}", device.workers, device.name));
    let first = &results.rows()[0];
    let bound = first.lower_bound().mean;
    format!(
        "Simulated {} ({} tasks) on {} ({}): {error_model} error, learning {}, {}. Lower bound {bound:.*} s.",
        workload.name(),
        first.tasks,
        machine.name,
        devices.collect::<Vec<_>>().join(", "),
        if *learning { "on" } else { "off" },
        match seeds.end - seeds.start {
            1 => format!("seed {}", seeds.start),
            count => format!("{count} seeds"),
        },
        decimals(bound),
    )
}

/// The headings, and for each level of error a line for each policy.
pub(super) fn cells(
    experiment: &Experiment,
    results: &Results,
) -> (Vec<String>, Vec<Vec<Vec<String>>>) {
    let machine = &experiment.machine;
    let copies = machine.devices.iter().any(|device| device.memory.is_some());
    let mut headings = ["policy", "error", "makespan (s)", "over bound", "behind best (s)"]
        .map(String::from)
        .to_vec();
    headings.extend(machine.devices.iter().map(|device| format!("{} busy", device.name)));
    headings.extend(copies.then(|| "moved".into()));

    let digits = decimals(results.rows()[0].lower_bound().mean);
    let interval = |Interval { mean, ci95 }| match experiment.seeds.clone().count() {
        1 => format!("{mean:.digits$}"),
        _ => format!("{mean:.digits$} ± {ci95:.digits$}"),
    };
    let line = |row: &Row, best: &Row| {
        let behind =
            if row.policy == best.policy { "best".into() } else { interval(row.minus(best)) };
        let excess = format!("{:.1}%", 100.0 * row.excess().mean);
        let mut cells = vec![
            row.policy.clone(),
            row.error.to_string(),
            interval(row.makespan()),
            excess,
            behind,
        ];
        let busy = (0..machine.devices.len()).map(|device| row.utilisation(machine, device).mean);
        cells.extend(busy.map(|share| format!("{:.0}%", 100.0 * share)));
        cells.extend(copies.then(|| ByteSize(row.bytes_moved().mean as u64).to_string()));
        cells
    };
    let groups = results.by_error().map(|rows| {
        let best = rows.iter().min_by(|a, b| a.makespan().mean.total_cmp(&b.makespan().mean));
        rows.iter().map(|row| line(row, best.unwrap_or(row))).collect()
    });
    (headings, groups.collect())
}

pub(super) fn as_text(experiment: &Experiment, results: &Results) -> String {
    let (headings, groups) = cells(experiment, results);
    let width = |column: usize| {
        let cells = groups.iter().flatten().chain([&headings]).map(|line| &line[column]);
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..headings.len()).map(width).collect();
    let line = |cells: &Vec<String>| {
        let rest =
            cells.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:<1$}", cells[0], widths[0]) + &rest.collect::<String>() + "\n"
    };
    let groups: Vec<String> = groups.iter().map(|group| group.iter().map(line).collect()).collect();
    format!(
        "{}\n\n{}{}\n{LEGEND}",
        setting(experiment, results),
        line(&headings),
        groups.join("\n")
    )
}

/// How many decimals show four significant digits of a number of seconds.
pub(super) fn decimals(seconds: f64) -> usize {
    if seconds > 0.0 { (3.0 - seconds.log10().floor()).clamp(0.0, 9.0) as usize } else { 0 }
}
