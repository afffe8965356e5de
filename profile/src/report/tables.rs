//! The tables of a profile. A cell is blank where nothing was measured.

use hetra_charts::{Table, count, duration, figure, percent, quantity};

use crate::{Diagnosis, Evidence, OperationUse, Scaling, Timing};

/// Operations that took less of the workers' time than this are left to the JSON.
const LEAST_SHARE: f64 = 0.002;

pub(super) fn shown(evidence: &Evidence) -> impl Iterator<Item = &OperationUse> + Clone {
    let least = LEAST_SHARE * total_seconds(evidence);
    evidence.operations.iter().filter(move |operation| operation.seconds() >= least)
}

fn total_seconds(evidence: &Evidence) -> f64 {
    evidence.operations.iter().map(OperationUse::seconds).sum()
}

fn cell<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

fn times(ratio: f64) -> String {
    format!("{}x", figure(ratio))
}

pub(super) fn operations(evidence: &Evidence) -> Table {
    let mut table = Table::new([
        "operation",
        "if free",
        "device",
        "tasks",
        "time",
        "share",
        "each",
        "speedup",
        "roof",
        "limit",
    ]);
    let total = total_seconds(evidence);
    for operation in shown(evidence) {
        for (position, timing) in operation.devices.iter().enumerate() {
            let first = (position == 0).then_some(operation);
            let ran = (timing.tasks > 0).then_some(timing.seconds);
            table.push([
                cell(first, |it| it.operation.clone()),
                cell(first.and_then(|it| it.amdahl_limit), times),
                evidence.devices[timing.device].device.clone(),
                count(timing.tasks),
                cell(ran, duration),
                cell(ran, |time| percent(time / total)),
                cell(timing.each_s, duration),
                cell(timing.speedup, times),
                cell(evidence.share_of_roof(timing), percent),
                cell(evidence.diagnose(timing).filter(|&it| it != Diagnosis::Unexplained), |it| {
                    it.to_string()
                }),
            ]);
        }
    }
    table
}

pub(super) fn workers(evidence: &Evidence) -> Table {
    let mut table =
        Table::new(["workers", "busy", "transfers", "window", "no task", "serial", "copied"]);
    for device in &evidence.devices {
        let time = device.time;
        let times = [time.busy_s, time.transfers_s, time.window_s, time.no_task_s, time.serial_s];
        let shares = times.map(|seconds| format!("{:.1}%", 100.0 * seconds / evidence.seconds));
        let name = format!("{} x {}", device.workers, device.device);
        table.push(
            [name].into_iter().chain(shares).chain([quantity(device.copied_bytes as f64, "B")]),
        );
    }
    table
}

/// A table for each device that counted anything, without the columns that it lacks.
pub(super) fn counters(evidence: &Evidence) -> impl Iterator<Item = Table> {
    type Column = (&'static str, fn(&Timing) -> Option<String>);
    const COLUMNS: [Column; 9] = [
        ("on a core", |it| Some(percent(it.counters?.on_core_share()))),
        ("page faults a task", |it| {
            it.counters.map(|it| figure(it.page_faults as f64 / it.tasks as f64))
        }),
        ("instructions a cycle", |it| {
            Some(figure(it.counters?.hardware?.instructions_per_cycle()))
        }),
        ("cache misses in 1,000", |it| {
            it.counters?.hardware.map(|it| figure(it.per_thousand_instructions(it.cache_misses)))
        }),
        ("branch misses in 1,000", |it| {
            it.counters?.hardware.map(|it| figure(it.per_thousand_instructions(it.branch_misses)))
        }),
        ("launches", |it| (!it.kernels.is_empty()).then(|| it.kernels.len().to_string())),
        ("most registers", |it| {
            Some(it.kernels.iter().filter_map(|it| it.registers).max()?.to_string())
        }),
        ("most stack bytes", |it| {
            Some(it.kernels.iter().filter_map(|it| it.stack_bytes).max()?.to_string())
        }),
        ("least occupancy", |it| {
            it.kernels.iter().filter_map(|it| it.occupancy).reduce(f64::min).map(percent)
        }),
    ];
    evidence.devices.iter().enumerate().filter_map(|(position, device)| {
        let rows = shown(evidence).filter_map(|operation| {
            Some((&operation.operation, operation.devices.iter().find(|it| it.device == position)?))
        });
        let columns = Vec::from_iter(
            COLUMNS.iter().filter(|column| rows.clone().any(|row| column.1(row.1).is_some())),
        );
        let title = format!("on {}", device.device);
        let mut table =
            Table::new([&*title].into_iter().chain(columns.iter().map(|column| column.0)));
        for (name, timing) in rows {
            table.push(
                [name.clone()]
                    .into_iter()
                    .chain(columns.iter().map(|column| column.1(timing).unwrap_or_default())),
            );
        }
        (!columns.is_empty()).then_some(table)
    })
}

/// A column for each count, so that it stays short.
pub(super) fn scaling(all: &[Scaling]) -> Table {
    let mut counts: Vec<_> =
        all.iter().flat_map(|it| &it.points).map(|point| point.count).collect();
    counts.sort_unstable();
    counts.dedup();
    let mut table =
        Table::new(["simulated".to_owned()].into_iter().chain(counts.iter().map(usize::to_string)));
    for Scaling { resource, points } in all {
        let points =
            Vec::from_iter(counts.iter().map(|&count| points.iter().find(|it| it.count == count)));
        let name = |what| std::iter::once(format!("{resource}: {what}"));
        table.start_group();
        table
            .push(name("time").chain(points.iter().map(|&it| cell(it, |it| duration(it.seconds)))));
        table
            .push(name("speedup").chain(points.iter().map(|&it| cell(it, |it| times(it.speedup)))));
        table
            .push(name("weak efficiency").chain(
                points.iter().map(|it| cell(it.and_then(|it| it.weak_efficiency), percent)),
            ));
    }
    table
}
