//! A checked formula: fusing it, pricing it and applying it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hetra::OnDevice;
use hetra::Work;
use hetra::devices::{DeviceError, Program, Queue};

use crate::graph::{Graph, Id, Node};
use crate::{DeviceRaster, Dimensions, FormulaError, OwnedRaster, Pixel, Raster, RasterMut};
use crate::{cpu, device, stages};

/// A point or stencil operation from some images to others of the same size. Clones are cheap.
///
/// Formulas that were made the same way are equal.
#[derive(Clone)]
pub struct Formula(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    definition: Definition,
    reach: usize,
    pub(crate) cpu: cpu::Plan,
    kernel: Option<device::Kernel>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Definition {
    inputs: Vec<Pixel>,
    outputs: Vec<Pixel>,
    nodes: Vec<Node>,
    results: Vec<Id>,
}

/// What a formula is expected to take for each pixel of a large image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// Nanoseconds on one core.
    pub cpu_ns: f64,
    /// The bytes and arithmetic of the CPU form.
    pub on_cpu: Work,
    /// Those of the kernel, if it has one.
    pub on_device: Option<Work>,
}

impl Formula {
    /// The most inputs, and the most outputs.
    pub const MOST_IMAGES: usize = 8;
    /// The most operators, neighbours and numbers.
    pub const MOST_OPERATIONS: usize = 1024;
    /// The greatest [reach](Self::reach).
    pub const MOST_REACH: usize = 16;

    /// Checks the limits and plans both back ends. Each result is made to fit its pixel.
    pub(crate) fn compile(
        mut draft: Graph,
        inputs: Vec<Pixel>,
        results: &[(Id, Pixel)],
    ) -> Result<Self, FormulaError> {
        FormulaError::check(inputs.len(), Self::MOST_IMAGES, "inputs")?;
        FormulaError::check(results.len(), Self::MOST_IMAGES, "outputs")?;
        let (results, outputs): (Vec<Id>, Vec<Pixel>) =
            results.iter().map(|&(id, pixel)| (draft.stored(id, pixel), pixel)).unzip();
        if inputs.is_empty() || outputs.is_empty() {
            return Err(FormulaError::Mismatch("a formula needs an input and an output".into()));
        }
        if outputs.contains(&Pixel::Rgb) {
            return Err(FormulaError::Mismatch(
                "a formula can read colours but not write them".into(),
            ));
        }

        let used = stages::needed(&results, |id| match draft.nodes[id] {
            Node::Neighbour { source, .. } => vec![source],
            node => node.operands().collect(),
        });
        FormulaError::check(used.len(), Self::MOST_OPERATIONS, "operations")?;
        let (mut graph, mut place) = (Graph::default(), vec![0; draft.nodes.len()]);
        for id in used {
            place[id] = graph.add(draft.nodes[id].map(|operand| place[operand]));
        }
        let results: Vec<Id> = results.iter().map(|&id| place[id]).collect();

        let stages = stages::split(&graph, &results)?;
        let [across, down] = stages::reach(&stages);
        let reach = across.max(down);
        FormulaError::check(reach, Self::MOST_REACH, "pixels of reach")?;
        let kernel = device::Kernel::new(&stages, &inputs, &outputs)?;
        let cpu = cpu::Plan::new(&stages, &inputs, &outputs);
        let definition = Definition { inputs, outputs, nodes: graph.nodes, results };
        Ok(Self(Arc::new(Compiled { definition, reach, cpu, kernel })))
    }

