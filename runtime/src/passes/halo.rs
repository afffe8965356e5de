//! The margin that makes tiles exact.

use super::{Pass, Target};
use crate::{Graph, Reach, Step};

/// Adds up the steps' [reaches](crate::Operation::reach) into the graph's [halo](Graph::halo).
///
/// It runs once, on the steps as they were written, so no other pass can change the tiles.
pub struct Halo;

impl Pass for Halo {
    /// The halo, or the name of the first step with no bound.
    type Match = Result<usize, String>;

    fn name(&self) -> &str {
        "halo"
    }

    fn find(&self, graph: &Graph, step: &Step, _: Target) -> Option<Self::Match> {
        let has_reach = || graph.steps().iter().any(|step| step.operation.0.reach.is_some());
        (step.output == graph.output() && graph.halo.is_none() && has_reach()).then(|| halo(graph))
    }

    fn check(&self, _: &Graph, found: &Self::Match, _: Target) -> Result<(), String> {
        found.as_ref().map(drop).map_err(|step| format!("`{step}` has no bounded reach"))
    }

    fn apply(&self, graph: &mut Graph, found: Self::Match) {
        graph.halo = found.ok();
    }
}

/// The longest path, and the radius of an object, which may lie at the core's very edge.
fn halo(graph: &Graph) -> Result<usize, String> {
    let (mut totals, mut object_radius) = (vec![0usize], 0);
    for step in graph.steps() {
        let farthest = step.inputs.iter().map(|&input| totals[graph.rank(input)]).max();
        let mut total = farthest.unwrap_or(0);
        match step.operation.0.reach.unwrap_or_default() {
            Reach::Unbounded => return Err(step.name.clone()),
            Reach::Pixels(pixels) => total = total.saturating_add(pixels),
            Reach::Objects(radius) => object_radius = object_radius.max(radius),
        }
        totals.push(total);
    }
    Ok(totals[graph.rank(graph.output())].saturating_add(object_radius))
}
