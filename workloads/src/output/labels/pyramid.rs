//! The levels and tiles of a label image.

use bytemuck::{Pod, Zeroable};

use crate::image::Dimensions;
use crate::output::Footprints;

/// The side of a tile in pixels.
pub(super) const SIDE: usize = 512;

/// One resolution of the image.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub(super) dimensions: Dimensions,
    /// The number of its first tile. The rest follow in row order.
    pub(super) first_tile: usize,
}

impl Level {
    fn columns(self) -> usize {
        self.dimensions.width.div_ceil(SIDE)
    }

    pub(super) fn tiles(self) -> usize {
        self.columns() * self.dimensions.height.div_ceil(SIDE)
    }
}

/// Levels that each keep the even rows and columns of the one before, down to a single tile.
///
/// Tiles are numbered from the smallest level up, which is the order in which they are written.
#[derive(Clone)]
pub(crate) struct Pyramid {
    /// The full resolution first.
    pub(super) levels: Vec<Level>,
}

/// Pixels of one object, as a range of a tile's pixels in row order.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stroke {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) id: u32,
}

/// What one block paints into each tile that it touches.
#[derive(Default)]
pub(crate) struct Strokes(Vec<(usize, Vec<Stroke>)>);

impl hetra::Data for Strokes {
    fn bytes(&self) -> usize {
        self.by_tile().map(|(_, strokes)| size_of_val(strokes)).sum()
    }
}

impl Strokes {
    pub(super) fn by_tile(&self) -> impl Iterator<Item = (usize, &[Stroke])> {
        self.0.iter().map(|(tile, strokes)| (*tile, &strokes[..]))
    }

    /// A block touches few tiles, and mostly those that it came to last.
    fn of_tile(&mut self, tile: usize) -> &mut Vec<Stroke> {
        let position = self.0.iter().rposition(|&(other, _)| other == tile).unwrap_or_else(|| {
            self.0.push((tile, Vec::new()));
            self.0.len() - 1
        });
        &mut self.0[position].1
    }
}

impl Pyramid {
    pub(crate) fn new(slide: Dimensions) -> Self {
        let sizes = std::iter::successors(Some(slide), |&Dimensions { width, height }| {
            let half = Dimensions::new(width.div_ceil(2), height.div_ceil(2));
            (width.max(height) > SIDE).then_some(half)
        });
        let mut levels =
            Vec::from_iter(sizes.map(|dimensions| Level { dimensions, first_tile: 0 }));
        let mut tiles = 0;
        for level in levels.iter_mut().rev() {
            level.first_tile = tiles;
            tiles += level.tiles();
        }
        Self { levels }
    }

    /// Cuts objects, with ids counting from `first_id`, along the tiles of every level.
    pub(crate) fn strokes(&self, footprints: &Footprints, first_id: u32) -> Strokes {
        let mut strokes = Strokes::default();
        let mut runs = Vec::new();
        for (own, id) in footprints.iter().zip(first_id..=u32::MAX) {
            runs.extend(own.iter().map(|&run| (run, id)));
        }
        for level in &self.levels {
            runs.retain_mut(|(run, id)| {
                let (y, mut x, end) = (run.y as usize, run.start as usize, run.end as usize);
                while x < end {
                    let tile = level.first_tile + y / SIDE * level.columns() + x / SIDE;
                    let (start, length) =
                        (y % SIDE * SIDE + x % SIDE, (end - x).min(SIDE - x % SIDE));
                    let (start, end) = (start as u32, (start + length) as u32);
                    strokes.of_tile(tile).push(Stroke { start, end, id: *id });
                    x += length;
                }
                (run.y, run.start, run.end) =
                    (run.y / 2, run.start.div_ceil(2), run.end.div_ceil(2));
                y.is_multiple_of(2)
            });
        }
        strokes
    }
}
