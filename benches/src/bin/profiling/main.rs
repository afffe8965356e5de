//! How far calibration, first estimates, diagnoses and the simulator can be trusted, and what
//! profiling costs.

mod kernels;
mod pipeline;

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use hetra::devices::Device;
use hetra::{DeviceList, Runtime};
use hetra_charts::{Table, figure, quantity};
use hetra_profile::Calibration;

#[derive(Parser)]
struct Args {
    /// What to check [default: all]
    checks: Vec<Check>,
    /// Such as cpu:1,cuda:0. The prediction always runs on cores alone
    #[arg(long, default_value = "cpu:1")]
    devices: DeviceList,
    /// A slide [default: a dense synthetic one of 8192 by 8192 pixels]
    #[arg(long)]
    slide: Option<PathBuf>,
    /// How many times each run is timed
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// A folder in which to leave the evidence of each diagnosis, as the tests read it
    #[arg(long)]
    save: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Check {
    /// Calibrated bandwidth beside a plain large copy
    Bandwidth,
    /// Kernels that are built to have one limit each
    Diagnosis,
    /// The roofline's first estimates beside measured times
    Priors,
    /// A run on two workers, predicted from the run.json of one
    Prediction,
    /// A run with and without the profiler
    Cost,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let checks = if args.checks.is_empty() { Check::value_variants() } else { &args.checks };
    let runtime = Runtime::builder().devices(args.devices.clone()).build()?;
    let calibration = Calibration::measure(&runtime)?;
    let mut slide = pipeline::Subject::new(args.slide.clone())?;
    let alone = Vec::from_iter(calibration.devices.iter().map(|speeds| match &*speeds.device {
        "cpu" => "cpu:1",
        accelerator => accelerator,
    }));
    for check in checks {
        let table = match check {
            Check::Bandwidth => bandwidth(&runtime, &calibration)?,
            Check::Diagnosis => kernels::diagnose(&alone, &calibration, args.save.as_deref())?,
            Check::Priors => slide.priors(&alone, &calibration)?,
            Check::Prediction => slide.prediction(args.rounds)?,
            Check::Cost => slide.cost(&args.devices, args.rounds)?,
        };
        println!("{table}\n");
    }
    Ok(())
}

/// The plain copy is the C library's between two vectors, or the driver's between two buffers.
fn bandwidth(runtime: &Runtime, calibration: &Calibration) -> Result<Table> {
    const BYTES: usize = 768 << 20;
    let fastest = |copy: &mut dyn FnMut() -> Result<()>| {
        (0..6).try_fold(0.0, |best: f64, _| {
            let started = Instant::now();
            copy().map(|()| best.max(2.0 * BYTES as f64 / started.elapsed().as_secs_f64()))
        })
    };
    let (from, mut to) = (vec![1_u8; BYTES], vec![0; BYTES]);
    let mut plain = vec![fastest(&mut || {
        black_box(&mut to).copy_from_slice(black_box(&from));
        Ok(())
    })?];
    for device in runtime.accelerators() {
        let mut queue = Device::open(&device.info, device.memory)?.queue()?;
        let (from, to) = (queue.alloc_filled(BYTES, 1)?, queue.alloc(BYTES)?);
        plain.push(fastest(&mut || Ok(queue.copy(&from, &to).and_then(|()| queue.finish())?))?);
    }
    let mut table = Table::new(["bandwidth", "calibrated", "plain copy", "ratio"]);
    for (speeds, plain) in calibration.devices.iter().zip(plain) {
        let calibrated = speeds.peaks.copy_bytes_per_s;
        table.push([
            speeds.device.clone(),
            quantity(calibrated, "B/s"),
            quantity(plain, "B/s"),
            figure(calibrated / plain),
        ]);
    }
    Ok(table)
}
