//! Cuts a slide into tiles, and picks samples from it.

use std::ops::Range;

use crate::image::{Dimensions, Rect, Tile};

/// The tiles of a slide's grid that meet a region, numbered in row order.
///
/// The region narrows only their cores. So a tile reads the same pixels, and finds the same objects,
/// whatever the region is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub(super) slide: Dimensions,
    /// Inside the slide, and not empty.
    pub(super) region: Rect,
    pub(super) side: usize,
    pub(super) halo: usize,
}

impl Tiling {
    pub(super) fn whole(slide: Dimensions, side: usize, halo: usize) -> Self {
        Self { slide, region: slide.into(), side, halo }
    }

    fn columns(self) -> Range<usize> {
        self.region.x / self.side..self.region.right().div_ceil(self.side)
    }

    fn rows(self) -> Range<usize> {
        self.region.y / self.side..self.region.bottom().div_ceil(self.side)
    }

    pub(super) fn count(self) -> usize {
        self.columns().len() * self.rows().len()
    }

    /// The number of the tile that owns a pixel of the region.
    pub(super) fn index_at(self, x: usize, y: usize) -> usize {
        let (columns, rows) = (self.columns(), self.rows());
        (y / self.side - rows.start) * columns.len() + x / self.side - columns.start
    }

    pub(super) fn tile(self, index: usize) -> Tile {
        let (columns, rows) = (self.columns(), self.rows());
        let x = (columns.start + index % columns.len()) * self.side;
        let y = (rows.start + index / columns.len()) * self.side;
        let with_margin = |margin: usize, bounds: Rect| {
            let (left, top) = (x.saturating_sub(margin), y.saturating_sub(margin));
            let (width, height) = (x + self.side + margin - left, y + self.side + margin - top);
            Rect { x: left, y: top, width, height }.within(bounds).expect("the tile exists")
        };
        let window = with_margin(self.halo, self.slide.into());
        Tile { core: with_margin(0, self.region), window, slide: self.slide }
    }

    pub(super) fn tiles(self) -> impl Iterator<Item = Tile> {
        (0..self.count()).map(move |index| self.tile(index))
    }

    /// A tile whose window is at least as large as any of these.
    pub(super) fn largest(self) -> Tile {
        let most = self.side + 2 * self.halo;
        let window = Dimensions::new(self.slide.width.min(most), self.slide.height.min(most));
        Tile { core: window.into(), window: window.into(), slide: self.slide }
    }

    /// Every wanted tile once, in an order whose first few are always spread over all of them.
    pub(super) fn scattered(
        self,
        is_wanted: impl Fn(usize) -> bool + Clone,
    ) -> impl Iterator<Item = Tile> + Clone {
        // The R2 sequence covers a plane evenly at any length, and whatever its proportions.
        const STEPS: (f64, f64) = (0.754_877_666_246_692_7, 0.569_840_290_998_053_2);
        let (columns, rows) = (self.columns().len(), self.rows().len());
        let spread = (0..2 * self.count()).map(move |n| {
            let along =
                |step: f64, cells: usize| ((0.5 + step * n as f64).fract() * cells as f64) as usize;
            along(STEPS.1, rows) * columns + along(STEPS.0, columns)
        });
        // By then it has missed few, which follow in row order.
        let mut taken = std::collections::HashSet::new();
        let is_new = move |&index: &usize| is_wanted(index) && taken.insert(index);
        spread.chain(0..self.count()).filter(is_new).map(move |index| self.tile(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::odd_sizes;

    #[test]
    fn cores_cover_each_pixel_once_in_either_order() {
        for slide in odd_sizes() {
            let tiling = Tiling::whole(slide, 16, 5);
            let in_order: Vec<_> = tiling.tiles().collect();
            for tiles in [in_order, tiling.scattered(|_| true).collect()] {
                let mut owners = vec![0; slide.area()];
                for Tile { core, window, .. } in tiles {
                    assert_eq!(
                        (window.x, window.y),
                        (core.x.saturating_sub(5), core.y.saturating_sub(5))
                    );
                    assert_eq!(window.right(), slide.width.min(core.right() + 5));
                    assert_eq!(window.bottom(), slide.height.min(core.bottom() + 5));
                    for y in core.y..core.bottom() {
                        owners[y * slide.width..][core.x..core.right()]
                            .iter_mut()
                            .for_each(|n| *n += 1);
                    }
                }
                assert!(owners.iter().all(|&count| count == 1));
            }
        }
    }

    #[test]
    fn the_first_samples_reach_every_part_of_the_slide() {
        let tiling = Tiling::whole(Dimensions::new(100_000, 40_000), 250, 0);
        let part = |tile: Tile| (tile.core.x / 25_000, tile.core.y / 10_000);
        let parts: std::collections::HashSet<_> =
            tiling.scattered(|_| true).take(40).map(part).collect();
        assert_eq!(parts.len(), 16);
    }
}
