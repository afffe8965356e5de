//! A first pass over a file of labels, which finds how large and how dense its objects are.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use hetra::{Linear, Operation, PipelineBuilder};

use super::job::{Job, describe};
use super::tiling::Tiling;
use super::{Analysis, AnalysisError};
use crate::catalog::GivenLabels;
use crate::features::{Objects, Select, given_objects, given_objects_scratch};
use crate::image::{Rect, Tile};
use crate::recipe::Place;
use crate::slide::{Cause, LabelFile, Slide, SlideError};

/// The most columns or rows that one label may span.
const LARGEST_SPAN: usize = 1024;

/// The side of the square that one task looks at.
const CELL_SIDE: usize = 512;

/// Taken until the objects are counted: that of dense, small nuclei.
const USUAL_PIXELS_PER_OBJECT: u32 = 32;

/// A file of labels, and what its census has found.
pub(super) struct Census {
    file: Arc<LabelFile>,
    /// The longest side of any object's bounding box.
    ///
    /// The centroid of any part of an object lies in that box. So with this much halo, a tile that
    /// would own what it sees of an object sees all of it.
    pub(super) span: usize,
    /// How many objects reach into each cell. Empty before they are counted.
    counts: Vec<u32>,
}

impl Census {
    /// Opens the analysis's file of labels, if it has one.
    pub(super) fn open(
        analysis: &Analysis,
        slide: &Slide,
        scratch: &Path,
    ) -> Result<Option<Self>, AnalysisError> {
        let Some(path) = &analysis.labels else { return Ok(None) };
        if !analysis.recipe.reads_labels() {
            let cause = "to measure given labels, its `write` must read an `objects` step";
            return Err(analysis.recipe.error(Place::Table("assemble"), cause).into());
        }
        let file = Arc::new(LabelFile::open(path)?.with_scratch_folder(scratch));
        let (census, wanted) = (Self { file, span: 0, counts: Vec::new() }, slide.dimensions());
        match census.file.dimensions() {
            found if found == wanted => Ok(Some(census)),
            found => Err(census.refusal(format!(
                "the labels are {} x {} pixels, and {} is {} x {}",
                found.width,
                found.height,
                slide.path().display(),
                wanted.width,
                wanted.height
            ))),
        }
    }

    /// What the operations on these tiles need to know.
    pub(super) fn for_tiles(&self, tiling: Tiling) -> GivenLabels {
        let columns = tiling.slide.width.div_ceil(CELL_SIDE);
        let pixels_per_object = |Tile { window, .. }| {
            let across = window.x / CELL_SIDE..window.right().div_ceil(CELL_SIDE);
            let rows = window.y / CELL_SIDE..window.bottom().div_ceil(CELL_SIDE);
            let counts = rows.flat_map(|row| &self.counts[row * columns..][across.clone()]);
            window.dimensions().padded_area() as u32 / counts.sum::<u32>().max(1)
        };
        let least =
            if self.counts.is_empty() { None } else { tiling.tiles().map(pixels_per_object).min() };
        let pixels_per_object = least.unwrap_or(USUAL_PIXELS_PER_OBJECT).max(1);
        let is_region = tiling.region != tiling.slide.into();
        GivenLabels { file: self.file.clone(), pixels_per_object, is_region }
    }

    fn refusal(&self, cause: String) -> AnalysisError {
        SlideError { path: self.file.path().into(), cause: Cause::Values(cause) }.into()
    }
}

impl Job<'_> {
    /// The memory that decoded pixels and labels take between reads.
    pub(super) fn cache_bytes(&self) -> u64 {
        let labels = self.census.as_ref().map_or(0, |census| census.file.cache_bytes());
        (self.slide.cache_bytes() + labels) as u64
    }

    pub(super) fn take_census(&mut self) -> Result<(), AnalysisError> {
        let Some(census) = &self.census else { return Ok(()) };
        let (began, file) = (Instant::now(), census.file.clone());
        let look = move |cell: &Tile| file.read(cell.window).map(|ids| given_objects(&ids, cell));
        let scratch = [Linear::per_unit(4.0), given_objects_scratch(1)].into_iter().sum::<Linear>();
        let look: Operation<_, Objects> = Operation::fallible("census", look)
            .variant(&self.variant("census"))
            .cpu_time(Linear::per_unit(4.0))
            .output_bytes(Select::at_least(1).output_memory())
            .host_scratch(scratch.plus(census.file.scratch_bytes() as f64));
        let mut graph = PipelineBuilder::default();
        let objects = graph.add(&look, graph.input());
        let pipeline = graph.build(objects);

        let cells = Tiling::whole(self.slide.dimensions(), CELL_SIDE, 0);
        let (mut boxes, mut counts) = (Boxes::default(), Vec::new());
        let stream = self.runtime.stream(&pipeline, cells.tiles()).leaving(self.cache_bytes());
        for (objects, Tile { core, .. }) in stream.zip(cells.tiles()) {
            self.folder.check_wanted()?;
            let objects = objects.map_err(|item| self.failure(Some(core), item.error))?;
            if core.x == 0 {
                boxes.close_above(core.y);
            }
            for (label, part) in objects.labels().zip(objects.boxes()) {
                boxes.add(label, part).ok_or_else(|| {
                    census.refusal(format!(
                        "label {label}, near x = {}, y = {}, spans more than {LARGEST_SPAN} pixels; \
                         an object must be smaller, and have a label of its own",
                        part.x, part.y
                    ))
                })?;
            }
            counts.push(objects.len() as u32);
        }
        self.census = Some(Census { file: census.file.clone(), span: boxes.longest_side, counts });
        self.end_stage("census", began, cells.count(), vec![describe("census", &look.into(), &[])]);
        Ok(())
    }
}

/// Each label's bounding box, from parts that arrive from the top of the slide down.
#[derive(Default)]
struct Boxes {
    open: HashMap<u32, Rect>,
    /// A bit for each label that is too far up to go on, in words of 64.
    closed: HashMap<u32, u64>,
    longest_side: usize,
}

impl Boxes {
    /// None if the label now spans too much.
    fn add(&mut self, label: u32, part: Rect) -> Option<()> {
        let whole = self.open.entry(label).or_insert(part);
        let (x, y) = (whole.x.min(part.x), whole.y.min(part.y));
        let (right, bottom) = (whole.right().max(part.right()), whole.bottom().max(part.bottom()));
        *whole = Rect { x, y, width: right - x, height: bottom - y };
        self.longest_side = self.longest_side.max(whole.width).max(whole.height);
        let closed =
            self.closed.get(&(label / 64)).is_some_and(|word| word >> (label % 64) & 1 == 1);
        (self.longest_side <= LARGEST_SPAN && !closed).then_some(())
    }

    /// Forgets the boxes that cannot reach row `y`, so that memory does not grow with the height.
    fn close_above(&mut self, y: usize) {
        for (label, _) in self.open.extract_if(|_, whole| whole.y + LARGEST_SPAN <= y) {
            *self.closed.entry(label / 64).or_default() |= 1 << (label % 64);
        }
    }
}
