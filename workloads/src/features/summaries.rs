//! What is kept of the pixels under each object.

use bytemuck::{Pod, Zeroable};
use hetra::{Buffer, Data, Portable};

/// The distribution of one object's levels. Kernels share this layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Summary {
    /// The sums of the first four powers of the levels.
    pub powers: [u64; 4],
    /// Over the histogram, the sum of count x count.
    pub count_squares: u64,
    /// Over the histogram, the sum of count x log2(count), in fixed point.
    pub count_logs: u64,
    pub area: u32,
    pub edge_pixels: u32,
    pub min: u16,
    pub max: u16,
    /// The two middle levels, which are one pixel's if the area is odd.
    pub middle: [u16; 2],
}

/// A record of integers for each of a tile's objects, from which its statistics follow.
#[derive(Clone, Debug, PartialEq)]
pub struct Summaries {
    /// The size of the objects' tile, by which later steps are estimated.
    pub(super) tile_size: usize,
    pub(super) records: Buffer<Summary>,
}

impl Summaries {
    /// The summaries of no objects.
    pub fn empty() -> Self {
        Self { tile_size: 0, records: Buffer::zeroed(0) }
    }
}

impl Data for Summaries {
    fn size(&self) -> usize {
        self.tile_size
    }

    fn bytes(&self) -> usize {
        self.records.bytes()
    }
}

impl Portable for Summaries {
    /// The tile's size and the number of objects.
    type Header = (usize, usize);

    fn header(&self) -> (usize, usize) {
        (self.tile_size, self.records.len())
    }

    fn payload(&self) -> &[u8] {
        self.records.payload()
    }

    fn from_parts((tile_size, len): (usize, usize), payload: Buffer<u8>) -> Self {
        Self { tile_size, records: Buffer::from_parts(len, payload) }
    }

    fn size_from(&(tile_size, _): &(usize, usize)) -> usize {
        tile_size
    }
}
