//! Each operation beside the fastest library that has it, on tissue and on worst cases.
//!
//! Both sides run on the same core, in alternation, and count their CPU time.

mod contest;

use std::hint::black_box;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use hetra::{Operation, Runtime};
use hetra_benches::tissue::Tissue;
use hetra_benches::{Spread, output_of, peer_script};
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use self::contest::{Outcome, outcomes, seconds_of};

const CASES: [&str; 6] = ["dense", "sparse", "noise", "spiral", "blob", "tiny"];

#[derive(Clone, Parser)]
struct Args {
    #[command(flatten)]
    tissue: Tissue,
    /// The cases to run. The others are compared with the first
    #[arg(long, value_parser = CASES, value_delimiter = ',', default_values = CASES)]
    cases: Vec<String>,
    /// The side of the tile in pixels, a multiple of 64
    #[arg(long, default_value_t = 2048, value_parser = value_parser!(u16).range(64..=8192))]
    side: u16,
}

fn main() -> Result<()> {
    let args = Args::parse();
    ensure!(args.side % 64 == 0, "the side must be a multiple of 64");
    // Only inside a task do buffers come from the pool, as they do in a run.
    let benchmark = Operation::fallible("benchmark", move || args.run());
    let runtime = Runtime::builder().devices("cpu:1".parse()?).build()?;
    runtime.submit(&benchmark, ()).wait()?;
    Ok(())
}

impl Args {
    fn run(&self) -> Result<()> {
        let mut core = CpuSet::new();
        core.set(sched_getcpu());
        sched_setaffinity(None, &core)?;

        let scratch = tempfile::tempdir()?;
        let [python, script] = peer_script("make_cases.py")?;
        let mut draw = Command::new(python);
        draw.arg(script).arg(scratch.path()).args(self.tissue.images(scratch.path())?);
        output_of(draw.args(["--side", &self.side.to_string()]))?;

        let bandwidth = self.bandwidth();
        println!("Memory is copied at {bandwidth:.1} GB/s, reads and writes together.");
        let mut first = None::<Vec<_>>;
        for case in &self.cases {
            let outcomes =
                outcomes(&scratch.path().join(case), self.side.into(), self.tissue.rounds)
                    .with_context(|| format!("in the case {case}"))?;
            print_table(case, &outcomes, first.as_deref().unwrap_or(&outcomes), bandwidth.median);
            first.get_or_insert(outcomes);
        }
        Ok(())
    }

    /// Of copies that are far larger than any cache.
    fn bandwidth(&self) -> Spread {
        let (from, mut to) = (vec![1u8; 512 << 20], vec![2u8; 512 << 20]);
        let mut copy = || seconds_of(|| black_box(&mut to).copy_from_slice(&from));
        (0..self.tissue.rounds).map(|_| 2e-9 * from.len() as f64 / copy()).collect()
    }
}

fn print_table(case: &str, outcomes: &[Outcome], first: &[Outcome], bandwidth: f64) {
    let line = |[step, time, over_first, share, library, check, ratio]: [&str; 7]| {
        println!("{step:<20}{time:>8}{over_first:>12}{share:>11}  {library:<14}{check:<9}{ratio}");
    };
    println!();
    line([case, "ms", "over first", "bandwidth", "fastest peer", "checked", "times as fast"]);
    for (outcome, first) in outcomes.iter().zip(first) {
        let seconds = outcome.seconds.median;
        line([
            outcome.step,
            &format!("{:.2}", seconds * 1e3),
            &format!("{:.1}", seconds / first.seconds.median),
            &format!("{:.0}%", 100e-9 * outcome.bytes as f64 / seconds / bandwidth),
            &outcome.library,
            if outcome.is_checked { "yes" } else { "no" },
            &format!("{:.1}", outcome.ratio),
        ]);
    }
}
