//! Takes up the tiles that an earlier run finished.

use std::time::Instant;

use hetra::{Data, Linear, Operation, PipelineBuilder};

use super::AnalysisError;
use super::job::{Job, describe};
use super::tiling::Tiling;
use crate::image::Rect;
use crate::output::Part;

/// A part that has not been checked.
#[derive(Clone, Copy)]
struct Saved {
    index: usize,
    core: Rect,
    bytes: usize,
}

impl Data for Saved {
    fn size(&self) -> usize {
        self.bytes
    }
}

impl Data for Part {}

impl Job<'_> {
    /// What there is of each tile.
    pub(super) fn resume(&mut self, tiling: Tiling) -> Result<Vec<Part>, AnalysisError> {
        let began = Instant::now();
        let mut parts = vec![Part::Missing; tiling.count()];
        if !self.folder.open_parts(self.fingerprint, !self.analysis.fresh)? {
            return Ok(parts);
        }
        let store = self.blocks.clone();
        let restore = Operation::new("resume", move |saved: &Saved| store.restore(saved.core))
            .variant(&self.variant("resume"))
            // The bytes, and the findings that they decode to.
            .host_scratch(Linear::per_unit(2.0));
        let mut graph = PipelineBuilder::default();
        let part = graph.add(&restore, graph.input());
        let pipeline = graph.build(part);

        let saved = tiling.tiles().enumerate().filter_map(|(index, tile)| {
            Some(Saved { index, core: tile.core, bytes: self.blocks.saved_bytes(tile.core)? })
        });
        let saved = Vec::from_iter(saved);
        for (part, saved) in self.runtime.stream(&pipeline, saved.iter().copied()).zip(&saved) {
            parts[saved.index] = part.map_or(Part::Missing, |part| *part);
        }
        self.record.resumed_tiles = parts.iter().filter(|&&part| part != Part::Missing).count();
        self.end_stage(
            "resume",
            began,
            saved.len(),
            vec![describe("resume", &restore.into(), &[])],
        );
        Ok(parts)
    }
}
