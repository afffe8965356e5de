//! What the stages of one slide's run share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use hetra::{AnyOperation, AnyPort, Data, DataType, Pipeline, PipelineBuilder, Runtime, Trace};

use super::folder::Folder;
use super::{Analysis, AnalysisError, DeviceRecord, RunRecord, StageRecord, StepRecord};
use crate::catalog::{Context, Glass};
use crate::image::{Rect, Tile};
use crate::output::BlockStore;
use crate::recipe::{RecipeError, Settings, TILE, Values};
use crate::slide::Slide;

pub(super) struct Job<'a> {
    pub(super) analysis: &'a Analysis,
    pub(super) runtime: &'a Runtime,
    pub(super) slide: Arc<Slide>,
    pub(super) blocks: Arc<BlockStore>,
    pub(super) folder: Folder,
    /// Filled in as the run goes. Its parameters gain the prepared values.
    pub(super) record: RunRecord,
    pub(super) trace: Option<Trace>,
    pub(super) started: Instant,
}

/// A graph that is ready to stream, and its description for the record.
pub(super) struct Stage<I, O> {
    pub(super) pipeline: Pipeline<I, O>,
    pub(super) steps: Vec<StepRecord>,
}

impl<'a> Job<'a> {
    pub(super) fn open(
        analysis: &'a Analysis,
        runtime: &'a Runtime,
        input: &Path,
        out: &Path,
    ) -> Result<Self, AnalysisError> {
        let started = Instant::now();
        if !Analysis::TILE_SIDES.contains(&analysis.tile) {
            return Err(AnalysisError::TileSide(analysis.tile));
        }
        let slide = Slide::open(input)?;
        let (mpp, mpp_origin) = match analysis.mpp {
            Some(mpp) if Analysis::PIXEL_SIZES.contains(&mpp) => (mpp, "given".to_owned()),
            Some(mpp) => return Err(AnalysisError::PixelSize(mpp)),
            None => slide.pixel_size().map(|size| (size.microns, size.origin.to_string()))?,
        };
        let full_path = std::fs::canonicalize(input).unwrap_or_else(|_| input.to_owned());
        let record = RunRecord {
            format: RunRecord::FORMAT,
            hetra: env!("CARGO_PKG_VERSION").to_owned(),
            input: full_path.display().to_string(),
            width: slide.dimensions().width,
            height: slide.dimensions().height,
            mpp,
            mpp_origin,
            pipeline: analysis.recipe.name().to_owned(),
            parameters: analysis.recipe.parameters().clone(),
            tile: analysis.tile,
            policy: runtime.policy().to_owned(),
            devices: DeviceRecord::all(runtime),
            ..RunRecord::default()
        };
        let folder = Folder::claim(out, input, &record.input)?;
        let blocks = Arc::new(BlockStore::create(folder.path())?);
        let slide = Arc::new(slide.with_scratch_folder(folder.path()));
        // What an earlier slide left when it failed is not this one's.
        runtime.take_report();
        Ok(Self { analysis, runtime, slide, blocks, folder, record, trace: None, started })
    }

    /// Builds every stage with stand-ins for the prepared values, so that a fault in the pipeline is
    /// found before any work is done.
    pub(super) fn check(&self) -> Result<(), RecipeError> {
        let mut values = self.record.parameters.clone();
        for (name, reduction) in self.analysis.recipe.reductions() {
            self.plan_reduction(name, reduction, &values)?;
            values.insert(name.to_owned(), 0.into());
        }
        self.plan_tiles(&values).map(drop)
    }

    /// Reads the settings at one place in the pipeline.
    pub(super) fn settings<T>(
        &self,
        place: &str,
        table: &toml::Table,
        values: &Values,
        read: impl FnOnce(&mut Settings) -> Result<T, hetra::BoxError>,
    ) -> Result<T, RecipeError> {
        Settings::read(table, values, self.record.mpp, read)
            .map_err(|cause| self.analysis.recipe.error(place, cause))
    }

    /// The graph from a tile to the output of step `last`.
    pub(super) fn stage<O: Data>(
        &self,
        last: &str,
        values: &Values,
        glass: Option<Glass>,
    ) -> Result<Stage<Tile, O>, RecipeError> {
        let Analysis { recipe, catalog, .. } = self.analysis;
        let mut context = Context::new(self.slide.clone(), self.blocks.clone(), glass);
        let (mut graph, mut steps) = (PipelineBuilder::default(), Vec::new());
        let mut ports = HashMap::from([(TILE, AnyPort::from(graph.input()))]);
        for (name, step) in recipe.steps_for(last) {
            let place = format!("step `{name}`");
            context.input_count = step.inputs.len();
            let build = |settings: &mut Settings| catalog.build(&step.op, settings, &context);
            let operation = self.settings(&place, &step.settings, values, build)?;
            let operation = operation.variant(&self.variant(name));
            let inputs: Vec<_> = step.inputs.iter().map(|input| ports[input.as_str()]).collect();
            let output = graph.add_any(&operation, &inputs);
            ports.insert(name, output.map_err(|cause| recipe.error(&place, cause))?);
            steps.push(describe(name, &operation, &step.inputs));
        }
        let output = ports[last].downcast().ok_or_else(|| {
            let (given, needed) = (ports[last].data_type(), DataType::of::<O>());
            recipe.error(&format!("step `{last}`"), format_args!("it gives {given}, not {needed}"))
        })?;
        Ok(Stage { pipeline: graph.build(output), steps })
    }

    /// Steps are timed apart, and afresh at another scale, where their radii differ.
    pub(super) fn variant(&self, step: &str) -> String {
        format!("{step} at {:.2} um/px", self.record.mpp)
    }

    /// Records the work done since the last stage ended.
    pub(super) fn end_stage(
        &mut self,
        name: &str,
        began: Instant,
        items: usize,
        mut steps: Vec<StepRecord>,
    ) {
        let report = self.runtime.take_report();
        for step in &mut steps {
            let variant = self.variant(&step.name);
            let own = report.usage.iter().filter(|usage| usage.variant == variant);
            step.devices = own.map(|usage| (usage.device.clone(), usage.into())).collect();
        }
        self.record.add(&report);
        let (seconds, window) = (began.elapsed().as_secs_f64(), self.runtime.window());
        self.record.stages.push(StageRecord { name: name.into(), seconds, items, window, steps });
        if let Some(later) = report.trace {
            self.trace.get_or_insert_default().append(later);
        }
    }

    pub(super) fn failure(&self, tile: Option<Rect>, error: hetra::Error) -> AnalysisError {
        AnalysisError::from_task(self.slide.path().to_owned(), tile, error)
    }
}

pub(super) fn describe(name: &str, operation: &AnyOperation, inputs: &[String]) -> StepRecord {
    StepRecord {
        name: name.to_owned(),
        operation: operation.name().to_owned(),
        inputs: inputs.iter().filter(|&input| input != TILE).cloned().collect(),
        has_device_form: operation.has_device_form(),
        devices: Default::default(),
    }
}
