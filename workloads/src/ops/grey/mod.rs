//! Operations on colour and grey images.
//!
//! Lengths are in pixels. An operation's *reach* is how far away, along either axis, an input pixel
//! can still change an output pixel.

mod carve;
mod dealt_row;
mod deconvolve;
mod glass;
mod gradient;
mod histogram;
mod open;
mod otsu;
mod reconstruct;
mod reconstruct_within;
mod runs;
mod smooth;
mod stencil;
mod subtract;
mod threshold;
mod wavefront;

pub use carve::Carve;
pub use deconvolve::Deconvolve;
pub use glass::is_glass;
pub use gradient::Gradient;
pub use histogram::{Histogram, TissueHistogram};
pub use open::Open;
pub use otsu::otsu;
pub use reconstruct::Reconstruct;
pub use reconstruct_within::ReconstructWithin;
pub use smooth::Smooth;
pub use subtract::Subtract;
pub use threshold::Threshold;

/// Why an operation's parameters were refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParameterError {
    /// A length is negative, too large or not a number.
    #[error("the {name} must be from 0 to {limit} pixels, but is {pixels}")]
    Length {
        /// What the length measures.
        name: &'static str,
        /// The length that was asked for.
        pixels: f64,
        /// The largest that is allowed.
        limit: f64,
    },
    /// A stain vector is zero, or has a part that is negative or not finite.
    #[error("a stain needs three optical densities, none negative and not all zero, but is {0:?}")]
    Stain([f64; 3]),
    /// Two stain vectors point in nearly the same direction.
    #[error("the stains {0:?} and {1:?} are too alike in colour to be told apart")]
    StainsAlike([f64; 3], [f64; 3]),
}

pub(super) fn check_length(
    name: &'static str,
    pixels: f64,
    limit: f64,
) -> Result<(), ParameterError> {
    let allowed = (0.0..=limit).contains(&pixels);
    allowed.then_some(()).ok_or(ParameterError::Length { name, pixels, limit })
}

/// The most memory that an operation takes besides its inputs and its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scratch {
    /// Bytes taken at any image size.
    pub fixed: usize,
    /// Bytes for each pixel of [`padded_area`](crate::image::Dimensions::padded_area).
    pub per_pixel: usize,
}

impl Scratch {
    /// No memory at all.
    pub const NONE: Self = Self { fixed: 0, per_pixel: 0 };
    /// Room on a device for an operation's weights or tables.
    const TABLES: Self = Self { fixed: 4 << 10, per_pixel: 0 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_compiles_for_cuda() {
        let programs = [
            &carve::PROGRAM,
            &deconvolve::PROGRAM,
            &gradient::PROGRAM,
            &histogram::PROGRAM,
            &open::PROGRAM,
            &smooth::PROGRAM,
            &subtract::PROGRAM,
            &threshold::PROGRAM,
            &wavefront::PROGRAM,
        ];
        programs.into_iter().for_each(crate::testing::assert_compiles_for_cuda);
    }
}
