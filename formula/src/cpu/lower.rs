//! Turns a stage into chains of instructions, each on the narrowest lanes that hold its values.

use std::collections::HashMap;

use super::machine::{Action, Op};
use crate::graph::{Binary, Id, Node, Range, Unary};
use crate::stages::Stage;
use crate::{Number, Pixel};

/// A row that a chain reads or writes, with the bits of each of its pixels.
pub(super) type Row = (Place, u8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Input(usize),
    Output(usize),
    /// One of the plan's constants, of which the first is zero.
    Constant(usize),
    Temporary(usize),
    /// A stage's values at an offset from the pixel.
    Stage(usize, [i32; 2]),
}

/// The operand of an instruction that needs none, and a row beyond a border of zeros.
pub(super) const ZEROS: Row = (Place::Constant(0), 0);

type Steps = Vec<(Op, Row)>;

#[derive(Debug)]
pub(super) struct Chain {
    pub(super) steps: Steps,
    /// Of the accumulator's lanes.
    pub(super) bits: u8,
    pub(super) target: Row,
}

pub(super) fn bits(lane: Pixel) -> u8 {
    lane.bits() as u8
}

/// The lanes in which each node is worked out, and which so hold its operands too.
pub(super) fn working_lanes(stage: &Stage) -> Vec<Pixel> {
    let (uses, mut lanes) = (uses(stage), Vec::new());
    for (id, &node) in stage.nodes.iter().enumerate() {
        let varying = || node.operands().filter(|&operand| stage.nodes[operand].number().is_none());
        let ordered = |ids: &[Id]| {
            let ranges: Option<Vec<_>> = ids.iter().map(|&id| stage.ranges[id]).collect();
            ranges
                .and_then(|all| all.into_iter().reduce(Range::join))
                .map_or(Pixel::F32, Range::lane)
        };
        let wrapping = || match varying().chain([id]).map(|id| bits(stage.lane(id))).max() {
            Some(8) => Pixel::U8,
            Some(16) => Pixel::U16,
            _ => Pixel::I32,
        };
        let least = match node {
            Node::Unary(Unary::ToFloat | Unary::FromBits, _) => Pixel::I32,
            Node::Unary(_, a) => stage.lane(a),
            Node::Select(..) => wrapping(),
            Node::Binary(_, a, _) if stage.ranges[a].is_none() => Pixel::F32,
            Node::Binary(operator, a, b) => match operator {
                Binary::Add
                | Binary::Sub
                | Binary::Mul
                | Binary::And
                | Binary::Or
                | Binary::Xor => wrapping(),
                Binary::Shr if shift(stage, b).is_some_and(|count| count < bits(stage.lane(a))) => {
                    stage.lane(a)
                }
                Binary::SumUpTo(top) => Range::new(0, top.into()).lane(),
                Binary::Div | Binary::Rem | Binary::Shl | Binary::Shr => Pixel::I32,
                _ => ordered(&[a, b]),
            },
            _ => stage.lane(id),
        };
        // Going on in an operand's wider lanes is cheaper than storing it to narrow it.
        let inherited = match varying().collect::<Vec<_>>()[..] {
            // It saturates at the top of its own lanes.
            _ if matches!(node, Node::Binary(Binary::SumUpTo(_), ..)) => 0,
            [only] if uses[only] == 1 && bits(lanes[only]) > bits(least) => bits(lanes[only]),
            _ => 0,
        };
        lanes.push(match inherited {
            16 => Pixel::U16,
            32 => Pixel::I32,
            _ => least,
        });
    }
    lanes
}

fn shift(stage: &Stage, count: Id) -> Option<u8> {
    stage.nodes[count].number().map(|count| (count.bits() & 31) as u8)
}

fn uses(stage: &Stage) -> Vec<usize> {
    let mut uses = vec![0; stage.nodes.len()];
    let operands = stage.nodes.iter().flat_map(|node| node.operands());
    operands.chain(stage.results.iter().copied()).for_each(|id| uses[id] += 1);
    uses
}

/// The chains that put a stage's results in `targets`. Earlier stages are stored in `stage_bits`.
pub(super) fn chains(
    stage: &Stage,
    targets: &[Row],
    stage_bits: &[u8],
    constants: &mut Vec<u32>,
) -> Vec<Chain> {
    let mut lowering = Lowering {
        stage,
        lanes: working_lanes(stage),
        uses: uses(stage),
        stage_bits,
        constants,
        homes: HashMap::new(),
        converted: HashMap::new(),
        chains: Vec::new(),
    };
    for (&id, &target) in stage.results.iter().zip(targets) {
        lowering.emit(id, target);
    }
    share_temporaries(&mut lowering.chains);
    lowering.chains
}

