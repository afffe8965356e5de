//! Writes the final files while the tiles still run.
//!
//! Each file has a thread, which is fed the blocks in tile order as soon as none before them is
//! missing. So little is left to encode or write when the last tile ends.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::writer::{Writer, Written};
use super::{Numbered, Numbering};
use crate::analysis::job::Job;
use crate::output::{Format, Part};

/// A file is started early only if this much memory can be spared for it.
const LEAST_BYTES: u64 = 64 << 20;

/// The files that are being written ahead, if any. Dropping this makes their threads give up.
#[derive(Default)]
pub(in crate::analysis) struct EarlyFiles {
    /// Finished tiles that wait for an earlier one.
    waiting: BTreeMap<usize, Part>,
    next_tile: usize,
    numbering: Numbering,
    feeds: Vec<Sender<Numbered>>,
    files: BTreeMap<Format, Receiver<Written>>,
    is_abandoned: Arc<AtomicBool>,
}

impl EarlyFiles {
    /// Starts the job's files, if `spare_bytes` of memory are enough for all of them.
    pub(in crate::analysis) fn start<'scope, 'a: 'scope>(
        job: &Job<'a>,
        threads: &'scope thread::Scope<'scope, '_>,
        spare_bytes: u64,
    ) -> Self {
        let (mut early, formats) = (Self::default(), &job.analysis.formats);
        let bytes = spare_bytes / formats.len().max(1) as u64;
        for &format in formats.iter().filter(|_| bytes >= LEAST_BYTES) {
            let ((feed, blocks), (finish, file)) = (channel(), channel());
            let writer = Writer::new(job, bytes, 0, early.is_abandoned.clone());
            threads.spawn(move || {
                // A batch is whatever has gathered, so a writer that falls behind gets more tasks.
                let batch = |first| [first].into_iter().chain(blocks.try_iter()).collect();
                if let Ok(written) = writer.write(format, &mut blocks.iter().map(batch)) {
                    let _ = finish.send(written);
                }
            });
            early.feeds.push(feed);
            early.files.insert(format, file);
        }
        early
    }

    /// Hears what there is of a tile, by its number.
    pub(in crate::analysis) fn offer(&mut self, tile: usize, part: Part) {
        if part != Part::Missing {
            self.waiting.insert(tile, part);
        }
        while let Some(part) = self.waiting.remove(&self.next_tile) {
            self.next_tile += 1;
            if let Part::Block(block) = part {
                let block = self.numbering.number(block);
                // A writer that has failed no longer listens.
                self.feeds.retain(|feed| feed.send(block.clone()).is_ok());
            }
        }
    }

    /// Tells the writers that every tile has been offered.
    pub(super) fn end(&mut self) {
        self.feeds.clear();
    }

    /// Waits for a file. There is none if it was not started or has failed, as it may for want of
    /// memory that the tiles have since given up.
    pub(super) fn take(&mut self, format: Format) -> Option<Written> {
        self.files.remove(&format)?.recv().ok()
    }
}

impl Drop for EarlyFiles {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
    }
}
