//! Measurements of the objects in a label image.
//!
//! [`Select`] turns labels into the [`Objects`] that a tile owns, [`Summarize`] reduces a plane's
//! pixels to [`Summaries`], and [`outline`] measures boundaries. All three count in integers.
//! [`shape_columns`], [`stain_columns`] and [`gradient_columns`] derive floats last, on the host,
//! so values depend on neither the device nor the tiling.

mod columns;
#[cfg(test)]
mod conformance;
mod histogram;
mod hull;
mod log2;
mod objects;
mod outline;
mod runs;
mod select;
mod shape;
mod summaries;
mod summarize;
#[cfg(test)]
mod testing;

use hetra::Linear;

pub use columns::{
    gradient_columns, level_columns_memory, shape_columns, shape_columns_memory, stain_columns,
};
pub use objects::{Objects, Run};
pub use outline::{Outlines, outline};
pub use select::Select;
pub use summaries::Summaries;
pub use summarize::Summarize;

/// Room for `bytes` an object when none is smaller than `min_area` pixels. Like every bound on
/// memory here, it goes by the [padded area](crate::image::Dimensions::padded_area) of the window.
fn per_object(bytes: usize, min_area: u32) -> Linear {
    Linear::per_unit(bytes as f64 / f64::from(min_area.max(1)))
}

#[cfg(test)]
pub(crate) static PROGRAMS: &[&hetra::devices::Program] =
    &[&select::device::PROGRAM, &summarize::device::PROGRAM];
