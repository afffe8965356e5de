//! Decodes the tiles or strips of a TIFF's main image.

use std::io::Cursor;

use super::layout::{Codec, Layout};
use crate::image::Dimensions;
use crate::slide::chunks::{Chunks, Grid};
use crate::slide::file::{Extent, SlideFile};
use crate::slide::jpeg::{self, Jpeg};
use crate::slide::samples::{Bytes, Plane, Rows};
use crate::slide::{Cause, bit_range, jpeg2000, limits};

/// Some writers round a chunk's length up to a whole word.
const ALIGNMENT_BYTES: usize = 7;

pub(super) struct TiffImage {
    file: SlideFile,
    layout: Layout,
    scratch_bytes: usize,
}

impl TiffImage {
    pub(super) fn new(file: SlideFile, layout: Layout) -> Result<Self, Cause> {
        // Padding has to be decoded too.
        limits::check_image(layout.grid.padded(), file.length())?;
        let longest = layout.extents.iter().map(|extent| extent.length).max().unwrap_or(0);
        let Dimensions { width, height } = layout.grid.chunk;
        let plane_bytes = layout.row_bytes() * height;
        let decoder = match &layout.codec {
            Codec::Bytes(compression) => compression.scratch_bytes(plane_bytes),
            Codec::Jpeg(header) => jpeg::scratch_bytes(header.len() as u64 + longest, width)?,
            Codec::Jpeg2000(_) => jpeg2000::scratch_bytes(longest, plane_bytes)?,
        };
        let scratch_bytes = layout.planes * (decoder + layout.row_bytes());
        let image = Self { file, layout, scratch_bytes };
        if image.layout.sixteen_bits && image.layout.samples.per_pixel > 1 {
            bit_range::check(&image)?;
        }
        Ok(image)
    }

    /// The decoder of one plane of a chunk, and the width of its rows.
    fn plane(
        &self,
        extent: Extent,
        needed: Dimensions,
    ) -> Result<(Box<dyn Plane + '_>, usize), Cause> {
        let Layout { grid, codec, samples, planes, .. } = &self.layout;
        // An image codec states its own size. Writers pad chunks at the edges, or crop them.
        let check = |found: Dimensions, channels: usize| {
            let fits = (needed.width..=grid.chunk.width).contains(&found.width)
                && (needed.height..=grid.chunk.height).contains(&found.height)
                && channels == samples.per_pixel / planes;
            let Dimensions { width, height } = found;
            fits.then_some(()).ok_or_else(|| {
                Cause::Damaged(format!(
                    "{width} x {height} pixels of {channels} channels do not match the directory"
                ))
            })
        };
        match codec {
            Codec::Bytes(compression) => {
                let reader = compression.reader(self.file.stream(extent))?;
                let unused_rows = grid.chunk.height - needed.height;
                let padding = (unused_rows * self.layout.row_bytes() + ALIGNMENT_BYTES) as u64;
                Ok((Box::new(Bytes { reader, padding }), grid.chunk.width))
            }
            Codec::Jpeg(header) => {
                let jpeg = Jpeg::new(&self.file, extent, header)?;
                check(jpeg.dimensions, jpeg.channels)?;
                let width = jpeg.dimensions.width;
                Ok((Box::new(jpeg), width))
            }
            Codec::Jpeg2000(tagged) => {
                let (found, samples) = jpeg2000::decode(&self.file.bytes(extent)?, *tagged, check)?;
                let padding = samples.len() as u64;
                Ok((Box::new(Bytes { reader: Cursor::new(samples), padding }), found.width))
            }
        }
    }
}

impl Chunks for TiffImage {
    fn grid(&self) -> Grid {
        self.layout.grid
    }

    fn rows(&self, index: usize) -> Result<Option<Rows<'_>>, Cause> {
        let Layout { grid, samples, extents, .. } = &self.layout;
        if extents[index].length == 0 {
            return Ok(None);
        }
        let needed = grid.rect(index).dimensions();
        let extents = extents[index..].iter().step_by(grid.count());
        let (planes, widths): (Vec<_>, Vec<_>) =
            extents.map(|&extent| self.plane(extent, needed)).collect::<Result<_, _>>()?;
        if widths.iter().any(|&width| width != widths[0]) {
            return Err(Cause::damaged("its planes differ in width"));
        }
        Ok(Some(Rows::new(planes, samples, widths[0])))
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }
}
