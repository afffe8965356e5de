//! Writes a synthetic slide that is tissue all over.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Parser;
use hetra_workloads::image::Dimensions;
use hetra_workloads::synthetic::SyntheticSlide;

#[derive(Parser)]
struct Args {
    /// The TIFF file to write
    path: PathBuf,
    /// In pixels
    width: NonZeroUsize,
    /// In pixels
    height: NonZeroUsize,
}

fn main() -> anyhow::Result<()> {
    let Args { path, width, height } = Args::parse();
    let size = Dimensions::new(width.get(), height.get());
    Ok(SyntheticSlide { dense: true, ..SyntheticSlide::new(size, 1) }.write(path)?)
}
