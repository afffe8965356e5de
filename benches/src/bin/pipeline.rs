//! `hetra run` beside a pipeline of OpenCV and DIPlib, on a dense mosaic.
//!
//! Hetra is timed as a whole process, from start to exit, with decoding and writing. The peer counts
//! its own CPU time for decoding and analysis, without Python's start or any output.

use anyhow::Result;
use clap::Parser;
use hetra_benches::Spread;
use hetra_benches::process::{hetra, peer};
use hetra_benches::tissue::{Tissue, mosaic};

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    tissue: Tissue,
    /// The mosaic's size
    #[arg(long, default_value = "8192x4096")]
    size: String,
}

fn main() -> Result<()> {
    let (Args { tissue, size }, scratch) = (Args::parse(), tempfile::tempdir()?);
    let slide = mosaic(&tissue.images(scratch.path())?, &size, scratch.path())?;
    let own = || hetra(1, &slide, &[]).map(|run| (run.seconds, run.records[0].objects));
    let rounds = (0..tissue.rounds).map(|_| Ok([peer(&slide)?, own()?]));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    for (side, name) in ["OpenCV + DIPlib, 1 core", "Hetra, 1 core"].iter().enumerate() {
        let seconds: Spread = rounds.iter().map(|round| round[side].0).collect();
        println!("{name:<26}{seconds:.3} s, {} objects", rounds[0][side].1);
    }
    let ratio: Spread = rounds.iter().map(|[peer, own]| peer.0 / own.0).collect();
    println!("{:<26}{ratio:.1} times", "Hetra over the peer");
    Ok(())
}
