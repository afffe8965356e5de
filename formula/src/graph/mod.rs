//! What a formula computes: a graph in which every node is a whole image.
//!
//! A node's neighbours are read through a border of that node's own. Fusing is therefore plain
//! substitution, and cannot change a result at the edges.

mod elementary;
mod operator;
mod range;
mod simplify;

use std::collections::HashMap;

pub use operator::Number;
pub(crate) use operator::{Binary, NAN_BITS, Unary};
pub(crate) use range::Range;

use crate::{Border, Pixel};

/// A node's place in its graph, which is after those of its operands.
pub(crate) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Input {
        index: usize,
        pixel: Pixel,
        channel: usize,
    },
    Constant(Number),
    /// A constant that kernels take as an argument, so that another value needs no compiling.
    Parameter(Number),
    Neighbour {
        source: Id,
        offset: [i32; 2],
        border: Border,
    },
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// The condition is 0 or 1.
    Select(Id, Id, Id),
}

impl Node {
    /// The same node with other operands.
    pub(crate) fn map(self, mut change: impl FnMut(Id) -> Id) -> Self {
        match self {
            Self::Input { .. } | Self::Constant(_) | Self::Parameter(_) => self,
            Self::Neighbour { source, offset, border } => {
                Self::Neighbour { source: change(source), offset, border }
            }
            Self::Unary(operator, a) => Self::Unary(operator, change(a)),
            Self::Binary(operator, a, b) => Self::Binary(operator, change(a), change(b)),
            Self::Select(condition, a, b) => Self::Select(change(condition), change(a), change(b)),
        }
    }

    /// The nodes that it reads at the same pixel.
    pub(crate) fn operands(self) -> impl Iterator<Item = Id> {
        let operands = match self {
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(condition, a, b) => [condition, a, b].map(Some),
            _ => [None; 3],
        };
        operands.into_iter().flatten()
    }

    /// Its value, if that is the same at every pixel.
    pub(crate) fn number(self) -> Option<Number> {
        if let Self::Constant(number) | Self::Parameter(number) = self {
            Some(number)
        } else {
            None
        }
    }
}

/// Nodes without repeats, each with its range unless it is a float.
#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) ranges: Vec<Option<Range>>,
    known: HashMap<Node, Id>,
}

impl Graph {
    /// Adds a node, or something cheaper with the same values. Integers become floats where an
    /// operator needs that; the caller keeps floats from the operators on bits.
    pub(crate) fn add(&mut self, node: Node) -> Id {
        let has_float = |ids: [Id; 2]| ids.iter().any(|&id| self.is_float(id));
        let node = match node {
            Node::Binary(_, a, b) if has_float([a, b]) => node.map(|id| self.float(id)),
            Node::Unary(Unary::Sqrt, _) => node.map(|id| self.float(id)),
            Node::Select(condition, a, b) if has_float([a, b]) => {
                Node::Select(self.truth(condition), self.float(a), self.float(b))
            }
            Node::Select(condition, a, b) => Node::Select(self.truth(condition), a, b),
            _ => node,
        };
        if let Some(id) = self.simplify(node) {
            return id;
        }
        let range = self.range_of(node);
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.ranges.push(range);
            self.nodes.len() - 1
        })
    }

    pub(crate) fn constant(&mut self, number: impl Into<Number>) -> Id {
        self.add(Node::Constant(number.into()))
    }

    pub(crate) fn unary(&mut self, operator: Unary, a: Id) -> Id {
        self.add(Node::Unary(operator, a))
    }

    pub(crate) fn binary(&mut self, operator: Binary, a: Id, b: Id) -> Id {
        self.add(Node::Binary(operator, a, b))
    }

    /// An operator whose second operand is a constant.
    pub(crate) fn with(&mut self, operator: Binary, a: Id, b: impl Into<Number>) -> Id {
        let b = self.constant(b);
        self.binary(operator, a, b)
    }

    pub(crate) fn is_float(&self, id: Id) -> bool {
        self.ranges[id].is_none()
    }

    /// 1 where the node is not zero, and 0 elsewhere.
    pub(crate) fn truth(&mut self, id: Id) -> Id {
        if self.ranges[id].is_some_and(|range| Range::TRUTH.holds(range)) {
            return id;
        }
        let is_zero = self.with(Binary::Equal, id, 0);
        self.with(Binary::Xor, is_zero, 1)
    }

    /// The nearest value that such a pixel can hold.
    pub(crate) fn stored(&mut self, id: Id, pixel: Pixel) -> Id {
        match Range::of(pixel) {
            None => self.float(id),
            Some(Range::TRUTH) => self.truth(id),
            Some(Range { low, high }) => {
                let rounded = self.unary(Unary::Round, id);
                let whole = self.unary(Unary::ToInt, rounded);
                let raised = self.with(Binary::Max, whole, low as i32);
                self.with(Binary::Min, raised, high as i32)
            }
        }
    }

    fn float(&mut self, id: Id) -> Id {
        self.unary(Unary::ToFloat, id)
    }

    fn range_of(&self, node: Node) -> Option<Range> {
        let range = match node {
            Node::Input { pixel, .. } => Range::of(pixel)?,
            Node::Constant(Number::Int(value)) | Node::Parameter(Number::Int(value)) => {
                Range::new(value.into(), value.into())
            }
            Node::Neighbour { source, border: Border::Zero, .. } => self.ranges[source]?.with(0),
            Node::Neighbour { source, .. } => self.ranges[source]?,
            Node::Unary(Unary::Abs, a) => self.ranges[a]?.abs(),
            Node::Unary(Unary::ToInt | Unary::ToBits, _) => Range::ALL,
            Node::Binary(operator, ..) if operator.compares() => Range::TRUTH,
            Node::Binary(operator, a, b) => {
                Range::after(operator, self.ranges[a]?, self.ranges[b]?)
            }
            Node::Select(_, a, b) => self.ranges[a]?.join(self.ranges[b]?),
            Node::Constant(_) | Node::Parameter(_) | Node::Unary(..) => return None,
        };
        Some(range.wrapped())
    }
}
