//! The CPU back end. It goes down the image in strips, and keeps of each stage only the few rows
//! that later stages still read, so that they stay in the cache.

mod lower;
mod machine;
mod strip;

use std::ops::Range;

use fearless_simd::Level;
use hetra::Buffer;

use self::lower::{Chain, Place};
use self::machine::{BLOCK, Op};
use self::strip::{MARGIN, Strip};
use crate::graph::Node;
use crate::stages::{self, Stage};
use crate::{Border, Dimensions, Pixel};

/// What the rows of a strip should fit in. A point formula runs along one row, and does best in the
/// first-level cache. A stencil gains more from whole rows, which memory delivers fastest.
const POINT_CACHE_BYTES: usize = 32 << 10;
const STENCIL_CACHE_BYTES: usize = 512 << 10;
/// In narrower strips, setting up a chain would take longer than running it.
const SPANS: Range<usize> = 2 * BLOCK..24 * BLOCK;

pub(crate) struct Plan {
    inputs: Vec<Pixel>,
    outputs: Vec<Pixel>,
    stages: Vec<Rows>,
    /// A block of each.
    constants: Buffer<u32>,
    reach: [usize; 2],
    /// The most pixels of a row that are worked out together.
    span: usize,
    /// Where each temporary starts in the scratch memory.
    temporaries: Vec<usize>,
    scratch_bytes: usize,
}

/// How a stage's rows are made and kept.
struct Rows {
    chains: Vec<Chain>,
    border: Border,
    halo: [usize; 2],
    pixel_bytes: usize,
    /// Row `y` is at `start + y % kept * pitch` in the scratch memory.
    kept: usize,
    start: usize,
    pitch: usize,
}

impl Plan {
    pub(crate) fn new(stages: &[Stage], inputs: &[Pixel], outputs: &[Pixel]) -> Self {
        // A stage is stored as wide as its readers' lanes, so that it is widened only once.
        let mut bits: Vec<u8> =
            stages.iter().map(|it| lower::bits(it.lane(it.results[0]))).collect();
        let mut kept = vec![0; stages.len()];
        for reader in stages {
            for (node, lane) in reader.nodes.iter().zip(lower::working_lanes(reader)) {
                for operand in node.operands() {
                    if let Node::Neighbour { source, offset, .. } = reader.nodes[operand]
                        && offset != [0, 0]
                    {
                        bits[source] = bits[source].max(lower::bits(lane));
                    }
                }
            }
            for (source, [_, dy]) in reader.reads() {
                kept[source] = kept[source].max(stages[source].halo[1] - reader.halo[1] + dy + 1);
            }
        }

        let (mut constants, mut planned) = (vec![0], Vec::new());
        for (index, stage) in stages.iter().enumerate() {
            let output = |(index, &pixel)| (Place::Output(index), lower::bits(pixel));
            let targets = if index + 1 == stages.len() {
                outputs.iter().enumerate().map(output).collect()
            } else {
                vec![(Place::Stage(index, [0, 0]), bits[index])]
            };
            planned.push(Rows {
                chains: lower::chains(stage, &targets, &bits, &mut constants),
                border: stage.border,
                halo: stage.halo,
                pixel_bytes: usize::from(bits[index] / 8),
                kept: kept[index],
                start: 0,
                pitch: 0,
            });
        }
        let mut plan = Self {
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
            stages: planned,
            constants: constants.into_iter().flat_map(|word| [word; BLOCK / 4]).collect(),
            reach: stages::reach(stages),
            span: 0,
            temporaries: Vec::new(),
            scratch_bytes: 0,
        };
        plan.lay_out();
        plan
    }

    fn chains(&self) -> impl Iterator<Item = &Chain> {
        self.stages.iter().flat_map(|stage| &stage.chains)
    }

    /// Chooses the span, and gives every row its place in the scratch memory.
    fn lay_out(&mut self) {
        let mut temporaries = Vec::new();
        for chain in self.chains() {
            if let (Place::Temporary(slot), bits) = chain.target {
                temporaries.resize(temporaries.len().max(slot + 1), 0);
                temporaries[slot] = temporaries[slot].max(usize::from(bits / 8));
            }
        }
        let kept = self.stages.iter().map(|stage| stage.kept * stage.pixel_bytes);
        let column_bytes: usize = kept.chain(temporaries.iter().copied()).sum();
        let cache = if self.stages.len() == 1 { POINT_CACHE_BYTES } else { STENCIL_CACHE_BYTES };
        self.span = (cache / column_bytes.max(1) / BLOCK * BLOCK).clamp(SPANS.start, SPANS.end);

        let mut take = |bytes| {
            self.scratch_bytes += bytes;
            self.scratch_bytes - bytes
        };
        for stage in &mut self.stages {
            stage.pitch = (self.span + 4 * MARGIN) * stage.pixel_bytes;
            stage.start = take(stage.kept * stage.pitch);
        }
        self.temporaries = temporaries.iter().map(|bytes| take(self.span * bytes)).collect();
    }

    /// The most memory that [`run`](Self::run) takes.
    pub(crate) fn host_scratch(&self) -> usize {
        self.scratch_bytes + self.inputs.len() * (self.span + BLOCK) * 4
    }

    /// Nanoseconds a pixel, with `bytes` of each passing through main memory.
    pub(crate) fn ns(&self, bytes: f64) -> f64 {
        const BYTE_MOVED: f64 = 0.025;
        const BYTE_OF_LANE: f64 = 0.005;
        bytes * BYTE_MOVED + self.lane_bytes() * BYTE_OF_LANE
    }

    /// For each pixel, the bytes of vector lanes that its steps work on, with slow steps weighted.
    pub(crate) fn lane_bytes(&self) -> f64 {
        let of_chain = |chain: &Chain| {
            let weights = chain.steps.iter().map(|(op, _)| match op {
                Op::Scalar(_) => 120.0,
                Op::Sqrt | Op::DivF32 | Op::Channel(_) => 5.0,
                _ => 1.0,
            });
            (weights.sum::<f64>() + 1.0) * f64::from(chain.bits / 8)
        };
        self.chains().map(of_chain).sum()
    }

    /// Fills `outputs` with `rows` of the result.
    pub(crate) fn run(
        &self,
        level: Level,
        inputs: &[&[u8]],
        size: Dimensions,
        rows: Range<usize>,
        outputs: &mut [&mut [u8]],
    ) {
        let is_packed =
            |pixel: &Pixel| pixel.row_bytes(size.width) * 8 == pixel.bits() * size.width;
        if self.stages.len() == 1
            && size.height > 1
            && self.inputs.iter().chain(&self.outputs).all(is_packed)
        {
            // Without neighbours or padding, the rows can be taken as one.
            let inputs = (inputs.iter().zip(&self.inputs))
                .map(|(input, pixel)| &input[rows.start * pixel.row_bytes(size.width)..]);
            let line = Dimensions::new(size.width * rows.len(), 1);
            return self.run(level, &Vec::from_iter(inputs), line, 0..1, outputs);
        }

        let mut scratch = Buffer::<u8>::for_overwrite(self.scratch_bytes);
        let has_margins = self.reach[0] > 0 && size.width > self.span;
        let step = self.span - if has_margins { 2 * MARGIN } else { 0 };
        for left in (0..size.width).step_by(step) {
            let columns = left..size.width.min(left + step);
            Strip { plan: self, level, inputs, size, columns, rows: rows.clone() }
                .run(&mut scratch, outputs);
        }
    }
}
