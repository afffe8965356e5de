//! What is printed when a slide is done.

use std::path::Path;

use hetra_workloads::analysis::{Outcome, RunRecord};
use indicatif::HumanCount;

/// The result, and a table of where each operation ran.
pub(crate) fn of(input: &Path, Outcome { folder, record, .. }: &Outcome) -> String {
    let megapixels = record.width as f64 * record.height as f64 / 1e6;
    format!(
        "{}: {} objects in {:.2} s ({} x {} pixels of {:.3} µm, {:.0} Mpx/s, policy {})\n{}\nResults: {}",
        input.display(),
        HumanCount(record.objects),
        record.seconds,
        record.width,
        record.height,
        record.mpp,
        megapixels / record.seconds,
        record.policy,
        placement(record),
        folder.display(),
    )
}

fn placement(record: &RunRecord) -> String {
    let steps = || record.stages.iter().flat_map(|stage| &stage.steps);
    let tile_steps =
        record.stages.iter().filter(|stage| stage.name == "tiles").flat_map(|s| &s.steps);
    let mut operations: Vec<&str> = Vec::new();
    for step in tile_steps.chain(steps()) {
        if !operations.contains(&step.operation.as_str()) {
            operations.push(&step.operation);
        }
    }
    let row = |operation: &str| {
        let cells = record.devices.iter().map(|device| {
            let own = steps().filter(|step| step.operation == operation);
            let usage = own.filter_map(|step| step.devices.get(&device.name));
            match usage.fold((0, 0.0), |sum, usage| (sum.0 + usage.tasks, sum.1 + usage.seconds)) {
                (0, _) => "-".to_owned(),
                (tasks, seconds) => format!("{tasks} in {:7.1} ms", seconds * 1e3),
            }
        });
        line(operation, cells)
    };
    let header = line("tasks", record.devices.iter().map(|device| device.name.clone()));
    [header].into_iter().chain(operations.into_iter().map(row)).collect::<Vec<_>>().join("\n")
}

fn line(first: &str, cells: impl Iterator<Item = String>) -> String {
    cells.fold(format!("  {first:<20}"), |line, cell| format!("{line} {cell:>21}"))
}
