//! Cuts a slide into tiles, and picks samples from it.

use crate::image::{Dimensions, Rect, Tile};

/// A grid of tiles, numbered in row order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub(super) slide: Dimensions,
    pub(super) side: usize,
    pub(super) halo: usize,
}

impl Tiling {
    fn columns(self) -> usize {
        self.slide.width.div_ceil(self.side)
    }

    pub(super) fn count(self) -> usize {
        self.columns() * self.slide.height.div_ceil(self.side)
    }

    pub(super) fn tile(self, index: usize) -> Tile {
        let (x, y) = (index % self.columns() * self.side, index / self.columns() * self.side);
        let with_margin = |margin: usize| {
            let (left, top) = (x.saturating_sub(margin), y.saturating_sub(margin));
            let right = self.slide.width.min(x + self.side + margin);
            let bottom = self.slide.height.min(y + self.side + margin);
            Rect { x: left, y: top, width: right - left, height: bottom - top }
        };
        Tile { core: with_margin(0), window: with_margin(self.halo), slide: self.slide }
    }

    /// Every tile once, in an order whose first few are always spread over the whole slide.
    pub(super) fn scattered(self) -> impl Iterator<Item = Tile> + Clone {
        // The R2 sequence covers a plane evenly at any length, and whatever its proportions.
        const STEPS: (f64, f64) = (0.754_877_666_246_692_7, 0.569_840_290_998_053_2);
        let (columns, rows) = (self.columns(), self.count() / self.columns());
        let mut taken = std::collections::HashSet::new();
        (0..self.count()).map(move |n| {
            let along =
                |step: f64, cells: usize| ((0.5 + step * n as f64).fract() * cells as f64) as usize;
            let wanted = along(STEPS.1, rows) * columns + along(STEPS.0, columns);
            let mut candidates = (wanted..self.count()).chain(0..wanted);
            self.tile(candidates.find(|&index| taken.insert(index)).expect("a tile is left"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::odd_sizes;

    #[test]
    fn cores_cover_each_pixel_once_in_either_order() {
        for slide in odd_sizes() {
            let tiling = Tiling { slide, side: 16, halo: 5 };
            let in_order: Vec<_> = (0..tiling.count()).map(|index| tiling.tile(index)).collect();
            for tiles in [in_order, tiling.scattered().collect()] {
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
        let tiling = Tiling { slide: Dimensions::new(100_000, 40_000), side: 250, halo: 0 };
        let part = |tile: Tile| (tile.core.x / 25_000, tile.core.y / 10_000);
        let parts: std::collections::HashSet<_> = tiling.scattered().take(40).map(part).collect();
        assert_eq!(parts.len(), 16);
    }
}
