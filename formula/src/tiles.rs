//! One large image through a pipeline, a tile at a time.

use std::ops::Range;

use hetra::{ItemError, Pipeline, Runtime};

use crate::{Dimensions, Image, Stored};

/// Why an image cannot be [run in tiles](Image::run_in_tiles).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TilingError {
    /// No halo is known to make the tiles exact.
    #[error("a step has no bounded reach; state one with `Operation::reach`")]
    Unbounded,
    /// The result does not cover the tile.
    #[error("the pipeline changes the size of a tile")]
    Resized,
    /// A task failed. Tiles are numbered in row order.
    #[error(transparent)]
    Task(#[from] ItemError),
}

/// Where a tile lies along one axis.
#[derive(Clone)]
struct Span {
    core: Range<usize>,
    /// The core and its halo, clipped to the image.
    window: Range<usize>,
}

fn spans(len: usize, side: usize, halo: usize) -> impl Iterator<Item = Span> + Clone {
    (0..len).step_by(side).map(move |start| {
        let end = len.min(start.saturating_add(side));
        Span {
            core: start..end,
            window: start.saturating_sub(halo)..len.min(end.saturating_add(halo)),
        }
    })
}

impl<T: Stored> Image<T> {
    /// What `pipeline` gives for this image, computed in tiles of `side` pixels that the runtime's
    /// devices share. Each has the pipeline's [halo](hetra::Graph::halo), so there are no seams.
    ///
    /// # Panics
    ///
    /// If `side` is 0.
    pub fn run_in_tiles<O: Stored>(
        &self,
        runtime: &Runtime,
        pipeline: &Pipeline<Self, Image<O>>,
        side: usize,
    ) -> Result<Image<O>, TilingError> {
        let halo = pipeline.graph().halo().ok_or(TilingError::Unbounded)?;
        let places = spans(self.height(), side, halo).flat_map(|down| {
            spans(self.width(), side, halo).map(move |across| (across, down.clone()))
        });
        let size =
            |across: &Span, down: &Span| Dimensions::new(across.window.len(), down.window.len());
        let tiles = places.clone().map(|(across, down)| {
            let mut tile = Self::for_overwrite(size(&across, &down));
            for (row, y) in tile.rows_mut().zip(down.window) {
                row.copy_from_slice(&self.row(y)[across.window.clone()]);
            }
            tile
        });

        let mut whole = Image::for_overwrite(self.dimensions());
        for (tile, (across, down)) in runtime.stream(pipeline, tiles).zip(places) {
            let tile = tile?;
            if tile.dimensions() != size(&across, &down) {
                return Err(TilingError::Resized);
            }
            for y in down.core {
                let row =
                    &tile.row(y - down.window.start)[across.core.start - across.window.start..];
                whole.row_mut(y)[across.core.clone()].copy_from_slice(&row[..across.core.len()]);
            }
        }
        Ok(whole)
    }
}
