//! Two nodes of one core beside twice one core of `hetra run`, and what one broker can carry.
//!
//! Each side is timed as a whole process, `hetra run` or `hetra submit --wait`, so preparation and
//! assembly count. The nodes are up already. The broker and the submitter share the nodes' cores.

#[path = "../../../../cli/tests/cluster/nats.rs"]
mod nats;
mod saturation;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hetra::devices::Topology;
use hetra_benches::{Spread, output_of};
use hetra_workloads::image::Dimensions;
use hetra_workloads::synthetic::SyntheticSlide;
use nats::Process;
use serde_json::Value;

const SMALL_IMAGES: u64 = 200;

#[derive(Parser)]
struct Args {
    /// Which measurements to make
    #[arg(value_enum, default_values = ["large", "small", "broker"])]
    parts: Vec<Part>,
    /// The large slide's side in pixels
    #[arg(long, default_value_t = 24_576)]
    large: usize,
    /// Each small image's side in pixels
    #[arg(long, default_value_t = 1000)]
    small: usize,
    /// How many times each side runs, in alternation
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Keep the slides in this folder, and use those that are there
    #[arg(long, value_name = "DIR")]
    slides: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Large,
    Small,
    Broker,
}

fn main() -> Result<()> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let cores = Topology::detect().place(1, &[]).cpu_workers.remove(0).cpus;
    let cores = *cores.first_chunk().context("this needs two cores")?;
    let slides = args.slides.as_deref().unwrap_or(scratch.path());
    for part in &args.parts {
        match part {
            Part::Large => compare(&draw(slides, 1, args.large)?, cores, args.rounds)?,
            Part::Small => compare(&draw(slides, SMALL_IMAGES, args.small)?, cores, args.rounds)?,
            Part::Broker => saturation::measure(cores)?,
        }
    }
    Ok(())
}

/// A folder of slides that are tissue all over.
fn draw(parent: &Path, count: u64, side: usize) -> Result<PathBuf> {
    let folder = parent.join(format!("{count} of {side} x {side}"));
    std::fs::create_dir_all(&folder)?;
    for seed in 0..count {
        let path = folder.join(format!("{seed}.tif"));
        if !path.exists() {
            SyntheticSlide {
                dense: true,
                ..SyntheticSlide::new(Dimensions::new(side, side), seed)
            }
            .write(path)?;
        }
    }
    Ok(folder)
}

fn compare(slides: &Path, cores: [usize; 2], rounds: u32) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (broker, port) = nats::start(scratch.path(), None, "http: \"127.0.0.1:-1\"")?;
    pin(&broker, &cores)?;
    let hetra = |cores: &[usize], command: &str| -> Result<Command> {
        let mut hetra = Command::new("taskset");
        hetra.args(["-c", &list(cores)]).arg(std::env::current_exe()?.with_file_name("hetra"));
        hetra.arg(command).env("NATS_URL", format!("nats://127.0.0.1:{port}"));
        Ok(hetra)
    };
    let node = |core| -> Result<Process> {
        let mut node = hetra(&[core], "node")?;
        node.args(["--devices", "cpu:1", "--root"]).arg(slides).arg("--root").arg(scratch.path());
        Ok(Process(node.env("HETRA_LOG", "warn").spawn()?))
    };
    let _nodes = [node(cores[0])?, node(cores[1])?];
    let analyse = |cores: &[usize], command: &str, flag: &str| -> Result<f64> {
        let out = tempfile::tempdir_in(&scratch)?;
        let mut command = hetra(cores, command)?;
        command.arg(flag).arg(slides).arg("--out").arg(out.path());
        let began = Instant::now();
        ensure!(
            command.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success(),
            "{command:?} failed"
        );
        Ok(began.elapsed().as_secs_f64())
    };
    let run = |core| analyse(&[core], "run", "--devices=cpu:1");
    let mut messages = Vec::new();
    let mut round = || -> Result<[f64; 3]> {
        let alone = run(cores[0])?;
        // What the machine itself loses when both cores are busy.
        let side_by_side = std::thread::scope(|scope| {
            let other = scope.spawn(|| run(cores[1]));
            anyhow::Ok((run(cores[0])? + other.join().expect("it does not panic")?) / 2.0)
        })?;
        let before = messages_so_far(scratch.path(), &broker)?;
        let cluster = analyse(&cores, "submit", "--wait")?;
        messages.push(messages_so_far(scratch.path(), &broker)? - before);
        Ok([alone, side_by_side, cluster])
    };
    let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;

    println!("{}", slides.file_name().unwrap_or_default().display());
    let spread = |of: fn(&[f64; 3]) -> f64| Spread::from_iter(rounds.iter().map(of));
    println!("  hetra run, 1 core           {:.2} s", spread(|times| times[0]));
    println!("  2 nodes of 1 core           {:.2} s", spread(|times| times[2]));
    println!("  Efficiency                  {:.1} %", spread(|times| 50.0 * times[0] / times[2]));
    println!("  That of 2 separate runs     {:.1} %", spread(|times| 100.0 * times[0] / times[1]));
    println!("  Broker messages, in and out {:.0}", Spread::from_iter(messages));
    Ok(())
}

fn list(cores: &[usize]) -> String {
    Vec::from_iter(cores.iter().map(usize::to_string)).join(",")
}

fn pin(process: &Process, cores: &[usize]) -> Result<()> {
    let id = process.0.id().to_string();
    output_of(Command::new("taskset").args(["-a", "-c", "-p", &list(cores), &id])).map(drop)
}

/// What all the clients of a broker have sent and received, by its own count.
fn messages_so_far(folder: &Path, broker: &Process) -> Result<f64> {
    // A client that has just left is for a moment neither open nor closed.
    std::thread::sleep(Duration::from_millis(50));
    let ports: Value = serde_json::from_slice(&std::fs::read(nats::ports_file(folder, broker))?)?;
    let monitor = ports["monitoring"][0].as_str().context("the broker has no monitor")?;
    let (mut stream, mut answer) =
        (TcpStream::connect(monitor.trim_start_matches("http://"))?, String::new());
    write!(stream, "GET /connz?state=all HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    let body: Value = serde_json::from_str(answer.split_once("\r\n\r\n").context("no body")?.1)?;
    let clients = body["connections"].as_array().context("no connections")?;
    Ok(clients
        .iter()
        .flat_map(|one| [&one["in_msgs"], &one["out_msgs"]])
        .filter_map(Value::as_f64)
        .sum())
}
