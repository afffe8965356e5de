//! The end of a run: its files become the results.

use std::io::Write;

use super::folder::read_json;
use super::job::Job;
use super::record::RUN_FILE;
use super::{AnalysisError, Outcome, RunRecord};
use crate::output::{AtomicFile, Format, OutputError};

impl Job<'_> {
    /// Adds `run.json` to the assembled files. All are written before any replaces an earlier run's.
    pub(super) fn commit(mut self, files: Vec<AtomicFile>) -> Result<Outcome, AnalysisError> {
        files.into_iter().try_for_each(AtomicFile::commit)?;
        if self.analysis.fingerprint(self.slide.path()) != self.fingerprint {
            return Err(AnalysisError::Changed(self.slide.path().to_owned()));
        }
        self.record.files = self.folder.staged_files()?;
        self.record.seconds = self.started.elapsed().as_secs_f64();
        let path = self.folder.staging().join(RUN_FILE);
        let mut record = AtomicFile::create(&path)?;
        serde_json::to_writer_pretty(&mut record, &self.record)
            .map_err(std::io::Error::from)
            .and_then(|()| writeln!(record))
            .map_err(|cause| OutputError::from_io(&path, cause))?;
        record.commit()?;
        self.folder.publish()?;
        self.folder.discard_parts()?;
        let folder = self.folder.results().to_owned();
        Ok(Outcome { folder, record: self.record, trace: self.trace, kept: false })
    }

    /// The results in the folder, if they are complete and just what this run would write.
    pub(super) fn finished_already(&self) -> Result<Option<Outcome>, AnalysisError> {
        let is_current = |record: &RunRecord| {
            let as_asked = |format: &Format| {
                record.files.contains_key(format.file_name())
                    == self.analysis.formats.contains(format)
            };
            (record.format, &record.fingerprint) == (RunRecord::FORMAT, &self.record.fingerprint)
                && Format::ALL.iter().all(as_asked)
                && self.folder.holds(&record.files)
        };
        let folder = self.folder.results().to_owned();
        let Some(record) = read_json(&folder.join(RUN_FILE)).filter(is_current) else {
            return Ok(None);
        };
        // The run that wrote them may have been killed before it had tidied up.
        self.folder.discard_parts()?;
        Ok(Some(Outcome { folder, record, trace: None, kept: true }))
    }
}
