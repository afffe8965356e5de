//! A graph of operations that is built once and run for many items.

use std::marker::PhantomData;

use hetra_scheduler::{Linear, TaskId, ValueId};
use smallvec::SmallVec;

use crate::engine::{AccountId, State};
use crate::{AnyOperation, Arguments, Data, DataType, Operation};

/// A value in a pipeline: its input, or the output of one of its steps.
pub struct Port<T> {
    position: usize,
    data_type: DataType,
    value: PhantomData<fn() -> T>,
}

impl<T> Clone for Port<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Port<T> {}

/// A [`Port`] whose type is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct AnyPort {
    /// 0 for the input, and then each step's.
    position: usize,
    data_type: DataType,
}

impl AnyPort {
    /// The type of its values.
    pub fn data_type(self) -> DataType {
        self.data_type
    }

    /// The typed port, if its values are `T`s.
    pub fn downcast<T: Data>(self) -> Option<Port<T>> {
        let Self { position, data_type } = self;
        (data_type == DataType::of::<T>()).then_some(Port {
            position,
            data_type,
            value: PhantomData,
        })
    }
}

impl<T> From<Port<T>> for AnyPort {
    fn from(Port { position, data_type, .. }: Port<T>) -> Self {
        Self { position, data_type }
    }
}

/// Ports that an operation does not take.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{operation}` takes ({}) but is given ({})", list(expected), list(given))]
pub struct WiringError {
    operation: String,
    expected: Vec<DataType>,
    given: Vec<DataType>,
}

fn list(types: &[DataType]) -> String {
    types.iter().map(DataType::to_string).collect::<Vec<_>>().join(", ")
}

#[derive(Clone)]
struct Step {
    operation: AnyOperation,
    inputs: Vec<usize>,
}

/// Builds a [`Pipeline`] over items of type `I`. A step reads only earlier ones.
pub struct PipelineBuilder<I> {
    steps: Vec<Step>,
    item: PhantomData<fn(I)>,
}

impl<I> Default for PipelineBuilder<I> {
    fn default() -> Self {
        Self { steps: Vec::new(), item: PhantomData }
    }
}

impl<I: Data> PipelineBuilder<I> {
    /// The item.
    pub fn input(&self) -> Port<I> {
        Port { position: 0, data_type: DataType::of::<I>(), value: PhantomData }
    }

    /// Adds a step, and returns its output.
    pub fn add<A, O: Data>(
        &mut self,
        operation: &Operation<A, O>,
        arguments: impl Arguments<A, AnyPort>,
    ) -> Port<O> {
        let mut inputs = Vec::new();
        arguments.each(&mut |&port| inputs.push(port));
        let output = self.add_any(&operation.untyped, &inputs).ok().and_then(AnyPort::downcast);
        output.expect("the compiler checked the types")
    }

    /// Adds a step whose types are checked now.
    pub fn add_any(
        &mut self,
        operation: &AnyOperation,
        inputs: &[AnyPort],
    ) -> Result<AnyPort, WiringError> {
        let definition = &operation.0;
        let given: Vec<_> = inputs.iter().map(|port| port.data_type).collect();
        let repeats = if definition.variadic { given.len() } else { 1 };
        let expected = definition.inputs.repeat(repeats);
        if given != expected {
            return Err(WiringError { operation: definition.name.clone(), expected, given });
        }
        let inputs = inputs.iter().map(|&port| self.position_of(port)).collect();
        self.steps.push(Step { operation: operation.clone(), inputs });
        Ok(AnyPort { position: self.steps.len(), data_type: definition.output })
    }

    /// The pipeline whose result is `output`. Steps that the output does not depend on are left out.
    pub fn build<O: Data>(self, output: Port<O>) -> Pipeline<I, O> {
        let mut needed = vec![false; self.steps.len() + 1];
        needed[self.position_of(output.into())] = true;
        for (index, step) in self.steps.iter().enumerate().rev() {
            if needed[index + 1] {
                step.inputs.iter().for_each(|&input| needed[input] = true);
            }
        }
        let (mut steps, mut new_positions) = (Vec::new(), vec![0]);
        for (mut step, &needed) in self.steps.into_iter().zip(&needed[1..]) {
            step.inputs.iter_mut().for_each(|input| *input = new_positions[*input]);
            steps.extend(needed.then_some(step));
            new_positions.push(steps.len());
        }
        Pipeline { peaks: memory_peaks(&steps), steps, signature: PhantomData }
    }

