//! Gives each input a folder of its own.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::folder::{identity, owner};

/// Chooses folders under one output folder. The choice depends only on the order of the inputs and
/// on what earlier runs left there.
pub(super) struct Naming<'a> {
    out: &'a Path,
    stems: HashMap<OsString, Numbering>,
    given: HashSet<PathBuf>,
}

#[derive(Default)]
struct Numbering {
    last_tried: usize,
    /// The folders up to that one that have an owner, by owner.
    owned: HashMap<String, PathBuf>,
}

impl<'a> Naming<'a> {
    pub(super) fn new(out: &'a Path) -> Self {
        Self { out, stems: HashMap::new(), given: HashSet::new() }
    }

    /// The first of `stem`, `stem-2`, `stem-3` and so on that is free or this input's already. An
    /// input that is named twice gets the same one.
    pub(super) fn folder_for(&mut self, input: &Path) -> PathBuf {
        // A file called `...tif` has the stem `..`, which must not lead out of `out`.
        let stem = input.file_stem().filter(|&stem| stem != "." && stem != "..");
        let stem = stem.or(input.file_name()).unwrap_or_default();
        let (input, numbering) = (identity(input), self.stems.entry(stem.to_owned()).or_default());
        while !numbering.owned.contains_key(&input) {
            numbering.last_tried += 1;
            let mut name = stem.to_owned();
            if numbering.last_tried > 1 {
                name.push(format!("-{}", numbering.last_tried));
            }
            let folder = self.out.join(name);
            if !folder.is_file() && !self.given.contains(&folder) {
                let owner = owner(&folder).unwrap_or_else(|| input.clone());
                numbering.owned.entry(owner).or_insert(folder);
            }
        }
        self.given.insert(numbering.owned[&input].clone());
        numbering.owned[&input].clone()
    }
}
