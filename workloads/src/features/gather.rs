//! Collects the pixels of one region after another into histograms.

use std::hint::black_box;
use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::Simd;

use super::histogram::Histogram;
use super::summaries::Summary;
use crate::image::Image;

/// Pixels are copied this many at a time, and those past the run's end are overwritten.
const PIECE: usize = 64;
/// A region with more pixels than this is counted in several goes.
const BATCH: usize = 4096;
/// Rows are fetched this far below the region in hand, so that fetches are few and long.
const ROWS_AHEAD: usize = 32;

/// Runs are short and of any length. Joined end to end, they cost no mispredicted branches.
///
/// The methods are inlined into vector code, and the boxes leave the rest in registers.
pub(super) struct Gather<'a> {
    plane: Prefetched<'a>,
    histogram: Box<Histogram>,
    levels: Box<[u8; BATCH + PIECE]>,
    len: usize,
}

impl<'a> Gather<'a> {
    #[inline(always)]
    pub(super) fn new(plane: &'a Image<u8>) -> Self {
        let (histogram, levels) = (Box::new(Histogram::new()), Box::new([0; _]));
        Self { plane: Prefetched::new(plane), histogram, levels, len: 0 }
    }

    #[inline(always)]
    pub(super) fn expect_rows(&mut self, rows: Range<usize>) {
        self.plane.expect_rows(rows);
    }

    #[inline(always)]
    pub(super) fn take<S: Simd>(&mut self, simd: S, y: usize, columns: Range<usize>) {
        let row = y * self.plane.width;
        let (mut at, end) = (row + columns.start, row + columns.end);
        while at < end {
            self.levels[self.len..][..PIECE].copy_from_slice(self.plane.piece::<PIECE>(at));
            self.len += (end - at).min(PIECE);
            at += PIECE;
            if self.len >= BATCH {
                self.histogram.add(simd, &self.levels[..std::mem::take(&mut self.len)]);
            }
        }
    }

    /// The record of what was taken since the last one. With no pixels it is all zeros.
    #[inline(always)]
    pub(super) fn finish<S: Simd>(&mut self, simd: S, edge_level: u32) -> Summary {
        self.histogram.add(simd, &self.levels[..std::mem::take(&mut self.len)]);
        match self.histogram.is_empty() {
            true => Summary::zeroed(),
            false => self.histogram.drain(simd, edge_level),
        }
    }
}

/// A plane that is visited roughly from the top down, in scattered pieces.
pub(super) struct Prefetched<'a> {
    pixels: &'a [u8],
    pub(super) width: usize,
    /// The first row that was not fetched yet.
    warm: usize,
    /// The last pixels, which end in its middle, and then zeros.
    tail: Box<[u8; 2 * PIECE]>,
}

impl<'a> Prefetched<'a> {
    #[inline(always)]
    pub(super) fn new(plane: &'a Image<u8>) -> Self {
        let (pixels, mut tail) = (plane.pixels(), Box::new([0; 2 * PIECE]));
        let last = &pixels[pixels.len().saturating_sub(PIECE)..];
        tail[PIECE - last.len()..PIECE].copy_from_slice(last);
        Self { pixels, width: plane.width(), warm: 0, tail }
    }

    /// Whole rows stream from memory several times faster than an object's scattered lines arrive.
    #[inline(always)]
    pub(super) fn expect_rows(&mut self, rows: Range<usize>) {
        if rows.end > self.warm {
            let cold = &self.pixels[self.warm.max(rows.start) * self.width..];
            let count = rows.end + ROWS_AHEAD - self.warm.max(rows.start);
            self.warm = rows.end + ROWS_AHEAD;
            let lines = cold[..cold.len().min(count * self.width)].iter().step_by(64);
            black_box(lines.fold(0, |seen, pixel| seen | pixel));
        }
    }

    /// Up to [`PIECE`] pixels from an index on, and zeros past the end of the plane.
    #[inline(always)]
    pub(super) fn piece<const N: usize>(&self, at: usize) -> &[u8; N] {
        let rest = &self.pixels[at..];
        let padded = || self.tail[PIECE - rest.len()..].first_chunk().expect("a piece is short");
        rest.first_chunk().unwrap_or_else(padded)
    }
}
