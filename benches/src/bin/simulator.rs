//! The simulator's speed on one core, and `heft-static` beside the HEFT of SAGA.
//!
//! Both sides count CPU time, without building the graph. Hetra's includes submitting every task
//! and simulating the run; SAGA's is the planning alone.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use hetra::policy;
use hetra_benches::{Spread, output_of, peer_script};
use hetra_sim::{
    Device, DeviceMemory, Estimates, Link, Machine, Role, Scenario, Site, Source, seconds,
};
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

const SIZES: [usize; 3] = [10_000, 100_000, 1_000_000];

/// SAGA gives a processor one speed for all tasks, and every pair a link.
const SPEEDS: [f64; 8] = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 4.0, 8.0];
const BYTES_PER_SECOND: f64 = 1e8;

#[derive(Parser)]
struct Args {
    /// A Python, 3.12 or later, that has the package anrg-saga
    #[arg(long, value_name = "PATH")]
    saga_python: Option<PathBuf>,
    /// The policies to time [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    policy: Vec<String>,
    /// How many times each case runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let policies = if args.policy.is_empty() { policy::names() } else { args.policy };
    let machine = Machine::load("cpu-gpu-mic")?;
    println!("Millions of tasks a second on cpu-gpu-mic, for {SIZES:?} tasks");
    for (family, key, tasks_each) in
        [("pipeline", "tiles", 10), ("layered", "tasks", 1), ("independent", "tasks", 1)]
    {
        let sources =
            SIZES.map(|tasks| Source::load(&format!("{family}:{key}={}", tasks / tasks_each)));
        let sources = sources.into_iter().collect::<Result<Vec<_>, _>>()?;
        let workloads: Vec<_> = sources.iter().map(|source| source.workload(0)).collect();
        for name in &policies {
            print!("{family:<12}{name:<12}");
            for (workload, tasks) in workloads.iter().zip(SIZES) {
                let scenario = Scenario::new(workload, &machine, 0)?;
                let rates =
                    (0..args.rounds).map(|_| Ok(tasks as f64 / time(&scenario, name)?.0 / 1e6));
                print!("  {:.2}", rates.collect::<Result<Spread>>()?);
            }
            println!();
        }
    }
    match args.saga_python {
        Some(python) => beside_saga(&python, args.rounds)?,
        None => println!("Pass --saga-python to compare heft-static with SAGA."),
    }
    Ok(())
}

/// The CPU time of one run with learning, and its makespan, both in seconds.
fn time(scenario: &Scenario, policy: &str) -> Result<(f64, f64)> {
    let (policy, estimates) =
        (policy::by_name(policy)?, Estimates { learning: true, ..Estimates::EXACT });
    let start = clock_gettime(ClockId::ThreadCPUTime);
    let outcome = scenario.run(policy, estimates)?;
    let time = std::time::Duration::try_from(clock_gettime(ClockId::ThreadCPUTime) - start)?;
    Ok((time.as_secs_f64(), seconds(outcome.makespan)))
}

fn beside_saga(python: &Path, rounds: u32) -> Result<()> {
    let link = Link { latency: 0, bytes_per_second: BYTES_PER_SECOND };
    let devices = SPEEDS.map(|speed| Device {
        speedup: [speed; 2],
        memory: Some(DeviceMemory { bytes: None, link, shared: false }),
        ..Device::new("processor", Role::Cpu, 1)
    });
    let machine = Machine { direct_links: true, ..Machine::new("textbook", devices.into()) };
    let source = Source::load("layered:tasks=10000")?;
    let workload = source.workload(0);
    let (scenario, graph) = (Scenario::new(&workload, &machine, 0)?, &workload.stages[0].graph);

    let tasks = 0..graph.tasks().len();
    let cost = |index| scenario.true_time(Site { index, ..Site::default() }, 0).map(seconds);
    let edges = tasks.clone().flat_map(|task| {
        let inputs = graph.inputs(task).iter().map(|&input| graph.values()[input]);
        inputs.map(move |input| (input.producer, task, input.bytes))
    });
    let problem = json!({
        "speeds": SPEEDS,
        "bytes_per_second": BYTES_PER_SECOND,
        "costs": tasks.map(cost).collect::<Vec<_>>(),
        "edges": edges.collect::<Vec<_>>(),
    });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, problem.to_string())?;
    let [_, script] = peer_script("peer_saga.py")?;
    let printed =
        output_of(Command::new(python).arg(script).arg(file.path()).arg(rounds.to_string()))?;
    let theirs: Vec<(f64, f64)> = serde_json::from_slice(&printed)?;
    let ours = (0..rounds).map(|_| time(&scenario, "heft-static")).collect::<Result<Vec<_>>>()?;

    println!("\nHEFT on {} and {} processors", workload.name, SPEEDS.len());
    let [saga, hetra] = [("SAGA", theirs), ("Hetra", ours)].map(|(name, runs)| {
        let time: Spread = runs.iter().map(|run| run.0).collect();
        println!("{name:<8}{time:.4} s of CPU, makespan {:.2} s", runs[0].1);
        (time.median, runs[0].1)
    });
    println!(
        "{:.0}x as fast, makespan {:+.2}%",
        saga.0 / hetra.0,
        100.0 * (hetra.1 / saga.1 - 1.0)
    );
    Ok(())
}
