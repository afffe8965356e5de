//! A made-up H&E slide of any size, whose nuclei are known.
//!
//! Everything on it is a function of the seed and of position, so tiles are painted independently
//! and nothing the size of the slide is ever held.

mod noise;
mod paint;
mod tissue;

use std::num::NonZero;
use std::path::Path;
use std::{io, thread};

use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use tiff::TiffResult;
use tiff::encoder::{Rational, TiffEncoder};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, ResolutionUnit, Tag};

pub use tissue::Nucleus;

use crate::image::{Dimensions, Rect};
use crate::output::{AtomicFile, OutputError};
use paint::Painter;
use tissue::Tissue;

const TILE: usize = 256;
const JPEG_QUALITY: u8 = 85;

/// The tiles that a thread encodes before they are written.
const TILES_PER_TURN: usize = 16;

/// The description of a slide. Equal descriptions give equal files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SyntheticSlide {
    /// Its size, which must not be empty.
    pub dimensions: Dimensions,
    /// The side of a pixel in microns, from 0.1 to 4. Nuclei are 5 to 10 microns long.
    pub microns_per_pixel: f64,
    /// Chooses the tissue and its nuclei.
    pub seed: u64,
    /// Whether tissue covers all of it, leaving no glass.
    pub dense: bool,
}

impl SyntheticSlide {
    /// A slide as a 20x scan would give it, at 0.5 microns a pixel.
    pub fn new(dimensions: Dimensions, seed: u64) -> Self {
        Self { dimensions, microns_per_pixel: 0.5, seed, dense: false }
    }

    /// The true nuclei, roughly from top to bottom. Each lies wholly inside the slide.
    pub fn nuclei(&self) -> impl Iterator<Item = Nucleus> + use<> {
        Tissue::new(self).nuclei_near(self.dimensions.into())
    }

    /// Writes the slide, on all cores, as a JPEG-tiled BigTIFF that states its pixel size.
    ///
    /// # Panics
    ///
    /// If the slide is empty or its pixel size is out of range.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), OutputError> {
        assert!(self.dimensions.area() > 0, "a slide needs at least one pixel");
        assert!((0.1..=4.0).contains(&self.microns_per_pixel), "the pixel size is out of range");
        let path = path.as_ref();
        let mut file = AtomicFile::create(path)?;
        self.write_tiff(&mut file).map_err(|error| match error {
            tiff::TiffError::IoError(error) => OutputError::from_io(path, error),
            other => OutputError::from_io(path, io::Error::other(other)),
        })?;
        file.commit()
    }

    fn write_tiff(&self, file: &mut AtomicFile) -> TiffResult<()> {
        let Dimensions { width, height } = self.dimensions;
        let mut encoder = TiffEncoder::new_big(file)?;
        let mut directory = encoder.image_directory()?;
        let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
        for tile in self.encoded_tiles() {
            offsets.push(directory.write_data(tile.as_slice())?);
            lengths.push(tile.len() as u32);
        }
        if lengths.iter().filter(|&&length| length % 2 == 1).count() % 2 == 1 {
            // Values must start at even offsets.
            directory.write_data(0u8)?;
        }

        // A centimetre is 10^8 of the units that the denominator counts.
        let per_centimetre =
            Rational { n: 100_000_000, d: (self.microns_per_pixel * 1e4).round() as u32 };
        directory.write_tag(Tag::ImageWidth, u32::try_from(width)?)?;
        directory.write_tag(Tag::ImageLength, u32::try_from(height)?)?;
        directory.write_tag(Tag::BitsPerSample, &[8u16; 3][..])?;
        directory.write_tag(Tag::SamplesPerPixel, 3u16)?;
        directory.write_tag(Tag::Compression, CompressionMethod::ModernJPEG)?;
        directory.write_tag(Tag::PhotometricInterpretation, PhotometricInterpretation::YCbCr)?;
        directory.write_tag(Tag::ChromaSubsampling, &[2u16; 2][..])?;
        directory.write_tag(Tag::XResolution, per_centimetre.clone())?;
        directory.write_tag(Tag::YResolution, per_centimetre)?;
        directory.write_tag(Tag::ResolutionUnit, ResolutionUnit::Centimeter)?;
        directory.write_tag(Tag::TileWidth, TILE as u32)?;
        directory.write_tag(Tag::TileLength, TILE as u32)?;
        directory.write_tag(Tag::TileOffsets, offsets.as_slice())?;
        directory.write_tag(Tag::TileByteCounts, lengths.as_slice())?;
        directory.finish()
    }

    /// Every tile as JPEG, in row order.
    fn encoded_tiles(&self) -> impl Iterator<Item = Vec<u8>> {
        let across = self.dimensions.width.div_ceil(TILE);
        let count = across * self.dimensions.height.div_ceil(TILE);
        let encode_turn = move |first: usize| {
            let mut painter = Painter::new(Tissue::new(self));
            let indices = first..count.min(first + TILES_PER_TURN);
            Vec::from_iter(indices.map(|index| {
                let (x, y) = (index % across * TILE, index / across * TILE);
                encode(painter.paint(Rect { x, y, width: TILE, height: TILE }).as_flattened())
            }))
        };
        let round = TILES_PER_TURN * thread::available_parallelism().map_or(1, NonZero::get);
        (0..count).step_by(round).flat_map(move |start| {
            thread::scope(|scope| {
                let turns = (start..count.min(start + round)).step_by(TILES_PER_TURN);
                let threads =
                    Vec::from_iter(turns.map(|first| scope.spawn(move || encode_turn(first))));
                Vec::from_iter(
                    threads.into_iter().flat_map(|turn| turn.join().expect("painting failed")),
                )
            })
        })
    }
}

fn encode(rgb: &[u8]) -> Vec<u8> {
    let mut jpeg = Vec::new();
    let mut encoder = Encoder::new(&mut jpeg, JPEG_QUALITY);
    encoder.set_sampling_factor(SamplingFactor::F_2_2);
    encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
    let encoded = encoder.encode(rgb, TILE as u16, TILE as u16, ColorType::Rgb);
    encoded.expect("a whole tile always encodes to memory");
    jpeg
}

#[cfg(test)]
mod tests;
