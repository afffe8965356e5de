//! One loop or kernel for two steps.

use std::any::Any;

use super::{Join, Pass, Target};
use crate::{AnyOperation, AnyPort, DataType, Graph, Step};

/// What an operation computes, in a form that can be joined with others of its type. Formulas are
/// one. See [`AnyOperation::fusible`].
pub trait Fusible: Any + Send + Sync {
    /// An operation that gives exactly what `self` does with the help of `producer`, without
    /// storing the value between them. There is none if `producer` is of a foreign type.
    fn fuse(&self, producer: &dyn Any, wiring: &Wiring) -> Option<AnyOperation>;
}

/// The name and inputs of a fused operation, and which of them its parts read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wiring {
    /// The parts' names, joined.
    pub name: String,
    /// Each value that a part reads from outside, once.
    pub inputs: Vec<DataType>,
    /// The producer's arguments, as positions in `inputs`.
    pub producer: Vec<usize>,
    /// The reader's arguments. The position just past `inputs` stands for the producer's result.
    pub reader: Vec<usize>,
}

/// Fuses a [`Fusible`] step into its only reader, if the cost model finds no machine on which the
/// policy could do better with the two apart. The value between them then never reaches memory.
pub struct Fuse;

impl Pass for Fuse {
    type Match = Join;

    fn name(&self) -> &str {
        "fuse"
    }

    fn find(&self, graph: &Graph, step: &Step, _: Target) -> Option<Join> {
        let (form, reader) =
            (step.operation.0.fusible.as_deref()?, graph.only_reader(step.output)?);
        let mut inputs = Vec::<AnyPort>::new();
        for &port in step.inputs.iter().chain(&reader.inputs) {
            if port != step.output && !inputs.contains(&port) {
                inputs.push(port);
            }
        }
        let position = |port| inputs.iter().position(|input| input == port).unwrap_or(inputs.len());
        let wiring = Wiring {
            name: format!("{}+{}", step.operation.name(), reader.operation.name()),
            inputs: inputs.iter().map(|port| port.data_type()).collect(),
            producer: step.inputs.iter().map(position).collect(),
            reader: reader.inputs.iter().map(position).collect(),
        };
        let operation = reader.operation.0.fusible.as_deref()?.fuse(form, &wiring)?;
        Some(Join { producer: step.clone(), reader: reader.clone(), operation, inputs })
    }

    fn check(&self, _: &Graph, join: &Join, target: Target) -> Result<(), String> {
        join.check_cost(target)
    }

    fn apply(&self, graph: &mut Graph, join: Join) {
        join.apply(graph);
    }
}
