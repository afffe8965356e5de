//! The end of a run: its files take their names.

use std::io::Write;

use super::job::Job;
use super::record::RUN_FILE;
use super::{AnalysisError, Outcome};
use crate::output::{AtomicFile, OutputError};

impl Job<'_> {
    /// Adds `run.json` to the assembled files. All are written before any replaces an earlier run's.
    pub(super) fn commit(mut self, files: Vec<AtomicFile>) -> Result<Outcome, AnalysisError> {
        self.record.seconds = self.started.elapsed().as_secs_f64();
        let path = self.folder.path().join(RUN_FILE);
        let mut record = AtomicFile::create(&path)?;
        serde_json::to_writer_pretty(&mut record, &self.record)
            .map_err(std::io::Error::from)
            .and_then(|()| writeln!(record))
            .and_then(|()| record.flush())
            .map_err(|cause| OutputError::from_io(&path, cause))?;
        files.into_iter().chain([record]).try_for_each(AtomicFile::commit)?;
        Ok(Outcome {
            folder: self.folder.path().to_owned(),
            record: self.record,
            trace: self.trace,
        })
    }
}
