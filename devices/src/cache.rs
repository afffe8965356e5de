//! Compiled programs, kept on disk between runs.
//!
//! A file holds a checksum, the whole key and the binary. One that is damaged or has another key
//! counts as missing, and a folder that cannot be written only costs the next run a compile.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(crate) struct KernelCache {
    folder: PathBuf,
    /// All that decides a binary besides its source: the device, the compiler and its options.
    target: String,
}

impl KernelCache {
    /// The cache in the user's cache folder, if there is such a folder.
    pub(crate) fn of_user(target: String) -> Option<Self> {
        Some(Self::new(&dirs::cache_dir()?, target))
    }

    pub(crate) fn new(root: &Path, target: String) -> Self {
        // The name carries the version of the file format.
        Self { folder: root.join("hetra/kernels-1"), target }
    }

    pub(crate) fn get(&self, source: &str) -> Option<Vec<u8>> {
        let (path, key) = self.entry(source);
        let file = std::fs::read(path).ok()?;
        let (checksum, body) = file.split_first_chunk()?;
        let binary = body.strip_prefix(key.as_slice())?;
        (u64::from_le_bytes(*checksum) == hash(body)).then(|| binary.to_vec())
    }

    pub(crate) fn put(&self, source: &str, binary: &[u8]) {
        let (path, key) = self.entry(source);
        let body = [&key, binary].concat();
        let write = || -> io::Result<()> {
            std::fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&hash(&body).to_le_bytes())?;
            file.write_all(&body)?;
            file.persist(&path)?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::debug!(%error, path = %path.display(), "cannot cache compiled kernels");
        }
    }

    fn entry(&self, source: &str) -> (PathBuf, Vec<u8>) {
        let key = format!("{}\0{source}\0", self.target).into_bytes();
        (self.folder.join(format!("{:016x}", hash(&key))), key)
    }
}

/// May change with Rust's version, which at worst causes a compile.
fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_is_found_only_for_its_source_and_target() {
        let root = tempfile::tempdir().unwrap();
        let cache = |target: &str| KernelCache::new(root.path(), target.to_owned());
        cache("sm_90").put("source", b"binary");
        assert_eq!(cache("sm_90").get("source").unwrap(), b"binary");
        assert_eq!(cache("sm_90").get("other source"), None);
        assert_eq!(cache("sm_80").get("source"), None);
    }

    #[test]
    fn any_damage_counts_as_missing() {
        let root = tempfile::tempdir().unwrap();
        let cache = KernelCache::new(root.path(), "target".to_owned());
        cache.put("source", b"binary");
        let path = cache.entry("source").0;
        let whole = std::fs::read(&path).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 1;
            for damaged in [&whole[..place], &flipped] {
                std::fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get("source"), None, "at byte {place}");
            }
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_an_empty_cache() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = KernelCache::new(file.path(), "target".to_owned());
        cache.put("source", b"binary");
        assert_eq!(cache.get("source"), None);
    }
}
