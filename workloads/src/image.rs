//! Images and the rectangles that locate them on a slide.

use hetra::Data;
pub use hetra_formula::{Dimensions, Image, Rgb};

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Rect {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// Pixels in a row.
    pub width: usize,
    /// Number of rows.
    pub height: usize,
}

impl Rect {
    /// The rectangle's width and height.
    pub fn dimensions(self) -> Dimensions {
        Dimensions::new(self.width, self.height)
    }

    /// The first column past the rectangle.
    pub fn right(self) -> usize {
        self.x + self.width
    }

    /// The first row past the rectangle.
    pub fn bottom(self) -> usize {
        self.y + self.height
    }

    /// The part of it that lies in `other`, if any.
    pub fn within(self, other: Self) -> Option<Self> {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let right = self.x.saturating_add(self.width).min(other.right());
        let bottom = self.y.saturating_add(self.height).min(other.bottom());
        (x < right && y < bottom).then(|| Self { x, y, width: right - x, height: bottom - y })
    }
}

impl From<Dimensions> for Rect {
    fn from(Dimensions { width, height }: Dimensions) -> Self {
        Self { x: 0, y: 0, width, height }
    }
}

/// The part of a slide that one instance of a pipeline works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The pixels that the tile owns. It reports the objects whose centroids lie here.
    pub core: Rect,
    /// The pixels that it reads: the core and its halo, clipped to the slide.
    pub window: Rect,
    /// The size of the whole slide.
    pub slide: Dimensions,
}

impl Data for Tile {
    fn size(&self) -> usize {
        self.window.dimensions().padded_area()
    }
}
