//! Measurements of the objects in a label image.
//!
//! [`Select`] turns labels into the [`Objects`] that a tile owns, [`Summarize`] reduces a plane's
//! pixels to [`Summaries`], as [`Ring`] and [`Texture`] do, and [`outline`] measures boundaries. All
//! count in integers. [`shape_columns`] and its like derive floats last, on the host, so values
//! depend on neither the device nor the tiling.

mod columns;
#[cfg(test)]
mod conformance;
mod gather;
mod histogram;
mod hull;
mod log2;
mod objects;
mod outline;
mod pieces;
mod ring;
mod runs;
mod select;
mod shape;
mod summaries;
mod summarize;
#[cfg(test)]
mod testing;
mod texture;

use hetra::Linear;
use hetra::devices::Grid;

pub use columns::{
    gradient_columns, grey_columns, level_columns_memory, shape_columns, shape_columns_memory,
    stain_columns, texture_columns,
};
pub use objects::{Objects, Run};
pub use outline::{Outlines, outline};
pub use pieces::{SharedLabel, checked_labels};
pub use ring::Ring;
pub use select::{Select, given_objects, given_objects_scratch};
pub use summaries::{Summaries, Summary};
pub use summarize::Summarize;
pub use texture::{Cooccurrence, Texture};

/// Room for `bytes` an object when none is smaller than `min_area` pixels. Like every bound on
/// memory here, it goes by the [padded area](crate::image::Dimensions::padded_area) of the window.
fn per_object(bytes: usize, min_area: u32) -> Linear {
    Linear::per_unit(bytes as f64 / f64::from(min_area.max(1)))
}

/// A block for each object, of as many threads as the kernels that summarize expect.
fn block_each(objects: usize) -> Grid {
    Grid::blocks(objects, 64)
}

#[cfg(test)]
pub(crate) static PROGRAMS: &[&hetra::devices::Program] =
    &[&select::device::PROGRAM, &summarize::device::PROGRAM, &ring::PROGRAM, &texture::PROGRAM];
