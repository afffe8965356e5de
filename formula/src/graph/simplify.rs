//! Cheaper nodes with exactly the same values. Floats are never reordered.

use super::{Binary, Graph, Id, Node, Number, Range, Unary};

impl Graph {
    pub(super) fn simplify(&mut self, node: Node) -> Option<Id> {
        let number = |id: Id| self.nodes[id].number();
        match node {
            Node::Neighbour { source, offset: [0, 0], .. } => Some(source),
            Node::Unary(Unary::ToFloat, a) if self.is_float(a) => Some(a),
            Node::Unary(Unary::ToInt | Unary::Floor | Unary::Round, a) if !self.is_float(a) => {
                Some(a)
            }
            Node::Unary(operator, a) if let Some(value) = number(a) => {
                Some(self.derived(node, operator.apply(value)))
            }
            Node::Unary(Unary::Abs, a) if self.ranges[a]?.low >= 0 => Some(a),
            Node::Unary(Unary::Abs, a) => self.of_difference(Binary::Gap, a),
            Node::Binary(operator, a, b) => match (number(a), number(b)) {
                (Some(a), Some(b)) => Some(self.derived(node, operator.apply(a, b))),
                (Some(_), None) => Some(self.binary(operator.swapped()?, b, a)),
                // Only the reciprocal of a power of two is exact.
                (None, Some(Number::Float(divisor)))
                    if operator == Binary::Div
                        && divisor.is_normal()
                        && divisor.to_bits() << 9 == 0 =>
                {
                    let factor = self.derived(node, divisor.recip().into());
                    Some(self.binary(Binary::Mul, a, factor))
                }
                _ => self.simplify_integers(operator, a, b),
            },
            _ => None,
        }
    }

    fn simplify_integers(&mut self, operator: Binary, a: Id, b: Id) -> Option<Id> {
        let (left, right) = (self.ranges[a]?, self.ranges[b]?);
        let node = Node::Binary(operator, a, b);
        match (operator, self.nodes[b]) {
            (Binary::Min, _) if left.high <= right.low => Some(a),
            (Binary::Min, Node::Constant(_)) => self.of_sum(a, b),
            (Binary::Max, _) if left.low >= right.high => Some(a),
            (Binary::Max, Node::Constant(Number::Int(0))) => self.of_difference(Binary::Excess, a),
            (Binary::Add | Binary::Sub | Binary::Shr, Node::Constant(Number::Int(0)))
            | (Binary::Mul, Node::Constant(Number::Int(1))) => Some(a),
            (Binary::Shl, count) if let Some(Number::Int(count)) = count.number() => {
                let factor = self.derived(node, Number::Int(1 << (count & 31)));
                Some(self.binary(Binary::Mul, a, factor))
            }
            (Binary::Div, divisor) if let Some(Number::Int(divisor)) = divisor.number() => {
                let [factor, shift] = reciprocal(divisor.into(), left)?
                    .map(|value| self.derived(node, Number::Int(value as i32)));
                let product = self.binary(Binary::Mul, a, factor);
                Some(self.binary(Binary::Shr, product, shift))
            }
            _ => None,
        }
    }

    /// Applies an operator to the two sides of a difference that cannot wrap around.
    fn of_difference(&mut self, operator: Binary, difference: Id) -> Option<Id> {
        let Node::Binary(Binary::Sub, a, b) = self.nodes[difference] else { return None };
        (self.ranges[difference]? != Range::ALL).then(|| self.binary(operator, a, b))
    }

    /// The lesser of a sum and `limit`, where only the sum would need wider lanes.
    fn of_sum(&mut self, sum: Id, limit: Id) -> Option<Id> {
        let Node::Binary(Binary::Add, a, b) = self.nodes[sum] else { return None };
        let all = self.ranges[a]?.join(self.ranges[b]?).join(self.ranges[limit]?);
        let lane = Range::of(all.lane())?;
        if lane.low < 0 || lane.holds(self.ranges[sum]?) {
            return None;
        }
        let saturated = self.binary(Binary::SumUpTo(lane.high as u16), a, b);
        Some(self.binary(Binary::Min, saturated, limit))
    }

    /// A number worked out from the operands of `node`: a parameter, if one of them is.
    fn derived(&mut self, node: Node, number: Number) -> Id {
        let varies = node.operands().any(|id| matches!(self.nodes[id], Node::Parameter(_)));
        self.add(if varies { Node::Parameter(number) } else { Node::Constant(number) })
    }
}

/// The least factor and shift that divide every one of `dividends`, since vectors cannot divide.
fn reciprocal(divisor: i64, dividends: Range) -> Option<[i64; 2]> {
    if divisor <= 0 || dividends.low < 0 {
        return None;
    }
    (0..31).map(|shift| [((1 << shift) + divisor - 1) / divisor, shift]).find(|&[factor, shift]| {
        // The error must stay below one step of the quotient's fraction.
        let error = (factor * divisor - (1 << shift)) * dividends.high;
        error < 1 << shift && factor * dividends.high <= Range::ALL.high
    })
}
