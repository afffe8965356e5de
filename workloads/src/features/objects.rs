//! A tile's objects, as runs of pixels.

use bytemuck::{Pod, Zeroable};
use hetra::{Buffer, Data, Portable};

use super::shape::Shape;
use crate::image::{Dimensions, Image, Rect, Tile};

/// What kernels that read or write [`Objects`] start with.
pub(super) const OBJECTS_SOURCE: &str = include_str!("objects.cl");

/// Neighbouring pixels of one object in one row, in the window's coordinates.
///
/// Read as a little-endian `u64`, runs compare in row order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Run {
    /// The first column.
    pub start: u16,
    /// The first column past the run.
    pub end: u16,
    /// The row.
    pub y: u32,
}

/// Where objects lie and how many there are: the part of [`Objects`] that stays on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(super) tile: Tile,
    pub(super) objects: usize,
    pub(super) runs: usize,
}

impl Layout {
    /// The payload is every shape, then every run.
    pub(super) fn bytes(&self) -> usize {
        self.shape_bytes() + self.runs * size_of::<Run>()
    }

    fn shape_bytes(&self) -> usize {
        self.objects * size_of::<Shape>()
    }
}

/// The objects that a tile owns, in the order of their first pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Objects {
    layout: Layout,
    payload: Buffer<u8>,
}

impl Objects {
    /// No objects, as on glass.
    pub fn empty() -> Self {
        let slide = Dimensions::new(0, 0);
        let tile = Tile { core: slide.into(), window: slide.into(), slide };
        Self::for_overwrite(Layout { tile, objects: 0, runs: 0 })
    }

    pub(super) fn for_overwrite(layout: Layout) -> Self {
        Self { layout, payload: Buffer::for_overwrite(layout.bytes()) }
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.layout.objects
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The tile that owns the objects. Runs count from the corner of its window.
    pub fn tile(&self) -> &Tile {
        &self.layout.tile
    }

    /// Each object's runs, in row order. No two runs of one object touch within a row.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = &[Run]> + Clone {
        let runs: &[Run] = bytemuck::cast_slice(&self.payload[self.layout.shape_bytes()..]);
        (self.shapes().iter())
            .map(move |shape| &runs[shape.first_run as usize..][..shape.run_count as usize])
    }

    /// The value that each object has in the label image.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = u32> + Clone {
        self.shapes().iter().map(|shape| shape.label)
    }

    /// Each object's bounding box on the slide.
    pub fn boxes(&self) -> impl ExactSizeIterator<Item = Rect> + Clone {
        let window = self.tile().window;
        self.shapes().iter().zip(self.runs()).map(move |(shape, runs)| Rect {
            x: window.x + shape.left as usize,
            y: window.y + runs[0].y as usize,
            width: (shape.right - shape.left) as usize,
            height: (runs[runs.len() - 1].y + 1 - runs[0].y) as usize,
        })
    }

    /// Paints the objects as `first_id`, `first_id + 1` and so on into `canvas`, whose top left
    /// pixel is the slide's at column `x` and row `y`. What falls outside it is left out.
    pub fn paint(&self, canvas: &mut Image<u32>, (x, y): (usize, usize), first_id: u32) {
        let window = self.tile().window;
        let view = Rect { x, y, ..canvas.dimensions().into() };
        let column = |x: u16| (window.x + usize::from(x)).clamp(view.x, view.right()) - view.x;
        for (runs, id) in self.runs().zip(first_id..) {
            for run in runs {
                let row = window.y + run.y as usize;
                if (view.y..view.bottom()).contains(&row) {
                    canvas.row_mut(row - view.y)[column(run.start)..column(run.end)].fill(id);
                }
            }
        }
    }

    pub(super) fn shapes(&self) -> &[Shape] {
        bytemuck::cast_slice(&self.payload[..self.layout.shape_bytes()])
    }

    pub(super) fn parts_mut(&mut self) -> (&mut [Shape], &mut [Run]) {
        let (shapes, runs) = self.payload.split_at_mut(self.layout.shape_bytes());
        (bytemuck::cast_slice_mut(shapes), bytemuck::cast_slice_mut(runs))
    }
}

impl Data for Objects {
    fn size(&self) -> usize {
        self.tile().size()
    }

    fn bytes(&self) -> usize {
        self.payload.len()
    }
}

impl Portable for Objects {
    type Header = Layout;

    fn header(&self) -> Layout {
        self.layout
    }

    fn payload(&self) -> &[u8] {
        &self.payload
    }

    fn from_parts(layout: Layout, mut payload: Buffer<u8>) -> Self {
        payload.truncate(layout.bytes());
        Self { layout, payload }
    }

    fn size_from(layout: &Layout) -> usize {
        layout.tile.size()
    }
}
