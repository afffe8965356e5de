//! Picks a tile's own objects out of a label image.

pub(super) mod device;
mod given;
#[cfg(test)]
mod tests;

use hetra::{Buffer, Linear};

pub use self::given::{given_objects, given_objects_scratch};
use super::objects::{Layout, Objects, Run};
use super::per_object;
use super::runs::LabelledRuns;
use super::shape::Shape;
use crate::image::{Dimensions, Image, Tile};

/// Keeps the objects that are of the right size and whose centroids lie in the tile's core.
///
/// In the labels, 0 is background and an object's pixels hold 1 + the row-order index of its first
/// pixel. They need not be connected. A run of any other value counts as background.
///
/// The core includes its left and top sides but not the other two, and the test is exact, so of
/// the tiles that see an object whole, one owns it.
#[derive(Clone, Copy, Debug)]
pub struct Select {
    /// The fewest pixels that an object may have.
    pub min_area: u32,
    /// The most.
    pub max_area: u32,
    /// The farthest that a pixel may lie, along either axis, from the one that holds the centroid.
    pub max_radius: u32,
}

impl Select {
    /// The longest side of a window, up to which no sum overflows.
    pub const MAX_SIDE: usize = 16_384;

    /// Keeps objects of `min_area` pixels or more, however large.
    pub fn at_least(min_area: u32) -> Self {
        Self { min_area, max_area: u32::MAX, max_radius: u32::MAX }
    }

    /// The objects of `tile`, from the labels of its window.
    ///
    /// # Panics
    ///
    /// If the labels are not the window's size, or a side exceeds [`Self::MAX_SIDE`].
    pub fn apply(&self, labels: &Image<u32>, tile: &Tile) -> Objects {
        check_window(labels.dimensions(), tile);
        let mut runs = LabelledRuns::of(labels);
        let mut areas = number_objects(&mut runs, labels.dimensions());
        let mut shapes = self.measure_kept(&mut runs, &mut areas, labels.width());
        group_owned(&mut runs, &mut shapes, tile, self.max_radius)
    }

    /// The most that the result takes, on the host or a device.
    pub fn output_memory(&self) -> Linear {
        self.shapes_and(size_of::<Run>() as f64)
    }

    /// The most that [`Self::apply`] takes besides.
    pub fn host_scratch(&self) -> Linear {
        // A run, an area and a word of the index for each pixel; and rows of runs to spare.
        self.shapes_and(12.25).plus(80.0 * Self::MAX_SIDE as f64)
    }

    /// Room for every shape, and this many bytes more for each pixel.
    fn shapes_and(&self, per_pixel: f64) -> Linear {
        Linear::per_unit(per_object(size_of::<Shape>(), self.min_area).per_unit + per_pixel)
    }

    /// Sums the objects of the right size, and numbers their runs afresh. The runs of the
    /// others get number 0, whose shape is a place to put what nobody needs.
    fn measure_kept(
        &self,
        runs: &mut LabelledRuns,
        areas: &mut [u32],
        width: usize,
    ) -> Buffer<Shape> {
        let mut count = 0;
        areas[0] = 0;
        for area in &mut areas[1..] {
            let is_kept = (self.min_area..=self.max_area).contains(area);
            count += u32::from(is_kept);
            *area = if is_kept { count } else { 0 };
        }
        let numbers = &*areas;
        let mut shapes = Buffer::for_overwrite(count as usize + 1);
        let slots = &mut *shapes;
        slots.fill(Shape::EMPTY);
        runs.for_each(|run, y| {
            run.label = numbers[run.label as usize];
            let run_of_object = Run { start: run.start, end: run.end, y };
            slots[run.label as usize].add(run_of_object, width as u32);
        });
        shapes
    }
}

fn check_window(labels: Dimensions, tile: &Tile) {
    assert_eq!(labels, tile.window.dimensions(), "the labels must cover the tile's window");
    assert!(
        labels.width.max(labels.height) <= Select::MAX_SIDE,
        "cannot measure a window of {} x {} pixels: a side may be {} at most",
        labels.width,
        labels.height,
        Select::MAX_SIDE
    );
}

/// Replaces labels by numbers from 1, in the same order, and returns each number's area.
fn number_objects(runs: &mut LabelledRuns, window: Dimensions) -> Buffer<u32> {
    // For 32 pixels: which of them begin an object, and how many objects begin up to the last.
    let mut index = Buffer::<[u32; 2]>::zeroed(window.area().div_ceil(32));
    let index = &mut *index;
    let mut count = 0;
    runs.for_each(|run, y| {
        let first_pixel = run.label as usize - 1;
        let Some([begins, begun]) = index.get_mut(first_pixel / 32) else {
            run.label = 0;
            return;
        };
        if first_pixel == y as usize * window.width + usize::from(run.start) {
            count += 1;
            *begins |= 1 << (first_pixel % 32);
            *begun = count;
        }
        let from_here = *begins >> (first_pixel % 32);
        run.label = if from_here & 1 == 1 { *begun + 1 - from_here.count_ones() } else { 0 };
    });
    let mut areas = Buffer::<u32>::zeroed(count as usize + 1);
    let slots = &mut *areas;
    runs.for_each(|run, _| slots[run.label as usize] += u32::from(run.end - run.start));
    areas
}

/// A counting sort, which leaves each object's runs in row order.
fn group_owned(
    runs: &mut LabelledRuns,
    shapes: &mut [Shape],
    tile: &Tile,
    max_radius: u32,
) -> Objects {
    let mut layout = Layout { tile: *tile, objects: 0, runs: 0 };
    shapes[0].run_count = 0;
    for shape in &mut shapes[1..] {
        if !shape.is_owned_by(tile) || shape.radius() > max_radius {
            shape.run_count = 0;
        }
        shape.first_run = layout.runs as u32;
        layout.runs += shape.run_count as usize;
        layout.objects += usize::from(shape.run_count != 0);
    }
    let mut objects = Objects::for_overwrite(layout);
    let (owned_shapes, owned_runs) = objects.parts_mut();
    for (slot, shape) in owned_shapes.iter_mut().zip(shapes.iter().filter(|s| s.run_count != 0)) {
        *slot = *shape;
    }
    runs.for_each(|run, y| {
        let shape = &mut shapes[run.label as usize];
        if shape.run_count != 0 {
            owned_runs[shape.first_run as usize] = Run { start: run.start, end: run.end, y };
            shape.first_run += 1;
        }
    });
    objects
}
