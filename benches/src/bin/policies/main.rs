//! `adaptive` beside its rivals: in the simulator, without each of its parts, and on real threads.

mod real;
mod simulated;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// The excess over the lower bound, beside the best rival's
    Rivals,
    /// The same with one part of the policy switched off at a time
    Ablation,
    /// Real threads, one of which turns four times slower
    SlowWorker,
    /// Real threads, with and without a very slow device on opencl:0
    SlowDevice,
}

#[derive(Parser)]
struct Args {
    /// What to measure
    #[arg(default_value = "rivals")]
    tables: Vec<Table>,
    /// How many seeds each simulated case has
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    seeds: u64,
    /// A folder of recorded workflows (.json and .xml) to add to the simulated cases
    #[arg(long, value_name = "FOLDER")]
    workflows: Option<PathBuf>,
    /// How many times each real case runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

fn main() -> Result<()> {
    let args = Args::parse();
    for table in args.tables {
        match table {
            Table::Rivals => simulated::rivals(args.seeds, args.workflows.as_deref())?,
            Table::Ablation => simulated::ablation(args.seeds)?,
            Table::SlowWorker => real::slow_worker(args.rounds)?,
            Table::SlowDevice => real::slow_device(args.rounds)?,
        }
    }
    Ok(())
}
