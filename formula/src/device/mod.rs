//! The device back end: one kernel a formula, with a tile of each stage in shared memory.

mod source;
mod tiling;

use std::fmt::Display;
use std::sync::OnceLock;

use hetra::devices::{Arg, DeviceBuffer, DeviceError, Grid, Program, Queue};

use self::source::Source;
use self::tiling::Tiling;
use crate::graph::Node;
use crate::stages::Stage;
use crate::{Dimensions, FormulaError, Number, Pixel};

/// OpenCL promises room for 1,024 bytes of arguments.
const MOST_PARAMETERS: usize = 128;
/// Kernels hold twice a coordinate in an `i32`.
const LONGEST_SIDE: usize = 1 << 29;

pub(crate) struct Kernel {
    /// The inputs and then the outputs.
    images: Vec<Pixel>,
    first_output: usize,
    has_floats: bool,
    parameters: Vec<Number>,
    tiling: Tiling,
    operations: usize,
    text: String,
    /// Made on first use, since most formulas that a fusion pass tries never run.
    program: OnceLock<&'static Program>,
}

pub(crate) fn refusal(queue: &Queue, cause: impl Display) -> DeviceError {
    DeviceError::Refused { device: queue.info().id, cause: cause.to_string() }
}

impl Kernel {
    /// There is none if the neighbours that it must hold at once fit in no tile.
    pub(crate) fn new(
        stages: &[Stage],
        inputs: &[Pixel],
        outputs: &[Pixel],
    ) -> Result<Option<Self>, FormulaError> {
        let (mut parameters, mut operations) = (Vec::new(), 0);
        for node in stages.iter().flat_map(|stage| &stage.nodes) {
            match node {
                Node::Parameter(number) if !parameters.contains(number) => parameters.push(*number),
                _ => operations += usize::from(node.number().is_none()),
            }
        }
        FormulaError::check(parameters.len(), MOST_PARAMETERS, "parameters")?;
        let Some(tiling) = Tiling::new(stages, inputs, outputs) else { return Ok(None) };
        let text =
            Source { stages, inputs, outputs, parameters: &parameters, tiling: &tiling }.text();
        Ok(Some(Self {
            images: [inputs, outputs].concat(),
            first_output: inputs.len(),
            has_floats: stages.iter().any(|stage| stage.ranges.contains(&None)),
            parameters,
            tiling,
            operations,
            text,
            program: OnceLock::new(),
        }))
    }

    pub(crate) fn program(&self) -> &'static Program {
        self.program.get_or_init(|| Program::generated("formula", &self.text))
    }

    /// For each pixel. A GPU does an integer operation in the time of four at its peak.
    pub(crate) fn arithmetic(&self) -> f64 {
        4.0 * self.operations as f64 / self.tiling.useful_share()
    }

    /// Runs on a buffer for each input and output.
    pub(crate) fn launch(
        &self,
        queue: &mut Queue,
        buffers: &[&DeviceBuffer],
        mut size: Dimensions,
    ) -> Result<(), DeviceError> {
        assert_eq!(buffers.len(), self.images.len());
        let holds = |(buffer, pixel): (&&DeviceBuffer, &Pixel)| {
            buffer.len() >= pixel.row_bytes(size.width) * size.height
        };
        if size.width.max(size.height) > LONGEST_SIDE
            || !buffers.iter().zip(&self.images).all(holds)
        {
            return Err(refusal(
                queue,
                format!("cannot apply a formula to {size} in these buffers"),
            ));
        }
        let is_shared = |at: usize| buffers[..at].iter().any(|it| it.is_same_as(buffers[at]));
        if (self.first_output..buffers.len()).any(is_shared) {
            return Err(refusal(queue, "each output of a formula needs a buffer of its own"));
        }
        if self.has_floats && !queue.device().has_exact_floats() {
            return Err(refusal(queue, "it does not round floats as IEEE 754 says"));
        }
        let has_mask = self.images.contains(&Pixel::Mask);
        if self.tiling.slots.is_empty() && !has_mask && size.area() <= LONGEST_SIDE {
            // Taken as one row, every run is aligned.
            size = Dimensions::new(size.area(), 1);
        }

        let [core_width, core_height] = self.tiling.core();
        let covered = if has_mask { size.width.next_multiple_of(64) } else { size.width };
        let across = covered.div_ceil(core_width);
        let grid = Grid::blocks(across * size.height.div_ceil(core_height), self.tiling.threads);
        let numbers = self.parameters.iter().map(|number| number.bits());
        let numbers = numbers.chain([size.width, size.height, across].map(|count| count as u32));
        let args =
            Vec::from_iter(buffers.iter().map(|&it| Arg::from(it)).chain(numbers.map(Arg::from)));
        // SAFETY: the arguments are those that `Source` declares, each buffer holds an image of
        // this size, no output shares one, as `RESTRICT` promises, and `formula.cl` keeps every
        // address within such images and their padding.
        unsafe { queue.launch(self.program(), "formula", grid, &args) }
    }
}
