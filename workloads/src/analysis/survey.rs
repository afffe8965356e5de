//! Finds from the pyramid where on a slide there is tissue to sample.

use std::time::Instant;

use hetra::{Linear, Operation, PipelineBuilder};

use super::job::{Job, describe};
use super::tiling::Tiling;
use crate::image::Tile;
use crate::ops::grey::TissueHistogram;
use crate::slide::{Cause, Level};

/// A level must show a cell by at least this many pixels each way, or lone nuclei would fade.
const LEAST_PIXELS_PER_CELL: f64 = 7.0;

/// The side of the part of a level that one task looks at.
const TASK_SIDE: usize = 1024;

impl Job<'_> {
    /// The place among the slide's levels of the smallest that shows the cells of `grid` well.
    pub(super) fn survey_level(&self, grid: Tiling) -> Option<usize> {
        let suits =
            |level: &Level| level.downsample().round() * LEAST_PIXELS_PER_CELL <= grid.side as f64;
        self.slide.levels().iter().rposition(suits)
    }

    /// Which cells of `grid` hold tissue, unless there is no level that suits and can be read.
    pub(super) fn survey(&mut self, grid: Tiling) -> Option<Vec<bool>> {
        let began = Instant::now();
        let position = self.survey_level(grid)?;
        let (slide, level) = (self.slide.clone(), &self.slide.levels()[position]);
        let look = move |part: &Tile| cells_with_tissue(&slide.levels()[position], part, grid);
        let look = Operation::fallible("survey", look)
            .variant(&self.variant("survey"))
            .cpu_time(Linear::per_unit(3.0))
            .output_bytes(Linear::per_unit(1.0))
            .host_scratch(Linear::fixed(level.scratch_bytes() as f64));
        let mut graph = PipelineBuilder::default();
        let cells = graph.add(&look, graph.input());
        let pipeline = graph.build(cells);

        let parts = Tiling::whole(level.dimensions(), TASK_SIDE, 0);
        let mut has_tissue = vec![false; grid.count()];
        let surveyed = self.runtime.stream(&pipeline, parts.tiles()).try_for_each(|cells| {
            cells.map(|cells| cells.iter().for_each(|&cell| has_tissue[cell] = true))
        });
        self.end_stage("survey", began, parts.count(), vec![describe("survey", &look.into(), &[])]);
        surveyed.is_ok().then_some(has_tissue)
    }
}

/// A cell may be listed more than once.
fn cells_with_tissue(level: &Level, part: &Tile, grid: Tiling) -> Result<Vec<usize>, Cause> {
    let (small, large) = (level.dimensions(), grid.slide);
    let centre = |at: usize, small: usize, large: usize| (2 * at + 1) * large / (2 * small);
    let mut cells = Vec::new();
    for piece in level.pieces(part.core) {
        let (place, pixels) = piece?;
        for (y, row) in (place.y..).zip(pixels.rows()) {
            let y = centre(y, small.height, large.height);
            for (x, colour) in (place.x..).zip(row) {
                if colour.iter().any(|&value| value <= TissueHistogram::GLASS_ABOVE) {
                    let cell = grid.index_at(centre(x, small.width, large.width), y);
                    cells.extend((cells.last() != Some(&cell)).then_some(cell));
                }
            }
        }
    }
    Ok(cells)
}
