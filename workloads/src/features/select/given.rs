//! Picks a tile's objects out of another tool's labels.

use std::collections::HashMap;

use hetra::Linear;

use super::{Select, check_window, group_owned};
use crate::features::runs::LabelledRuns;
use crate::features::shape::Shape;
use crate::features::{Objects, Run, per_object};
use crate::image::{Image, Tile};

/// As [`Select`] with no limit on areas, but an object's pixels may hold any value other than 0,
/// which [`Objects::labels`] then gives.
///
/// # Panics
///
/// As [`Select::apply`].
pub fn given_objects(labels: &Image<u32>, tile: &Tile) -> Objects {
    check_window(labels.dimensions(), tile);
    let mut runs = LabelledRuns::of(labels);
    let (mut numbers, mut shapes) = (HashMap::new(), vec![Shape::EMPTY]);
    runs.for_each(|run, y| {
        let number = *numbers.entry(run.label).or_insert_with(|| {
            shapes.push(Shape::EMPTY);
            shapes.len() as u32 - 1
        });
        let shape = &mut shapes[number as usize];
        shape.add(Run { start: run.start, end: run.end, y }, labels.width() as u32);
        shape.label = std::mem::replace(&mut run.label, number);
    });
    group_owned(&mut runs, &mut shapes, tile, u32::MAX)
}

/// The most that [`given_objects`] takes besides its result, if a window has at least
/// `pixels_per_object` for each object.
pub fn given_objects_scratch(pixels_per_object: u32) -> Linear {
    // Both collections double as they grow, and for a moment hold the old storage too.
    let collections = per_object(3 * (size_of::<Shape>() + 12), pixels_per_object);
    [collections, Select::at_least(u32::MAX).host_scratch()].into_iter().sum()
}
