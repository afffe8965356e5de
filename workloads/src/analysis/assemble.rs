//! The assemble stage: blocks become the final files.
//!
//! For each file, tasks encode its parts in parallel, and the parts are appended in order.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use hetra::{BoxError, Data, Linear, Operation, PipelineBuilder};

use super::AnalysisError;
use super::job::{Job, describe};
use crate::output::labels::{self, Pyramid, Scratch};
use crate::output::parquet::{self, RowGroup};
use crate::output::{AtomicFile, Block, Findings, Format, OutputError, csv, geojson};
use crate::report::{self, Report};

/// The blocks of a Parquet row group take up to this much, unless it is a single block. Dense
/// tissue then gives groups of about 20,000 rows.
const ROW_GROUP_BYTES: usize = 10 << 20;

/// The results of tasks, in the order of their items.
type Parts<'a, O> = &'a mut dyn Iterator<Item = Arc<O>>;

/// What encoding costs, for each byte of a task's input.
struct Cost {
    nanoseconds: f64,
    /// The most bytes of output.
    growth: f64,
}

/// A block, and the id of its first row.
#[derive(Clone)]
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

/// One or more consecutive blocks.
struct Group(Vec<Numbered>);

impl Data for Group {
    fn size(&self) -> usize {
        self.0.iter().map(Numbered::size).sum()
    }
}

/// The number of a tile of the label image.
struct LabelTile(usize);

impl Data for LabelTile {
    fn size(&self) -> usize {
        labels::TILE_BYTES
    }
}

