//! The tile stage: each tile becomes a saved block of rows.

use std::time::Instant;

use super::assemble::EarlyFiles;
use super::job::{Job, Stage};
use super::tiling::Tiling;
use super::{Analysis, AnalysisError, Progress};
use crate::catalog::Glass;
use crate::features::Select;
use crate::image::Tile;
use crate::output::{Block, Part};
use crate::recipe::{RecipeError, Settings, Values};

const LARGEST_HALO: usize = (Select::MAX_SIDE - *Analysis::TILE_SIDES.end()) / 2;

impl Job<'_> {
    pub(super) fn plan_tiles(
        &self,
        values: &Values,
    ) -> Result<(Tiling, Stage<Tile, Block>), RecipeError> {
        let Analysis { recipe, tile, .. } = self.analysis;
        let cores =
            Tiling { region: self.region, ..Tiling::whole(self.slide.dimensions(), *tile, 0) };
        let (stated, glass) = self.settings("[tiles]", recipe.tiling(), values, |settings| {
            let stated = settings.optional_whole_length("halo")?.map(|halo| halo as usize);
            let glass = |settings: &mut Settings| Glass::new(settings, cores.tile(0).core);
            Ok((stated, settings.optional_table("glass", glass)?))
        })?;
        // The steps give the halo, and their bounds on memory then depend on it.
        let Stage { reaches, .. } =
            self.stage::<Block>(recipe.final_step(), values, None, cores)?;
        let halo = reaches.halo(stated).map_err(|cause| recipe.error("[tiles]", cause))?;
        let halo = halo.saturating_add(self.census.as_ref().map_or(0, |census| census.span));
        if halo > LARGEST_HALO {
            let cause =
                format_args!("the `halo` comes to {halo} pixels, and may be {LARGEST_HALO}");
            return Err(recipe.error("[tiles]", cause));
        }
        let tiling = Tiling { halo, ..cores };
        Ok((tiling, self.stage(recipe.final_step(), values, glass, tiling)?))
    }

    /// The blocks in tile order. A tile of glass has none.
    pub(super) fn analyse_tiles(
        &mut self,
        early: &mut EarlyFiles,
        progress: &mut impl FnMut(Progress),
    ) -> Result<Vec<Block>, AnalysisError> {
        let (tiling, stage) = self.plan_tiles(&self.record.parameters)?;
        let mut parts = self.resume(tiling)?;
        parts.iter().enumerate().for_each(|(index, &part)| early.offer(index, part));
        let began = Instant::now();
        let (total, resumed) = (tiling.count(), self.record.resumed_tiles);
        progress(Progress::Tiles { done: resumed, total });

        let missing = Vec::from_iter((0..total).filter(|&index| parts[index] == Part::Missing));
        let tiles = missing.iter().map(|&index| tiling.tile(index));
        let stream = self.runtime.stream(&stage.pipeline, tiles);
        let stream = stream.leaving(self.cache_bytes()).unordered();
        for ((position, outcome), done) in stream.zip(resumed + 1..) {
            let index = missing[position];
            let core = tiling.tile(index).core;
            parts[index] = match outcome {
                Ok(block) => Part::Block(*block),
                Err(hetra::Error::Skipped { .. }) => {
                    self.blocks.save_glass(core)?;
                    Part::Glass
                }
                Err(error) => return Err(self.failure(Some(core), error)),
            };
            early.offer(index, parts[index]);
            progress(Progress::Tiles { done, total });
        }
        let block = |part| if let Part::Block(block) = part { Some(block) } else { None };
        let blocks = Vec::from_iter(parts.into_iter().filter_map(block));
        (self.record.halo, self.record.tiles) = (tiling.halo, total);
        self.record.glass_tiles = total - blocks.len();
        self.end_stage("tiles", began, missing.len(), stage.steps);
        Ok(blocks)
    }
}
