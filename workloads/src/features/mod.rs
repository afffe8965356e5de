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
mod memory;
mod objects;
mod outline;
mod runs;
mod select;
mod shape;
mod summaries;
mod summarize;
#[cfg(test)]
mod testing;

pub use columns::{
    gradient_columns, level_columns_memory, shape_columns, shape_columns_memory, stain_columns,
};
pub use memory::Memory;
pub use objects::{Objects, Run};
pub use outline::{Outlines, outline};
pub use select::Select;
pub use summaries::Summaries;
pub use summarize::Summarize;
