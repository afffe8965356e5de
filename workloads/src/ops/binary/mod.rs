//! Operations on masks and labels.
//!
//! [`FillHoles`], [`Opening`] and [`AreaFilter`] clean a mask. [`Label`] turns it into objects as
//! it stands; [`DistanceTransform`], [`SmoothDistance`] and [`Watershed`] first split those that
//! touch.
//!
//! In a label image 0 is background, and an object's pixels hold 1 + the row-order index of its
//! first pixel. Lengths are in pixels. An image may have up to [`MOST_PIXELS`], and operations may
//! panic on a larger one.

mod area_filter;
mod chunks;
mod combine;
mod components;
#[cfg(test)]
mod conformance;
mod device;
mod distance;
mod fill_holes;
mod label;
mod opening;
mod segments;
mod smooth_distance;
mod watershed;

use hetra::Linear;

use crate::image::Dimensions;

pub use area_filter::AreaFilter;
pub use combine::Combine;
pub use components::Connectivity;
pub use distance::DistanceTransform;
pub use fill_holes::FillHoles;
pub use label::Label;
pub use opening::{Dilation, Opening};
pub use smooth_distance::SmoothDistance;
pub use watershed::Watershed;

/// The largest [padded area](crate::image::Dimensions::padded_area) of an image, which lets a
/// pixel's index and a direction share 32 bits.
pub const MOST_PIXELS: usize = 1 << 29;

fn check_size(size: Dimensions) {
    assert!(size.padded_area() <= MOST_PIXELS, "{size:?} is too large for one image");
}

/// Scratch memory whose fixed part covers margins and the rounding of each allocation.
const fn scratch(per_pixel: usize) -> Linear {
    Linear::per_unit(per_pixel as f64).plus(16_384.0)
}

#[cfg(test)]
pub(crate) static PROGRAMS: &[&hetra::devices::Program] = &[
    &device::COMPONENTS,
    &fill_holes::FILL_HOLES.program,
    &opening::OPENING,
    &area_filter::AREA_FILTER.program,
    &combine::COMBINE,
    &label::LABEL,
    &distance::DISTANCE,
    &smooth_distance::SMOOTH_DISTANCE,
    &watershed::WATERSHED,
];
