//! Hetra, Taskflow and StarPU in turn, each in a process of its own.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::{Args, value_parser};
use hetra_benches::{Spread, output_of};

use crate::{Pattern, WORKERS};

#[derive(Args)]
pub(crate) struct Options {
    /// The tasks in each run
    #[arg(long, default_value_t = 200_000, value_parser = value_parser!(u32).range(1..))]
    tasks: u32,
    /// How many times each side runs
    #[arg(long, default_value_t = 9, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

pub(crate) fn compare(options: &Options) -> Result<()> {
    let ours = std::env::current_exe()?;
    let folder = ours.with_file_name("overhead-peers");
    let build = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers/build-overhead");
    output_of(Command::new(build).arg(&folder))?;
    let [taskflow, starpu] = ["taskflow", "starpu"].map(|name| folder.join(name));

    // Hetra keeps its workers but runs such tasks on one, so the peers are tried with one too.
    for (workers, title) in [(WORKERS, "Every side on 2 workers"), (1, "The peers on 1 worker")] {
        println!("{title}\n");
        print_table(
            [(&ours, None), (&taskflow, Some(workers)), (&starpu, Some(workers))],
            &folder,
            options,
        )?;
        println!();
    }
    Ok(())
}

/// A program, and its number of workers if it takes one.
type Side<'a> = (&'a Path, Option<usize>);

fn print_table(sides: [Side; 3], folder: &Path, options: &Options) -> Result<()> {
    println!(
        "| Pattern | Hetra, ns | Taskflow, ns | StarPU `dmda`, ns | Over Taskflow | Over StarPU |"
    );
    println!("|---|---|---|---|---|---|");
    for pattern in Pattern::ALL {
        let time = |&(program, workers): &Side| -> Result<f64> {
            let mut command = Command::new(program);
            command.args([pattern.name(), &options.tasks.to_string()]);
            command.args(workers.map(|workers| workers.to_string()));
            command.env("STARPU_HOME", folder).env("STARPU_SILENT", "1");
            Ok(String::from_utf8(output_of(&mut command)?)?.trim().parse()?)
        };
        let rounds = (0..options.rounds).map(|_| sides.iter().map(time).collect());
        let rounds = rounds.collect::<Result<Vec<Vec<_>>>>()?;
        let [hetra, taskflow, starpu] =
            [0, 1, 2].map(|side| rounds.iter().map(|times| times[side]).collect::<Spread>());
        let [over_taskflow, over_starpu] = [1, 2]
            .map(|peer| rounds.iter().map(|times| times[0] / times[peer]).collect::<Spread>());
        let name = pattern.name();
        println!(
            "| `{name}` | {hetra:.0} | {taskflow:.0} | {starpu:.0} | {over_taskflow:.2} | {over_starpu:.3} |"
        );
    }
    Ok(())
}
