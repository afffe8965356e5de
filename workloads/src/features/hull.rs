//! Counts the pixels in an object's convex hull.

use super::objects::Run;

/// The hull of pixel centres, as its two sides. One value serves many objects.
#[derive(Default)]
pub(super) struct Hull {
    /// Mirrored, so that it too bulges towards larger `x`.
    left: Side,
    right: Side,
}

impl Hull {
    /// The number of pixels whose centres lie in or on the hull of the object's.
    pub(super) fn area(&mut self, runs: &[Run]) -> u32 {
        self.left.corners.clear();
        self.right.corners.clear();
        for row in runs.chunk_by(|a, b| a.y == b.y) {
            let y = row[0].y as i32;
            self.left.extend(-i32::from(row[0].start), y);
            self.right.extend(i32::from(row[row.len() - 1].end), y);
        }
        (self.right.sum_of_columns() + self.left.sum_of_columns()) as u32
    }
}

/// The corners of one side, from the top.
#[derive(Default)]
struct Side {
    corners: Vec<(i32, i32)>,
}

impl Side {
    /// Adds a point below all others, and drops the corners that it hides.
    #[inline]
    fn extend(&mut self, x: i32, y: i32) {
        while let [.., (x0, y0), (x1, y1)] = self.corners[..]
            && (x1 - x0) * (y - y0) <= (x - x0) * (y1 - y0)
        {
            self.corners.pop();
        }
        self.corners.push((x, y));
    }

    /// The sum over the rows of where the side crosses each, rounded down.
    fn sum_of_columns(&self) -> i32 {
        let below_first = self.corners.array_windows().map(|&[(x0, y0), (x1, y1)]| {
            let (dx, dy) = (x1 - x0, y1 - y0);
            // Pick's theorem, for the triangle between the edge and the column of its top.
            dy * x0 + (dx * dy + dx - dy + gcd(dx.abs(), dy)) / 2
        });
        self.corners[0].0 + below_first.sum::<i32>()
    }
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
