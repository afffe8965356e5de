//! The simulated cases. Every policy learns, and all meet the same costs and errors.

use std::path::Path;

use anyhow::Result;
use hetra::policy::{self, Adaptive, Part};
use hetra_sim::{Contender, ErrorModel, Experiment, Machine, Row, Source};

/// The policy was fitted on seeds below 100.
const FIRST_SEED: u64 = 1000;

/// The machine on which the Cholesky costs were recorded, with free and with PCIe transfers.
const FOUR_GPUS: &str = "
    [[device]]\nname = 'cpu'\nworkers = 20
    [[device]]\nname = 'gpu'\nworkers = 4\n";
const PCIE: &str = "memory = '4 GiB'\nbandwidth = '8 GB/s'\nlatency = '20 us'";

/// One GPU behind a link on which a copy takes longer than a task.
const NARROW_LINK: &str = "
    [[device]]\nname = 'cpu'\nworkers = 14
    [[device]]\nname = 'gpu'\nspeedup = [5, 30]\nmemory = '4 GiB'\nbandwidth = '200 MB/s'";

/// The first estimates.
#[derive(Clone, Copy, PartialEq)]
struct Error(ErrorModel, f64);

const EXACT: Error = uniform(0.0);
const LOGNORMAL: Error = Error(ErrorModel::Lognormal, 1.0);

const fn uniform(error: f64) -> Error {
    Error(ErrorModel::Uniform, error)
}

/// A workload, a machine and an error. `microscopy:N` is that pipeline with `N` tiles.
type Case<'a> = (&'a str, &'a str, Error);

const CASES: &[Case] = &[
    ("microscopy", "cpu-gpu", EXACT),
    ("microscopy", "cpu-gpu", uniform(0.5)),
    ("microscopy", "cpu-gpu", uniform(1.0)),
    ("microscopy", "cpu-gpu-mic", EXACT),
    ("microscopy", "cpu-gpu-mic", uniform(0.5)),
    ("microscopy", "cpu-gpu-mic", uniform(1.0)),
    ("pipeline", "cpu-gpu-mic", uniform(0.8)),
    ("microscopy", "cpu-gpu-mic-pcie", EXACT),
    ("pipeline", "cpu-gpu-mic-pcie", EXACT),
    ("pipeline:tiles=300", "narrow-link", EXACT),
    ("microscopy:16", "cpu-gpu", EXACT),
    ("microscopy:24", "cpu-gpu-mic", EXACT),
    ("microscopy:48", "cpu-gpu-mic-pcie", EXACT),
    ("pipeline:tiles=16", "cpu-gpu-mic", EXACT),
    ("pipeline:tiles=40,operations=14", "cpu-gpu", EXACT),
    ("pipeline:tiles=64", "cpu-gpu-mic-pcie", EXACT),
    ("cholesky:tiles=12", "four-gpus", EXACT),
    ("cholesky:tiles=24", "four-gpus", EXACT),
    ("cholesky:tiles=16", "four-gpus-pcie", EXACT),
    ("cholesky:tiles=28", "four-gpus-pcie", EXACT),
    ("cholesky:tiles=24", "cpu-gpu-mic-pcie", EXACT),
    ("layered:width=30", "cpu-gpu-mic", EXACT),
    ("microscopy", "cpu-gpu-mic", LOGNORMAL),
    ("pipeline", "cpu-gpu-mic", LOGNORMAL),
    ("cholesky:tiles=24", "four-gpus", LOGNORMAL),
];

const ABLATED: &[Case] = &[
    ("pipeline", "cpu-gpu-mic", uniform(0.8)),
    ("pipeline", "cpu-gpu-mic", LOGNORMAL),
    ("pipeline:tiles=300", "narrow-link", EXACT),
    ("microscopy:24", "cpu-gpu-mic", EXACT),
    ("cholesky:tiles=24", "four-gpus", EXACT),
    ("layered:tasks=100,width=10", "cpu-gpu-mic", EXACT),
];

