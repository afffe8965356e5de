//! Tells formats apart, and names those that are not read.

use std::path::Path;

use super::chunks::Chunks;
use super::error::VIPS;
use super::file::{Extent, SlideFile};
use super::samples::{Colour, Samples};
use super::values::Number;
use super::{Cause, Level, PixelSize, jpeg, png, tiff};
use crate::image::Dimensions;

/// What opening a file finds, whatever its format.
pub(super) struct Contents {
    pub(super) dimensions: Dimensions,
    pub(super) pixel_size: Result<PixelSize, Cause>,
    pub(super) stored: Stored,
    pub(super) levels: Vec<Level>,
}

/// What an image's pixels are.
pub(super) enum Stored {
    Colours(Box<dyn Chunks>),
    /// Grey levels or labels.
    Values {
        chunks: Box<dyn Chunks>,
        number: Number,
        bits: usize,
    },
    /// Several grey channels or pages, which are not read.
    Channels,
}

impl Stored {
    pub(super) fn new(samples: &Samples, chunks: impl Chunks + 'static) -> Self {
        let chunks = Box::new(chunks);
        match samples.colour {
            Colour::Value(number) => Self::Values { chunks, number, bits: 8 * samples.depth.bytes },
            _ => Self::Colours(chunks),
        }
    }
}

/// Why a file is opened. Labels ignore a palette, and cannot survive lossy compression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Picture,
    Labels,
}

/// Converters for the formats of scanners.
pub(super) const OPENSLIDE: &str =
    "`vips openslideload INPUT 'OUTPUT.tif[tile,bigtiff,compression=deflate]'`";
pub(super) const BIO_FORMATS: &str = "Bio-Formats' \
    `bfconvert -series N -tilex 512 -tiley 512 -compression LZW -bigtiff INPUT OUTPUT.ome.tif`";

/// Extensions, a name and a converter. Several of these begin like a TIFF or a JPEG, whose first
/// image is only a preview or a label.
const BY_EXTENSION: &[(&[&str], &str, &str)] = &[
    (&["ndpi", "ndpis"], "Hamamatsu NDPI", OPENSLIDE),
    (&["vms", "vmu"], "Hamamatsu VMS", OPENSLIDE),
    (&["mrxs"], "3DHISTECH MRXS", OPENSLIDE),
    (&["dcm", "dicom"], "DICOM", OPENSLIDE),
    (&["scn"], "Leica SCN", OPENSLIDE),
    (&["bif"], "Ventana BIF", OPENSLIDE),
    (&["svslide"], "Sakura SVSLIDE", OPENSLIDE),
    (&["czi"], "Zeiss CZI", BIO_FORMATS),
    (&["vsi", "ets"], "Olympus VSI", BIO_FORMATS),
    (&["nd2"], "Nikon ND2", BIO_FORMATS),
    (&["lif"], "Leica LIF", BIO_FORMATS),
    (&["isyntax"], "Philips iSyntax", "the TIFF export of the scanner's software"),
];

/// An offset, the bytes there, a name and a converter.
const BY_SIGNATURE: &[(usize, &[u8], &str, &str)] = &[
    (128, b"DICM", "DICOM", OPENSLIDE),
    (0, b"ZISRAWFILE", "Zeiss CZI", BIO_FORMATS),
    (4, b"jP  \r\n", "JPEG 2000 outside a TIFF", VIPS),
    (0, b"\xFF\x4F\xFF\x51", "JPEG 2000 outside a TIFF", VIPS),
    (8, b"WEBP", "WebP", VIPS),
    (0, b"GIF8", "GIF", VIPS),
];

/// The usual extensions of the formats that are read.
const EXTENSIONS: &[&str] =
    &["svs", "tif", "tiff", "btf", "tf2", "tf8", "ptif", "qptiff", "png", "jpg", "jpeg"];

pub(super) fn has_known_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || foreign_format(path, &[]).is_some()
}

/// Covers every signature.
const HEAD_BYTES: u64 = 132;

pub(super) fn open(path: &Path, file: SlideFile, purpose: Purpose) -> Result<Contents, Cause> {
    let head = file.bytes(Extent { offset: 0, length: file.length().min(HEAD_BYTES) })?;
    if let Some((name, command)) = foreign_format(path, &head) {
        return Err(Cause::Unsupported { what: name.into(), command });
    }
    match head[..] {
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::open(file, purpose),
        [0x89, b'P', b'N', b'G', ..] => png::open(file, purpose),
        [0xFF, 0xD8, 0xFF, ..] if purpose == Purpose::Labels => Err(Cause::unsupported("JPEG")),
        [0xFF, 0xD8, 0xFF, ..] => jpeg::open(file),
        [] => Err(Cause::damaged("it is empty")),
        _ => Err(Cause::UnknownFormat),
    }
}

fn foreign_format(path: &Path, head: &[u8]) -> Option<(&'static str, &'static str)> {
    let extension = path.extension().unwrap_or_default();
    let by_extension = BY_EXTENSION.iter().filter_map(|&(extensions, name, command)| {
        let matches = extensions.iter().any(|known| extension.eq_ignore_ascii_case(known));
        matches.then_some((name, command))
    });
    let by_signature = BY_SIGNATURE.iter().filter_map(|&(offset, signature, name, command)| {
        head.get(offset..)?.starts_with(signature).then_some((name, command))
    });
    by_extension.chain(by_signature).next()
}
