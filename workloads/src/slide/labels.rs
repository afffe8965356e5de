//! Another tool's segmentation, as an image of labels.

use std::path::{Path, PathBuf};

use super::file::SlideFile;
use super::format::{self, Contents, Purpose, Stored};
use super::pixels::Pixels;
use super::{Cause, SlideError};
use crate::image::{Dimensions, Image, Rect};

/// An open PNG or TIFF file whose pixels are labels: 0 for background, and any other whole number
/// that fits 32 bits for an object. In a file with a palette, the labels are the indices.
pub struct LabelFile {
    path: PathBuf,
    dimensions: Dimensions,
    labels: Pixels<u32>,
}

impl LabelFile {
    /// Opens a file and checks its layout.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SlideError> {
        let path = path.as_ref().to_owned();
        let contents =
            SlideFile::open(&path).and_then(|file| format::open(&path, file, Purpose::Labels));
        let cause = match contents {
            Ok(Contents { dimensions, stored: Stored::Values { chunks, .. }, .. }) => {
                return Ok(Self { path, dimensions, labels: Pixels::new(chunks) });
            }
            Ok(_) => Cause::Values("labels need one channel and one page, not colours".into()),
            Err(Cause::Unsupported { what, .. }) => Cause::Values(format!(
                "{what} is not supported; save the labels as a PNG or a lossless TIFF of 8, 16 or \
                 32 bits"
            )),
            Err(cause) => cause,
        };
        Err(SlideError { path, cause })
    }

    /// As [`Slide::with_scratch_folder`](super::Slide::with_scratch_folder), at 4 bytes a pixel.
    pub fn with_scratch_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.labels.set_scratch_folder(folder.into());
        self
    }

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size of the full-resolution image.
    pub fn dimensions(&self) -> Dimensions {
        self.dimensions
    }

    /// The labels in a rectangle inside the image. An absent tile is background.
    pub fn read(&self, window: Rect) -> Result<Image<u32>, SlideError> {
        self.labels.read(window).map_err(|cause| SlideError { path: self.path.clone(), cause })
    }

    /// The most memory that one [`read`](Self::read) needs beside the image that it returns.
    pub fn scratch_bytes(&self) -> usize {
        self.labels.scratch_bytes()
    }

    /// The most memory that decoded labels take between reads, for all threads together.
    pub fn cache_bytes(&self) -> usize {
        self.labels.cache_bytes()
    }
}
