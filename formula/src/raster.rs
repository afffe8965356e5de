//! What formulas read and write in place: images, masks and two-dimensional arrays.

use hetra::devices::DeviceBuffer;
use hetra::{OnDevice, Portable};
use ndarray::{ArrayBase, DataMut, Ix2};

use crate::{Dimensions, Image, Mask, Pixel, Stored};

/// Pixels that a formula can read: an [`Image`], a [`Mask`], or an ndarray array or view.
pub trait Raster {
    /// How the pixels are stored, and how many there are.
    fn format(&self) -> (Pixel, Dimensions);

    /// The rows, if they lie in order without gaps.
    fn raw(&self) -> Option<&[u8]>;
}

/// Pixels that a formula can write.
pub trait RasterMut: Raster {
    /// As [`Raster::raw`].
    fn raw_mut(&mut self) -> Option<&mut [u8]>;
}

/// An [`Image`] or a [`Mask`], which tasks pass to each other.
pub trait OwnedRaster: RasterMut + Portable<Header = Dimensions> {
    /// How the pixels are stored.
    const PIXEL: Pixel;

    /// One for the caller to fill.
    fn blank(dimensions: Dimensions) -> Self;
}

/// An [`OwnedRaster`] on a device.
pub trait DeviceRaster {
    /// How the pixels are stored, and how many there are.
    fn format(&self) -> (Pixel, Dimensions);

    /// The rows.
    fn buffer(&self) -> &DeviceBuffer;
}

impl<R: OwnedRaster> DeviceRaster for OnDevice<R> {
    fn format(&self) -> (Pixel, Dimensions) {
        (R::PIXEL, self.header)
    }

    fn buffer(&self) -> &DeviceBuffer {
        &self.buffer
    }
}

impl<T: Stored> Raster for Image<T> {
    fn format(&self) -> (Pixel, Dimensions) {
        (T::PIXEL, self.dimensions())
    }

    fn raw(&self) -> Option<&[u8]> {
        Some(self.payload())
    }
}

impl<T: Stored> RasterMut for Image<T> {
    fn raw_mut(&mut self) -> Option<&mut [u8]> {
        Some(bytemuck::cast_slice_mut(self.pixels_mut()))
    }
}

impl<T: Stored> OwnedRaster for Image<T> {
    const PIXEL: Pixel = T::PIXEL;

    fn blank(dimensions: Dimensions) -> Self {
        Self::for_overwrite(dimensions)
    }
}

impl Raster for Mask {
    fn format(&self) -> (Pixel, Dimensions) {
        (Pixel::Mask, self.dimensions())
    }

    fn raw(&self) -> Option<&[u8]> {
        Some(self.payload())
    }
}

impl RasterMut for Mask {
    fn raw_mut(&mut self) -> Option<&mut [u8]> {
        Some(bytemuck::cast_slice_mut(self.words_mut().pixels_mut()))
    }
}

impl OwnedRaster for Mask {
    const PIXEL: Pixel = Pixel::Mask;

    fn blank(dimensions: Dimensions) -> Self {
        Self::for_overwrite(dimensions)
    }
}

impl<T: Stored, S: ndarray::Data<Elem = T>> Raster for ArrayBase<S, Ix2, T> {
    fn format(&self) -> (Pixel, Dimensions) {
        (T::PIXEL, Dimensions::new(self.ncols(), self.nrows()))
    }

    fn raw(&self) -> Option<&[u8]> {
        self.as_slice().map(bytemuck::cast_slice)
    }
}

impl<T: Stored, S: DataMut<Elem = T>> RasterMut for ArrayBase<S, Ix2, T> {
    fn raw_mut(&mut self) -> Option<&mut [u8]> {
        self.as_slice_mut().map(bytemuck::cast_slice_mut)
    }
}
