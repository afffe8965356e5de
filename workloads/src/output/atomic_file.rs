//! Files that are complete or absent.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::OutputError;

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
        Ok(Self { path: path.to_owned(), partial, writer: BufWriter::new(file), failure: None })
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
        self.writer.write(bytes).map_err(|cause| self.fail(cause))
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
