//! Counts the pixels in an object's convex hull.

use super::{Run, Select};

/// A column and a row.
type Point = (i32, i32);

/// The hull of pixel centres, as its two sides from the top. One value serves many objects.
#[derive(Default)]
pub(super) struct Hull {
    /// Mirrored, so that it too bulges towards larger columns.
    left: Vec<Point>,
    right: Vec<Point>,
}

impl Hull {
    /// The number of pixels whose centres lie in or on the hull of the object's.
    pub(super) fn area(&mut self, runs: &[Run]) -> u32 {
        let most_rows = runs.len().min(Select::MAX_SIDE);
        if self.left.len() < most_rows {
            (self.left, self.right) = (vec![(0, 0); most_rows], vec![(0, 0); most_rows]);
        }
        let mut rows = 0;
        for row in runs.chunk_by(|a, b| a.y == b.y) {
            self.left[rows] = (-i32::from(row[0].start), row[0].y as i32);
            self.right[rows] = (i32::from(row[row.len() - 1].end), row[0].y as i32);
            rows += 1;
        }
        let side = |points| sum_of_columns(corners(thinned(thinned(points))));
        (side(&mut self.left[..rows]) + side(&mut self.right[..rows])) as u32
    }
}

/// Whether the middle point lies beyond the line between the other two.
#[inline]
fn bulges((x0, y0): Point, (x1, y1): Point, (x2, y2): Point) -> bool {
    (x1 - x0) * (y2 - y0) > (x2 - x0) * (y1 - y0)
}

/// Drops the points that their two neighbours hide. That is most of them, and takes no branch.
fn thinned(points: &mut [Point]) -> &mut [Point] {
    let &mut [mut before, mut point, ..] = points else { return points };
    let mut kept = 1;
    for index in 2..points.len() {
        let after = points[index];
        points[kept] = point;
        kept += usize::from(bulges(before, point, after));
        (before, point) = (point, after);
    }
    points[kept] = point;
    &mut points[..=kept]
}

/// The corners of the side, by Andrew's monotone chain.
fn corners(points: &mut [Point]) -> &[Point] {
    let mut kept = 1;
    for index in 1..points.len() {
        while kept > 1 && !bulges(points[kept - 2], points[kept - 1], points[index]) {
            kept -= 1;
        }
        points[kept] = points[index];
        kept += 1;
    }
    &points[..kept]
}

/// The sum over the rows of where the side crosses each, rounded down.
fn sum_of_columns(corners: &[Point]) -> i32 {
    let below_first = corners.array_windows().map(|&[(x0, y0), (x1, y1)]| {
        let (dx, dy) = (x1 - x0, y1 - y0);
        // Pick's theorem, for the triangle between the edge and the column of its top.
        dy * x0 + (dx * dy + dx - dy + gcd(dx.abs(), dy)) / 2
    });
    corners[0].0 + below_first.sum::<i32>()
}

/// A table serves the short edges of nuclei, since Euclid's loop is slow and hard to predict.
#[inline]
fn gcd(a: i32, b: i32) -> i32 {
    const SIDE: i32 = 32;
    static TABLE: [u8; (SIDE * SIDE) as usize] = {
        let mut table = [0; _];
        let mut index = 0;
        while index < SIDE * SIDE {
            table[index as usize] = euclid(index / SIDE, index % SIDE) as u8;
            index += 1;
        }
        table
    };
    if a | b < SIDE { TABLE[(a * SIDE + b) as usize].into() } else { euclid(a, b) }
}

const fn euclid(a: i32, b: i32) -> i32 {
    if b == 0 { a } else { euclid(b, a % b) }
}
