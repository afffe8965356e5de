//! Connected-component labelling.

use fearless_simd::{Level, dispatch};

use super::components::Components;
use super::segments::paint;
use super::{Connectivity, Scratch, scratch};
use crate::image::Image;
use crate::mask::Mask;

/// Makes each connected component of a mask an object.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    connectivity: Connectivity,
}

impl Label {
    /// Labels the components that have this connectivity.
    pub fn new(connectivity: Connectivity) -> Self {
        Self { connectivity }
    }

    /// Memory taken by [`Self::apply`].
    pub fn host_scratch(&self) -> Scratch {
        scratch(5)
    }

    /// The label image of `mask`.
    pub fn apply(&self, mask: &Mask) -> Image<u32> {
        let Components { runs, of_run, count } = Components::new(mask, self.connectivity);
        let of_run = &*of_run;
        dispatch!(Level::new(), simd => paint(simd, mask, &runs, count, |run| of_run[run]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::masks::{self, plain_labels};
    use crate::testing::oracle;

    #[test]
    fn matches_a_flood_fill() {
        for mask in masks::assorted() {
            for connectivity in [Connectivity::Four, Connectivity::Eight] {
                assert!(Label::new(connectivity).apply(&mask) == plain_labels(&mask, connectivity));
            }
        }
    }

    #[test]
    fn matches_opencv_up_to_numbering() {
        let masks = masks::assorted();
        let lambda = "lambda mask: cv2.connectedComponents(mask, connectivity=8)[1]";
        for (mask, numbers) in masks.iter().zip(oracle::<_, u32>(lambda, &masks::as_bytes(&masks)))
        {
            let labels = Label::new(Connectivity::Eight).apply(mask);
            assert_eq!(labels.pixels(), masks::by_first_pixel(&numbers));
        }
    }
}
