//! A graph of operations that is built once and run for many items.

use std::marker::PhantomData;

use hetra_scheduler::{Linear, TaskId, ValueId};
use smallvec::SmallVec;

use crate::engine::{AccountId, State};
use crate::passes::{Decision, Passes, Target};
use crate::{AnyOperation, Arguments, Data, DataType, Graph, Operation, Step, WiringError};

/// A value in a pipeline: its input, or the output of one of its steps.
pub struct Port<T> {
    untyped: AnyPort,
    value: PhantomData<fn() -> T>,
}

impl<T> Clone for Port<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Port<T> {}

/// A [`Port`] whose type is known only at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AnyPort {
    pub(crate) id: usize,
    pub(crate) data_type: DataType,
}

impl AnyPort {
    /// The type of its values.
    pub fn data_type(self) -> DataType {
        self.data_type
    }

    /// The typed port, if its values are `T`s.
    pub fn downcast<T: Data>(self) -> Option<Port<T>> {
        (self.data_type == DataType::of::<T>())
            .then_some(Port { untyped: self, value: PhantomData })
    }
}

impl<T> From<Port<T>> for AnyPort {
    fn from(port: Port<T>) -> Self {
        port.untyped
    }
}

/// Builds a [`Pipeline`] over items of type `I`. A step reads only earlier ones.
#[derive(Clone)]
pub struct PipelineBuilder<I> {
    graph: Graph,
    item: PhantomData<fn(I)>,
}

impl<I: Data> Default for PipelineBuilder<I> {
    fn default() -> Self {
        Self { graph: Graph::new(DataType::of::<I>()), item: PhantomData }
    }
}

impl<I: Data> PipelineBuilder<I> {
    /// The item.
    pub fn input(&self) -> Port<I> {
        Port { untyped: self.graph.input(), value: PhantomData }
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
        self.add_named(operation.name(), operation, inputs)
    }

    /// Like [`add_any`](Self::add_any), for a step with a name of its own.
    pub fn add_named(
        &mut self,
        name: &str,
        operation: &AnyOperation,
        inputs: &[AnyPort],
    ) -> Result<AnyPort, WiringError> {
        self.graph.insert_at(self.graph.steps().len(), name, operation, inputs)
    }

    /// The pipeline whose result is `output`, after the [standard passes](Passes::standard).
    pub fn build<O: Data>(self, output: Port<O>) -> Pipeline<I, O> {
        self.build_with(output, &Passes::standard(), Target::default())
    }

    /// The pipeline whose result is `output`, after `passes` have tuned it for `target`.
    pub fn build_with<O: Data>(
        mut self,
        output: Port<O>,
        passes: &Passes,
        target: Target,
    ) -> Pipeline<I, O> {
        self.graph.set_output(output.into());
        let decisions = passes.run(&mut self.graph, target);
        Pipeline::new(self.graph, decisions)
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
    graph: Graph,
    decisions: Vec<Decision>,
    peaks: Vec<Linear>,
    signature: PhantomData<fn(I) -> O>,
}

impl<I: Data, O> Pipeline<I, O> {
    fn new(graph: Graph, decisions: Vec<Decision>) -> Self {
        Self { peaks: graph.memory_peaks(), graph, decisions, signature: PhantomData }
    }

    /// The steps that run for each item.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// What the passes did, and what they declined to do.
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// Gives each step's operation a [variant](Operation::variant), made from the step's name, so
    /// that steps are timed and reported apart.
    #[must_use]
    pub fn with_variants(mut self, variant: impl Fn(&str) -> String) -> Self {
        for Step { name, operation, inputs, output } in self.graph.steps().to_vec() {
            let operation = operation.variant(&variant(&name));
            self.graph.replace(output, &name, &operation, &inputs).expect("no type has changed");
        }
        self
    }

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
        for step in self.graph.steps() {
            let inputs: SmallVec<[_; 8]> =
                step.inputs.iter().map(|&input| values[self.graph.rank(input)]).collect();
            let (task, output) = state.submit(&step.operation.0, &inputs, account, true);
            tasks.push(task);
            values.push(output);
        }
        let result = values.remove(self.graph.rank(self.graph.output()));
        values.into_iter().for_each(|value| state.release(value));
        (result, tasks)
    }
}