const PARTS: [Part; 8] = [
    Part::Plan,
    Part::Backlog,
    Part::Urgency,
    Part::Declining,
    Part::Transfers,
    Part::Trials,
    Part::SecondCopies,
    Part::Rehearsal,
];

pub(crate) fn rivals(seeds: u64, workflows: Option<&Path>) -> Result<()> {
    let mut files = Vec::new();
    for entry in workflows.map(std::fs::read_dir).transpose()?.into_iter().flatten() {
        files.push(entry?.path().display().to_string());
    }
    files.retain(|file| file.ends_with(".json") || file.ends_with(".xml"));
    files.sort();
    let machines = ["cpu-gpu-mic", "cpu-gpu-mic-pcie"];
    let recorded = files.iter().flat_map(|file| machines.map(|machine| (&**file, machine, EXACT)));

    println!("| Workload | Platform | Error | `adaptive` | Best rival | Makespan over it |");
    let mut gains = Vec::new();
    for case in CASES.iter().copied().chain(recorded) {
        let policies = policy::names().into_iter().map(|name| Contender::built_in(&name));
        let mut rows = run(case, policies.collect::<Result<_, _>>()?, seeds)?;
        rows.sort_by(|a, b| a.makespan().mean.total_cmp(&b.makespan().mean));
        let named = |name| rows.iter().find(|row| row.policy == name).expect("it is built in");
        let own = named("adaptive");
        let best = rows.iter().find(|row| row.policy != own.policy).expect("it has rivals");
        let ratio = own.makespan().mean / best.makespan().mean;
        let (ours, theirs) = (excess(own), excess(best));
        println!("{} {ours} | {theirs} `{}` | {ratio:.3} |", label(case), best.policy);
        if case.2 == LOGNORMAL {
            let pairs = named("heft-static").samples.iter().zip(&own.samples);
            gains.extend(pairs.map(|(a, b)| (a.0.makespan as f64 / b.0.makespan as f64).ln()));
        }
    }
    let gain = (gains.iter().sum::<f64>() / gains.len() as f64).exp();
    println!("At lognormal error 1, heft-static takes {gain:.2} times as long (geometric mean).");
    Ok(())
}

pub(crate) fn ablation(seeds: u64) -> Result<()> {
    println!("| Workload | Platform | Error | Whole | Without {PARTS:?}");
    for &case in ABLATED {
        let ablated = PARTS.map(|part| Contender::new(move || Adaptive::default().without(part)));
        let policies = [Contender::new(Adaptive::default)].into_iter().chain(ablated);
        let excesses: Vec<_> = run(case, policies.collect(), seeds)?.iter().map(excess).collect();
        println!("{} {} |", label(case), excesses.join(" | "));
    }
    Ok(())
}

fn run((workload, machine, error): Case, policies: Vec<Contender>, seeds: u64) -> Result<Vec<Row>> {
    let workload = match workload.strip_prefix("microscopy:") {
        Some(tiles) => {
            let mut shortened = Source::load("microscopy")?.workload(0).into_owned();
            shortened.stages[0].tiles = tiles.parse()?;
            shortened.into()
        }
        None => Source::load(workload)?,
    };
    let machine = match machine {
        "four-gpus" => Machine::parse(machine, FOUR_GPUS),
        "four-gpus-pcie" => Machine::parse(machine, &format!("{FOUR_GPUS}{PCIE}")),
        "narrow-link" => Machine::parse(machine, NARROW_LINK),
        _ => Machine::load(machine),
    };
    let experiment = Experiment {
        error_model: error.0,
        errors: vec![error.1],
        seeds: FIRST_SEED..FIRST_SEED + seeds,
        ..Experiment::new(workload, machine?, policies)
    };
    Ok(experiment.run(|| ())?.rows().to_vec())
}

fn label((workload, machine, Error(model, error)): Case) -> String {
    let workload = workload.rsplit('/').next().unwrap_or(workload);
    let error = if error == 0.0 { "none".into() } else { format!("{model} {error}") };
    format!("| `{workload}` | {machine} | {error} |")
}

fn excess(row: &Row) -> String {
    format!("{:.1}%", 100.0 * row.excess().mean)
}