    /// One formula that gives the same bytes as `steps` do one by one, in one pass over memory.
    ///
    /// Values are numbered: the `inputs` first, and then each step's outputs. A step names those
    /// that it reads, and `outputs` those that are kept.
    pub fn fuse(
        inputs: &[Pixel],
        steps: &[(&Self, &[usize])],
        outputs: &[usize],
    ) -> Result<Self, FormulaError> {
        let mut graph = Graph::default();
        let input = |(index, &pixel)| (graph.add(Node::Input { index, pixel, channel: 0 }), pixel);
        let mut values: Vec<(Id, Pixel)> = inputs.iter().enumerate().map(input).collect();
        let pick = |values: &[(Id, Pixel)], numbers: &[usize]| {
            let missing =
                |number| FormulaError::Mismatch(format!("there is no value {number} yet"));
            let value =
                |&number: &usize| values.get(number).copied().ok_or_else(|| missing(number));
            numbers.iter().map(value).collect::<Result<Vec<_>, _>>()
        };
        for &(step, numbers) in steps {
            let (arguments, pixels): (Vec<Id>, Vec<Pixel>) =
                pick(&values, numbers)?.into_iter().unzip();
            check_pixels("reads", step.inputs(), &pixels)?;
            let mut place = Vec::new();
            for &node in &step.0.definition.nodes {
                place.push(match node {
                    Node::Input { index, pixel: pixel @ Pixel::Rgb, channel } => {
                        graph.add(Node::Input { index: numbers[index], pixel, channel })
                    }
                    Node::Input { index, .. } => arguments[index],
                    _ => graph.add(node.map(|operand| place[operand])),
                });
            }
            let results = step.0.definition.results.iter().map(|&id| place[id]);
            values.extend(results.zip(step.outputs().iter().copied()));
        }
        Self::compile(graph, inputs.to_vec(), &pick(&values, outputs)?)
    }

    /// What it reads.
    pub fn inputs(&self) -> &[Pixel] {
        &self.0.definition.inputs
    }

    /// What it writes.
    pub fn outputs(&self) -> &[Pixel] {
        &self.0.definition.outputs
    }

    /// How far away, along either axis, an input pixel can still change an output pixel.
    pub fn reach(&self) -> usize {
        self.0.reach
    }

    /// An estimate by which to compare a fused formula with the sum of its steps.
    pub fn cost(&self) -> Cost {
        let bytes = self.inputs().iter().chain(self.outputs()).map(|pixel| pixel.bytes()).sum();
        let (Compiled { cpu, kernel, .. }, moved) = (&*self.0, Work::streaming(bytes));
        Cost {
            cpu_ns: cpu.ns(bytes),
            on_cpu: moved.arithmetic(cpu.lane_bytes() / 4.0),
            on_device: kernel.as_ref().map(|kernel| moved.arithmetic(kernel.arithmetic())),
        }
    }

    /// Whether it has a kernel. It has none if it reads more neighbours than a block can hold.
    pub fn runs_on_devices(&self) -> bool {
        self.0.kernel.is_some()
    }

