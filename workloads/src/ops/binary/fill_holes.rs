//! Filling of holes.

use hetra::devices::{DeviceError, Queue};
use hetra::{Buffer, Linear, OnDevice};

use super::components::Shapes;
use super::device::{ComponentFilter, Side, program_on_runs};
use super::{Connectivity, scratch};
use crate::image::Dimensions;
use crate::mask::Mask;

pub(super) static FILL_HOLES: ComponentFilter = ComponentFilter {
    program: program_on_runs!("fill_holes"),
    kernels: ["measure_holes", "fill_holes"],
    values_per_node: 2,
    side: Side::Background,
    connectivity: Connectivity::Four,
};

/// Fills holes: the 4-connected components of the background that do not touch the image's edge.
#[derive(Clone, Copy, Debug)]
pub struct FillHoles {
    most_extent: u32,
}

impl FillHoles {
    /// Fills the holes that are at most `most_extent` pixels wide and high, or all of them.
    ///
    /// With a limit, a pixel's result depends only on pixels within that distance along each axis.
    pub fn new(most_extent: Option<u32>) -> Self {
        Self { most_extent: most_extent.unwrap_or(u32::MAX) }
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Linear {
        scratch(15)
    }

    /// `mask` with its holes set.
    pub fn apply(&self, mask: &Mask) -> Mask {
        let shapes = Shapes::new(&mask.complement(), Connectivity::Four);
        let mut boxes = Buffer::<[u32; 4]>::for_overwrite(shapes.count());
        let boxes = &mut *boxes;
        boxes.fill([u32::MAX, u32::MAX, 0, 0]);
        shapes.for_each_run(|run| {
            let [left, top, right, _] = boxes[run.component];
            boxes[run.component] =
                [left.min(run.start), top.min(run.y), right.max(run.end), run.y + 1];
        });
        let Dimensions { width, height } = mask.dimensions();
        let fits = |start: u32, end: u32, edge: usize| {
            start > 0 && (end as usize) < edge && end - start <= self.most_extent
        };
        shapes.flip(mask, |component| {
            let [left, top, right, bottom] = boxes[component];
            fits(left, right, width) && fits(top, bottom, height)
        })
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        FILL_HOLES.scratch()
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        mask: &OnDevice<Mask>,
    ) -> Result<OnDevice<Mask>, DeviceError> {
        // SAFETY: the kernels have a filter's parameters, and keep two values for each node.
        unsafe { FILL_HOLES.apply(queue, mask, self.most_extent) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::testing::masks::{self, plain_labels};
    use crate::testing::oracle;

    fn plain_fill(mask: &Mask, most_extent: usize) -> Mask {
        let Dimensions { width, height } = mask.dimensions();
        let background = Mask::from_fn(mask.dimensions(), |x, y| !mask.get(x, y));
        let labels = plain_labels(&background, Connectivity::Four);
        let mut members = HashMap::<u32, (Vec<usize>, Vec<usize>)>::new();
        for (index, &label) in labels.pixels().iter().enumerate() {
            let (columns, rows) = members.entry(label).or_default();
            columns.push(index % width);
            rows.push(index / width);
        }
        let fits = |places: &[usize], edge| {
            let (first, last) = (places.iter().min().unwrap(), places.iter().max().unwrap());
            *first != 0 && last + 1 != edge && last - first < most_extent
        };
        members.retain(|_, (columns, rows)| fits(columns, width) && fits(rows, height));
        Mask::from_fn(mask.dimensions(), |x, y| {
            mask.get(x, y) || members.contains_key(&labels.get(x, y))
        })
    }

    #[test]
    fn fills_only_holes_within_the_limit() {
        for mask in masks::assorted() {
            for most_extent in [0, 1, 4, 70] {
                let filled = FillHoles::new(Some(most_extent)).apply(&mask);
                assert_eq!(filled, plain_fill(&mask, most_extent as usize));
            }
        }
    }

    #[test]
    fn matches_scipy_without_a_limit() {
        let masks = masks::assorted();
        let filled: Vec<_> = masks.iter().map(|mask| FillHoles::new(None).apply(mask)).collect();
        masks::assert_equal(
            &filled,
            &oracle("ndimage.binary_fill_holes", &masks::as_bytes(&masks)),
        );
    }
}
