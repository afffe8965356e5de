//! Which of its neighbours a saddle joins.

use fearless_simd::Simd;

use super::Watershed;
use super::window::{Patch, Summit, Surroundings, Window};
use crate::image::Image;
use crate::mask::ones;

/// Where each cell of [`Surroundings::cells`] comes in row order.
const ROW_ORDER: [u32; 9] = [0, 3, 6, 1, 4, 7, 2, 5, 8];
const OWN_CELL: usize = 4;

/// The place of the neighbour in `cell`, which wraps round beyond the image.
#[inline(always)]
pub(super) fn neighbour([x, y]: [usize; 2], cell: usize) -> [usize; 2] {
    [(x + cell / 3).wrapping_sub(1), (y + cell % 3).wrapping_sub(1)]
}

/// A saddle of a relief. Sets of its neighbours have a bit for each cell.
pub(super) struct Saddle<'a> {
    heights: &'a Image<u16>,
    place: [usize; 2],
    around: Surroundings<'a>,
    /// Each cell's height, and below that what breaks ties.
    ranks: [u32; 9],
}

impl<'a> Saddle<'a> {
    #[inline(always)]
    pub(super) fn new(heights: &'a Image<u16>, place: [usize; 2], patch: &'a mut Patch) -> Self {
        let around = Surroundings::of(heights, place, patch);
        let cells = around.cells();
        let ranks = std::array::from_fn(|cell| u32::from(cells[cell]) << 4 | (8 - ROW_ORDER[cell]));
        Self { heights, place, around, ranks }
    }

    #[inline(always)]
    pub(super) fn level(&self) -> u16 {
        (self.ranks[OWN_CELL] >> 4) as u16
    }

    #[inline(always)]
    pub(super) fn higher(&self) -> u16 {
        (0..9).fold(0, |set, cell| set | u16::from(self.ranks[cell] > self.ranks[OWN_CELL]) << cell)
    }

    /// Which of the neighbours in `apart` it joins. Only those in `shallow` can be on a minor summit.
    #[inline(always)]
    pub(super) fn joined<S: Simd>(
        &self,
        simd: S,
        apart: u16,
        shallow: u16,
        limits: Watershed,
    ) -> u16 {
        let window = Window::new(simd, self.around, self.level(), limits);
        let (mut unknown, mut minor) = (shallow, 0);
        while apart & !minor != 0 {
            let highest_major = self.highest(self.higher() & !minor);
            let wanted = if unknown & apart != 0 { apart } else { highest_major };
            let Some(cell) = ones((unknown & wanted).into()).next() else {
                return apart & (minor | highest_major);
            };
            let (summit, cells) = window.explore(cell);
            let is_minor = match summit {
                Summit::Overhanging => self.is_minor(cell, limits),
                summit => summit == Summit::Minor,
            };
            minor |= if is_minor { cells } else { 0 };
            unknown &= !cells;
        }
        apart
    }

    /// The highest of some neighbours, as a set.
    #[inline(always)]
    fn highest(&self, set: u16) -> u16 {
        let ranks = (0..9).map(|cell| self.ranks[cell] * u32::from(set >> cell & 1));
        // The order is its own inverse.
        1 << ROW_ORDER[8 - (ranks.fold(0, u32::max) & 15) as usize]
    }

    /// Explores a summit a pixel at a time, however far it spreads.
    #[cold]
    fn is_minor(&self, cell: usize, limits: Watershed) -> bool {
        let ([x, y], level) = (self.place, self.level());
        let mut summit = vec![neighbour(self.place, cell)];
        let mut explored = 0;
        while let Some(&pixel) = summit.get(explored) {
            for [u, v] in (0..9).map(|cell| neighbour(pixel, cell)) {
                let is_inside = u < self.heights.width() && v < self.heights.height();
                if !is_inside || (self.heights.get(u, v), (y, x)) <= (level, (v, u)) {
                    continue;
                }
                let distance = u.abs_diff(x).max(v.abs_diff(y));
                let rise = self.heights.get(u, v) - level;
                if distance > usize::from(limits.summit_radius) || rise > limits.depth {
                    return false;
                }
                if !summit.contains(&[u, v]) {
                    summit.push([u, v]);
                }
            }
            if summit.len() > Watershed::MOST_SUMMIT_PIXELS {
                return false;
            }
            explored += 1;
        }
        true
    }
}
