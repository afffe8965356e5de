//! The assemble stage: blocks become the final files.

use std::io::Write;
use std::time::Instant;

use hetra::{Data, Linear, Operation, PipelineBuilder};

use super::AnalysisError;
use super::job::{Job, describe};
use crate::output::{AtomicFile, Block, Format, OutputError, csv};

/// A number takes at most this many times as many bytes in CSV as in a block, with its share of ids.
const MOST_TEXT_PER_BYTE: f64 = 5.0;

/// A block, and the id of its first row.
struct Numbered {
    block: Block,
    first_id: u64,
    is_first: bool,
}

impl Data for Numbered {
    fn size(&self) -> usize {
        self.block.bytes
    }
}

impl Job<'_> {
    /// The finished files, which do not have their names yet.
    pub(super) fn assemble(&mut self, blocks: &[Block]) -> Result<Vec<AtomicFile>, AnalysisError> {
        self.record.objects = blocks.iter().map(|block| block.rows as u64).sum();
        let wanted = self.analysis.formats.contains(&Format::Csv);
        wanted.then(|| self.write_table(blocks)).into_iter().collect()
    }

    /// Encodes blocks in parallel and appends them in order.
    fn write_table(&mut self, blocks: &[Block]) -> Result<AtomicFile, AnalysisError> {
        let began = Instant::now();
        let store = self.blocks.clone();
        let encode = move |&Numbered { block, first_id, is_first }: &Numbered| {
            let table = store.load(&block)?.table;
            let rows = csv::rows(&table, first_id);
            Ok::<_, OutputError>(if is_first { [csv::header(&table), rows].concat() } else { rows })
        };
        let encode = Operation::fallible("assemble", encode)
            .variant(&self.variant("csv"))
            .cpu_time(Linear::per_unit(5.0))
            .output_bytes(Linear::per_unit(MOST_TEXT_PER_BYTE))
            .host_scratch(Linear::per_unit(2.0 + MOST_TEXT_PER_BYTE));
        let mut graph = PipelineBuilder::default();
        let text = graph.add(&encode, graph.input());
        let pipeline = graph.build(text);

        let numbered = blocks.iter().enumerate().scan(1, |next_id, (position, &block)| {
            let first_id = std::mem::replace(next_id, *next_id + block.rows as u64);
            Some(Numbered { block, first_id, is_first: position == 0 })
        });
        let path = self.folder.staging().join(Format::Csv.file_name());
        let mut file = AtomicFile::create(&path)?;
        for text in self.runtime.stream(&pipeline, numbered) {
            let text = text.map_err(|item| self.failure(None, item.error))?;
            file.write_all(&text).map_err(|cause| OutputError::from_io(&path, cause))?;
        }
        self.end_stage("assemble", began, blocks.len(), vec![describe("csv", &encode.into(), &[])]);
        Ok(file)
    }
}
