//! Unpacks large chunks into a scratch file, each once, and reads windows from there.
//!
//! A compressed chunk can only be decoded from its start. Doing that for every window would take
//! time quadratic in the image's size, and keeping the pixels would take too much memory.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytemuck::{cast_slice, cast_slice_mut};
use parking_lot::Mutex;

use super::Cause;
use super::chunks::{Chunks, Grid};
use super::samples::{Pixel, Rows};
use crate::image::{Image, Rect};

/// How unpacking a chunk went, or none before it is tried.
type Outcome = Option<Result<(), Box<Cause>>>;

pub(super) struct Spool<P> {
    chunks: Box<dyn Chunks>,
    grid: Grid,
    folder: PathBuf,
    /// The image's pixels in row order, with holes where nothing is unpacked yet.
    file: OnceLock<Result<File, Cause>>,
    /// Each is locked while its chunk is being unpacked.
    outcomes: Vec<Mutex<Outcome>>,
    pixel: PhantomData<P>,
}

impl<P: Pixel> Spool<P> {
    pub(super) fn new(chunks: Box<dyn Chunks>) -> Self {
        let grid = chunks.grid();
        let outcomes = (0..grid.count()).map(|_| Mutex::new(None)).collect();
        let folder = std::env::temp_dir();
        Self { chunks, grid, folder, file: OnceLock::new(), outcomes, pixel: PhantomData }
    }

    pub(super) fn set_folder(&mut self, folder: PathBuf) {
        self.folder = folder;
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.chunks.scratch_bytes() + self.grid.chunk.width * size_of::<P>()
    }

    pub(super) fn read(&self, window: Rect) -> Result<Image<P>, Cause> {
        let create = || tempfile::tempfile_in(&self.folder).map_err(|cause| self.failure(cause));
        let file = self.file.get_or_init(create).as_ref().map_err(Cause::clone)?;

        // Neighbouring windows need the same strips. Passing over those in progress at first lets
        // their threads share the work instead of taking turns.
        for wait in [false, true] {
            for index in self.grid.covering(window) {
                let outcome = &self.outcomes[index];
                let locked = if wait { Some(outcome.lock()) } else { outcome.try_lock() };
                if let Some(mut outcome) = locked {
                    let unpack = || self.unpack(index, file).map_err(Box::new);
                    let outcome = outcome.get_or_insert_with(unpack).clone();
                    outcome.map_err(|cause| self.grid.locate(index, *cause))?;
                }
            }
        }

        let mut image = Image::<P>::for_overwrite(window.dimensions());
        for (y, row) in (window.y..).zip(image.rows_mut()) {
            let read = file.read_exact_at(cast_slice_mut(row), self.offset(window.x, y));
            read.map_err(|cause| self.failure(cause))?;
        }
        Ok(image)
    }

    fn unpack(&self, index: usize, file: &File) -> Result<(), Cause> {
        let rect = self.grid.rect(index);
        let mut rows = self.chunks.rows(index)?;
        let mut row = vec![P::ABSENT; rows.as_ref().map_or(rect.width, Rows::width)];
        for y in rect.y..rect.bottom() {
            if let Some(rows) = &mut rows {
                P::read(rows, &mut row)?;
            }
            let written = file.write_all_at(cast_slice(&row[..rect.width]), self.offset(rect.x, y));
            written.map_err(|cause| self.failure(cause))?;
        }
        rows.map_or(Ok(()), Rows::finish)
    }

    fn offset(&self, x: usize, y: usize) -> u64 {
        ((y * self.grid.image.width + x) * size_of::<P>()) as u64
    }

    fn failure(&self, cause: io::Error) -> Cause {
        Cause::Scratch { folder: self.folder.clone(), cause: Arc::new(cause) }
    }
}
