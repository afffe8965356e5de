//! Walks an image in upright strips narrow enough to stay in cache.
//!
//! Rows come with their borders and in whole vectors, so the code that reads them has neither edges
//! nor tails to handle.

use std::ops::Range;

use hetra::Buffer;

use crate::image::Image;

/// Bytes in the widest vector.
pub(super) const LANES: usize = 64;
/// How far below the row in hand a strip is fetched. Processors do not foresee such jumps.
pub(super) const ROWS_AHEAD: usize = 4;

/// What lies outside an image.
#[derive(Clone, Copy)]
pub(super) enum Border {
    Constant(u8),
    /// The image, reflected about its outermost pixels.
    Mirror,
}

/// Where `position` falls in `0..len` when the range is reflected about its ends.
pub(super) fn mirror(position: isize, len: usize) -> usize {
    if (position as usize) < len {
        return position as usize;
    }
    let period = (2 * len - 2).max(1);
    let phase = position.unsigned_abs() % period;
    phase.min(period - phase)
}

/// Columns to compute, and how many more to read on each side.
pub(super) struct Strip {
    pub(super) columns: Range<usize>,
    pub(super) margin: usize,
}

impl Strip {
    /// Covers `width` columns with strips at most `span` wide, margins included.
    pub(super) fn cover(width: usize, span: usize, margin: usize) -> impl Iterator<Item = Self> {
        let step = span - 2 * margin;
        (0..width).step_by(step).map(move |x| Self { columns: x..width.min(x + step), margin })
    }

    /// As many pixels of row `y` as `spare` holds, from the start of the margin. They are copied
    /// there only if they overhang the image.
    #[inline(always)]
    pub(super) fn read<'a>(
        &self,
        image: &'a Image<u8>,
        y: isize,
        border: Border,
        spare: &'a mut [u8],
    ) -> &'a [u8] {
        if (0..image.height() as isize).contains(&y)
            && let Some(first) = self.columns.start.checked_sub(self.margin)
            && let Some(pixels) = image.row(y as usize)[first..].get(..spare.len())
        {
            self.prefetch(image, y as usize);
            return pixels;
        }
        self.load(image, y, border, spare);
        spare
    }

    /// Copies the strip's part of row `y`, margins included, to the start of `padded`.
    #[inline(always)]
    fn load(&self, image: &Image<u8>, y: isize, border: Border, padded: &mut [u8]) {
        let padded = &mut padded[..self.columns.len() + 2 * self.margin];
        let row = match border {
            _ if (0..image.height() as isize).contains(&y) => image.row(y as usize),
            Border::Constant(value) => return padded.fill(value),
            Border::Mirror => image.row(mirror(y, image.height())),
        };
        self.prefetch(image, y as usize);
        let first = self.columns.start.saturating_sub(self.margin);
        let inside = &row[first..row.len().min(self.columns.end + self.margin)];
        let (left, rest) = padded.split_at_mut(self.margin.saturating_sub(self.columns.start));
        let (middle, right) = rest.split_at_mut(inside.len());
        middle.copy_from_slice(inside);
        for (x, outside) in [(-(left.len() as isize), left), (row.len() as isize, right)] {
            match border {
                _ if outside.is_empty() => {}
                Border::Constant(value) => outside.fill(value),
                Border::Mirror => {
                    (x..).zip(outside).for_each(|(x, pixel)| *pixel = row[mirror(x, row.len())]);
                }
            }
        }
    }

    /// Copies the first of `pixels` to the strip's columns of row `y`.
    #[inline(always)]
    pub(super) fn store(&self, pixels: &[u8], image: &mut Image<u8>, y: usize) {
        self.prefetch(image, y);
        image.row_mut(y)[self.columns.clone()].copy_from_slice(&pixels[..self.columns.len()]);
    }

    #[inline(always)]
    fn prefetch(&self, image: &Image<u8>, y: usize) {
        let row = y.wrapping_add(ROWS_AHEAD).wrapping_mul(image.width());
        let first = row.wrapping_add(self.columns.start).wrapping_sub(self.margin);
        prefetch(image.pixels(), first, self.columns.len() + 2 * self.margin + LANES);
    }
}

/// Asks for `len` bytes from `offset` on, which may lie anywhere.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(super) fn prefetch(pixels: &[u8], offset: usize, len: usize) {
    #[cfg(target_arch = "x86_64")]
    for x in (0..len).step_by(LANES) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let address = pixels.as_ptr().wrapping_add(offset).wrapping_add(x);
        // SAFETY: every x86-64 has the instruction, and it accepts any address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) };
    }
}

/// The rows around one row of a strip. Each starts `reach` pixels left of the strip.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    ring: &'a [u8],
    starts: &'a [usize],
}

impl<'a> Window<'a> {
    /// `len` pixels from column `x` of the row that is `row` below the window's top.
    #[inline(always)]
    pub(super) fn pixels(self, row: usize, x: usize, len: usize) -> &'a [u8] {
        &self.ring[self.starts[row] + x..][..len]
    }
}

/// A square neighbourhood, slid over an image.
pub(super) struct Stencil {
    pub(super) reach: usize,
    /// The width of a strip with its margins: a multiple of [`LANES`].
    pub(super) span: usize,
    pub(super) border: Border,
}

impl Stencil {
    /// Vectors may overhang the span. The extra one also keeps rows out of each other's cache sets.
    const fn stride(&self) -> usize {
        self.span + LANES
    }

    /// The memory that [`Self::apply`] takes besides its result.
    pub(super) const fn scratch_bytes(&self) -> usize {
        (2 * self.reach + 2) * (self.stride() + 2 * size_of::<usize>())
    }

    /// Calls `compute(window, width, output)` for each row of each strip.
    ///
    /// It must fill the first `width` pixels of `output`, and may write up to the span.
    pub(super) fn apply(
        &self,
        image: &Image<u8>,
        mut compute: impl FnMut(Window, usize, &mut [u8]),
    ) -> Image<u8> {
        let rows = 2 * self.reach + 1;
        let mut memory = Buffer::<u8>::for_overwrite((rows + 1) * self.stride());
        let (output, ring) = memory.split_at_mut(self.stride());
        // Twice round the ring, so that every window is one slice of this.
        let starts: Vec<usize> = (0..2 * rows).map(|row| row % rows * self.stride()).collect();
        let mut result = Image::for_overwrite(image.dimensions());
        for strip in Strip::cover(image.width(), self.span, self.reach) {
            let width = strip.columns.len();
            for (loaded, slot) in (0..image.height() + rows - 1).zip((0..rows).cycle()) {
                let y = loaded as isize - self.reach as isize;
                strip.load(image, y, self.border, &mut ring[starts[slot]..]);
                if let Some(y) = loaded.checked_sub(rows - 1) {
                    compute(Window { ring, starts: &starts[slot + 1..][..rows] }, width, output);
                    strip.store(output, &mut result, y);
                }
            }
        }
        result
    }
}