impl Job<'_> {
    /// The finished files, which do not have their names yet.
    pub(super) fn assemble(&mut self, blocks: &[Block]) -> Result<Vec<AtomicFile>, AnalysisError> {
        self.record.objects = 0;
        let blocks = Vec::from_iter(blocks.iter().enumerate().map(|(position, &block)| {
            let first_id = self.record.objects + 1;
            self.record.objects += block.rows as u64;
            Numbered { block, first_id, is_first: position == 0 }
        }));
        let mut files = Vec::new();
        for format in self.analysis.formats.clone() {
            let write = match format {
                Format::Parquet => Self::write_parquet,
                Format::Csv => Self::write_csv,
                Format::GeoJson => Self::write_geojson,
                Format::Labels => Self::write_labels,
            };
            files.push(self.write_file(format.file_name(), |job, file| write(job, file, &blocks))?);
        }
        // The report comes last, so that its timeline shows the rest.
        files
            .push(self.write_file(report::FILE_NAME, |job, file| job.write_report(file, &blocks))?);
        Ok(files)
    }

    fn write_file(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Self, &mut AtomicFile) -> Result<(), Failure>,
    ) -> Result<AtomicFile, AnalysisError> {
        let path = self.folder.staging().join(name);
        let mut file = AtomicFile::create(&path)?;
        match write(self, &mut file).and_then(|()| Ok(file.flush()?)) {
            Ok(()) => Ok(file),
            Err(Failure::Task(error)) => Err(self.failure(None, error)),
            Err(Failure::Write(cause)) => Err(OutputError::from_io(&path, cause).into()),
        }
    }

    fn write_parquet(&mut self, file: &mut AtomicFile, blocks: &[Numbered]) -> Result<(), Failure> {
        let store = self.blocks.clone();
        let encode = move |Group(blocks): &Group| {
            let tables = blocks.iter().map(|one| store.load(&one.block).map(|found| found.table));
            Ok(RowGroup::new(&tables.collect::<Result<Vec<_>, _>>()?, blocks[0].first_id)?)
        };
        let mut bytes = 0;
        let groups = blocks.chunk_by(|last, next| {
            bytes += last.size();
            let fits = bytes + next.size() <= ROW_GROUP_BYTES;
            bytes *= usize::from(fits);
            fits
        });
        let groups = groups.map(|group| Group(group.to_vec()));
        let cost = Cost { nanoseconds: 1.0, growth: 1.0 };
        self.encode("parquet", cost, groups, encode, |groups| parquet::write(file, groups))
    }

    fn write_csv(&mut self, file: &mut AtomicFile, blocks: &[Numbered]) -> Result<(), Failure> {
        let encode = |Findings { table, .. }: &Findings, place: &Numbered| {
            let rows = csv::rows(table, place.first_id);
            if place.is_first { [csv::header(table), rows].concat() } else { rows }
        };
        let cost = Cost { nanoseconds: 3.0, growth: 6.0 };
        self.encode_blocks("csv", cost, blocks, encode, |texts| {
            for text in texts {
                file.write_all(&text)?;
            }
            Ok(())
        })
    }

    fn write_geojson(&mut self, file: &mut AtomicFile, blocks: &[Numbered]) -> Result<(), Failure> {
        let slide = self.slide.dimensions();
        let encode = move |found: &Findings, place: &Numbered| {
            geojson::features(found, place.first_id, slide)
        };
        let cost = Cost { nanoseconds: 10.0, growth: 6.0 };
        self.encode_blocks("geojson", cost, blocks, encode, |parts| geojson::write(file, parts))
    }

    fn write_labels(&mut self, file: &mut AtomicFile, blocks: &[Numbered]) -> Result<(), Failure> {
        if u32::try_from(self.record.objects + 1).is_err() {
            return Err(io::Error::other("there are more objects than 32 bits can number").into());
        }
        let (pyramid, mpp) = (Pyramid::new(self.slide.dimensions()), self.record.mpp);
        let (levels, folder) = (pyramid.clone(), self.folder.staging());
        let cut = move |found: &Findings, place: &Numbered| {
            levels.strokes(&found.footprints, place.first_id as u32)
        };
        let cost = Cost { nanoseconds: 1.0, growth: 6.0 };
        let scratch = self
            .encode_blocks("label runs", cost, blocks, cut, |runs| Scratch::new(&folder, runs))?;

        let numbers = scratch.tiles();
        let tiles = numbers.iter().copied().map(LabelTile);
        let paint = move |&LabelTile(tile): &LabelTile| Ok(scratch.paint(tile)?);
        self.encode("label tiles", Cost { nanoseconds: 0.5, growth: 1.2 }, tiles, paint, |tiles| {
            labels::write(file, &pyramid, mpp, numbers.iter().copied().zip(tiles))
        })
    }

    fn write_report(&mut self, file: &mut AtomicFile, blocks: &[Numbered]) -> Result<(), Failure> {
        let slide = self.slide.dimensions();
        let plan = report::Plan::new(slide, self.region, self.record.mpp, self.record.objects);
        let digest = move |found: &Findings, place: &Numbered| plan.digest(found, place.first_id);
        let cost = Cost { nanoseconds: 1.0, growth: 1.0 };
        let report =
            self.encode_blocks("report", cost, blocks, digest, |all| Ok(Report::new(plan, all)))?;
        self.record.seconds = self.started.elapsed().as_secs_f64();
        Ok(file.write_all(report.html(&self.record, self.trace.as_ref()).as_bytes())?)
    }

    /// Like [`encode`](Self::encode), with a task for each block.
    fn encode_blocks<O: Data, T>(
        &mut self,
        step: &str,
        cost: Cost,
        blocks: &[Numbered],
        encode: impl Fn(&Findings, &Numbered) -> O + Send + Sync + 'static,
        join: impl FnOnce(Parts<O>) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let store = self.blocks.clone();
        let encode = move |place: &Numbered| Ok(encode(&store.load(&place.block)?, place));
        self.encode(step, cost, blocks.iter().cloned(), encode, join)
    }

    /// Runs `encode` as a task for each item, and gives the results to `join`. They end early if a
    /// task fails, and then what `join` made of them is dropped.
    fn encode<I: Data, O: Data, T>(
        &mut self,
        step: &str,
        Cost { nanoseconds, growth }: Cost,
        items: impl Iterator<Item = I>,
        encode: impl Fn(&I) -> Result<O, BoxError> + Send + Sync + 'static,
        join: impl FnOnce(Parts<O>) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        let encode = Operation::fallible("assemble", encode)
            .variant(&self.variant(step))
            .cpu_time(Linear::per_unit(nanoseconds))
            .output_bytes(Linear::per_unit(growth))
            // A block, and what it decodes to.
            .host_scratch(Linear::per_unit(2.0));
        let mut graph = PipelineBuilder::default();
        let part = graph.add(&encode, graph.input());
        let pipeline = graph.build(part);

        let (mut count, mut failure) = (0, None);
        let stream = self.runtime.stream(&pipeline, items);
        let stream = stream.leaving(self.slide.cache_bytes() as u64).inspect(|_| count += 1);
        let parts = stream.map_while(|part| part.map_err(|item| failure = Some(item.error)).ok());
        let joined = join(&mut parts.fuse());
        failure.map_or(Ok(()), |error| Err(Failure::Task(error)))?;
        self.end_stage("assemble", began, count, vec![describe(step, &encode.into(), &[])]);
        Ok(joined?)
    }
}

/// Why a file was not finished.
enum Failure {
    Task(hetra::Error),
    Write(io::Error),
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Write(cause)
    }
}