    /// Its kernel, for [`cuda_resources`](hetra::devices::cuda_resources).
    pub fn program(&self) -> Option<&'static Program> {
        self.0.kernel.as_ref().map(device::Kernel::program)
    }

    /// Its only output, computed on the calling thread.
    pub fn apply<O: OwnedRaster>(&self, inputs: &[&dyn Raster]) -> Result<O, FormulaError> {
        let dimensions = common_size("reads", self.inputs(), inputs.iter().map(|it| it.format()))?;
        let mut output = O::blank(dimensions);
        self.apply_into(inputs, &mut [&mut output])?;
        Ok(output)
    }

    /// Fills all its outputs, on the calling thread.
    pub fn apply_into(
        &self,
        inputs: &[&dyn Raster],
        outputs: &mut [&mut dyn RasterMut],
    ) -> Result<(), FormulaError> {
        self.check_whole(
            inputs.iter().map(|it| it.format()),
            outputs.iter().map(|it| it.format()),
        )?;
        self.apply_rows(inputs, 0, outputs)
    }

    /// Fills `outputs` with the rows from `first_row` on, so that threads can share an image.
    pub fn apply_rows(
        &self,
        inputs: &[&dyn Raster],
        first_row: usize,
        outputs: &mut [&mut dyn RasterMut],
    ) -> Result<(), FormulaError> {
        let whole = common_size("reads", self.inputs(), inputs.iter().map(|it| it.format()))?;
        let band = common_size("writes", self.outputs(), outputs.iter().map(|it| it.format()))?;
        let rows = first_row..first_row.saturating_add(band.height);
        if band.width != whole.width || rows.end > whole.height {
            return Err(FormulaError::Mismatch(format!(
                "{band} from row {first_row} on are not whole rows of {whole}"
            )));
        }
        let inputs: Option<Vec<_>> = inputs.iter().map(|input| input.raw()).collect();
        let outputs: Option<Vec<_>> = outputs.iter_mut().map(|output| output.raw_mut()).collect();
        let (inputs, mut outputs) = inputs.zip(outputs).ok_or_else(|| {
            let cause = "an array's rows are not contiguous; copy it with `as_standard_layout`";
            FormulaError::Mismatch(cause.into())
        })?;
        self.0.cpu.run(fearless_simd::Level::new(), &inputs, whole, rows, &mut outputs);
        Ok(())
    }

    /// [`apply`](Self::apply) on a device.
    pub fn apply_on_device<O: OwnedRaster>(
        &self,
        queue: &mut Queue,
        inputs: &[&dyn DeviceRaster],
    ) -> Result<OnDevice<O>, DeviceError> {
        let header = common_size("reads", self.inputs(), inputs.iter().map(|it| it.format()))
            .map_err(|error| device::refusal(queue, error))?;
        let bytes = O::PIXEL.row_bytes(header.width) * header.height;
        let output = OnDevice { header, buffer: queue.alloc(bytes)? };
        self.apply_into_on_device(queue, inputs, &[&output])?;
        Ok(output)
    }

    /// [`apply_into`](Self::apply_into) on a device. Each output needs a buffer of its own.
    pub fn apply_into_on_device(
        &self,
        queue: &mut Queue,
        inputs: &[&dyn DeviceRaster],
        outputs: &[&dyn DeviceRaster],
    ) -> Result<(), DeviceError> {
        let dimensions = self
            .check_whole(inputs.iter().map(|it| it.format()), outputs.iter().map(|it| it.format()))
            .map_err(|error| device::refusal(queue, error))?;
        let buffers: Vec<_> = inputs.iter().chain(outputs).map(|image| image.buffer()).collect();
        let too_large = || device::refusal(queue, "a block cannot hold the formula's neighbours");
        self.0.kernel.as_ref().ok_or_else(too_large)?.launch(queue, &buffers, dimensions)
    }

    fn check_whole(
        &self,
        inputs: impl Iterator<Item = (Pixel, Dimensions)>,
        outputs: impl Iterator<Item = (Pixel, Dimensions)>,
    ) -> Result<Dimensions, FormulaError> {
        let read = common_size("reads", self.inputs(), inputs)?;
        same_size(&[read, common_size("writes", self.outputs(), outputs)?])
    }
}

fn common_size(
    verb: &str,
    expected: &[Pixel],
    images: impl Iterator<Item = (Pixel, Dimensions)>,
) -> Result<Dimensions, FormulaError> {
    let (pixels, sizes): (Vec<_>, Vec<_>) = images.unzip();
    check_pixels(verb, expected, &pixels)?;
    same_size(&sizes)
}

fn same_size(sizes: &[Dimensions]) -> Result<Dimensions, FormulaError> {
    let first = sizes[0];
    let cause = match sizes.iter().find(|&&size| size != first) {
        Some(other) => format!("the images differ in size: {first} and {other}"),
        None if first.width == 0 || first.height == 0 => "the images have no pixels".to_owned(),
        None => return Ok(first),
    };
    Err(FormulaError::Mismatch(cause))
}

fn check_pixels(verb: &str, expected: &[Pixel], given: &[Pixel]) -> Result<(), FormulaError> {
    if expected == given {
        return Ok(());
    }
    let [expected, given] =
        [expected, given].map(|list| Vec::from_iter(list.iter().map(Pixel::to_string)).join(", "));
    Err(FormulaError::Mismatch(format!("the formula {verb} ({expected}), not ({given})")))
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.0.definition == other.0.definition
    }
}

impl Eq for Formula {}

impl Hash for Formula {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.definition.hash(state);
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.definition.fmt(formatter)
    }
}
