//! Work that need not be done.

use std::sync::Arc;

use super::{Pass, Target};
use crate::operation::Definition;
use crate::{AnyPort, Graph, Step};

/// Removes a step that the result does not depend on.
pub struct RemoveUnused;

impl Pass for RemoveUnused {
    type Match = AnyPort;

    fn name(&self) -> &str {
        "remove unused"
    }

    fn find(&self, graph: &Graph, step: &Step, _: Target) -> Option<AnyPort> {
        graph.is_unused(step.output).then_some(step.output)
    }

    fn apply(&self, graph: &mut Graph, unused: AnyPort) {
        graph.remove(unused);
    }
}

/// Removes a step that applies the same [pure](crate::Operation::repeatable) operation to the same
/// inputs as an earlier one.
pub struct RemoveRepeated;

impl Pass for RemoveRepeated {
    /// The repeat and the original.
    type Match = (AnyPort, AnyPort);

    fn name(&self) -> &str {
        "remove repeated"
    }

    fn find(&self, graph: &Graph, step: &Step, _: Target) -> Option<Self::Match> {
        let mut earlier = graph.steps().iter().take_while(|other| other.output != step.output);
        let original = earlier.find(|other| {
            other.inputs == step.inputs && compute_the_same(&other.operation.0, &step.operation.0)
        })?;
        Some((step.output, original.output))
    }

    fn apply(&self, graph: &mut Graph, (repeat, original): Self::Match) {
        graph.redirect(repeat, original);
        graph.remove(repeat);
    }
}

fn compute_the_same(a: &Definition, b: &Definition) -> bool {
    let is_twin = a.identity.is_some() && a.identity == b.identity && a.output == b.output;
    a.is_pure() && b.is_pure() && (is_twin || Arc::ptr_eq(&a.cpu, &b.cpu))
}
