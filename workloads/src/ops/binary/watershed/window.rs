//! The pixels around a saddle as bits, in which a summit grows by a whole ring at each step.

use fearless_simd::{prelude::*, u16x32, u32x16};

use super::Watershed;
use crate::image::Image;
use crate::ops::binary::chunks::{CHUNK, load};

/// The saddle's column and row in the window.
const CENTRE: usize = 15;
/// The largest radius whose rim is still in the window.
const WIDEST_RADIUS: usize = CENTRE - 1;

/// Room for the heights of a window that overhangs the image.
pub(super) type Patch = [[u16; CHUNK]; CHUNK];

/// A lane for each of 32 columns, with a bit for each row.
type Bits<S> = [u32x16<S>; 2];

/// The heights of a window, with zeros beyond the image.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    heights: &'a [u16],
    stride: usize,
}

impl<'a> Surroundings<'a> {
    #[inline(always)]
    pub(super) fn of(heights: &'a Image<u16>, [x, y]: [usize; 2], patch: &'a mut Patch) -> Self {
        let (width, height) = (heights.width(), heights.height());
        if x.min(y) >= CENTRE && x + CHUNK - CENTRE <= width && y + CHUNK - CENTRE <= height {
            let corner = (y - CENTRE) * width + x - CENTRE;
            return Self { heights: &heights.pixels()[corner..], stride: width };
        }
        *patch = [[0; _]; _];
        let inside = |centre: usize, len: usize| {
            centre.saturating_sub(CENTRE)..len.min(centre + CHUNK - CENTRE)
        };
        for v in inside(y, height) {
            let row = &heights.row(v)[inside(x, width)];
            patch[v + CENTRE - y][CENTRE.saturating_sub(x)..][..row.len()].copy_from_slice(row);
        }
        Self { heights: patch.as_flattened(), stride: CHUNK }
    }

    /// The heights of the saddle and its neighbours. Cell `c` is in column `c / 3` and row `c % 3`.
    #[inline(always)]
    pub(super) fn cells(self) -> [u16; 9] {
        let row = |row: usize| &self.heights[(CENTRE - 1 + row) * self.stride + CENTRE - 1..][..3];
        let (a, b, c) = (row(0), row(1), row(2));
        [a[0], b[0], c[0], a[1], b[1], c[1], a[2], b[2], c[2]]
    }
}

/// What a summit was found to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Summit {
    Minor,
    Major,
    /// It leaves the window, but may yet be within the radius.
    Overhanging,
}

pub(super) struct Window<S: Simd> {
    higher: Bits<S>,
    /// The pixels that are too high or too far to be on a minor summit that lies in the window.
    barred: Bits<S>,
    /// Of those, the ones that are only too far for the window.
    rim: Bits<S>,
}

impl<S: Simd> Window<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, around: Surroundings, level: u16, limits: Watershed) -> Self {
        let radius = usize::from(limits.summit_radius).min(WIDEST_RADIUS);
        let zeros = u16x32::splat(simd, 0);
        let row = |row: usize| load(simd, around.heights, row * around.stride);
        let top = level.saturating_add(limits.depth);
        // The earlier of two equal pixels counts as higher.
        let own_row = u16x32::from_fn(simd, |column| u16::from(column < CENTRE));
        let mut higher =
            [row(CENTRE).simd_gt(level - own_row).select(zeros + 0x8000, zeros), zeros];
        let mut steep = [row(CENTRE).simd_gt(top).select(zeros + 0x8000, zeros), zeros];
        let mut bits = [zeros + 0x4000, zeros + 1];
        for dy in 1..=radius + 1 {
            let (above, below) = (row(CENTRE - dy), row(CENTRE + dy));
            higher[0] = above.simd_ge(level).select(higher[0] | bits[0], higher[0]);
            higher[1] = below.simd_gt(level).select(higher[1] | bits[1], higher[1]);
            steep[0] = above.simd_gt(top).select(steep[0] | bits[0], steep[0]);
            steep[1] = below.simd_gt(top).select(steep[1] | bits[1], steep[1]);
            bits = [bits[0] >> 1, bits[1] << 1];
        }
        let rows = ((2 << (2 * radius)) - 1) << (CENTRE - radius);
        let [left, right] = columns(simd, CENTRE - radius, CENTRE + radius, rows);
        let steep = joined(steep);
        let is_narrowed = radius < usize::from(limits.summit_radius);
        let rim = u32x16::splat(simd, if is_narrowed { !0 } else { 0 });
        Self {
            higher: joined(higher),
            barred: [steep[0] | !left, steep[1] | !right],
            rim: [rim & !steep[0], rim & !steep[1]],
        }
    }

    /// Explores the summit that holds a higher neighbour of the saddle. Also returns a bit for each
    /// cell that it came upon, which is all those on the summit if that is minor.
    #[inline(always)]
    pub(super) fn explore(&self, cell: usize) -> (Summit, u16) {
        let simd = self.higher[0].token();
        let (column, row) = (CENTRE - 1 + cell / 3, CENTRE - 1 + cell % 3);
        let mut found = columns(simd, column, column, 1 << row);
        let mut summit = Summit::Major;
        for _ in 0..Watershed::MOST_SUMMIT_PIXELS {
            let [left, right] = found;
            let [left, right] = [left | left << 1 | left >> 1, right | right << 1 | right >> 1];
            let grown = [
                (left | left.shift_elements_right::<1>(0) | left.slide::<1>(right))
                    & self.higher[0],
                (right | left.slide::<15>(right) | right.shift_elements_left::<1>(0))
                    & self.higher[1],
            ];
            let is_new = (grown[0] ^ found[0] | grown[1] ^ found[1]).simd_ne(0).any_true();
            found = grown;
            let barred = [found[0] & self.barred[0], found[1] & self.barred[1]];
            if (barred[0] | barred[1]).simd_ne(0).any_true() {
                let steep = barred[0] & !self.rim[0] | barred[1] & !self.rim[1];
                if steep.simd_eq(0).all_true() && is_small(found) {
                    summit = Summit::Overhanging;
                }
                break;
            }
            if !is_new {
                summit = if is_small(found) { Summit::Minor } else { Summit::Major };
                break;
            }
        }
        let cells = |column: u32| (column >> (CENTRE - 1) & 7) as u16;
        (summit, cells(found[0][14]) | cells(found[0][15]) << 3 | cells(found[1][0]) << 6)
    }
}

#[inline(always)]
fn is_small<S: Simd>([left, right]: Bits<S>) -> bool {
    (left.count_ones() + right.count_ones()).reduce_sum() as usize <= Watershed::MOST_SUMMIT_PIXELS
}

/// The same `rows` in the columns from `first` to `last`.
#[inline(always)]
fn columns<S: Simd>(simd: S, first: usize, last: usize, rows: u32) -> Bits<S> {
    let (rows, none) = (u32x16::splat(simd, rows), u32x16::splat(simd, 0));
    let past_first = u32x16::from_fn(simd, |lane| lane as u32) - first as u32;
    [
        past_first.simd_le((last - first) as u32).select(rows, none),
        (past_first + 16).simd_le((last - first) as u32).select(rows, none),
    ]
}

/// Whole columns from their upper and lower halves.
#[inline(always)]
fn joined<S: Simd>([upper, lower]: [u16x32<S>; 2]) -> Bits<S> {
    let (left, right) = upper.interleave(lower);
    [left.bitcast(), right.bitcast()]
}
