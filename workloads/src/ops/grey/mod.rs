//! Operations on colour and grey images.
//!
//! Lengths are in pixels. An operation's *reach* is how far away, along either axis, an input pixel
//! can still change an output pixel.

mod carve;
mod darkness;
mod dealt_row;
mod deconvolve;
mod glass;
mod gradient;
mod histogram;
mod open;
mod otsu;
mod points;
mod reconstruct;
mod reconstruct_within;
mod runs;
mod smooth;
mod stencil;
mod wavefront;

pub use carve::Carve;
pub use darkness::{Channel, Darkness};
pub use deconvolve::Deconvolve;
pub use glass::{has_only_specks, is_flat, is_glass};
pub use gradient::Gradient;
pub use histogram::{Histogram, TissueHistogram};
pub use open::Open;
pub use otsu::otsu;
pub use points::{subtract, suppress, threshold};
pub use reconstruct::Reconstruct;
pub use reconstruct_within::ReconstructWithin;
pub use smooth::Smooth;

/// Room on a device for an operation's weights or tables.
const TABLE_BYTES: f64 = 4096.0;

#[cfg(test)]
pub(crate) static PROGRAMS: &[&hetra::devices::Program] = &[
    &carve::PROGRAM,
    &darkness::PROGRAM,
    &deconvolve::PROGRAM,
    &gradient::PROGRAM,
    &histogram::PROGRAM,
    &open::PROGRAM,
    &smooth::PROGRAM,
    &wavefront::PROGRAM,
];
