//! What each pixel's 3 x 3 neighbourhood says about it, as planes of bits.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{mask16x32, prelude::*, u16x32};
use fearless_simd_macros::simd;

use crate::image::Image;
use crate::mask::Mask;
use crate::ops::binary::chunks::{CHUNK, RecentRows, load, select};

/// The step from each pixel of a mask word to the highest pixel of its neighbourhood. A diagonal
/// step has two bits set; a peak and the background have none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Steps {
    pub(super) up: u64,
    pub(super) down: u64,
    pub(super) left: u64,
    pub(super) right: u64,
}

pub(super) struct Slopes {
    /// The pixels of nonzero height.
    pub(super) foreground: Mask,
    pub(super) steps: Image<Steps>,
    /// The mask words of the pixels whose higher neighbours fall into groups that do not touch.
    pub(super) saddles: Image<u64>,
}

impl Slopes {
    #[simd]
    pub(super) fn new<S: Simd>(simd: S, heights: &Image<u16>) -> Self {
        let size = heights.dimensions();
        let mut foreground = Mask::empty(size);
        let mut steps = Image::<Steps>::zeroed(Mask::in_words(size));
        let mut saddles = Image::<u64>::zeroed(Mask::in_words(size));
        let mut recent = RecentRows::new(size, 1);
        let mut list = vec![0; size.width.div_ceil(CHUNK)];
        recent.insert(0, heights.row(0));
        for y in 0..size.height {
            if y + 1 < size.height {
                recent.insert(y + 1, heights.row(y + 1));
            }
            let rows = [recent.row(y, -1), recent.row(y, 0), recent.row(y, 1)];
            let (foreground, steps) = (foreground.words_mut().row_mut(y), steps.row_mut(y));
            let saddles = saddles.row_mut(y);
            let occupied = |x| load(simd, rows[1], CHUNK + x).simd_ne(0).any_true();
            for &x in select(&mut list, (0..size.width).step_by(CHUNK), occupied) {
                let x = x as usize;
                let near =
                    [triple(simd, rows[0], x), triple(simd, rows[1], x), triple(simd, rows[2], x)];
                let inside = near[1][1].simd_ne(0).to_bitmask();
                let place = |bits: u64| (bits & inside) << (x % 64);
                let [up, down, left, right] = steepest(near);
                let word = &mut steps[x / 64];
                word.up |= place(up.to_bitmask());
                word.down |= place(down.to_bitmask());
                word.left |= place(left.to_bitmask());
                word.right |= place(right.to_bitmask());
                saddles[x / 64] |= place(is_saddle(near).to_bitmask());
                foreground[x / 64] |= place(inside);
            }
        }
        Self { foreground, steps, saddles }
    }
}

/// Three rows of three, for a chunk of pixels.
type Neighbourhood<S> = [[u16x32<S>; 3]; 3];

/// The chunk at column `x` of a padded row, between its left and right neighbours.
#[inline(always)]
fn triple<S: Simd>(simd: S, row: &[u16], x: usize) -> [u16x32<S>; 3] {
    let row = &row[CHUNK + x - 1..][..CHUNK + 2];
    [load(simd, row, 0), load(simd, row, 1), load(simd, row, 2)]
}

/// Whether the first of the highest pixels lies up, down, left and right.
#[inline(always)]
fn steepest<S: Simd>([above, level, below]: Neighbourhood<S>) -> [mask16x32<S>; 4] {
    #[inline(always)]
    fn first_or_last<S: Simd>([a, b, c]: [u16x32<S>; 3]) -> (mask16x32<S>, mask16x32<S>) {
        (a.simd_ge(b.max(c)), c.simd_gt(a.max(b)))
    }
    #[inline(always)]
    fn highest<S: Simd>([a, b, c]: [u16x32<S>; 3]) -> u16x32<S> {
        a.max(b).max(c)
    }
    let (up, down) = first_or_last([highest(above), highest(level), highest(below)]);
    let (left, right) = first_or_last([
        up.select(above[0], down.select(below[0], level[0])),
        up.select(above[1], down.select(below[1], level[1])),
        up.select(above[2], down.select(below[2], level[2])),
    ]);
    [up, down, left, right]
}

/// Going round a pixel, a group of higher neighbours begins after each side that is not higher.
#[inline(always)]
fn is_saddle<S: Simd>([above, level, below]: Neighbourhood<S>) -> mask16x32<S> {
    let own = level[1];
    let (top, left) = (above[1].simd_ge(own), level[0].simd_ge(own));
    let (right, bottom) = (level[2].simd_gt(own), below[1].simd_gt(own));
    let a = !top & (above[2].simd_ge(own) | right);
    let b = !right & (below[2].simd_gt(own) | bottom);
    let c = !bottom & (below[0].simd_gt(own) | left);
    let d = !left & (above[0].simd_ge(own) | top);
    (a & b) | (c & d) | ((a | b) & (c | d))
}
