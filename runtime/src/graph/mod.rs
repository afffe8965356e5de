//! A pipeline as data, for [passes](crate::passes) to inspect and rewrite.

mod memory;

use hetra_scheduler::Linear;

use crate::{AnyOperation, AnyPort, DataType};

/// One operation, applied to the item or to the outputs of earlier steps.
#[derive(Clone)]
#[non_exhaustive]
pub struct Step {
    /// What plans call it: its operation's name, unless it was given another.
    pub name: String,
    /// What it does.
    pub operation: AnyOperation,
    /// What it reads.
    pub inputs: Vec<AnyPort>,
    /// What it gives, by which the graph knows it.
    pub output: AnyPort,
}

/// Ports that an operation does not take.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{operation}` takes ({}) but is given ({})", list(expected), list(given))]
#[non_exhaustive]
pub struct WiringError {
    /// The operation's name.
    pub operation: String,
    /// The types that it takes.
    pub expected: Vec<DataType>,
    /// The types of the ports.
    pub given: Vec<DataType>,
}

fn list(types: &[DataType]) -> String {
    types.iter().map(DataType::to_string).collect::<Vec<_>>().join(", ")
}

/// Steps in an order in which each reads only earlier ones. Every edit keeps that so, and keeps
/// the types right.
///
/// A method that is given a port of another graph, or of a removed step, panics.
#[derive(Clone)]
pub struct Graph {
    input: AnyPort,
    output: AnyPort,
    steps: Vec<Step>,
    /// For each port there has been, how many steps must run for it to exist: 0 for the input.
    ranks: Vec<Option<usize>>,
    pub(crate) halo: Option<usize>,
}

impl Graph {
    pub(crate) fn new(item: DataType) -> Self {
        let input = AnyPort { id: 0, data_type: item };
        Self { input, output: input, steps: Vec::new(), ranks: vec![Some(0)], halo: None }
    }

    /// The item.
    pub fn input(&self) -> AnyPort {
        self.input
    }

    /// The result.
    pub fn output(&self) -> AnyPort {
        self.output
    }

    /// The steps, each after those that it reads.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The step that gives a port, unless that is the item.
    pub fn producer(&self, port: AnyPort) -> Option<&Step> {
        Some(&self.steps[self.rank(port).checked_sub(1)?])
    }

    /// The steps that read a port.
    pub fn readers(&self, port: AnyPort) -> impl Iterator<Item = &Step> {
        self.steps[self.rank(port)..].iter().filter(move |step| step.inputs.contains(&port))
    }

    /// The step that reads a port, if nothing else needs its value.
    pub fn only_reader(&self, port: AnyPort) -> Option<&Step> {
        let mut readers = self.readers(port);
        readers.next().filter(|_| readers.next().is_none() && port != self.output)
    }

    /// How much margin a part of an image needs for the result to be that of the whole image. The
    /// [`Halo`](crate::passes::Halo) pass finds it if every step has a bounded [`Reach`](crate::Reach).
    pub fn halo(&self) -> Option<usize> {
        self.halo
    }

    /// The bytes that the steps read and write for an item, going by what they declare.
    pub fn bytes_moved(&self, size: u64, item_bytes: u64) -> u64 {
        let bytes = |port| self.producer(port).map_or(item_bytes, |step| step.bytes(size));
        let moved = |step: &Step| {
            let read: u64 = step.inputs.iter().copied().map(bytes).sum();
            read + step.operation.0.inner_bytes.whole(size) + step.bytes(size)
        };
        self.steps.iter().map(moved).sum()
    }

    /// The most host memory that the steps can hold at once for an item, in whatever order they
    /// run, going by what they declare.
    pub fn peak_bytes(&self, size: u64) -> u64 {
        self.memory_peaks().iter().map(|peak| peak.whole(size)).max().unwrap_or(0)
    }

    pub(crate) fn memory_peaks(&self) -> Vec<Linear> {
        memory::peaks(self)
    }

    /// Adds a step just before the one that gives `before`, and returns its output.
    pub fn insert(
        &mut self,
        before: AnyPort,
        name: &str,
        operation: &AnyOperation,
        inputs: &[AnyPort],
    ) -> Result<AnyPort, WiringError> {
        self.insert_at(self.index(before), name, operation, inputs)
    }

