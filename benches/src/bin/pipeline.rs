//! `hetra run` beside a pipeline of OpenCV and DIPlib, on a dense mosaic.
//!
//! Hetra is timed as a whole process, from start to exit, with decoding and writing. The peer counts
//! its own CPU time for decoding and analysis, without Python's start or any output.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use hetra::devices::Topology;
use hetra_benches::{Spread, output_of, peer_script};
use serde_json::Value;

#[derive(Parser)]
struct Args {
    /// TIFF images of tissue to build the mosaic from
    #[arg(required = true)]
    images: Vec<PathBuf>,
    /// The mosaic's size
    #[arg(long, default_value = "8192x4096")]
    size: String,
    /// The side of the images' pixels in microns
    #[arg(long, default_value = "0.25")]
    mpp: String,
    /// How many times each side runs, in alternation
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

#[derive(Clone, Copy)]
struct Run {
    seconds: f64,
    objects: u64,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let slide = scratch.path().join("mosaic.tif");
    let [python, script] = peer_script("make_slide.py")?;
    let mut make = Command::new(python);
    make.arg(script)
        .arg(&slide)
        .args(&args.images)
        .args(["--size", &args.size, "--mpp", &args.mpp]);
    output_of(&mut make)?;

    let cores = Topology::detect().place(1, &[]).cpu_workers.remove(0).cpus;
    let (one, two) = (&cores[..1], &cores[..cores.len().min(2)]);
    let round = |_| Ok([peer(one, &slide, &args.mpp)?, hetra(one, &slide)?, hetra(two, &slide)?]);
    let rounds = (0..args.rounds).map(round).collect::<Result<Vec<_>>>()?;

    let sides =
        ["OpenCV + DIPlib, 1 core", "Hetra, 1 core", &format!("Hetra, {} cores", two.len())];
    for (side, name) in sides.iter().enumerate() {
        let seconds: Spread = rounds.iter().map(|round| round[side].seconds).collect();
        println!("{name:<26}{seconds:.3} s, {} objects", rounds[0][side].objects);
    }
    let ratio = |slow: usize, fast: usize| -> Spread {
        rounds.iter().map(|round| round[slow].seconds / round[fast].seconds).collect()
    };
    println!("{:<26}{:.1} times", "Hetra over the peer", ratio(0, 1));
    println!("{:<26}{:.2} times", "All its cores over one", ratio(1, 2));
    Ok(())
}

fn pinned_to(cores: &[usize]) -> Command {
    let mut command = Command::new("taskset");
    command.arg("-c").arg(cores.iter().map(usize::to_string).collect::<Vec<_>>().join(","));
    command
}

fn peer(cores: &[usize], slide: &Path, mpp: &str) -> Result<Run> {
    let mut command = pinned_to(cores);
    command.args(peer_script("peer_pipeline.py")?).arg(slide).args(["--mpp", mpp]);
    let result: Value = serde_json::from_slice(&output_of(&mut command)?)?;
    let seconds = result["cpu_seconds"].as_f64().context("the peer gave no time")?;
    Ok(Run { seconds, objects: result["objects"].as_u64().context("the peer gave no count")? })
}

fn hetra(cores: &[usize], slide: &Path) -> Result<Run> {
    let out = tempfile::tempdir()?;
    let mut command = pinned_to(cores);
    command.arg(std::env::current_exe()?.with_file_name("hetra")).arg("run").arg(slide);
    command.args(["--json", "--devices", &format!("cpu:{}", cores.len()), "--out"]).arg(out.path());
    let started = Instant::now();
    let output = output_of(&mut command)?;
    let seconds = started.elapsed().as_secs_f64();
    let records: Value = serde_json::from_slice(&output)?;
    Ok(Run { seconds, objects: records[0]["objects"].as_u64().context("Hetra gave no count")? })
}
