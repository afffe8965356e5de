//! Runs a pipeline over a whole slide: prepare, tiles, assemble.
//!
//! ```no_run
//! use hetra_workloads::analysis::Analysis;
//! use hetra_workloads::recipe::Recipe;
//!
//! let runtime = hetra::Runtime::builder().build()?;
//! let analysis = Analysis::new(Recipe::built_in("nuclei").unwrap());
//! let outcome = analysis.run(&runtime, "slide.svs", "out", |_| {})?;
//! println!("{} nuclei, in {}", outcome.record.objects, outcome.folder.display());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assemble;
mod commit;
mod error;
mod folder;
mod job;
mod prepare;
mod record;
mod tiles;
mod tiling;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub use error::AnalysisError;
use hetra::{Runtime, Trace};
pub use record::{DeviceRecord, RunRecord, StageRecord, StepRecord, StepUsage};

use crate::catalog::Catalog;
use crate::output::Format;
use crate::recipe::Recipe;
use job::Job;

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The slide is being sampled.
    Preparing,
    /// Tiles are being analysed.
    Tiles {
        /// How many have finished.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// The final files are being written.
    Assembling,
}

/// What a finished run leaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The folder that holds `objects.csv` and `run.json`.
    pub folder: PathBuf,
    /// What `run.json` says.
    pub record: RunRecord,
    /// The timeline, if the runtime records one.
    pub trace: Option<Trace>,
}

/// A pipeline, and the settings with which to apply it to slides.
#[derive(Clone)]
#[must_use]
pub struct Analysis {
    recipe: Recipe,
    catalog: Catalog,
    tile: usize,
    mpp: Option<f64>,
    formats: BTreeSet<Format>,
}

impl Analysis {
    /// The side of a tile, unless another is set. It is a constant, so that the order of rows does
    /// not depend on the machine.
    pub const DEFAULT_TILE: usize = 2048;

    /// The sides that a tile may have, in pixels.
    pub const TILE_SIDES: RangeInclusive<usize> = 64..=12_288;

    /// The pixel sizes that may be set, in microns.
    pub const PIXEL_SIZES: RangeInclusive<f64> = 0.05..=5.0;

    /// Runs `recipe` with the built-in operations, at the pixel size that each file states.
    pub fn new(recipe: Recipe) -> Self {
        Self {
            recipe,
            catalog: Catalog::default(),
            tile: Self::DEFAULT_TILE,
            mpp: None,
            formats: [Format::default()].into(),
        }
    }

    /// Sets the operations that the pipeline can name.
    pub fn catalog(self, catalog: Catalog) -> Self {
        Self { catalog, ..self }
    }

    /// Sets the side of a tile in pixels, without its halo.
    pub fn tile(self, tile: usize) -> Self {
        Self { tile, ..self }
    }

    /// Sets the side of a pixel in microns, whatever the file says.
    pub fn mpp(self, mpp: f64) -> Self {
        Self { mpp: Some(mpp), ..self }
    }

    /// Sets the files to write beside `run.json`.
    pub fn formats(self, formats: impl IntoIterator<Item = Format>) -> Self {
        Self { formats: formats.into_iter().collect(), ..self }
    }

    /// Analyses a slide into a folder under `out` that is named for it.
    ///
    /// The record is made from the runtime's [reports](Runtime::take_report), so nothing else
    /// should use the runtime meanwhile.
    pub fn run(
        &self,
        runtime: &Runtime,
        input: impl AsRef<Path>,
        out: impl AsRef<Path>,
        mut progress: impl FnMut(Progress),
    ) -> Result<Outcome, AnalysisError> {
        let mut job = Job::open(self, runtime, input.as_ref(), out.as_ref())?;
        job.check()?;
        progress(Progress::Preparing);
        job.prepare()?;
        let blocks = job.analyse_tiles(&mut progress)?;
        progress(Progress::Assembling);
        let files = job.assemble(&blocks)?;
        job.commit(files)
    }
}
