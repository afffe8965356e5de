//! Randomness that depends only on a seed and a position.

use crate::image::Rect;

/// Well-mixed bits for a point of an integer lattice.
pub(super) fn hash(seed: u64, column: usize, row: usize) -> u64 {
    // The finaliser of SplitMix64.
    let mix = |bits: u64| {
        let bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ bits >> 31
    };
    mix(seed.wrapping_add(((row as u64) << 32 | column as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)))
}

/// The top bits as a number from 0 up to 1.
pub(super) fn unit(bits: u64) -> f32 {
    (bits >> 40) as f32 / (1 << 24) as f32
}

/// Random values on a square lattice, blended smoothly between its points.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    seed: u64,
    points_per_pixel: f64,
    amplitude: f32,
}

impl Noise {
    /// Values within `amplitude` of zero that change over about `spacing` pixels.
    pub(super) fn new(seed: u64, spacing: f64, amplitude: f32) -> Self {
        Self { seed, points_per_pixel: 1.0 / spacing, amplitude }
    }

    pub(super) fn at(self, x: f64, y: f64) -> f32 {
        let ((column, across), (row, down)) = (self.locate(x), self.locate(y));
        let along = |row| blend(self.point(column, row), self.point(column + 1, row), across);
        blend(along(row), along(row + 1), down)
    }

    /// Adds the value at the centre of each pixel of `rect` to `field`.
    pub(super) fn add_to(self, field: &mut [f32], rect: Rect) {
        let columns = Vec::from_iter((rect.x..rect.right()).map(|x| self.locate(x as f64 + 0.5)));
        let (first, last) = (columns[0].0, columns[rect.width - 1].0 + 1);
        // One row of the lattice, blended to every pixel column.
        let along = |row: usize| {
            let points = Vec::from_iter((first..=last).map(|column| self.point(column, row)));
            Vec::from_iter(columns.iter().map(|&(column, across)| {
                blend(points[column - first], points[column - first + 1], across)
            }))
        };
        let mut upper_row = self.locate(rect.y as f64 + 0.5).0;
        let (mut upper, mut lower) = (along(upper_row), along(upper_row + 1));
        for (y, values) in (rect.y..).zip(field.chunks_exact_mut(rect.width)) {
            let (row, down) = self.locate(y as f64 + 0.5);
            while upper_row < row {
                upper_row += 1;
                upper = std::mem::replace(&mut lower, along(upper_row + 1));
            }
            for ((value, &upper), &lower) in values.iter_mut().zip(&upper).zip(&lower) {
                *value += blend(upper, lower, down);
            }
        }
    }

    fn point(self, column: usize, row: usize) -> f32 {
        self.amplitude * (2.0 * unit(hash(self.seed, column, row)) - 1.0)
    }

    /// The lattice point before a coordinate, and the weight of the one after it.
    fn locate(self, pixels: f64) -> (usize, f32) {
        let position = pixels * self.points_per_pixel;
        let fraction = (position - (position as usize) as f64) as f32;
        (position as usize, fraction * fraction * (3.0 - 2.0 * fraction))
    }
}

fn blend(from: f32, to: f32, weight: f32) -> f32 {
    from + (to - from) * weight
}
