//! Each reader and each writer beside its fastest peer, on one thread.
//!
//! A reader opens a file and decodes all of it into fresh memory, and is timed by its CPU time. A
//! writer is timed by the clock until the kernel has its file. Hetra's starts from the saved tiles, which
//! it must also load and check; the peers start from tables, outlines and pixels that are in memory.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use hetra::{BoxError, Operation, Runtime};
use hetra_benches::contest::Peers;
use hetra_benches::process::hetra;
use hetra_benches::tissue::{Tissue, mosaic, variants};
use hetra_workloads::analysis::StageRecord;
use hetra_workloads::output::Format;
use hetra_workloads::slide::Slide;
use rustix::time::{ClockId, clock_gettime};

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    tissue: Tissue,
    /// The size of the slide
    #[arg(long, default_value = "4096x4096")]
    size: String,
}

fn main() -> Result<()> {
    let (Args { tissue, size }, scratch) = (Args::parse(), tempfile::tempdir()?);
    let slide = mosaic(&tissue.images(scratch.path())?, &size, scratch.path())?;

    println!("\nReaders");
    let mut peers = Peers::start("peer_readers.py")?;
    for file in variants("codecs", &slide)? {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        peers.compare(&name, &file, tissue.rounds, || read(file.clone()))?;
    }

    println!("\nWriters");
    let mut peers = Peers::start("peer_writers.py")?;
    let all = Vec::from_iter(Format::ALL.iter().map(|format| format.name())).join(",");
    let sample = hetra(1, &slide, &["--format", &all])?;
    for &format in Format::ALL {
        let file = sample.out.path().join("mosaic").join(format.file_name());
        peers.compare(format.name(), &file, tissue.rounds, || write(&slide, format))?;
    }
    Ok(())
}

/// Reads in a task, as a run does.
fn read(file: PathBuf) -> Result<f64> {
    let read = move || -> Result<f64, BoxError> {
        let start = clock_gettime(ClockId::ThreadCPUTime);
        let slide = Slide::open(&file)?;
        let _pixels = slide.read(slide.dimensions().into())?;
        let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
        Ok(std::time::Duration::try_from(spent)?.as_secs_f64())
    };
    let runtime = Runtime::builder().devices("cpu:1".parse()?).build()?;
    Ok(*runtime.submit(&Operation::fallible("read", read), ()).wait()?)
}

fn write(slide: &Path, format: Format) -> Result<f64> {
    // With no memory to spare, a file is written after the tiles and not beside them.
    let flags = ["--format", format.name(), "--tile", "1024", "--memory", "160MiB"];
    let run = hetra(1, slide, &flags)?;
    let is_own = |stage: &&StageRecord| stage.name == "assemble" && stage.steps[0].name != "report";
    let stages = run.records[0].stages.iter().filter(is_own);
    let seconds: f64 = stages.clone().map(|stage| stage.seconds).sum();
    let tasks = stages.flat_map(|stage| stage.steps[0].devices.values());
    ensure!(seconds >= tasks.map(|usage| usage.seconds).sum(), "the tiles hid some of the writing");
    Ok(seconds)
}
