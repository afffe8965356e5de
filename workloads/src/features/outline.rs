//! Measures the boundaries of objects.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4};

use bytemuck::{Pod, Zeroable};
use hetra::{Buffer, Data, Linear};

use super::hull::Hull;
use super::objects::{Objects, Run};
use super::{Select, per_object};

/// Counts that describe one object's boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outline {
    /// How often the rows and the columns of pixels enter the object.
    straight_entries: u32,
    /// How often the diagonals of both directions do.
    diagonal_entries: u32,
    pub hull_area: u32,
}

impl Outline {
    /// The length in pixels by Crofton's formula: π times the mean, over the directions, of the
    /// number of entries times the distance between the lines.
    pub(super) fn perimeter(&self) -> f64 {
        let diagonal = f64::from(self.diagonal_entries) * FRAC_1_SQRT_2;
        FRAC_PI_4 * (f64::from(self.straight_entries) + diagonal)
    }
}

/// What perimeter and solidity follow from, for each of a tile's objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlines {
    tile_size: usize,
    pub(super) records: Buffer<Outline>,
}

impl Outlines {
    /// The most that [`outline`] takes besides its result: a hull's two sides, twice while they grow.
    pub const SCRATCH: Linear = Linear::fixed(32.0 * Select::MAX_SIDE as f64);

    /// The most that the outlines of objects of `min_area` or more take.
    pub fn memory(min_area: u32) -> Linear {
        per_object(size_of::<Outline>(), min_area)
    }
}

impl Data for Outlines {
    fn size(&self) -> usize {
        self.tile_size
    }

    fn bytes(&self) -> usize {
        self.records.bytes()
    }
}

/// Measures each object's boundary, that of its holes included, and its convex hull.
pub fn outline(objects: &Objects) -> Outlines {
    let mut hull = Hull::default();
    let mut records = Buffer::for_overwrite(objects.len());
    for ((runs, shape), record) in objects.runs().zip(objects.shapes()).zip(records.iter_mut()) {
        // A line enters the object at each pixel that does not follow another of its pixels.
        let (vertical, diagonal) = pairs_of_neighbours(runs);
        *record = Outline {
            straight_entries: shape.run_count + shape.area - vertical,
            diagonal_entries: 2 * shape.area - diagonal,
            hull_area: hull.area(runs),
        };
    }
    Outlines { tile_size: objects.size(), records }
}

/// The numbers of pairs of pixels that are vertical neighbours, and diagonal ones.
fn pairs_of_neighbours(runs: &[Run]) -> (u32, u32) {
    let (mut vertical, mut diagonal) = (0, 0);
    let mut candidates = runs;
    for below in runs {
        while (candidates[0].y + 1, candidates[0].end) < (below.y, below.start) {
            candidates = &candidates[1..];
        }
        let touches = |above: &&Run| above.y < below.y && above.start <= below.end;
        for above in candidates.iter().take_while(touches) {
            let shared = |shift: i32| {
                let start = (i32::from(above.start) + shift).max(below.start.into());
                let end = (i32::from(above.end) + shift).min(below.end.into());
                (end - start).max(0) as u32
            };
            vertical += shared(0);
            diagonal += shared(-1) + shared(1);
        }
    }
    (vertical, diagonal)
}
