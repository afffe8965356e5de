//! Turns a pipeline file's steps into graphs that are ready to stream.

use std::collections::HashMap;
use std::sync::Arc;

use hetra::passes::{Passes, Target};
use hetra::{AnyPort, BoxError, Data, DataType, Graph, Pipeline, PipelineBuilder, Reach};

use super::census::Census;
use super::job::{Job, describe, variant};
use super::tiling::Tiling;
use super::{Analysis, StepRecord};
use crate::catalog::{Context, Glass, kind, miswired};
use crate::features::Select;
use crate::image::Tile;
use crate::output::{Block, BlockStore};
use crate::recipe::{Fault, Place, RecipeError, Settings, TILE, Values};
use crate::slide::Slide;

const LARGEST_HALO: usize = (Select::MAX_SIDE - *Analysis::TILE_SIDES.end()) / 2;

/// All that the graphs of one slide depend on, beside the parameters' values.
pub(super) struct Planner<'a> {
    pub(super) analysis: &'a Analysis,
    pub(super) slide: Arc<Slide>,
    pub(super) blocks: Arc<BlockStore>,
    pub(super) census: Option<&'a Census>,
    pub(super) mpp: f64,
    /// The tiles, without their halo.
    pub(super) cores: Tiling,
    pub(super) passes: Passes,
    /// Each stage puts in its own size.
    pub(super) target: Target,
}

/// A graph that is ready to stream, and its description for the record.
pub(super) struct Stage<I, O> {
    pub(super) pipeline: Pipeline<I, O>,
    pub(super) steps: Vec<StepRecord>,
}

impl Job<'_> {
    pub(super) fn planner(&self) -> Planner<'_> {
        Planner {
            analysis: self.analysis,
            slide: self.slide.clone(),
            blocks: self.blocks.clone(),
            census: self.census.as_ref(),
            mpp: self.record.mpp,
            cores: self.cores(),
            passes: self.analysis.passes_in_use(),
            target: Target::new(&self.runtime, self.cores().count(), 0),
        }
    }

    pub(super) fn plan_tiles(
        &self,
        values: &Values,
    ) -> Result<(Tiling, Stage<Tile, Block>), RecipeError> {
        self.planner().tiles(values)
    }
}

impl Planner<'_> {
    /// Checks the prepare stage, and returns the parameters with stand-ins for what it finds.
    pub(super) fn rehearse(&self) -> Result<Values, RecipeError> {
        let recipe = &self.analysis.recipe;
        let mut values = recipe.parameters().clone();
        // They differ, or steps that take different ones would pass for repeats.
        for ((name, reduction), level) in recipe.reductions().into_iter().zip((1..=255).cycle()) {
            self.reduction(name, reduction, &values)?;
            values.insert(name.to_owned(), level.into());
        }
        Ok(values)
    }

    /// The tiles with their halo, and the graph that each goes through.
    pub(super) fn tiles(
        &self,
        values: &Values,
    ) -> Result<(Tiling, Stage<Tile, Block>), RecipeError> {
        let (recipe, place) = (&self.analysis.recipe, Place::Table("tiles"));
        let (stated, glass) = self.settings(place, recipe.tiling(), values, |settings| {
            let stated = settings.optional_whole_length("halo")?.map(|halo| halo as usize);
            let glass = |settings: &mut Settings| Glass::new(settings, self.cores.tile(0).core);
            Ok((stated, settings.optional_table("glass", glass)?))
        })?;
        // The steps give the halo, and their bounds on memory then depend on it.
        let last = recipe.final_step();
        let written =
            self.pipeline::<Block>(last, values, None, self.cores, &Passes::as_written())?;
        // A stated halo can only widen a derived one. With an unbounded step none is exact.
        let halo =
            written.graph().halo().max(stated).ok_or_else(|| self.unbounded(written.graph()))?;
        let halo = halo.saturating_add(self.census.map_or(0, |census| census.span));
        if halo > LARGEST_HALO {
            let cause = format!("the `halo` comes to {halo} pixels, and may be {LARGEST_HALO}");
            return Err(recipe.error(place, Fault::value(&["halo"], cause)));
        }
        let tiling = Tiling { halo, ..self.cores };
        Ok((tiling, self.stage(last, values, glass, tiling)?))
    }

    /// Reads the settings at one place in the pipeline.
    pub(super) fn settings<T>(
        &self,
        place: Place,
        table: &toml::Table,
        values: &Values,
        read: impl FnOnce(&mut Settings) -> Result<T, BoxError>,
    ) -> Result<T, RecipeError> {
        let outcome = Settings::read(table, values, self.mpp, read);
        outcome.map_err(|cause| self.analysis.recipe.error(place, cause))
    }

    /// The graph from a tile to the output of step `last`, after the passes.
    pub(super) fn stage<O: Data>(
        &self,
        last: &str,
        values: &Values,
        glass: Option<Glass>,
        tiling: Tiling,
    ) -> Result<Stage<Tile, O>, RecipeError> {
        let pipeline = self.pipeline(last, values, glass, tiling, &self.passes)?;
        let pipeline = pipeline.with_variants(|step| variant(step, self.mpp));
        let graph = pipeline.graph();
        let steps = graph.steps().iter().map(|step| {
            let inputs = step.inputs.iter().filter_map(|&input| graph.producer(input));
            describe(&step.name, &step.operation, &Vec::from_iter(inputs.map(|it| it.name.clone())))
        });
        Ok(Stage { steps: steps.collect(), pipeline })
    }

    fn pipeline<O: Data>(
        &self,
        last: &str,
        values: &Values,
        glass: Option<Glass>,
        tiling: Tiling,
        passes: &Passes,
    ) -> Result<Pipeline<Tile, O>, RecipeError> {
        let Analysis { recipe, catalog, .. } = self.analysis;
        let mut context = Context::new(self.slide.clone(), self.blocks.clone(), glass);
        context.prepared = recipe.reductions().iter().map(|(name, _)| (*name).to_owned()).collect();
        context.labels = self.census.map(|census| census.for_tiles(tiling));
        let mut graph = PipelineBuilder::default();
        let mut ports = HashMap::from([(TILE, AnyPort::from(graph.input()))]);
        for (name, step) in recipe.steps_for(last) {
            let place = Place::Step(name);
            let inputs: Vec<_> = step.inputs.iter().map(|input| ports[input.as_str()]).collect();
            context.inputs = inputs.iter().map(|port| port.data_type()).collect();
            context.input_names.clone_from(&step.inputs);
            let build = |settings: &mut Settings| catalog.build(&step.op, settings, &context);
            let operation = self.settings(place, &step.settings, values, build)?;
            let output = graph.add_named(name, &operation, &inputs);
            let refuse = |error| recipe.error(place, miswired(&error, &step.op, &step.inputs));
            ports.insert(name, output.map_err(refuse)?);
        }
        let output = ports[last].downcast().ok_or_else(|| {
            let [given, needed] = [ports[last].data_type(), DataType::of::<O>()].map(kind);
            recipe.error(
                Place::Step(last),
                format!("it ends a stage, and gives {given}, not {needed}"),
            )
        })?;
        let mut target = self.target;
        target.size = tiling.largest().size() as u64;
        Ok(graph.build_with(output, passes, target))
    }

    fn unbounded(&self, graph: &Graph) -> RecipeError {
        let mut steps = graph.steps().iter();
        let step = steps.find(|step| step.operation.stated_reach() == Some(Reach::Unbounded));
        let cause = "it has no bounded reach; give it one, or state `halo` under [tiles]";
        self.analysis.recipe.error(Place::Step(&step.expect("no halo was found").name), cause)
    }
}
