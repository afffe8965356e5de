//! Decodes the tiles or strips of a TIFF's main image.

use std::io::Cursor;

use super::layout::{Codec, Layout};
use crate::image::Dimensions;
use crate::slide::chunks::{Chunks, Grid};
use crate::slide::file::{Extent, SlideFile};
use crate::slide::jpeg::{self, Jpeg};
use crate::slide::samples::{Bytes, Depth, Plane, Rows};
use crate::slide::{Cause, jpeg2000};

const BRIGHTEST_OF_14_BITS: u8 = 63;
const MOST_PIXELS_SEEN: usize = 1 << 25;

pub(super) struct TiffImage {
    file: SlideFile,
    layout: Layout,
    scratch_bytes: usize,
}

impl TiffImage {
    pub(super) fn new(file: SlideFile, layout: Layout) -> Result<Self, Cause> {
        let longest = layout.extents.iter().map(|extent| extent.length).max().unwrap_or(0);
        let Dimensions { width, height } = layout.grid.chunk;
        let plane_bytes = layout.row_bytes() * height;
        let decoder = match &layout.codec {
            Codec::Bytes(compression) => compression.scratch_bytes(plane_bytes),
            Codec::Jpeg(header) => jpeg::scratch_bytes(header.len() as u64 + longest, width)?,
            Codec::Jpeg2000 { .. } => jpeg2000::scratch_bytes(longest, plane_bytes)?,
        };
        let scratch_bytes = layout.planes * (decoder + layout.row_bytes());
        let image = Self { file, layout, scratch_bytes };
        if image.layout.samples.depth != Depth::Eight && image.leaves_high_bits_unused()? {
            return Err(Cause::Unsupported {
                what: "a 16-bit image that uses only 14 bits or fewer".into(),
                command: "ImageJ's Image > Type > RGB Color, once its brightness is adjusted",
            });
        }
        Ok(image)
    }

    /// Cameras store 10 to 14 bits in 16 without saying so, and the scale cannot be guessed. Any
    /// other image of a slide soon shows a bright sample, or is black.
    fn leaves_high_bits_unused(&self) -> Result<bool, Cause> {
        let grid = self.layout.grid;
        let (mut brightest, mut pixels_seen) = (0, 0);
        for index in 0..grid.count() {
            let Some(mut rows) = self.rows(index)? else { continue };
            let mut row = vec![[0; 3]; rows.width()];
            for _ in 0..grid.rect(index).height {
                rows.read(&mut row).map_err(|cause| grid.locate(index, cause))?;
                brightest =
                    row.as_flattened().iter().fold(brightest, |most, &value| value.max(most));
                pixels_seen += row.len();
                if brightest > BRIGHTEST_OF_14_BITS || pixels_seen > MOST_PIXELS_SEEN {
                    return Ok((1..=BRIGHTEST_OF_14_BITS).contains(&brightest));
                }
            }
        }
        Ok(brightest > 0)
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
                let padding =
                    ((grid.chunk.height - needed.height) * self.layout.row_bytes()) as u64;
                Ok((Box::new(Bytes { reader, padding }), grid.chunk.width))
            }
            Codec::Jpeg(header) => {
                let jpeg = Jpeg::new(&self.file, extent, header)?;
                check(jpeg.dimensions, jpeg.channels)?;
                let width = jpeg.dimensions.width;
                Ok((Box::new(jpeg), width))
            }
            Codec::Jpeg2000 { ycbcr } => {
                let (found, samples) = jpeg2000::decode(&self.file.bytes(extent)?, *ycbcr, check)?;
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
