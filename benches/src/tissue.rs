//! The images that the slides of the benchmarks are made from.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use hetra_workloads::image::Dimensions;
use hetra_workloads::synthetic::SyntheticSlide;

use crate::{output_of, peer_script};

/// The side of the images' pixels in microns, as in a 40x scan.
pub const MPP: &str = "0.25";

/// Chooses the tissue, and how often each side is timed on it.
#[derive(Clone, clap::Args)]
pub struct Tissue {
    /// TIFF images of dense tissue, about 1000 x 1000 pixels of 0.25 µm [default: those in
    /// $HETRA_TEST_DATA/monuseg/test, or else synthetic ones]
    images: Vec<PathBuf>,
    /// How many times each side runs, in alternation
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,
}

impl Tissue {
    /// The images, of which any that are made up are written in `scratch`. Says which they are.
    pub fn images(&self, scratch: &Path) -> Result<Vec<PathBuf>> {
        let (kind, images) = match std::env::var_os("HETRA_TEST_DATA") {
            _ if !self.images.is_empty() => ("given", self.images.clone()),
            Some(data) => ("MoNuSeg", tiffs_in(&Path::new(&data).join("monuseg/test"))?),
            None => {
                ("synthetic", (1..=7).map(|seed| made_up(scratch, seed)).collect::<Result<_>>()?)
            }
        };
        println!("Tissue: {} {kind} images", images.len());
        Ok(images)
    }
}

fn made_up(folder: &Path, seed: u64) -> Result<PathBuf> {
    let path = folder.join(format!("tissue-{seed}.tif"));
    let slide = SyntheticSlide::new(Dimensions::new(1000, 1000), seed);
    SyntheticSlide { dense: true, microns_per_pixel: MPP.parse()?, ..slide }.write(&path)?;
    Ok(path)
}

fn tiffs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = files_in(folder)?;
    files.retain(|path| path.extension() == Some(OsStr::new("tif")));
    Ok(files)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Writes a JPEG-tiled mosaic of the images in `scratch`, of a size such as `8192x4096`.
pub fn mosaic(images: &[PathBuf], size: &str, scratch: &Path) -> Result<PathBuf> {
    let (slide, [python, script]) = (scratch.join("mosaic.tif"), peer_script("make_slide.py")?);
    let flags = ["--size", size, "--mpp", MPP];
    output_of(Command::new(python).arg(script).arg(&slide).args(images).args(flags))?;
    Ok(slide)
}

/// Writes the `codecs` or the `hard` slides of `make_inputs.py` in a folder beside `slide`.
pub fn variants(kind: &str, slide: &Path) -> Result<Vec<PathBuf>> {
    let (folder, [python, script]) = (slide.with_file_name(kind), peer_script("make_inputs.py")?);
    std::fs::create_dir(&folder)?;
    output_of(Command::new(python).arg(script).arg(kind).arg(&folder).arg("--like").arg(slide))?;
    files_in(&folder)
}
