//! Files that are complete or absent.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::num::NonZeroU64;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;

use rustix::fs::{Advice, fadvise};
use tempfile::TempPath;

use super::OutputError;

const BUFFER_BYTES: usize = 256 << 10;

/// The disk is set to work whenever this much has been written, so that a sync finds little left.
const WRITE_BEHIND_BYTES: u64 = 1 << 20;

/// A buffered file that takes its name only on [`commit`](Self::commit).
///
/// Until then an older file of that name is untouched, and dropping this one removes it. Every
/// error names the file, those of [`Write`] included.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    partial: TempPath,
    writer: BufWriter<File>,
    /// A failed write may have left a gap, so it bars the commit.
    failure: Option<io::ErrorKind>,
    /// How many bytes have been written, and how many of them the disk has been set to work on.
    written: u64,
    started: u64,
}

impl AtomicFile {
    /// Starts a file that will be `path`, in a folder that must exist.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, OutputError> {
        let path = path.as_ref();
        let (file, partial) = tempfile::Builder::new()
            .prefix(".hetra-")
            .suffix(".partial")
            // The umask narrows these, as for any new file.
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path))
            .map_err(|cause| OutputError::from_io(path, cause))?
            .into_parts();
        Ok(Self {
            path: path.to_owned(),
            partial,
            writer: BufWriter::with_capacity(BUFFER_BYTES, file),
            failure: None,
            written: 0,
            started: 0,
        })
    }

    /// Gives the file its name, replacing any older one.
    pub fn commit(mut self) -> Result<(), OutputError> {
        self.failure
            .map_or_else(|| self.writer.flush(), |kind| Err(kind.into()))
            // Otherwise a power cut could keep the name and lose the content.
            .and_then(|()| self.writer.get_ref().sync_data())
            .and_then(|()| Ok(self.partial.persist(&self.path)?))
            .map_err(|cause| OutputError::from_io(&self.path, cause))
    }

    /// Commits files side by side, since each mostly waits for the disk.
    pub(crate) fn commit_all(files: Vec<Self>) -> Result<(), OutputError> {
        thread::scope(|scope| {
            let commits = Vec::from_iter(files.into_iter().map(|one| scope.spawn(|| one.commit())));
            commits.into_iter().try_for_each(|one| one.join().expect("a commit does not panic"))
        })
    }

    /// The name that it will have, and its length.
    pub(crate) fn entry(&mut self) -> Result<(String, u64), OutputError> {
        let length = self.seek(SeekFrom::End(0));
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok((name, length.map_err(|cause| OutputError::from_io(&self.path, cause))?))
    }

    /// Told that pages are not needed, Linux starts to write those that are dirty, and keeps them.
    /// It is only advice, so neither a refusal nor a range that a seek has shifted does harm.
    fn write_behind(&mut self) {
        let fresh = self.written.saturating_sub(self.writer.buffer().len() as u64 + self.started);
        if fresh >= WRITE_BEHIND_BYTES {
            let file = self.writer.get_ref();
            let _ = fadvise(file, self.started, NonZeroU64::new(fresh), Advice::DontNeed);
            self.started += fresh;
        }
    }

    fn fail(&mut self, cause: io::Error) -> io::Error {
        let kind = cause.kind();
        if kind != io::ErrorKind::Interrupted {
            self.failure = Some(kind);
        }
        io::Error::new(kind, OutputError::from_io(&self.path, cause))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.writer.write(bytes).map_err(|cause| self.fail(cause))?;
        self.written += count as u64;
        self.write_behind();
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|cause| self.fail(cause))
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.writer.seek(target).map_err(|cause| self.fail(cause))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_a_commit_replaces_the_older_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("objects.csv");
        fs::write(&path, "old").unwrap();
        let normal = fs::metadata(&path).unwrap().permissions();
        let written = |text: &str| {
            let mut file = AtomicFile::create(&path).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            file
        };

        drop(written("abandoned"));
        let file = written("new");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        file.commit().unwrap();

        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::metadata(&path).unwrap().permissions(), normal);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_failed_write_names_the_file_and_bars_the_commit() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = AtomicFile::create(folder.path().join("objects.csv")).unwrap();
        let read_only = File::open(&file.partial).unwrap();
        file.writer = BufWriter::new(read_only);

        let error = file.write_all(&[0; 1 << 16]).unwrap_err();
        assert!(error.to_string().contains("objects.csv"), "{error}");
        assert!(file.commit().unwrap_err().to_string().contains("objects.csv"));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
