//! The share of the workers' time that goes to tasks of a known length, which spin.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, value_parser};
use hetra_benches::Spread;

use crate::{Pattern, on_cores};

/// The work that each worker gets in a run.
const WORK: Duration = Duration::from_millis(100);
const CELLS_PER_WORKER: usize = 8;

#[derive(Args)]
pub(crate) struct Options {
    /// Numbers of workers [default: one for each core]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    workers: Vec<NonZeroUsize>,
    /// Lengths of task, in microseconds
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "1,2,5,10,20,50,100,200", value_parser = value_parser!(u64).range(1..))]
    micros: Vec<u64>,
    /// How many times each case runs
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub(crate) fn measure(options: &Options) -> Result<()> {
    let cores = [std::thread::available_parallelism()?];
    println!(
        "| Workers | Task, µs | `indep`, % busy | Lock held, ns a task | `stencil`, % busy | Lock held, ns a task |"
    );
    println!("|---|---|---|---|---|---|");
    for workers in if options.workers.is_empty() { &cores[..] } else { &options.workers } {
        for &micros in &options.micros {
            print!("| {workers} | {micros} |");
            for pattern in [Pattern::Indep, Pattern::Stencil] {
                let case =
                    Case { pattern, workers: workers.get(), length: Duration::from_micros(micros) };
                // Timing the lock makes it slower, so that has runs of its own.
                let busy = (0..options.rounds).map(|_| Ok(100.0 * case.run(false)?.0));
                let busy = busy.collect::<Result<Spread>>()?;
                let held = (0..options.rounds).map(|_| Ok(case.run(true)?.1));
                print!(" {busy:.0} | {:.0} |", held.collect::<Result<Spread>>()?);
            }
            println!();
        }
    }
    Ok(())
}

struct Case {
    pattern: Pattern,
    workers: usize,
    length: Duration,
}

impl Case {
    /// The workers' utilisation, and the nanoseconds for which any thread held the lock, a task.
    fn run(&self, time_lock: bool) -> Result<(f64, f64)> {
        let Self { pattern, workers, length } = *self;
        let runtime = on_cores(workers)?.time_lock(time_lock).build()?;
        let each = WORK.div_duration_f64(length).ceil();
        let (tasks, start) = (each as usize * workers, Instant::now());
        pattern.submit(&runtime, tasks, CELLS_PER_WORKER * workers, move || {
            let start = Instant::now();
            while start.elapsed() < length {}
        });
        runtime.wait_until_idle()?;
        let busy = each * length.div_duration_f64(start.elapsed());
        let held = runtime.take_report().lock_held.unwrap_or_default();
        Ok((busy, held.as_nanos() as f64 / tasks as f64))
    }
}