struct Lowering<'a> {
    stage: &'a Stage,
    lanes: Vec<Pixel>,
    uses: Vec<usize>,
    stage_bits: &'a [u8],
    constants: &'a mut Vec<u32>,
    /// Where nodes were first stored, and their copies in other widths.
    homes: HashMap<Id, Row>,
    converted: HashMap<(Id, u8), Row>,
    /// Until they are shared, a temporary has the number of the chain that writes it.
    chains: Vec<Chain>,
}

impl Lowering<'_> {
    /// The row that holds a node from the start.
    fn given(&self, id: Id) -> Option<Row> {
        match self.stage.nodes[id] {
            Node::Input { pixel: Pixel::Mask | Pixel::Rgb, .. } => None,
            Node::Input { index, pixel, .. } => Some((Place::Input(index), bits(pixel))),
            Node::Neighbour { source, offset, .. } => {
                Some((Place::Stage(source, offset), self.stage_bits[source]))
            }
            _ => None,
        }
    }

    /// Whether a node can be worked out in the accumulator of its only reader.
    fn flows_into(&self, id: Id, width: u8) -> bool {
        let is_computed = self.given(id).is_none() && self.stage.nodes[id].number().is_none();
        is_computed && self.uses[id] == 1 && bits(self.lanes[id]) == width
    }

    fn emit(&mut self, id: Id, target: Row) {
        let width = self.given(id).map_or(bits(self.lanes[id]), |row| row.1).max(target.1);
        let mut steps = self.load(id, width);
        if let Place::Output(_) = target.0 {
            steps.extend(Op::find(Action::Settle, self.stage.lane(id)).map(|op| (op, ZEROS)));
        }
        self.chains.push(Chain { steps, bits: width, target });
    }

    fn keep(&mut self, steps: Steps, width: u8, stored: u8) -> Row {
        let target = (Place::Temporary(self.chains.len()), stored);
        self.chains.push(Chain { steps, bits: width, target });
        target
    }

    /// Steps that leave a node in an accumulator of that width.
    fn load(&mut self, id: Id, width: u8) -> Steps {
        if self.flows_into(id, width) {
            return self.compute(id);
        }
        if self.stage.nodes[id].number().is_none()
            && let home = self.home(id, width)
            && home.1 < width
        {
            let widening = match (home.1, width) {
                (8, 16) => Op::U8To16,
                (8, _) => Op::U8To32,
                _ if self.stage.lane(id) == Pixel::I16 => Op::I16To32,
                _ => Op::U16To32,
            };
            return vec![(widening, home)];
        }
        vec![(Op::Load, self.operand(id, width))]
    }

    /// A row that holds a node in exactly that width.
    fn operand(&mut self, id: Id, width: u8) -> Row {
        if let Some(number) = self.stage.nodes[id].number() {
            return self.constant(number, width);
        }
        let home = self.home(id, width);
        if home.1 == width {
            return home;
        }
        if let Some(&row) = self.converted.get(&(id, width)) {
            return row;
        }
        let steps = if home.1 < width { self.load(id, width) } else { vec![(Op::Load, home)] };
        let row = self.keep(steps, width.max(home.1), width);
        self.converted.insert((id, width), row);
        row
    }

    /// A row that holds a node in some width, which is `wanted` if that costs nothing.
    fn home(&mut self, id: Id, wanted: u8) -> Row {
        if let Some(row) = self.given(id).or(self.homes.get(&id).copied()) {
            return row;
        }
        let (steps, width) = (self.compute(id), bits(self.lanes[id]));
        let row =
            self.keep(steps, width, if self.uses[id] == 1 { width.min(wanted) } else { width });
        self.homes.insert(id, row);
        row
    }

    fn constant(&mut self, number: Number, width: u8) -> Row {
        let lane = u32::MAX >> (32 - width);
        let repeated = (number.bits() & lane) * (u32::MAX / lane);
        let known = self.constants.iter().position(|&constant| constant == repeated);
        let index = known.unwrap_or_else(|| {
            self.constants.push(repeated);
            self.constants.len() - 1
        });
        (Place::Constant(index), 0)
    }

    /// Steps that work a node out in its own lanes.
    fn compute(&mut self, id: Id) -> Steps {
        let (lane, width) = (self.lanes[id], bits(self.lanes[id]));
        let (first, rest) = match self.stage.nodes[id] {
            Node::Input { index, pixel, channel } => {
                let op = if pixel == Pixel::Mask { Op::Unpack } else { Op::Channel(channel as u8) };
                return vec![(op, (Place::Input(index), bits(pixel)))];
            }
            Node::Unary(operator, a) => {
                let op = Op::find(Action::Unary(operator), lane);
                (a, vec![(op.expect("floats, or lanes with a sign"), ZEROS)])
            }
            Node::Select(condition, a, b) => {
                let op = Op::find(Action::Select, lane).expect("lanes that wrap");
                (
                    condition,
                    vec![(op, self.operand(a, width)), (Op::Second, self.operand(b, width))],
                )
            }
            Node::Binary(Binary::Add, a, b) if lane != Pixel::F32 => self.sum([a, b], lane),
            Node::Binary(operator, a, b) => self.binary(operator, [a, b], lane),
            node => unreachable!("{node:?} is in memory"),
        };
        [self.load(first, width), rest].concat()
    }

    /// The operand to put in the accumulator, and the steps that follow.
    fn binary(&mut self, operator: Binary, [a, b]: [Id; 2], lane: Pixel) -> (Id, Steps) {
        let width = bits(lane);
        if let (Binary::Shr, Some(count)) = (operator, shift(self.stage, b)) {
            let op = match lane {
                Pixel::U8 => Op::ShrU8,
                Pixel::U16 => Op::ShrU16,
                Pixel::I16 => Op::ShrI16,
                _ => Op::ShrI32,
            };
            return (a, vec![(op(count), ZEROS)]);
        }
        // The operand that would otherwise need a chain of its own goes first.
        let [of_a, of_b] = [a, b].map(|id| self.need_of_chain(operator, id, width));
        let (action, a, b) = match operator.swapped() {
            _ if of_a >= of_b => (Action::Binary(operator), a, b),
            Some(swapped) => (Action::Binary(swapped), b, a),
            None if operator == Binary::Sub => (Action::SubtractFrom, b, a),
            None => (Action::Binary(operator), a, b),
        };
        if operator == Binary::Add {
            return (a, self.add(b, lane));
        }
        (a, vec![(Op::find(action, lane).unwrap_or(Op::Scalar(operator)), self.operand(b, width))])
    }

    /// As [`binary`](Self::binary), for a sum of integers, whose terms may come in any order.
    fn sum(&mut self, sides: [Id; 2], lane: Pixel) -> (Id, Steps) {
        let (width, mut pending, mut terms) = (bits(lane), sides.to_vec(), Vec::new());
        while let Some(id) = pending.pop() {
            match self.stage.nodes[id] {
                Node::Binary(Binary::Add, a, b) if self.flows_into(id, width) => {
                    pending.extend([a, b])
                }
                _ => terms.push(id),
            }
        }
        terms.sort_by_key(|&id| self.need_of_chain(Binary::Add, id, width));
        let first = terms.pop().expect("a sum has terms");
        (first, terms.into_iter().flat_map(|term| self.add(term, lane)).collect())
    }

    /// How much is saved if this operand is the one that is worked out in the accumulator.
    fn need_of_chain(&self, operator: Binary, id: Id, width: u8) -> u8 {
        match self.given(id) {
            Some((_, stored)) => u8::from(stored < width),
            None if operator == Binary::Add && self.product(id, width).is_some() => 0,
            None => 2 * u8::from(self.flows_into(id, width)),
        }
    }

    /// Steps that add a node to the accumulator.
    fn add(&mut self, term: Id, lane: Pixel) -> Steps {
        let (op, width) = (|action| Op::find(action, lane).expect("lanes that wrap"), bits(lane));
        match self.product(term, width) {
            Some([value, factor]) => vec![
                (op(Action::AddProduct), self.operand(value, width)),
                (Op::Second, self.operand(factor, width)),
            ],
            None => vec![(op(Action::Binary(Binary::Add)), self.operand(term, width))],
        }
    }

    /// The factors of a product that a sum of that width can take straight from memory.
    fn product(&self, id: Id, width: u8) -> Option<[Id; 2]> {
        let Node::Binary(Binary::Mul, a, b) = self.stage.nodes[id] else { return None };
        let in_memory = |id| match self.given(id) {
            Some((_, stored)) => stored == width,
            None => self.uses[id] > 1 || self.stage.nodes[id].number().is_some(),
        };
        (self.uses[id] == 1 && in_memory(a) && in_memory(b)).then_some([a, b])
    }
}

/// Renumbers temporaries, so that one whose last reader has run is written again.
fn share_temporaries(chains: &mut [Chain]) {
    let mut last_reader = vec![0; chains.len()];
    for (reader, chain) in chains.iter().enumerate() {
        for &(_, (place, _)) in &chain.steps {
            if let Place::Temporary(writer) = place {
                last_reader[writer] = reader;
            }
        }
    }
    let (mut slots, mut busy_until) = (vec![0; chains.len()], Vec::new());
    for (index, chain) in chains.iter_mut().enumerate() {
        for (_, (place, _)) in &mut chain.steps {
            if let Place::Temporary(writer) = place {
                *writer = slots[*writer];
            }
        }
        if let Place::Temporary(slot) = &mut chain.target.0 {
            *slot = busy_until.iter().position(|&last| last < index).unwrap_or(busy_until.len());
            busy_until.resize(busy_until.len().max(*slot + 1), 0);
            (busy_until[*slot], slots[index]) = (last_reader[index], *slot);
        }
    }
}
