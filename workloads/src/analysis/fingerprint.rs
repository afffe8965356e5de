//! One number for everything that decides a run's results.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use super::Analysis;

/// The running program's checksum. Unlike a version number it covers its libraries and a user's own
/// operations, and nobody can forget to raise it. A program that cannot be read matches no other.
static PROGRAM: LazyLock<Result<u32, SystemTime>> =
    LazyLock::new(|| program_checksum().map_err(|_| SystemTime::now()));

fn program_checksum() -> io::Result<u32> {
    let mut file = BufReader::with_capacity(1 << 17, File::open(std::env::current_exe()?)?);
    let mut checksum = crc32fast::Hasher::new();
    while !file.fill_buf()?.is_empty() {
        checksum.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(checksum.finalize())
}

/// Changes whenever the file does, without reading it: a program can set the time of modification
/// back, but not the time of the inode's change.
fn stamp(path: &Path) -> Option<impl Hash + use<>> {
    let file = path.metadata().ok()?;
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    Some((file.ino(), file.len(), times))
}

impl Analysis {
    /// Saved work is used only by a run with the same fingerprint.
    pub(super) fn fingerprint(&self, input: &Path) -> u64 {
        // Every field is named, so that a new one cannot be overlooked.
        let Self { recipe, tile, mpp, region, labels, catalog: _, formats: _, fresh: _ } = self;
        // The hash and the text may differ between programs, as the fingerprint does anyway.
        let mut hasher = DefaultHasher::new();
        (*PROGRAM, stamp(input), format!("{:?}", (recipe, tile, mpp, region))).hash(&mut hasher);
        labels.as_deref().map(stamp).hash(&mut hasher);
        hasher.finish()
    }
}
