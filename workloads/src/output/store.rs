//! Where tables wait until every tile before theirs has finished.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Findings, OutputError, block};

/// The place of a saved table in its [`BlockStore`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The table's number of rows.
    pub rows: usize,
    /// The block's length, which is also about the memory that the table takes.
    pub bytes: usize,
    offset: u64,
}

/// Tables saved and loaded from any thread, without a lock.
///
/// They lie in one file that has no name, so not even a killed process leaves it behind.
#[derive(Debug)]
pub struct BlockStore {
    folder: PathBuf,
    file: File,
    end: AtomicU64,
}

impl BlockStore {
    /// An empty store in `folder`, which must exist.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self, OutputError> {
        let folder = folder.as_ref();
        let file =
            tempfile::tempfile_in(folder).map_err(|cause| OutputError::from_io(folder, cause))?;
        Ok(Self { folder: folder.to_owned(), file, end: AtomicU64::new(0) })
    }

    /// Saves a tile's findings.
    pub fn save(&self, findings: &Findings) -> Result<Block, OutputError> {
        let bytes = block::encode(findings);
        let offset = self.end.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        let written = self.file.write_all_at(&bytes, offset);
        written.map_err(|cause| OutputError::from_io(&self.folder, cause))?;
        Ok(Block { rows: findings.table.rows(), bytes: bytes.len(), offset })
    }

    /// Loads findings that this store saved.
    pub fn load(&self, block: &Block) -> Result<Findings, OutputError> {
        let mut bytes = vec![0; block.bytes];
        self.file
            .read_exact_at(&mut bytes, block.offset)
            .and_then(|()| block::decode(&bytes).map_err(io::Error::other))
            .map_err(|cause| OutputError::ReadBack { folder: self.folder.clone(), cause })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::random_table;

    #[test]
    fn threads_get_back_what_they_saved_and_the_folder_stays_empty() {
        let folder = tempfile::tempdir().unwrap();
        let store = &BlockStore::create(&folder).unwrap();
        std::thread::scope(|scope| {
            for seed in 0..4 {
                scope.spawn(move || {
                    let saved =
                        (0..100).map(|rows| store.save(&random_table(seed, rows).into()).unwrap());
                    for (rows, block) in Vec::from_iter(saved).iter().enumerate().rev() {
                        assert_eq!(block.rows, rows);
                        assert_eq!(store.load(block).unwrap().table, random_table(seed, rows));
                    }
                });
            }
        });
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[test]
    fn errors_name_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let error = BlockStore::create(folder.path().join("absent")).unwrap_err();
        assert!(error.to_string().contains("absent"), "{error}");

        let store = BlockStore::create(&folder).unwrap();
        let block = store.save(&random_table(0, 10).into()).unwrap();
        store.file.write_all_at(b"damage", 50).unwrap();
        let error = store.load(&block).unwrap_err().to_string();
        assert!(error.ends_with(&format!("{}: the block is damaged", folder.path().display())));
    }
}
