//! Wall nanoseconds for each empty task, submitted through the public API and run on two workers
//! under the default policy.

use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use hetra::{Operation, Runtime};

const CELLS: usize = 16;

#[derive(Clone, Copy, ValueEnum)]
enum Pattern {
    /// No task reads another's result
    Indep,
    /// Each task reads the result of the one before
    Chain,
    /// A ring of 16 cells, in which each task reads three results of the step before
    Stencil,
}

#[derive(Parser)]
struct Args {
    pattern: Pattern,
    /// The number of tasks
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    tasks: u32,
}

fn main() -> Result<()> {
    let Args { pattern, tasks } = Args::parse();
    let runtime = Runtime::builder().devices("cpu:2".parse()?).build()?;
    let start = Instant::now();
    match pattern {
        Pattern::Indep => {
            let empty = Operation::new("empty", || ());
            (0..tasks).for_each(|_| drop(runtime.submit(&empty, ())));
        }
        Pattern::Chain => {
            let empty = Operation::new("empty", |(): &()| ());
            drop((0..tasks).fold(runtime.value(()), |last, _| runtime.submit(&empty, &last)));
        }
        Pattern::Stencil => {
            let empty = Operation::new("empty", |(): &(), (): &(), (): &()| ());
            let mut cells = Vec::from([(); CELLS].map(|()| runtime.value(())));
            for done in (0..tasks as usize).step_by(CELLS) {
                let cell = |position: usize| &cells[position % CELLS];
                let step = |i| runtime.submit(&empty, (cell(i + CELLS - 1), cell(i), cell(i + 1)));
                cells = (0..CELLS.min(tasks as usize - done)).map(step).collect();
            }
        }
    }
    runtime.wait_until_idle()?;
    println!("{:.0}", start.elapsed().as_nanos() as f64 / f64::from(tasks));
    Ok(())
}
