//! What every format provides: a grid of chunks that decode independently.
//!
//! A chunk is a TIFF's tile or strip, or the whole of a PNG or JPEG file.

use super::Cause;
use super::samples::Rows;
use crate::image::{Dimensions, Rect};

pub(super) trait Chunks: Send + Sync {
    fn grid(&self) -> Grid;

    /// Starts to decode a chunk, or returns none if the file leaves it out.
    ///
    /// The rows cover at least [`Grid::rect`], and are no wider than [`Grid::chunk`].
    fn rows(&self, index: usize) -> Result<Option<Rows<'_>>, Cause>;

    /// The most memory that one [`Rows`] holds.
    fn scratch_bytes(&self) -> usize;
}

/// Chunks of one size that cover an image, numbered in row order.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) image: Dimensions,
    pub(super) chunk: Dimensions,
}

impl Grid {
    /// The grid whose only chunk is the image.
    pub(super) fn whole(image: Dimensions) -> Self {
        Self { image, chunk: image }
    }

    pub(super) fn count(self) -> usize {
        self.across() * self.image.height.div_ceil(self.chunk.height)
    }

    fn across(self) -> usize {
        self.image.width.div_ceil(self.chunk.width)
    }

    /// The size of the image rounded up to whole chunks.
    pub(super) fn padded(self) -> Dimensions {
        let height = self.image.height.next_multiple_of(self.chunk.height);
        Dimensions::new(self.across() * self.chunk.width, height)
    }

    /// The part of the image that a chunk covers.
    pub(super) fn rect(self, index: usize) -> Rect {
        let Dimensions { width, height } = self.chunk;
        let (x, y) = (index % self.across() * width, index / self.across() * height);
        intersection(Rect { x, y, width, height }, self.image.into())
    }

    /// The chunks that meet a window, in order.
    pub(super) fn covering(self, window: Rect) -> impl Iterator<Item = usize> {
        let columns = window.x / self.chunk.width..window.right().div_ceil(self.chunk.width);
        let rows = window.y / self.chunk.height..window.bottom().div_ceil(self.chunk.height);
        rows.flat_map(move |row| columns.clone().map(move |column| row * self.across() + column))
    }

    /// Adds a chunk's place to the report of damage inside it.
    pub(super) fn locate(self, index: usize, cause: Cause) -> Cause {
        let Rect { x, y, .. } = self.rect(index);
        match self.count() {
            1 => cause,
            _ => cause.at(format_args!("in the tile or strip at {x}, {y}")),
        }
    }
}

/// The pixels that two overlapping rectangles share.
pub(super) fn intersection(a: Rect, b: Rect) -> Rect {
    a.within(b).expect("the rectangles overlap")
}
