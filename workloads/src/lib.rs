//! Whole-slide image analysis on the Hetra runtime.

pub mod features;

pub mod image;

pub mod mask;

pub mod ops;

pub mod output;

pub mod slide;

pub mod synthetic;

pub mod table;

#[cfg(test)]
mod testing;
