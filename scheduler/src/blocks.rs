//! How a slide's tiles are dealt to the nodes of a cluster, real or simulated.

use std::ops::Range;

/// One node does all of a slide that has at most this many tiles.
pub const WHOLE_SLIDE_TILES: usize = 8;

/// A block takes one part in this many of the tiles that are left.
const SHARE: usize = 8;

/// The most tiles in a block, which bounds the work that a lost node takes with it.
const MOST_TILES: usize = 16;

/// With very many tiles, blocks grow so that there are about this many.
const MOST_BLOCKS: usize = 1024;

/// Cuts a slide's tiles into runs. They shrink toward the end, so that nodes finish together.
pub fn blocks(tiles: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let (most, mut end) = (MOST_TILES.max(tiles / MOST_BLOCKS), 0);
    std::iter::from_fn(move || {
        let start = end;
        end += (tiles - start).div_ceil(SHARE).min(most);
        (start < end).then_some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_each_tile_once_and_shrink_to_one() {
        for tiles in (0..300).chain([4800, 1_000_000]) {
            assert!(blocks(tiles).flatten().eq(0..tiles));
            let sizes = Vec::from_iter(blocks(tiles).map(|block| block.len()));
            assert!(sizes.is_sorted_by(|earlier, later| earlier >= later));
            assert!(sizes.len() < 1100 && sizes.iter().rev().take(7).all(|&size| size == 1));
        }
    }
}
