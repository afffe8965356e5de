//! What a task costs: in time beside StarPU and Taskflow, in memory, and in workers kept waiting.

mod footprint;
mod pattern;
mod peers;
mod utilisation;

use std::time::Instant;

use anyhow::Result;
use clap::{Args, Parser, value_parser};
use hetra::{Builder, Runtime};
use pattern::Pattern;

/// The workers and the stencil's cells in the comparison with the peers.
const WORKERS: usize = 2;
const CELLS: usize = 16;

/// With no command, runs `peers`, `footprint` and `utilisation`
#[derive(Parser)]
enum Mode {
    /// Wall nanoseconds for each empty task, when none reads another's result
    Indep(Count),
    /// The same when each reads the result of the one before
    Chain(Count),
    /// The same on a ring of 16 cells, where each reads three results of the step before
    Stencil(Count),
    /// Those three in turn with StarPU and Taskflow
    Peers(peers::Options),
    /// The bytes and time of a task that has to wait, and an idle runtime's use of the CPU
    Footprint(footprint::Options),
    /// How busy workers are, and how long the lock is held, by the length of the tasks
    Utilisation(utilisation::Options),
}

#[derive(Args)]
struct Count {
    #[arg(value_parser = value_parser!(u32).range(1..))]
    tasks: u32,
}

fn main() -> Result<()> {
    if std::env::args_os().len() > 1 {
        return run(Mode::parse());
    }
    for name in ["peers", "footprint", "utilisation"] {
        run(Mode::parse_from(["overhead", name]))?;
        println!();
    }
    Ok(())
}

fn run(mode: Mode) -> Result<()> {
    match mode {
        Mode::Indep(count) => print_time_per_task(Pattern::Indep, count),
        Mode::Chain(count) => print_time_per_task(Pattern::Chain, count),
        Mode::Stencil(count) => print_time_per_task(Pattern::Stencil, count),
        Mode::Peers(options) => peers::compare(&options),
        Mode::Footprint(options) => footprint::measure(&options),
        Mode::Utilisation(options) => utilisation::measure(&options),
    }
}

/// Submits through the public API, under the default policy.
fn print_time_per_task(pattern: Pattern, Count { tasks }: Count) -> Result<()> {
    let runtime = on_cores(WORKERS)?.build()?;
    let start = Instant::now();
    pattern.submit(&runtime, tasks as usize, CELLS, || ());
    runtime.wait_until_idle()?;
    println!("{:.0}", start.elapsed().as_nanos() as f64 / f64::from(tasks));
    Ok(())
}

fn on_cores(workers: usize) -> Result<Builder> {
    Ok(Runtime::builder().devices(format!("cpu:{workers}").parse()?))
}
