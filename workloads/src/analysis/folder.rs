//! The folder that holds one input's results.

use std::path::{Path, PathBuf};

use super::record::RUN_FILE;
use crate::output::OutputError;

/// A folder under the output folder. It is removed if it is dropped while still empty.
pub(super) struct Folder(PathBuf);

impl Folder {
    /// The folder named for the input's stem or, if another input's results are there, the first of
    /// `stem-2`, `stem-3` and so on that is free.
    pub(super) fn claim(out: &Path, input: &Path, identity: &str) -> Result<Self, OutputError> {
        // A file called `...tif` has the stem `..`, which must not lead out of `out`.
        let stem = input.file_stem().filter(|&stem| stem != "." && stem != "..");
        let stem = stem.or(input.file_name()).unwrap_or_default();
        let mut candidates = (1..).map(|number| {
            let mut name = stem.to_owned();
            name.push(if number == 1 { String::new() } else { format!("-{number}") });
            out.join(name)
        });
        let is_free = |folder: &PathBuf| owner(folder).is_none_or(|owner| owner == identity);
        let path = candidates.find(is_free).expect("numbers do not run out");
        std::fs::create_dir_all(&path).map_err(|cause| OutputError::from_io(&path, cause))?;
        Ok(Self(path))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // This fails, as it should, if the folder holds anything.
        let _ = std::fs::remove_dir(&self.0);
    }
}

/// The input whose results a folder holds.
fn owner(folder: &Path) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Record {
        input: String,
    }
    let record: Record =
        serde_json::from_slice(&std::fs::read(folder.join(RUN_FILE)).ok()?).ok()?;
    Some(record.input)
}
