//! Cuts a graph at the nodes whose neighbours are read, which both back ends must store.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::{Graph, Id, Node, Range};
use crate::{Border, Formula, FormulaError, Pixel};

/// Arithmetic at one pixel, on the inputs and on the neighbours of earlier stages.
#[derive(Debug)]
pub(crate) struct Stage {
    /// Numbered afresh. The `source` of a neighbour is the number of a stage.
    pub(crate) nodes: Vec<Node>,
    pub(crate) ranges: Vec<Option<Range>>,
    /// The outputs for the last stage, and one node for any other.
    pub(crate) results: Vec<Id>,
    pub(crate) border: Border,
    /// How far beyond the outputs, across and down, later stages need its values.
    pub(crate) halo: [usize; 2],
}

impl Stage {
    /// The narrowest type that holds a node.
    pub(crate) fn lane(&self, id: Id) -> Pixel {
        self.ranges[id].map_or(Pixel::F32, Range::lane)
    }

    /// Each stage that it reads, and how far from the pixel.
    pub(crate) fn reads(&self) -> impl Iterator<Item = (usize, [usize; 2])> {
        self.nodes.iter().filter_map(|node| match *node {
            Node::Neighbour { source, offset, .. } => {
                Some((source, offset.map(|step| step.unsigned_abs() as usize)))
            }
            _ => None,
        })
    }
}

/// How far the outputs look, across and down.
pub(crate) fn reach(stages: &[Stage]) -> [usize; 2] {
    [0, 1].map(|axis| stages.iter().map(|stage| stage.halo[axis]).max().unwrap_or(0))
}

/// The nodes that `results` depend on, by `operands`.
pub(crate) fn needed<I: IntoIterator<Item = Id>>(
    results: &[Id],
    operands: impl Fn(Id) -> I,
) -> BTreeSet<Id> {
    let (mut found, mut pending) = (BTreeSet::new(), results.to_vec());
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(operands(id));
        }
    }
    found
}

/// The stages, in an order to run them in, of a graph that has no unused node.
pub(crate) fn split(graph: &Graph, outputs: &[Id]) -> Result<Vec<Stage>, FormulaError> {
    let stored = graph.nodes.iter().filter_map(|node| match *node {
        Node::Neighbour { source, border, .. } => Some((source, border)),
        _ => None,
    });
    let stored = Vec::from_iter(BTreeSet::from_iter(stored));
    let wanted = stored.iter().map(|&(id, border)| (vec![id], border));

    let (mut stages, mut operations) = (Vec::new(), 0);
    for (results, border) in wanted.chain([(outputs.to_vec(), Border::default())]) {
        let earlier = &stored[..stages.len()];
        let node_at = |id: Id| match graph.nodes[id] {
            Node::Neighbour { source, offset, border } => {
                let source = earlier.binary_search(&(source, border)).expect("operands come first");
                Node::Neighbour { source, offset, border }
            }
            node @ (Node::Input { .. } | Node::Constant(_) | Node::Parameter(_)) => node,
            node => match earlier.iter().position(|&(root, _)| root == id) {
                Some(source) => {
                    Node::Neighbour { source, offset: [0, 0], border: earlier[source].1 }
                }
                None => node,
            },
        };
        let cone = needed(&results, |id| node_at(id).operands());
        operations += cone.len();
        FormulaError::check(operations, Formula::MOST_OPERATIONS, "operations")?;
        let place: BTreeMap<Id, Id> = cone.iter().copied().zip(0..).collect();
        let renumber = |&id: &Id| match node_at(id) {
            node @ Node::Neighbour { .. } => node,
            node => node.map(|operand| place[&operand]),
        };
        stages.push(Stage {
            nodes: cone.iter().map(renumber).collect(),
            ranges: cone.iter().map(|&id| graph.ranges[id]).collect(),
            results: results.iter().map(|id| place[id]).collect(),
            border,
            halo: [0, 0],
        });
    }

    for reader in (0..stages.len()).rev() {
        let (earlier, [reader, ..]) = stages.split_at_mut(reader) else { unreachable!() };
        for (source, distance) in reader.reads() {
            let halo = &mut earlier[source].halo;
            *halo =
                [0, 1].map(|axis| halo[axis].max(reader.halo[axis].saturating_add(distance[axis])));
        }
    }
    Ok(stages)
}
