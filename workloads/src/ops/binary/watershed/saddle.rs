//! Which of its neighbours a saddle joins.

use super::Watershed;
use crate::image::Image;

/// Columns and rows from the saddle.
type Offset = [i16; 2];

/// In row order.
const NEIGHBOURS: [Offset; 8] =
    [[-1, -1], [0, -1], [1, -1], [-1, 0], [1, 0], [-1, 1], [0, 1], [1, 1]];

/// Visits the saddles of a relief, one at a time.
pub(super) struct Saddle<'a> {
    heights: &'a Image<u16>,
    limits: Watershed,
    place: [usize; 2],
    level: u16,
    /// The pixels found so far of the summit that was explored last.
    summit: Vec<Offset>,
}

impl<'a> Saddle<'a> {
    pub(super) fn new(heights: &'a Image<u16>, limits: Watershed) -> Self {
        Self { heights, limits, place: [0; 2], level: 0, summit: Vec::new() }
    }

    /// Calls `join` with each neighbour that the saddle at `x`, `y` joins.
    ///
    /// `peak_above` gives the height that a pixel climbs to, which spares exploring most summits.
    #[inline(always)]
    pub(super) fn for_each_joined(
        &mut self,
        x: usize,
        y: usize,
        peak_above: impl Fn(usize, usize) -> u16,
        mut join: impl FnMut(usize, usize),
    ) {
        (self.place, self.level) = ([x, y], self.heights.get(x, y));
        self.summit.clear();
        let (mut is_minor, mut highest_major) = (false, (0, [x, y]));
        for neighbour in NEIGHBOURS {
            let Some((height, [u, v])) = self.if_higher(neighbour) else { continue };
            let is_shallow = peak_above(u, v) - self.level <= self.limits.depth;
            if is_shallow && !self.summit.contains(&neighbour) {
                is_minor = self.explore(neighbour);
            }
            if is_shallow && is_minor {
                join(u, v);
            } else if height > highest_major.0 {
                highest_major = (height, [u, v]);
            }
        }
        let (_, [u, v]) = highest_major;
        join(u, v);
    }

    /// The height and place of a pixel, if it is in the image and higher than the saddle.
    #[inline(always)]
    fn if_higher(&self, [dx, dy]: Offset) -> Option<(u16, [usize; 2])> {
        let [x, y] = self.place;
        let (u, v) = (x.wrapping_add_signed(dx.into()), y.wrapping_add_signed(dy.into()));
        let inside = u < self.heights.width() && v < self.heights.height();
        let height = inside.then(|| self.heights.get(u, v))?;
        let is_earlier = (dy, dx) < (0, 0);
        (u32::from(height) + u32::from(is_earlier) > self.level.into()).then_some((height, [u, v]))
    }

    /// Whether the summit that holds `start` is minor.
    #[inline(always)]
    fn explore(&mut self, start: Offset) -> bool {
        self.summit.clear();
        self.summit.push(start);
        let mut explored = 0;
        while let Some(&[x, y]) = self.summit.get(explored) {
            if x.abs().max(y.abs()) > self.limits.summit_radius.into() {
                return false;
            }
            for next in NEIGHBOURS.map(|[dx, dy]| [x + dx, y + dy]) {
                let Some((height, _)) = self.if_higher(next) else { continue };
                if height - self.level > self.limits.depth {
                    return false;
                }
                if !self.summit.contains(&next) {
                    self.summit.push(next);
                }
            }
            if self.summit.len() > Watershed::MOST_SUMMIT_PIXELS {
                return false;
            }
            explored += 1;
        }
        true
    }
}
