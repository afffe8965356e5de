//! What is kept of the pixels under each object.

use std::ops::Deref;

use bytemuck::{Pod, Zeroable};
use hetra::{Buffer, Data, Portable};

/// The distribution of one object's levels, or of its ring's. Kernels share this layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    /// The sums of the first four powers of the levels.
    pub(super) powers: [u64; 4],
    /// Over the histogram, the sum of count x count.
    pub(super) count_squares: u64,
    /// Over the histogram, the sum of count x log2(count), in fixed point.
    pub(super) count_logs: u64,
    pub(super) area: u32,
    pub(super) edge_pixels: u32,
    pub(super) min: u16,
    pub(super) max: u16,
    /// The two middle levels, which are one pixel's if the area is odd.
    pub(super) middle: [u16; 2],
}

/// A record of integers for each of a tile's objects, from which its statistics follow.
#[derive(Clone, Debug, PartialEq)]
pub struct Summaries<R: Pod = Summary> {
    /// The size of the objects' tile, by which later steps are estimated.
    pub(super) tile_size: usize,
    pub(super) records: Buffer<R>,
}

impl<R: Pod> Summaries<R> {
    /// The summaries of no objects.
    pub fn empty() -> Self {
        Self { tile_size: 0, records: Buffer::zeroed(0) }
    }

    /// The same bytes, whatever the kind of record.
    pub(crate) fn into_bytes(self) -> Summaries<u8> {
        Summaries { tile_size: self.tile_size, records: self.records.cast() }
    }
}

impl<R: Pod> Deref for Summaries<R> {
    type Target = [R];

    fn deref(&self) -> &[R] {
        &self.records
    }
}

impl<R: Pod + Send + Sync> Data for Summaries<R> {
    fn size(&self) -> usize {
        self.tile_size
    }

    fn bytes(&self) -> usize {
        self.records.bytes()
    }
}

impl<R: Pod + Send + Sync> Portable for Summaries<R> {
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
