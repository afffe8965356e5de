//! The tile stage: each tile becomes a saved block of rows.

use std::time::Instant;

use super::job::{Job, Stage};
use super::tiling::Tiling;
use super::{Analysis, AnalysisError, Progress};
use crate::catalog::Glass;
use crate::features::Select;
use crate::image::Tile;
use crate::output::Block;
use crate::recipe::{RecipeError, Values};

const LARGEST_HALO: usize = (Select::MAX_SIDE - *Analysis::TILE_SIDES.end()) / 2;

impl Job<'_> {
    pub(super) fn plan_tiles(
        &self,
        values: &Values,
    ) -> Result<(Tiling, Stage<Tile, Block>), RecipeError> {
        let Analysis { recipe, tile, .. } = self.analysis;
        let (halo, glass) = self.settings("[tiles]", recipe.tiling(), values, |settings| {
            let halo = settings.whole_length("halo")? as usize;
            if halo > LARGEST_HALO {
                return Err(format!("`halo` is {halo} pixels, and may be {LARGEST_HALO}").into());
            }
            Ok((halo, settings.optional_table("glass", Glass::new)?))
        })?;
        let tiling = Tiling { slide: self.slide.dimensions(), side: *tile, halo };
        Ok((tiling, self.stage(recipe.final_step(), values, glass)?))
    }

    /// The blocks in tile order. A tile of glass has none.
    pub(super) fn analyse_tiles(
        &mut self,
        progress: &mut impl FnMut(Progress),
    ) -> Result<Vec<Block>, AnalysisError> {
        let began = Instant::now();
        let (tiling, stage) = self.plan_tiles(&self.record.parameters)?;
        let total = tiling.count();
        progress(Progress::Tiles { done: 0, total });

        let tiles = (0..total).map(|index| tiling.tile(index));
        let stream = self.runtime.stream(&stage.pipeline, tiles);
        let mut blocks = Vec::new();
        for ((index, outcome), done) in
            stream.leaving(self.slide.cache_bytes() as u64).unordered().zip(1..)
        {
            match outcome {
                Ok(block) => blocks.push((index, *block)),
                Err(hetra::Error::Skipped { .. }) => {}
                Err(error) => return Err(self.failure(Some(tiling.tile(index).core), error)),
            }
            progress(Progress::Tiles { done, total });
        }
        blocks.sort_unstable_by_key(|&(index, _)| index);
        self.record.halo = tiling.halo;
        self.end_stage("tiles", began, total, stage.steps);
        Ok(blocks.into_iter().map(|(_, block)| block).collect())
    }
}
