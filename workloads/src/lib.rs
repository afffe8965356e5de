//! Whole-slide image analysis on the Hetra runtime.
//!
//! Start at [`analysis`], which runs a [`recipe`] over a [`slide`]. A recipe names operations from a
//! [`catalog`]; the [`ops`] and [`features`] behind them can also be called on their own.

pub use hetra_formula as formula;

pub mod analysis;
pub mod catalog;
pub mod features;
pub mod image;
pub mod mask;
pub mod ops;
pub mod output;
pub mod recipe;
mod report;
pub mod slide;
pub mod synthetic;
pub mod table;
#[cfg(test)]
mod testing;
