//! Images, and point and stencil operations on them that are written once.
//!
//! A [`Formula`] comes from [Rust](Formula::build) or from [text](Formula::parse). It runs
//! vectorised on the CPU and as a generated kernel on CUDA and OpenCL, and several can be
//! [fused](Formula::fuse) into one pass over memory. `docs/formulas.md` defines the arithmetic.
//!
//! ```
//! use hetra_formula::{Dimensions, Formula, Image};
//!
//! let slope = Formula::build(|f| {
//!     let grey = f.input::<u8>();
//!     f.output::<u8>((grey.at(1, 0) - grey.at(-1, 0)).abs());
//! })?;
//! let ramp = Image::from_fn(Dimensions::new(4, 1), |x, _| 10 * x as u8);
//! let slopes: Image<u8> = slope.apply(&[&ramp])?;
//! assert_eq!(slopes.pixels(), [0, 20, 20, 0]);
//! # Ok::<(), hetra_formula::FormulaError>(())
//! ```

mod cpu;
mod device;
mod error;
mod expr;
mod formula;
mod graph;
mod image;
mod mask;
mod operation;
mod parse;
mod pixel;
mod raster;
mod stages;
#[cfg(test)]
mod tests;
mod tiles;

pub use error::{FormulaError, ParseError};
pub use expr::{Builder, Expr, Operand};
pub use formula::{Cost, Formula};
pub use graph::Number;
pub use image::{Dimensions, Image, Rgb};
pub use mask::Mask;
pub use ndarray;
pub use parse::Signature;
pub use pixel::{Border, Pixel, Sample, Stored};
pub use raster::{DeviceRaster, OwnedRaster, Raster, RasterMut};
pub use tiles::TilingError;

/// A hash of this crate's source, for programs that must not mix the results of two versions.
pub const SOURCE_HASH: &str = env!("HETRA_SOURCE_HASH");

#[cfg(doctest)]
#[doc = include_str!("../../docs/formulas.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;
