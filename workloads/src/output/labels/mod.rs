//! The label image: a tiled, pyramidal OME-TIFF whose pixels are the table's ids.
//!
//! Objects cross the borders of tiles, and a tile of a small level covers many blocks. So each
//! block's runs are first cut into [`Strokes`] for the tiles that they touch, on every level. These
//! wait in a [`Scratch`] file, from which each tile is then painted on its own.

mod file;
mod pyramid;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use hetra::Buffer;

pub(crate) use file::write;
pub(crate) use pyramid::{Pyramid, Strokes};
use pyramid::{SIDE, Stroke};

/// The bytes of a tile's pixels.
pub(crate) const TILE_BYTES: usize = SIDE * SIDE * size_of::<u32>();

/// The strokes of a whole slide, in a file without a name.
pub(crate) struct Scratch {
    file: File,
    /// For each tile that has strokes, where each block's start and how many they are.
    places: BTreeMap<usize, Vec<(u64, usize)>>,
}

impl Scratch {
    pub(crate) fn new(
        folder: &Path,
        blocks: impl Iterator<Item: Deref<Target = Strokes>>,
    ) -> io::Result<Self> {
        let (mut file, mut end) = (tempfile::tempfile_in(folder)?, 0);
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for block in blocks {
            for (tile, strokes) in block.by_tile() {
                file.write_all(bytemuck::cast_slice(strokes))?;
                places.entry(tile).or_default().push((end, strokes.len()));
                end += size_of_val(strokes) as u64;
            }
        }
        Ok(Self { file, places })
    }

    /// The numbers of the tiles that are not empty, in order.
    pub(crate) fn tiles(&self) -> Vec<usize> {
        self.places.keys().copied().collect()
    }

    /// The compressed pixels of one of [`tiles`](Self::tiles).
    pub(crate) fn paint(&self, tile: usize) -> io::Result<Vec<u8>> {
        let mut pixels = Buffer::zeroed(SIDE * SIDE);
        for &(offset, count) in &self.places[&tile] {
            let mut strokes = vec![Stroke::default(); count];
            self.file.read_exact_at(bytemuck::cast_slice_mut(&mut strokes), offset)?;
            for Stroke { start, end, id } in strokes {
                pixels[start as usize..end as usize].fill(id);
            }
        }
        compress(&pixels)
    }
}

/// The pixels stay in the machine's byte order, which is also the one that the file states.
fn compress(pixels: &[u32]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytemuck::cast_slice(pixels))?;
    encoder.finish()
}
