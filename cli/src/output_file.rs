//! A single file that a flag asks for, such as a trace or a report.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use hetra_workloads::output::{AtomicFile, OutputError};

use crate::wrong_usage;

/// What a flag writes, and how such a file begins.
pub(crate) struct Kind {
    pub(crate) flag: &'static str,
    pub(crate) name: &'static str,
    pub(crate) start: &'static str,
}

pub(crate) const TRACE: Kind = Kind { flag: "--trace", name: "trace", start: r#"{"traceEvents""# };

pub(crate) struct OutputFile {
    path: PathBuf,
    /// A pipe or a device, which must be written to and never replaced.
    is_stream: bool,
}

impl OutputFile {
    /// Checks that `path` can be written, and that it is none of the files in `taken`, which it joins.
    pub(crate) fn create(path: &Path, taken: &mut Vec<PathBuf>) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(Self { path: path.to_owned(), is_stream: true });
        }
        let resolved = resolve(path).map_err(|cause| OutputError::from_io(path, cause))?;
        if taken.contains(&resolved) {
            let path = path.display();
            return Err(wrong_usage(format_args!("{path} is an input or another output already")));
        }
        // Only a trial, so that a run that is killed leaves no partial file.
        AtomicFile::create(&resolved)?;
        taken.push(resolved.clone());
        Ok(Self { path: resolved, is_stream: false })
    }

    /// Refuses to replace anything but an older file of the same kind. Someone who takes the flag
    /// for a switch, or for an input, has named a file of their own.
    pub(crate) fn of_kind(self, Kind { flag, name, start }: &Kind) -> Result<Self> {
        let mut found = Vec::new();
        if !self.is_stream
            && let Ok(older) = File::open(&self.path)
        {
            let read = older.take(start.len() as u64).read_to_end(&mut found);
            read.map_err(|cause| OutputError::from_io(&self.path, cause))?;
        }
        if !start.as_bytes().starts_with(&found) {
            let path = self.path.display();
            return Err(wrong_usage(format_args!(
                "{flag} would replace {path}, which is no {name}"
            )));
        }
        Ok(self)
    }

    pub(crate) fn write(self, bytes: &[u8]) -> Result<()> {
        let blame = |cause| OutputError::from_io(&self.path, cause);
        if self.is_stream {
            return Ok(fs::write(&self.path, bytes).map_err(blame)?);
        }
        let mut file = AtomicFile::create(&self.path)?;
        file.write_all(bytes).map_err(blame)?;
        Ok(file.commit()?)
    }
}

/// The path without links, so that a link's target is what gets replaced. Its folder is created.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    match (absolute.parent(), absolute.file_name()) {
        (Some(folder), Some(name)) if !absolute.exists() => {
            fs::create_dir_all(folder)?;
            Ok(folder.canonicalize()?.join(name))
        }
        _ => absolute.canonicalize(),
    }
}
