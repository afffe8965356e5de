//! Replaces one finished result by another.
//!
//! One rename marks the new files as complete. Then the earlier run's go, `run.json` first, and the
//! new ones move up, `run.json` last. So files of two runs never lie side by side, and a `run.json`
//! vouches for all that it lists. If a run is killed on the way, the next takes the steps that remain.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use super::{Claim, Folder, RUN_FILE, read_json};
use crate::output::{Format, OutputError};

const READY: &str = "ready";
const REPLACED: &str = "replaced.json";

impl Folder {
    /// The names and lengths of the new files.
    pub(in crate::analysis) fn staged_files(&self) -> Result<BTreeMap<String, u64>, OutputError> {
        list(&self.staging()).map_err(|cause| OutputError::from_io(&self.staging(), cause))
    }

    /// Whether the results hold these files, at these lengths.
    pub(in crate::analysis) fn holds(&self, files: &BTreeMap<String, u64>) -> bool {
        files.iter().all(|(name, &bytes)| has_length(&self.results.join(name), bytes))
    }

    /// Makes the staged files, `run.json` among them, the results.
    pub(in crate::analysis) fn publish(&self) -> Result<(), OutputError> {
        let marked = fs::rename(self.staging(), self.work.join(READY));
        marked.map_err(|cause| OutputError::from_io(&self.results, cause))?;
        self.finish_replacing()
    }

    pub(super) fn finish_replacing(&self) -> Result<(), OutputError> {
        let ready = self.work.join(READY);
        let finish = || {
            if ready.join(RUN_FILE).exists() {
                let files = list(&ready)?;
                self.remove_earlier_results()?;
                let others = files.keys().map(String::as_str).filter(|&name| name != RUN_FILE);
                for name in others.chain([RUN_FILE]) {
                    self.set_aside(name)?;
                    fs::rename(ready.join(name), self.results.join(name))?;
                }
            }
            super::remove_tree(&ready)
        };
        finish().map_err(|cause| OutputError::from_io(&self.results, cause))
    }

    fn remove_earlier_results(&self) -> io::Result<()> {
        let (record, replaced) = (self.results.join(RUN_FILE), self.work.join(REPLACED));
        if read_json::<Claim>(&record).is_some() {
            fs::rename(&record, &replaced)?;
        } else if record.exists() {
            // Nothing says any more which of these are an earlier run's.
            Format::ALL.iter().try_for_each(|format| self.set_aside(format.file_name()))?;
            self.set_aside(RUN_FILE)?;
        }
        let Some(Claim { files, .. }) = read_json(&replaced) else { return Ok(()) };
        let is_plain =
            |name: &str| !name.contains('/') && !name.starts_with('.') && !name.is_empty();
        for (name, &bytes) in files.iter().filter(|(name, _)| is_plain(name)) {
            match self.results.join(name) {
                path if has_length(&path, bytes) => fs::remove_file(path)?,
                _ => self.set_aside(name)?,
            }
        }
        fs::remove_file(replaced)
    }

    /// Renames a file that is in the way and may be the user's work, if there is one.
    fn set_aside(&self, name: &str) -> io::Result<()> {
        let (path, exists) =
            (self.results.join(name), |path: &Path| path.symlink_metadata().is_ok());
        if exists(&path) {
            let mut backups =
                (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
            let backup = backups.find(|backup| !exists(backup)).expect("numbers do not run out");
            fs::rename(&path, &backup)?;
            let (path, backup) = (path.display(), backup.display());
            tracing::warn!("{path} is not as an earlier run left it, so it is kept as {backup}");
        }
        Ok(())
    }
}

fn has_length(path: &Path, bytes: u64) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == bytes)
}

/// Hidden files are not results.
fn list(folder: &Path) -> io::Result<BTreeMap<String, u64>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            files.insert(name, entry.metadata()?.len());
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_run_finishes_a_replacement_that_stopped_after_any_step() {
        let record = |files: &str| format!(r#"{{"input": "slide", "files": {{{files}}}}}"#);
        let (old, new) =
            (record(r#""a": 3, "b": 3, "../outside": 3"#), record(r#""b": 3, "c": 3"#));
        let steps = [
            ("run.json", Some(".hetra/replaced.json")),
            ("a", None),
            ("b", None),
            (".hetra/replaced.json", None),
            (".hetra/ready/b", Some("b")),
            (".hetra/ready/c", Some("c")),
            (".hetra/ready/run.json", Some("run.json")),
        ];
        for taken in 0..=steps.len() {
            let out = tempfile::tempdir().unwrap();
            let folder = out.path().join("slide");
            fs::create_dir_all(folder.join(".hetra/ready")).unwrap();
            for (name, text) in [
                ("run.json", &*old),
                ("a", "old"),
                ("b", "old"),
                ("notes", "own"),
                ("../outside", "own"),
                (".hetra/ready/run.json", &*new),
                (".hetra/ready/b", "new"),
                (".hetra/ready/c", "new"),
            ] {
                fs::write(folder.join(name), text).unwrap();
            }
            for (from, to) in &steps[..taken] {
                match to {
                    Some(to) => fs::rename(folder.join(from), folder.join(to)).unwrap(),
                    None => fs::remove_file(folder.join(from)).unwrap(),
                }
            }

            drop(Folder::claim(&folder, "slide").unwrap());
            let read = |name| fs::read_to_string(folder.join(name)).unwrap();
            let texts = ["b", "c", "notes", "../outside", "run.json"].map(read);
            assert_eq!(texts, ["new", "new", "own", "own", &new]);
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 4, "after {taken} steps");
        }
    }
}
