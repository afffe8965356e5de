//! Reads any rectangle of a slide's full-resolution image, from any thread.
//!
//! Each format presents its image as a grid of chunks that decode independently, from the top row
//! down. Small chunks are decoded where they are needed, through a cache. Large ones are decoded
//! once into a scratch file.

mod bit_range;
mod cache;
mod chunks;
mod error;
mod file;
mod format;
mod jpeg;
mod jpeg2000;
mod level;
mod limits;
mod pixel_size;
mod png;
mod samples;
mod spool;
#[cfg(test)]
mod tests;
mod tiff;

use std::path::{Path, PathBuf};

pub use error::{Cause, SlideError};
pub use level::Level;
pub use pixel_size::{PixelSize, PixelSizeOrigin};

use crate::image::{Dimensions, Image, Rect, Rgb};
use cache::Cache;
use chunks::Chunks;
use file::SlideFile;
use format::Contents;
use spool::Spool;

/// An open SVS, TIFF, OME-TIFF, PNG or JPEG file.
///
/// Only its main image and that image's pyramid can be read. A label or macro image, which may
/// identify a patient, is never decoded.
pub struct Slide {
    path: PathBuf,
    dimensions: Dimensions,
    pixel_size: Result<PixelSize, Cause>,
    pixels: Pixels,
    levels: Vec<Level>,
}

enum Pixels {
    Cached(Cache),
    Spooled(Spool),
    Grey,
}

impl Pixels {
    fn new(chunks: Option<Box<dyn Chunks>>) -> Self {
        match chunks {
            Some(chunks) if Cache::suits(chunks.grid()) => Self::Cached(Cache::new(chunks)),
            Some(chunks) => Self::Spooled(Spool::new(chunks)),
            None => Self::Grey,
        }
    }
}

impl Slide {
    /// Opens a file and checks its layout: a file that was cut short is refused here.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SlideError> {
        let path = path.as_ref().to_owned();
        let Contents { dimensions, pixel_size, chunks, levels } = SlideFile::open(&path)
            .and_then(|file| format::open(&path, file))
            .map_err(|cause| SlideError { path: path.clone(), cause })?;
        Ok(Self { path, dimensions, pixel_size, pixels: Pixels::new(chunks), levels })
    }

    /// Chooses where a large image without small tiles is unpacked, in place of the system's
    /// temporary folder. The file there has no name and takes 3 bytes a pixel.
    pub fn with_scratch_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        if let Pixels::Spooled(spool) = &mut self.pixels {
            spool.set_folder(folder.into());
        }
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

    /// The reduced copies of the image that the file holds in small tiles, the largest first.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The pixel size that the file states, or a refusal if it states none that can be believed.
    pub fn pixel_size(&self) -> Result<PixelSize, SlideError> {
        self.pixel_size.clone().map_err(|cause| self.error(cause))
    }

    /// The pixels of a rectangle inside the image. Absent and transparent pixels are white.
    pub fn read(&self, window: Rect) -> Result<Image<Rgb>, SlideError> {
        let Dimensions { width, height } = self.dimensions;
        let inside = (1..=width.saturating_sub(window.x)).contains(&window.width)
            && (1..=height.saturating_sub(window.y)).contains(&window.height);
        match &self.pixels {
            _ if !inside => Err(Cause::Outside { window, image: self.dimensions }),
            Pixels::Cached(cache) => cache.read(window),
            Pixels::Spooled(spool) => spool.read(window),
            Pixels::Grey => Err(Cause::Grey),
        }
        .map_err(|cause| self.error(cause))
    }

    /// The most memory that one [`read`](Self::read) needs beside the image that it returns.
    pub fn scratch_bytes(&self) -> usize {
        match &self.pixels {
            Pixels::Cached(cache) => cache.scratch_bytes(),
            Pixels::Spooled(spool) => spool.scratch_bytes(),
            Pixels::Grey => 0,
        }
    }

    /// The most memory that decoded pixels take between reads, for all threads together.
    pub fn cache_bytes(&self) -> usize {
        match &self.pixels {
            Pixels::Cached(cache) => cache.capacity(),
            Pixels::Spooled(_) | Pixels::Grey => 0,
        }
    }

    fn error(&self, cause: Cause) -> SlideError {
        SlideError { path: self.path.clone(), cause }
    }
}

impl std::fmt::Debug for Slide {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Slide({})", self.path.display())
    }
}
