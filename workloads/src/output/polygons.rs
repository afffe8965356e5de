//! An object's outline along the edges of its pixels, as polygons that GIS libraries call valid.
//!
//! Pixels that share a side form one polygon. Where two of them meet at a corner only, the outline
//! passes from one to the other, so that a ring touches another ring and never itself. Separate
//! polygons may touch at corners too.

use std::ops::Range;

use super::SlideRun;

/// A corner of a pixel: its column and row.
pub(crate) type Point = [u32; 2];

/// Marks an edge that is already part of a ring.
const TRACED: usize = usize::MAX;

/// Traces one object after another, reusing its memory.
///
/// Edge `2 * i` is the left end of run `i`, and leads up. Edge `2 * i + 1` is its right end, and
/// leads down.
#[derive(Default)]
pub(crate) struct Tracer {
    /// For each run, an earlier one of its polygon, or itself if it is the first.
    parents: Vec<usize>,
    /// The edge that follows each edge.
    next: Vec<usize>,
    points: Vec<Point>,
    /// The first run of each ring's polygon, and the ring's points.
    rings: Vec<(usize, Range<usize>)>,
}

impl Tracer {
    /// The polygons of an object, each as its outer ring and then its holes. A ring ends with its
    /// first point.
    pub(crate) fn trace(
        &mut self,
        runs: &[SlideRun],
    ) -> impl Iterator<Item = impl Iterator<Item = &[Point]>> + Clone {
        self.parents.clear();
        self.parents.extend(0..runs.len());
        self.next.resize(2 * runs.len(), TRACED);
        between_rows(runs, |above, below| self.join(runs, above, below));
        between_rows(runs, |above, below| self.link(runs, above, below));
        self.points.clear();
        self.rings.clear();
        for edge in 0..self.next.len() {
            if self.next[edge] != TRACED {
                self.follow(runs, edge);
            }
        }
        // A polygon's first edge is on its outer ring, which therefore stays in front.
        self.rings.sort_by_key(|&(polygon, _)| polygon);
        let points = &self.points;
        let polygons = self.rings.chunk_by(|a, b| a.0 == b.0);
        polygons.map(move |rings| rings.iter().map(move |(_, ring)| &points[ring.clone()]))
    }

    fn polygon_of(&mut self, mut run: usize) -> usize {
        while self.parents[run] != run {
            self.parents[run] = self.parents[self.parents[run]];
            run = self.parents[run];
        }
        run
    }

    /// Puts runs that share a side in one polygon.
    fn join(&mut self, runs: &[SlideRun], mut above: Range<usize>, mut below: Range<usize>) {
        while !above.is_empty() && !below.is_empty() {
            let (upper, lower) = (runs[above.start], runs[below.start]);
            if upper.start < lower.end && lower.start < upper.end {
                let (a, b) = (self.polygon_of(above.start), self.polygon_of(below.start));
                self.parents[a.max(b)] = a.min(b);
            }
            if upper.end < lower.end { above.start += 1 } else { below.start += 1 }
        }
    }

    /// Along the line between two rows, the outline runs from the first edge that meets the line
    /// to the second, from the third to the fourth, and so on.
    fn link(&mut self, runs: &[SlideRun], above: Range<usize>, below: Range<usize>) {
        let (mut upper, mut lower) = (2 * above.start, 2 * below.start);
        let (upper_end, lower_end) = (2 * above.end, 2 * below.end);
        if above.len() == 1 && below.len() == 1 {
            let (top, bottom) = (runs[above.start], runs[below.start]);
            if top.start < bottom.end && bottom.start < top.end {
                // Nearly every line is like this, and it needs no guess at which edge is first.
                (self.next[lower], self.next[upper + 1]) = (upper, lower + 1);
                return;
            }
        }
        let mut open = None;
        while upper < upper_end || lower < lower_end {
            let from_above =
                lower == lower_end || (upper < upper_end && self.is_first(runs, upper, lower));
            let side = if from_above { &mut upper } else { &mut lower };
            let edge = std::mem::replace(side, *side + 1);
            let leads_here = from_above != is_left(edge);
            match open.take() {
                None => open = Some(edge),
                Some(other) if leads_here => self.next[edge] = other,
                Some(other) => self.next[other] = edge,
            }
        }
    }

    /// At a corner, runs of one polygon count as overlapping, and others as apart.
    fn is_first(&mut self, runs: &[SlideRun], upper: usize, lower: usize) -> bool {
        match column(runs, upper).cmp(&column(runs, lower)) {
            std::cmp::Ordering::Equal => {
                is_left(upper) == (self.polygon_of(upper / 2) == self.polygon_of(lower / 2))
            }
            order => order.is_lt(),
        }
    }

    fn follow(&mut self, runs: &[SlideRun], first: usize) {
        let (start, mut edge) = (self.points.len(), first);
        while self.next[edge] != TRACED {
            let next = std::mem::replace(&mut self.next[edge], TRACED);
            let y = runs[edge / 2].y + u32::from(!is_left(edge));
            let (from, to) = (column(runs, edge), column(runs, next));
            // Taking a straight step back costs less than a branch that cannot be predicted.
            self.points.extend([[from, y], [to, y]]);
            self.points.truncate(self.points.len() - 2 * usize::from(from == to));
            edge = next;
        }
        self.points.push(self.points[start]);
        let polygon = self.polygon_of(first / 2);
        self.rings.push((polygon, start..self.points.len()));
    }
}

fn is_left(edge: usize) -> bool {
    edge.is_multiple_of(2)
}

fn column(runs: &[SlideRun], edge: usize) -> u32 {
    let run = runs[edge / 2];
    [run.start, run.end][edge % 2]
}

/// Calls `visit` with the runs above and below each line between rows that the object touches.
fn between_rows(runs: &[SlideRun], mut visit: impl FnMut(Range<usize>, Range<usize>)) {
    let mut above = 0..0;
    for row in runs.chunk_by(|a, b| a.y == b.y) {
        let below = above.end..above.end + row.len();
        if !above.is_empty() && runs[above.start].y + 1 != row[0].y {
            visit(std::mem::take(&mut above), 0..0);
        }
        visit(above, below.clone());
        above = below;
    }
    visit(above, 0..0);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traced(runs: &[[u32; 3]]) -> Vec<Vec<Vec<Point>>> {
        let mut tracer = Tracer::default();
        let polygons = tracer.trace(bytemuck::cast_slice(runs));
        polygons.map(|rings| rings.map(<[_]>::to_vec).collect()).collect()
    }

    #[test]
    fn parts_that_share_no_side_are_separate_polygons() {
        let pixel = |x, y| vec![vec![[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1], [x, y]]];
        let polygons = traced(&[[0, 0, 1], [1, 1, 2], [1, 5, 6], [3, 1, 2]]);
        assert_eq!(polygons, [pixel(0, 0), pixel(1, 1), pixel(5, 1), pixel(1, 3)]);
    }

    #[test]
    fn a_hole_that_meets_the_outside_at_a_corner_has_its_own_ring() {
        let outer = vec![[0, 0], [3, 0], [3, 2], [2, 2], [2, 3], [0, 3], [0, 0]];
        let hole = vec![[1, 2], [2, 2], [2, 1], [1, 1], [1, 2]];
        assert_eq!(traced(&[[0, 0, 3], [1, 0, 1], [1, 2, 3], [2, 0, 2]]), [[outer, hole]]);
    }
}
