//! Removal of small components.

use hetra::devices::{DeviceError, Queue};
use hetra::{Buffer, Linear, OnDevice};

use super::components::Shapes;
use super::device::{ComponentFilter, Side, program_on_runs};
use super::{Connectivity, scratch};
use crate::mask::Mask;

pub(super) static AREA_FILTER: ComponentFilter = ComponentFilter {
    program: program_on_runs!("area_filter"),
    kernels: ["measure_areas", "keep_large"],
    values_per_node: 1,
    side: Side::Foreground,
    connectivity: Connectivity::Eight,
};

/// Drops the 8-connected components that have too few pixels.
///
/// Whether a pixel stays depends only on pixels nearer than the least area.
#[derive(Clone, Copy, Debug)]
pub struct AreaFilter {
    least_area: u32,
}

impl AreaFilter {
    /// Keeps the components of `least_area` pixels or more.
    pub fn new(least_area: u32) -> Self {
        Self { least_area }
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Linear {
        scratch(9)
    }

    /// `mask` without its small components.
    pub fn apply(&self, mask: &Mask) -> Mask {
        let shapes = Shapes::new(mask, Connectivity::Eight);
        let mut areas = Buffer::<u32>::zeroed(shapes.count());
        let areas = &mut *areas;
        shapes.for_each_run(|run| areas[run.component] += run.end - run.start);
        shapes.flip(mask, |component| areas[component] < self.least_area)
    }

    /// Device memory taken by [`Self::apply_on_device`].
    pub fn device_scratch(&self) -> Linear {
        AREA_FILTER.scratch()
    }

    /// [`Self::apply`] on a device.
    pub fn apply_on_device(
        &self,
        queue: &mut Queue,
        mask: &OnDevice<Mask>,
    ) -> Result<OnDevice<Mask>, DeviceError> {
        // SAFETY: the kernels have a filter's parameters, and keep an area for each node.
        unsafe { AREA_FILTER.apply(queue, mask, self.least_area) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::masks::{self, plain_labels};
    use crate::testing::oracle;

    #[test]
    fn matches_counting_pixels() {
        for mask in masks::assorted() {
            let labels = plain_labels(&mask, Connectivity::Eight);
            let mut areas = vec![0; labels.pixels().len() + 1];
            labels.pixels().iter().for_each(|&label| areas[label as usize] += 1);
            for least in [0, 2, 7, 80, u32::MAX] {
                let expected = Mask::from_fn(mask.dimensions(), |x, y| {
                    mask.get(x, y) && areas[labels.get(x, y) as usize] >= least
                });
                assert_eq!(AreaFilter::new(least).apply(&mask), expected);
            }
        }
    }

    #[test]
    fn matches_scipy() {
        let masks = masks::assorted();
        let lambda = "lambda mask: mask * (np.bincount((labels := \
            ndimage.label(mask, np.ones((3, 3)))[0]).ravel()) >= 20)[labels]";
        let filtered: Vec<_> = masks.iter().map(|mask| AreaFilter::new(20).apply(mask)).collect();
        masks::assert_equal(&filtered, &oracle(lambda, &masks::as_bytes(&masks)));
    }
}
