//! TIFF's general compressions as readers, so that a chunk of any size decodes in little memory.

use std::io::{self, Read};

use super::lzw::{self, Lzw};
use crate::slide::file::Stream;

/// The file's buffer and a decompressor's tables, with room to spare.
const DECODER_BYTES: usize = 512 << 10;

/// The most history that zstd keeps by default, at its highest level.
const ZSTD_WINDOW_BYTES: usize = 128 << 20;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    None,
    PackBits,
    Lzw,
    Deflate,
    Zstd,
}

impl Compression {
    pub(super) fn reader<'a>(self, input: Stream<'a>) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::PackBits => Box::new(PackBits { input, repeated: None, left: 0 }),
            Self::Lzw => Box::new(Lzw::new(input)?),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?.single_frame()),
        })
    }

    /// The memory that decompressing `output_bytes` takes.
    pub(super) fn scratch_bytes(self, output_bytes: usize) -> usize {
        match self {
            Self::Zstd => DECODER_BYTES + output_bytes.min(ZSTD_WINDOW_BYTES),
            // Its history grows by doubling.
            Self::Lzw => DECODER_BYTES + 2 * output_bytes.min(lzw::HISTORY_BYTES),
            _ => DECODER_BYTES,
        }
    }
}

/// Runs of one repeated byte, and runs of literal bytes.
struct PackBits<'a> {
    input: Stream<'a>,
    repeated: Option<u8>,
    left: usize,
}

impl PackBits<'_> {
    fn next_byte(&mut self) -> io::Result<Option<u8>> {
        self.input.by_ref().bytes().next().transpose()
    }
}

impl Read for PackBits<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            (self.repeated, self.left) = match self.next_byte()? {
                None => return Ok(0),
                Some(header @ ..128) => (None, usize::from(header) + 1),
                Some(128) => continue,
                Some(header) => (self.next_byte()?, 257 - usize::from(header)),
            };
        }
        let wanted = self.left.min(output.len());
        let count = match self.repeated {
            Some(byte) => io::repeat(byte).read(&mut output[..wanted])?,
            None => self.input.read(&mut output[..wanted])?,
        };
        self.left -= count;
        Ok(count)
    }
}