    /// Has another operation give `port`, from inputs that come before it.
    ///
    /// # Panics
    ///
    /// If the operation gives another type, or an input comes later.
    pub fn replace(
        &mut self,
        port: AnyPort,
        name: &str,
        operation: &AnyOperation,
        inputs: &[AnyPort],
    ) -> Result<(), WiringError> {
        assert!(operation.0.output == port.data_type, "`{name}` must give {}", port.data_type);
        let index = self.index(port);
        self.steps[index] = self.step_at(index, name, operation, inputs, port)?;
        Ok(())
    }

    /// Has whatever reads `from` read `to` instead.
    ///
    /// # Panics
    ///
    /// Unless `to` has the same type and comes earlier.
    pub fn redirect(&mut self, from: AnyPort, to: AnyPort) {
        let is_sound = to.data_type == from.data_type && self.rank(to) < self.rank(from);
        assert!(is_sound, "a port can only give way to an earlier one of its type");
        let uses = self.steps.iter_mut().flat_map(|step| &mut step.inputs);
        uses.chain([&mut self.output]).filter(|port| **port == from).for_each(|port| *port = to);
    }

    /// Removes the step that gives `port`.
    ///
    /// # Panics
    ///
    /// If its value is still needed.
    pub fn remove(&mut self, port: AnyPort) {
        assert!(self.is_unused(port), "the step's value is still needed");
        let index = self.index(port);
        self.steps.remove(index);
        self.ranks[port.id] = None;
        self.rank_from(index);
    }

    pub(crate) fn is_unused(&self, port: AnyPort) -> bool {
        port != self.output && self.readers(port).next().is_none()
    }

    pub(crate) fn contains(&self, port: AnyPort) -> bool {
        self.ranks[port.id].is_some()
    }

    pub(crate) fn set_output(&mut self, port: AnyPort) {
        self.rank(port);
        self.output = port;
    }

    pub(crate) fn insert_at(
        &mut self,
        index: usize,
        name: &str,
        operation: &AnyOperation,
        inputs: &[AnyPort],
    ) -> Result<AnyPort, WiringError> {
        let output = AnyPort { id: self.ranks.len(), data_type: operation.0.output };
        self.steps.insert(index, self.step_at(index, name, operation, inputs, output)?);
        self.ranks.push(None);
        self.rank_from(index);
        Ok(output)
    }

    /// 0 for the item, and then each step's place from 1.
    pub(crate) fn rank(&self, port: AnyPort) -> usize {
        let own = |rank: usize| rank.checked_sub(1).map_or(self.input, |it| self.steps[it].output);
        let rank = self.ranks.get(port.id).copied().flatten().filter(|&rank| own(rank) == port);
        rank.expect("the port belongs to another pipeline, or its step was removed")
    }

    fn index(&self, port: AnyPort) -> usize {
        self.rank(port).checked_sub(1).expect("the item is no step")
    }

    fn rank_from(&mut self, start: usize) {
        for (index, step) in self.steps.iter().enumerate().skip(start) {
            self.ranks[step.output.id] = Some(index + 1);
        }
    }

    fn step_at(
        &self,
        index: usize,
        name: &str,
        operation: &AnyOperation,
        inputs: &[AnyPort],
        output: AnyPort,
    ) -> Result<Step, WiringError> {
        let definition = &operation.0;
        let given: Vec<_> = inputs.iter().map(|port| port.data_type).collect();
        let expected = definition.inputs.repeat(if definition.variadic { given.len() } else { 1 });
        if given != expected {
            return Err(WiringError { operation: definition.name.clone(), expected, given });
        }
        assert!(inputs.iter().all(|&port| self.rank(port) <= index), "`{name}` reads a later step");
        Ok(Step { name: name.into(), operation: operation.clone(), inputs: inputs.into(), output })
    }
}

impl Step {
    /// The most bytes that its output takes, for an item of this size.
    pub fn bytes(&self, size: u64) -> u64 {
        self.operation.0.output_bytes.whole(size)
    }
}
