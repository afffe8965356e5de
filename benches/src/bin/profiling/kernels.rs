//! Operations that are built to have one limit each, and what the profiler says of them.

use std::path::Path;

use anyhow::Result;
use hetra::devices::{DeviceKind, Grid, Program, Queue, args};
use hetra::{Buffer, Linear, OnDevice, Operation, PipelineBuilder, Runtime, Work};
use hetra_charts::{Table, percent};
use hetra_profile::{Calibration, Diagnosis, Profile, Profiler};

type Values = Buffer<f32>;

static PROGRAM: Program = Program::new(
    "iterate",
    &["KERNEL void iterate(GLOBAL const f32* in, GLOBAL f32* out, u32 count, u32 steps) {
        if (global_x() >= count) return;
        f32 value = in[global_x()];
        for (u32 step = 0; step < steps; step++) value = value * 0.5f + 1.0f;
        out[global_x()] = value;
    }"],
);

/// So many multiplications and additions on each value.
fn iterate<const STEPS: u32>() -> Operation<(Values,), Values> {
    let on_cpu = |values: &Values| {
        let mut results = Values::for_overwrite(values.len());
        for (results, values) in
            results.as_chunks_mut::<32>().0.iter_mut().zip(values.as_chunks().0)
        {
            *results = (0..STEPS).fold(*values, |lanes, _| lanes.map(|value| value * 0.5 + 1.0));
        }
        results
    };
    let on_device = |queue: &mut Queue, values: &OnDevice<Values>| {
        let (count, buffer) = (values.header, queue.alloc(values.buffer.len())?);
        let arguments = args![&values.buffer, &buffer, count as u32, STEPS];
        // SAFETY: both buffers hold `count` values.
        unsafe { queue.launch(&PROGRAM, "iterate", Grid::covering(count, 256), arguments)? };
        Ok(OnDevice { header: count, buffer })
    };
    let work = Work::streaming(8.0).arithmetic(2.0 * f64::from(STEPS));
    Operation::new("iterate", on_cpu)
        .on_device(on_device)
        .work(work)
        .output_bytes(Linear::per_unit(4.0))
}

/// Runs `items` chains of `length` tasks on `count` values, one chain at a time.
fn chains(
    runtime: &Runtime,
    operation: &Operation<(Values,), Values>,
    [items, length, count]: [usize; 3],
) -> Result<()> {
    let mut graph = PipelineBuilder::default();
    let fill = Operation::new("fill", |&count: &usize| Values::zeroed(count));
    let first = graph.add(&fill, graph.input());
    let last = (0..length).fold(first, |values, _| graph.add(operation, values));
    let pipeline = graph.build(last);
    Ok(runtime.stream(&pipeline, vec![count; items]).try_for_each(|result| result.map(drop))?)
}

pub(super) fn diagnose(
    devices: &[&str],
    calibration: &Calibration,
    save: Option<&Path>,
) -> Result<Table> {
    use Diagnosis::*;

    let mut table =
        Table::new(["built to be", "device", "roof", "diagnosis", "first advice", "right"]);
    for &device in devices {
        let start = |device: &str| {
            anyhow::Ok(Profiler::start(Runtime::builder().devices(device.parse()?).window(1))?)
        };
        let mut profiler = start(device)?;
        let accelerator = profiler.runtime().accelerators().first().map(|it| it.info.kind);
        let long = if accelerator == Some(DeviceKind::Gpu) { 1 << 24 } else { 1 << 15 };
        let mut cases = vec![
            (MemoryBound, iterate::<1>(), [1, 20, 1 << 25]),
            (ComputeBound, iterate::<512>(), [1, 20, long]),
            (TasksTooSmall, iterate::<2>(), [1, 2000, 32]),
        ];
        cases.push(match accelerator {
            Some(_) => (TransferBound, iterate::<1>(), [20, 1, 1 << 22]),
            None => (WindowTooNarrow, iterate::<512>(), [20, 2, 1 << 15]),
        });
        for (expected, operation, shape) in cases {
            if expected == WindowTooNarrow {
                profiler = start("cpu:2")?;
            }
            chains(profiler.runtime(), &operation, shape)?;
            let (outcome, recording) =
                profiler.record(|runtime| chains(runtime, &operation, shape));
            outcome?;
            let Profile { evidence, advice, .. } = Profile::new(&recording, &[], calibration)?;
            let row =
                evidence.operations.iter().find(|it| it.operation == "iterate").expect("it ran");
            let (roof, found) =
                (evidence.share_of_roof(&row.devices[0]), evidence.diagnose(&row.devices[0]));
            let first = advice.first().map(|advice| advice.diagnosis);
            let is_advised = advice.iter().any(|advice| advice.diagnosis == expected);
            let is_right = match expected {
                TransferBound | WindowTooNarrow => is_advised,
                _ => found == Some(expected),
            };
            let [found, first] =
                [found, first].map(|it| it.map(|it| it.to_string()).unwrap_or_default());
            let verdict = if is_right { "yes" } else { "NO" };
            table.push([
                expected.to_string(),
                device.into(),
                roof.map(percent).unwrap_or_default(),
                found,
                first,
                verdict.into(),
            ]);
            if let Some(folder) = save {
                let name =
                    format!("{expected} {}.json", device.split(':').next().unwrap_or(device));
                std::fs::write(
                    folder.join(name.replace(' ', "-")),
                    serde_json::to_string(&evidence)? + "\n",
                )?;
            }
        }
    }
    Ok(table)
}
