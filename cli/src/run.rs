//! `hetra run`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use hetra::Trace;
use hetra_workloads::analysis::{AnalysisError, Outcome};

use crate::options::{AnalysisOptions, RuntimeOptions};
use crate::{logging, print, progress, summary};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Slides or images
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to put the results, in a folder for each input
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
}

/// The flags of every command that analyses slides here.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// Print an array of each finished input's run.json in place of the summary
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    analysis: AnalysisOptions,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

pub(crate) fn main(Args { inputs, out, options }: Args) -> Result<ExitCode> {
    let finished = analyse(&inputs, &out, &options)?;
    Ok(if finished.len() == inputs.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Analyses and reports each input, and returns those that finished. A bad slide fails alone.
pub(crate) fn analyse(inputs: &[PathBuf], out: &Path, options: &Options) -> Result<Vec<Outcome>> {
    let analysis = options.analysis.analysis()?;
    let runtime = options.runtime.start()?;
    let trace_file = options.runtime.trace_file()?;
    let (mut finished, mut trace) = (Vec::new(), Trace::default());
    for input in inputs {
        let outcome = analysis.run(&runtime, input, out, progress::for_slide(input));
        match outcome {
            Ok(mut outcome) => {
                outcome.trace.take().into_iter().for_each(|part| trace.append(part));
                if !options.json {
                    print(&summary::of(input, &outcome))?;
                }
                finished.push(outcome);
            }
            // Whether a length fits depends on the slide's pixel size, so say which slide it was.
            Err(error @ AnalysisError::Recipe(_)) => {
                logging::error(&format!("{}: {error}", input.display()));
            }
            Err(error) => logging::error(&error.to_string()),
        }
    }
    if let Some(file) = trace_file.filter(|_| !finished.is_empty()) {
        file.write(&serde_json::to_vec(&trace)?)?;
    }
    if options.json {
        let records: Vec<_> = finished.iter().map(|outcome| &outcome.record).collect();
        print(&serde_json::to_string_pretty(&records)?)?;
    }
    Ok(finished)
}
