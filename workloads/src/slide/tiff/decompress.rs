//! TIFF's general compressions as readers, so that a chunk of any size decodes in little memory.

use std::io::{self, BufRead, Read};

use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};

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
    pub(super) fn reader<'a>(self, mut input: Stream<'a>) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::PackBits => Box::new(PackBits { input, repeated: None, left: 0 }),
            Self::Lzw => {
                // The first code is always 256. Before TIFF 6, it was packed from its low end.
                let configuration = match input.fill_buf()? {
                    [0, second, ..] if second & 1 == 1 => Configuration::new(BitOrder::Lsb, 8),
                    _ => Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
                };
                Box::new(Lzw { input, decoder: configuration.build() })
            }
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?.single_frame()),
        })
    }

    /// The memory that decompressing `output_bytes` takes.
    pub(super) fn scratch_bytes(self, output_bytes: usize) -> usize {
        match self {
            Self::Zstd => DECODER_BYTES + output_bytes.min(ZSTD_WINDOW_BYTES),
            _ => DECODER_BYTES,
        }
    }
}

struct Lzw<'a> {
    input: Stream<'a>,
    decoder: weezl::decode::Decoder,
}

impl Read for Lzw<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.decoder.decode_bytes(self.input.fill_buf()?, output);
            self.input.consume(step.consumed_in);
            let status = step.status.map_err(|_| io::Error::other("bad LZW data"))?;
            if step.consumed_out > 0 || !matches!(status, LzwStatus::Ok) {
                return Ok(step.consumed_out);
            }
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
