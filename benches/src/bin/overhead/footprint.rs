//! What tasks cost while they wait, and a runtime while it has none.

use std::process::Command;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use hetra_benches::output_of;
use rustix::time::{ClockId, clock_gettime};

use crate::{CELLS, Pattern, WORKERS, on_cores};

const COUNTS: [usize; 3] = [10_000, 100_000, 1_000_000];

#[derive(Args)]
pub(crate) struct Options {
    /// Measures this case alone
    #[arg(requires = "tasks")]
    pattern: Option<Pattern>,
    tasks: Option<usize>,
}

pub(crate) fn measure(options: &Options) -> Result<()> {
    if let Some((pattern, tasks)) = options.pattern.zip(options.tasks) {
        return print_pending(pattern, tasks);
    }
    println!("Bytes and nanoseconds a task, when all are submitted before any ends\n");
    println!("| Pattern | {} |\n|---|---|---|---|", COUNTS.map(|it| it.to_string()).join(" | "));
    for pattern in Pattern::ALL {
        print!("| `{}` |", pattern.name());
        for tasks in COUNTS {
            // A new process has no freed memory to use again.
            let mut case = Command::new(std::env::current_exe()?);
            case.args(["footprint", pattern.name(), &tasks.to_string()]);
            print!(" {} |", String::from_utf8(output_of(&mut case)?)?.trim());
        }
        println!();
    }
    print_idle()
}

fn print_pending(pattern: Pattern, tasks: usize) -> Result<()> {
    let (runtime, gate) = (on_cores(WORKERS)?.build()?, Arc::new(RwLock::new(())));
    // This loads the program's own pages, and makes the tasks seem worth ranking, which takes memory.
    pattern.submit(&runtime, 2 * CELLS, CELLS, || std::thread::sleep(Duration::from_micros(100)));
    runtime.wait_until_idle()?;
    let (closed, passed) = (gate.write(), gate.clone());
    let (before, start) = (peak_bytes()?, Instant::now());
    pattern.submit(&runtime, tasks, CELLS, move || drop(passed.read()));
    drop(closed);
    runtime.wait_until_idle()?;
    let time = start.elapsed().as_nanos() as usize;
    println!("{} B, {} ns", (peak_bytes()? - before) / tasks, time / tasks);
    Ok(())
}

fn print_idle() -> Result<()> {
    let runtime = on_cores(WORKERS)?.build()?;
    Pattern::Indep.submit(&runtime, COUNTS[1], CELLS, || ());
    runtime.wait_until_idle()?;
    // Each thread wakes once, after a second, to give memory back.
    std::thread::sleep(Duration::from_millis(1500));
    let of_other_threads =
        || clock_gettime(ClockId::ProcessCPUTime) - clock_gettime(ClockId::ThreadCPUTime);
    let before = of_other_threads();
    std::thread::sleep(Duration::from_secs(1));
    // The two clocks are read a moment apart, so the difference can be just below zero.
    let used = Duration::try_from(of_other_threads() - before).unwrap_or_default();
    println!(
        "\nIn an idle second the runtime's threads ran for {:.2} ms.",
        used.as_secs_f64() * 1e3
    );
    Ok(())
}

/// The most memory that the process has had resident.
fn peak_bytes() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(line.context("no VmHWM in /proc/self/status")?.trim().parse::<usize>()? * 1024)
}
