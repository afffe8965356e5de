//! The checks that run the `nuclei` pipeline.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use hetra::policy::DefaultPolicy;
use hetra::{DeviceList, Operation, Runtime};
use hetra_benches::Spread;
use hetra_charts::{Table, duration, figure};
use hetra_profile::{Calibration, Profile, Profiler};
use hetra_sim::{Device, Estimates, Machine, Role, Scenario, Workload, seconds};
use hetra_workloads::analysis::{Analysis, RunRecord};
use hetra_workloads::image::Dimensions;
use hetra_workloads::recipe::Recipe;
use hetra_workloads::synthetic::SyntheticSlide;
use tempfile::TempDir;

/// A slide, which is made when it is first needed, and a folder for its results.
pub(super) struct Subject {
    slide: Option<PathBuf>,
    folder: TempDir,
}

fn nuclei() -> Analysis {
    Analysis::new(Recipe::built_in("nuclei").expect("it is built in")).fresh(true)
}

impl Subject {
    pub(super) fn new(slide: Option<PathBuf>) -> Result<Self> {
        Ok(Self { slide, folder: tempfile::tempdir()? })
    }

    fn analyse(&mut self, analysis: &Analysis, runtime: &Runtime) -> Result<RunRecord> {
        let slide = match &mut self.slide {
            Some(slide) => slide,
            absent => {
                let path = self.folder.path().join("dense.tif");
                SyntheticSlide {
                    dense: true,
                    ..SyntheticSlide::new(Dimensions::new(8192, 8192), 1)
                }
                .write(&path)?;
                absent.insert(path)
            }
        };
        Ok(analysis.run(runtime, slide, self.folder.path().join("out"), |_| {})?.record)
    }

    /// Each operation as it is written, on each device alone, in the second of two runs.
    pub(super) fn priors(&mut self, devices: &[&str], calibration: &Calibration) -> Result<Table> {
        let (analysis, mut table) = (
            nuclei(),
            Table::new([
                "operation",
                "device",
                "launches",
                "pixels",
                "roofline",
                "measured",
                "ratio",
            ]),
        );
        for device in devices {
            let mut profiler = Profiler::start(Runtime::builder().devices(device.parse()?))?;
            self.analyse(&analysis, profiler.runtime())?;
            let (outcome, recording) = profiler.record(|runtime| self.analyse(&analysis, runtime));
            outcome?;
            let evidence = Profile::new(&recording, &[], calibration)?.evidence;
            table.start_group();
            for operation in &evidence.operations {
                let timing = operation.devices.last().context("an operation ran nowhere")?;
                // A CPU form that states its time declares no arithmetic.
                let is_regular = timing.work.is_some_and(|work| work.arithmetic > 0.0);
                let is_shown = is_regular && timing.device + 1 == evidence.devices.len();
                let measured = evidence.share_of_roof(timing).zip(timing.each_s);
                if let Some((share, each)) = measured.filter(|_| is_shown) {
                    let names = [
                        operation.operation.clone(),
                        (*device).into(),
                        timing.kernels.len().to_string(),
                    ];
                    table.push(names.into_iter().chain([
                        figure(timing.size),
                        duration(share * each),
                        duration(each),
                        figure(share.recip()),
                    ]));
                }
            }
        }
        Ok(table)
    }

    /// Each run has a runtime of its own, as each `hetra run` does.
    pub(super) fn prediction(&mut self, rounds: u32) -> Result<Table> {
        let mut run = |devices: &str| {
            self.analyse(&nuclei(), &Runtime::builder().devices(devices.parse()?).build()?)
        };
        let two_cores = Machine::new("two cores", vec![Device::new("cpu", Role::Cpu, 2)]);
        run("cpu:2")?;
        let round = |_| {
            let (one, two) = (run("cpu:1")?, run("cpu:2")?);
            let workload = Workload::parse("run.json", &serde_json::to_string(&one)?)?;
            let outcome = Scenario::new(&workload, &two_cores, 0)?
                .run(Box::new(DefaultPolicy::default()), Estimates::EXACT)?;
            let predicted = seconds(outcome.makespan);
            Ok([one.seconds, predicted, two.seconds, predicted / two.seconds])
        };
        let rounds = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        Ok(spreads(
            "prediction",
            [
                "one worker (s)",
                "two, simulated (s)",
                "two, measured (s)",
                "simulated over measured",
            ],
            &rounds,
        ))
    }

    /// The two runtimes take turns.
    pub(super) fn cost(&mut self, devices: &DeviceList, rounds: u32) -> Result<Table> {
        const TASKS: u32 = 100_000;
        let builder = || Runtime::builder().devices(devices.clone());
        let (plain, mut profiler) = (builder().build()?, Profiler::start(builder())?);
        let (analysis, nothing) = (nuclei(), Operation::new("nothing", || ()));
        let empty_tasks = |runtime: &Runtime| {
            let started = Instant::now();
            (0..TASKS).for_each(|_| drop(runtime.submit(&nothing, ())));
            runtime
                .wait_until_idle()
                .map(|()| started.elapsed().as_nanos() as f64 / f64::from(TASKS))
        };
        let round = |_| {
            let off = self.analyse(&analysis, &plain)?.seconds;
            let on = profiler.record(|runtime| self.analyse(&analysis, runtime)).0?.seconds;
            Ok([off, on, on / off, empty_tasks(&plain)?, profiler.record(empty_tasks).0?])
        };
        let rounds = (0..=rounds).map(round).collect::<Result<Vec<_>>>()?;
        Ok(spreads(
            "cost",
            [
                "slide (s)",
                "slide, profiled (s)",
                "ratio",
                "empty task (ns)",
                "empty task, profiled (ns)",
            ],
            &rounds[1..],
        ))
    }
}

fn spreads<const N: usize>(title: &str, names: [&str; N], rounds: &[[f64; N]]) -> Table {
    let mut table = Table::new([title, "median (range)"]);
    for (position, name) in names.into_iter().enumerate() {
        table.push([
            name.to_owned(),
            format!("{:.3}", Spread::from_iter(rounds.iter().map(|round| round[position]))),
        ]);
    }
    table
}
