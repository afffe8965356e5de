//! Bounds on what a step allocates.

use crate::image::Dimensions;

/// A bound in bytes that grows with the [`Dimensions::padded_area`] of a tile's window.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    /// Bytes at any size.
    pub fixed: usize,
    /// Bytes more for each pixel.
    pub per_pixel: f64,
}

impl Memory {
    /// Room for `bytes` an object, when none is smaller than `min_area` pixels.
    pub fn per_object(bytes: usize, min_area: u32) -> Self {
        Self { fixed: 0, per_pixel: bytes as f64 / f64::from(min_area.max(1)) }
    }

    /// The bound for a window of these dimensions.
    pub fn bytes(self, window: Dimensions) -> usize {
        self.fixed + (self.per_pixel * window.padded_area() as f64).ceil() as usize
    }

    pub(super) fn plus(self, fixed: usize, per_pixel: f64) -> Self {
        Self { fixed: self.fixed + fixed, per_pixel: self.per_pixel + per_pixel }
    }
}
