//! Images.

use bytemuck::Pod;
use hetra::{Buffer, Data, Portable};
use ndarray::{ArrayView2, ArrayViewMut2};

/// A red, green and blue pixel.
pub type Rgb = [u8; 3];

/// A width and a height in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    /// Pixels in a row.
    pub width: usize,
    /// Number of rows.
    pub height: usize,
}

impl Dimensions {
    /// Dimensions of `width` by `height` pixels.
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    pub fn area(self) -> usize {
        self.width * self.height
    }

    /// The area with rows rounded up to whole mask words. This is the [`Data::size`] of anything
    /// that covers these pixels, so that bytes per pixel bound its memory at any width.
    pub fn padded_area(self) -> usize {
        self.width.next_multiple_of(64) * self.height
    }
}

impl std::fmt::Display for Dimensions {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} x {} pixels", self.width, self.height)
    }
}

/// Pixels in row order, with no padding. An image is never empty.
#[derive(Clone)]
pub struct Image<T: Pod> {
    dimensions: Dimensions,
    pixels: Buffer<T>,
}

impl<T: Pod> Image<T> {
    /// Wraps pixels in row order.
    ///
    /// # Panics
    ///
    /// If there are none, or their number is not the area.
    pub fn new(dimensions: Dimensions, pixels: Buffer<T>) -> Self {
        assert_eq!(pixels.len(), dimensions.area(), "wrong number of pixels");
        assert!(!pixels.is_empty(), "an image needs at least one pixel");
        Self { dimensions, pixels }
    }

    /// An image for the caller to fill, with arbitrary pixels.
    pub fn for_overwrite(dimensions: Dimensions) -> Self {
        Self::new(dimensions, Buffer::for_overwrite(dimensions.area()))
    }

    /// An image of zeros.
    pub fn zeroed(dimensions: Dimensions) -> Self {
        Self::new(dimensions, Buffer::zeroed(dimensions.area()))
    }

    /// The image whose pixel at column `x` and row `y` is `pixel(x, y)`.
    pub fn from_fn(dimensions: Dimensions, mut pixel: impl FnMut(usize, usize) -> T) -> Self {
        let mut image = Self::for_overwrite(dimensions);
        for (y, row) in image.rows_mut().enumerate() {
            for (x, value) in row.iter_mut().enumerate() {
                *value = pixel(x, y);
            }
        }
        image
    }

    /// The width and height.
    pub fn dimensions(&self) -> Dimensions {
        self.dimensions
    }

    /// Pixels in a row.
    pub fn width(&self) -> usize {
        self.dimensions.width
    }

    /// Number of rows.
    pub fn height(&self) -> usize {
        self.dimensions.height
    }

    /// Every pixel, in row order.
    #[inline]
    pub fn pixels(&self) -> &[T] {
        &self.pixels
    }

    /// Every pixel, in row order.
    #[inline]
    pub fn pixels_mut(&mut self) -> &mut [T] {
        &mut self.pixels
    }

    /// The pixel at column `x` and row `y`.
    #[inline]
    pub fn get(&self, x: usize, y: usize) -> T {
        self.row(y)[x]
    }

    /// Row `y`.
    #[inline]
    pub fn row(&self, y: usize) -> &[T] {
        &self.pixels[y * self.width()..][..self.width()]
    }

    /// Row `y`.
    #[inline]
    pub fn row_mut(&mut self, y: usize) -> &mut [T] {
        let width = self.width();
        &mut self.pixels[y * width..][..width]
    }

    /// The rows, from the top.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.pixels.chunks_exact(self.dimensions.width)
    }

    /// The rows, from the top.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.pixels.chunks_exact_mut(self.dimensions.width)
    }

    /// The same pixels as an array indexed by `[y, x]`.
    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape((self.height(), self.width()), &self.pixels).expect("the area")
    }

    /// The same pixels as an array indexed by `[y, x]`.
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape((self.height(), self.width()), &mut self.pixels)
            .expect("the area")
    }
}

impl<T: Pod + PartialEq> PartialEq for Image<T> {
    fn eq(&self, other: &Self) -> bool {
        self.dimensions == other.dimensions && self.pixels == other.pixels
    }
}

impl<T: Pod> std::fmt::Debug for Image<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Image({} x {})", self.width(), self.height())
    }
}

impl<T: Pod + Send + Sync> Data for Image<T> {
    fn size(&self) -> usize {
        self.dimensions.padded_area()
    }

    fn bytes(&self) -> usize {
        self.pixels.bytes()
    }
}

impl<T: Pod + Send + Sync> Portable for Image<T> {
    type Header = Dimensions;

    fn header(&self) -> Dimensions {
        self.dimensions
    }

    fn payload(&self) -> &[u8] {
        self.pixels.payload()
    }

    fn from_parts(dimensions: Dimensions, payload: Buffer<u8>) -> Self {
        Self::new(dimensions, payload.cast())
    }

    fn size_from(dimensions: &Dimensions) -> usize {
        dimensions.padded_area()
    }
}