    fn position_of(&self, port: AnyPort) -> usize {
        let data_type = match port.position.checked_sub(1) {
            Some(step) => self.steps.get(step).map(|step| step.operation.0.output),
            None => Some(DataType::of::<I>()),
        };
        assert!(data_type == Some(port.data_type), "the port belongs to another pipeline");
        port.position
    }
}

/// A graph of operations from an item of type `I` to a result of type `O`, for
/// [`Runtime::stream`](crate::Runtime::stream).
///
/// ```
/// use hetra::{Operation, PipelineBuilder, Runtime};
///
/// let range = Operation::new("range", |&end: &u64| (0..end).collect::<Vec<_>>());
/// let sum = Operation::new("sum", |values: &Vec<u64>| values.iter().sum::<u64>());
///
/// let mut graph = PipelineBuilder::default();
/// let values = graph.add(&range, graph.input());
/// let total = graph.add(&sum, values);
/// let pipeline = graph.build(total);
///
/// let runtime = Runtime::builder().build()?;
/// for (total, expected) in runtime.stream(&pipeline, [3, 5, 100]).zip([3, 10, 4950]) {
///     assert_eq!(*total?, expected);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Pipeline<I, O> {
    /// The last one gives the result.
    steps: Vec<Step>,
    peaks: Vec<Linear>,
    signature: PhantomData<fn(I) -> O>,
}

impl<I: Data, O> Pipeline<I, O> {
    /// The most host memory that one item can hold at once, in whatever order its steps run, going
    /// by what the operations declare at the item's size.
    pub fn host_bytes(&self, item: &I) -> u64 {
        let peak = self.peaks.iter().map(|peak| peak.whole(item.size() as u64)).max();
        peak.unwrap_or(0).saturating_add(item.bytes() as u64)
    }

    /// Submits every step for an item. Returns the result, held once, and the tasks.
    pub(crate) fn submit(
        &self,
        item: ValueId,
        account: AccountId,
        state: &mut State,
    ) -> (ValueId, Vec<TaskId>) {
        let (mut values, mut tasks) = (vec![item], Vec::new());
        state.hold(item);
        for step in &self.steps {
            let inputs: SmallVec<[_; 8]> = step.inputs.iter().map(|&input| values[input]).collect();
            let (task, output) = state.submit(&step.operation.0, &inputs, account, true);
            tasks.push(task);
            values.push(output);
        }
        let result = values.pop().expect("there is at least the item");
        values.into_iter().for_each(|value| state.release(value));
        (result, tasks)
    }
}

/// Bounds on the memory in use, of which one holds at any time.
///
/// Along any one path through the graph there is always a first step that has not finished. The
/// steps downstream of it have not begun. Those upstream of the one before it have ended, and so
/// have the values that only they read. The path that takes most memory gives the tightest bounds.
fn memory_peaks(steps: &[Step]) -> Vec<Linear> {
    let definition = |step: usize| &steps[step].operation.0;
    let parents = |step: usize| steps[step].inputs.iter().filter_map(|input| input.checked_sub(1));
    let mut readers = vec![Vec::new(); steps.len()];
    // For each step: itself and its ancestors, its parent on the heaviest path, and that weight.
    let (mut upstream, mut previous, mut weights) =
        (Vec::<Vec<bool>>::new(), Vec::new(), Vec::new());
    for step in 0..steps.len() {
        let mut own: Vec<_> = (0..steps.len()).map(|other| other == step).collect();
        for parent in parents(step) {
            own.iter_mut().zip(&upstream[parent]).for_each(|(own, theirs)| *own |= theirs);
            readers[parent].push(step);
        }
        upstream.push(own);
        let heaviest = parents(step).max_by(|&a, &b| f64::total_cmp(&weights[a], &weights[b]));
        let bytes = [definition(step).output_bytes, definition(step).host_scratch];
        let typical_size = 1 << 20;
        let weight = bytes.into_iter().sum::<Linear>().at(typical_size);
        weights.push(weight + heaviest.map_or(0.0, |parent| weights[parent]));
        previous.push(heaviest);
    }
    let peak = |next: usize| {
        let ended = |step: usize| previous[next].is_some_and(|last| upstream[last][step]);
        let begun = (0..steps.len()).filter(|&step| step == next || !upstream[step][next]);
        let parts = begun.flat_map(|step| {
            let freed = ended(step) && readers[step].iter().all(|&reader| ended(reader));
            let output = (!freed).then_some(definition(step).output_bytes);
            output.into_iter().chain((!ended(step)).then_some(definition(step).host_scratch))
        });
        parts.sum()
    };
    std::iter::successors(steps.len().checked_sub(1), |&step| previous[step]).map(peak).collect()
}
