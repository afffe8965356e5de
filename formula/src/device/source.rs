//! Writes a formula's kernel. Only numbers are ever put into the fixed pieces of text here.

use std::collections::BTreeSet;

use super::tiling::{self, Tiling};
use crate::graph::{Binary, Id, NAN_BITS, Node, Unary};
use crate::stages::Stage;
use crate::{Border, Number, Pixel};

/// Beyond this many statements in a stage, unrolling its rows would only slow the compiler.
const MOST_UNROLLED: usize = 8192;

pub(super) struct Source<'a> {
    pub(super) stages: &'a [Stage],
    pub(super) inputs: &'a [Pixel],
    pub(super) outputs: &'a [Pixel],
    pub(super) parameters: &'a [Number],
    pub(super) tiling: &'a Tiling,
}

impl Source<'_> {
    pub(super) fn text(&self) -> String {
        let Tiling { threads, run, across, rows, margin: [margin_x, margin_y], .. } = *self.tiling;
        let mut arguments = Vec::new();
        arguments
            .extend((0..self.inputs.len()).map(|i| format!("GLOBAL const u32* RESTRICT input{i}")));
        arguments
            .extend((0..self.outputs.len()).map(|i| format!("GLOBAL u32* RESTRICT output{i}")));
        arguments.extend((0..self.parameters.len()).map(|i| format!("u32 parameter{i}")));
        let mut lines = vec![
            format!(
                "enum {{ RUN = {run}, ROWS = {rows}, ACROSS = {across}, DOWN = {} }};",
                threads / across
            ),
            format!(
                "enum {{ MARGIN_X = {margin_x}, MARGIN_Y = {margin_y}, NAN_BITS = {NAN_BITS} }};"
            ),
            include_str!("formula.cl").to_owned(),
            format!(
                "KERNEL void formula({}, i32 width, i32 height, u32 tiles_across) {{",
                arguments.join(", ")
            ),
        ];
        let tiles = self.tiling.slot_bytes().enumerate();
        lines
            .extend(tiles.map(|(slot, bytes)| format!("SHARED u32x4 tile{slot}[{}];", bytes / 16)));
        lines.push("Seat seat = take_seat(width, height, tiles_across);".to_owned());
        lines.extend((0..self.stages.len()).map(|index| self.stage(index)));
        lines.join("\n") + "\n}\n"
    }

    fn stage(&self, index: usize) -> String {
        let stage = &self.stages[index];
        let mut lines = vec!["{".to_owned()];

        let mut loads = Vec::new();
        let inputs = stage.nodes.iter().filter_map(|node| match *node {
            Node::Input { index, .. } => Some(index),
            _ => None,
        });
        let is_unrolled = stage.nodes.len() * self.tiling.run * self.tiling.rows <= MOST_UNROLLED;
        let row_loop = "for (i32 r = 0; r < ROWS; r++)";
        for i in BTreeSet::from_iter(inputs) {
            let size = self.inputs[i].bits() / 8;
            let words = if size == 0 { "1".to_owned() } else { format!("WORDS({size})") };
            let load = |run: String| match size {
                0 => format!("{run}[0] = load_bits(input{i}, seat, r);"),
                _ => format!("load_run(input{i}, seat, r, {size}, {run});"),
            };
            if is_unrolled {
                // All loads come first, so that they are in flight together.
                lines.push(format!("u32 runs{i}[ROWS][{words}];"));
                lines.push(format!("UNROLL {row_loop} {}", load(format!("runs{i}[r]"))));
                loads.push(format!("const u32* in{i} = runs{i}[r];"));
            } else {
                // An array that a rolled loop indexes cannot stay in registers.
                loads.push(format!("u32 in{i}[{words}];\n{}", load(format!("in{i}"))));
            }
        }
        lines.push(format!("{}{row_loop} {{", if is_unrolled { "UNROLL " } else { "" }));
        lines.extend(loads);
        let rows = stage.nodes.iter().filter_map(|node| match *node {
            Node::Neighbour { source, offset: [_, dy], .. } => Some((source, dy)),
            _ => None,
        });
        for (source, dy) in BTreeSet::from_iter(rows) {
            let (size, extra) =
                (tiling::size(&self.stages[source]), self.extra_words(stage, source));
            let (row, slot) = (row_name(source, dy), self.tiling.slots[source]);
            lines.push(format!("u32 {row}[WORDS({size}) + 2 * {extra}];"));
            lines.push(format!("read_run(tile{slot}, seat, r + {dy}, {size}, {extra}, {row});"));
        }

        let slot = self.tiling.slots.get(index);
        let (mut packs, mut stores) = (Vec::new(), Vec::new());
        for (i, &id) in stage.results.iter().enumerate() {
            let size =
                if slot.is_some() { tiling::size(stage) } else { self.outputs[i].bits() / 8 };
            if size == 0 {
                lines.push(format!("u32 out{i} = 0;"));
                packs.push(format!("out{i} |= (u32)v{id} << i;"));
                stores.push(format!("store_bits(output{i}, seat, r, out{i});"));
                continue;
            }
            let cast = match (stage.ranges[id], slot) {
                (Some(_), _) => "",
                (None, Some(_)) => "bits_of",
                (None, None) => "settled",
            };
            lines.push(format!("u32 out{i}[WORDS({size})];"));
            packs.push(format!("put(out{i}, i, {size}, {cast}(v{id}));"));
            stores.push(match slot {
                Some(slot) => format!("write_run(tile{slot}, seat, r, {size}, out{i});"),
                None => format!("store_run(output{i}, seat, r, {size}, out{i});"),
            });
        }
        lines.push("UNROLL for (i32 i = 0; i < RUN; i++) {".to_owned());
        lines.extend((0..stage.nodes.len()).map(|id| {
            let kind = if stage.ranges[id].is_some() { "i32" } else { "f32" };
            format!("{kind} v{id} = {};", self.value(stage, id))
        }));
        lines.push(format!("{}\n}}\n{}\n}}\n}}", packs.join("\n"), stores.join("\n")));

        if let Some(slot) = slot {
            let border = match stage.border {
                Border::Mirror => "MIRROR",
                Border::Nearest => "NEAREST",
                Border::Zero => "ZERO",
            };
            let size = tiling::size(stage);
            lines.push(format!(
                "sync_block();\nextend(tile{slot}, seat, {size}, {border});\nsync_block();"
            ));
        }
        lines.join("\n")
    }

    /// The words at each side of a run that hold the neighbours which `reader` takes from a stage.
    fn extra_words(&self, reader: &Stage, source: usize) -> usize {
        let distances = reader.reads().filter(|read| read.0 == source).map(|(_, [dx, _])| dx);
        (distances.max().unwrap_or(0) * tiling::size(&self.stages[source])).div_ceil(4)
    }

    fn value(&self, stage: &Stage, id: Id) -> String {
        let typed = |lane, bits: String| match lane {
            Pixel::F32 => format!("float_of({bits})"),
            Pixel::I16 => format!("(i16){bits}"),
            _ => format!("(i32){bits}"),
        };
        let of_number = if stage.ranges[id].is_some() { Pixel::I32 } else { Pixel::F32 };
        match stage.nodes[id] {
            Node::Input { index, pixel: Pixel::Mask, .. } => format!("in{index}[0] >> i & 1"),
            Node::Input { index, pixel: Pixel::Rgb, channel } => {
                format!("get(in{index}, 3 * i + {channel}, 1)")
            }
            Node::Input { index, pixel, .. } => {
                typed(pixel, format!("get(in{index}, i, {})", pixel.bits() / 8))
            }
            Node::Constant(number) => typed(of_number, format!("{:#x}u", number.bits())),
            Node::Parameter(number) => {
                let index =
                    self.parameters.iter().position(|&it| it == number).expect("it is listed");
                typed(of_number, format!("parameter{index}"))
            }
            Node::Neighbour { source, offset: [dx, dy], .. } => {
                let stored = &self.stages[source];
                let size = tiling::size(stored);
                let first = (self.extra_words(stage, source) * 4 / size) as i32 + dx;
                let bits = format!("get({}, i + {first}, {size})", row_name(source, dy));
                typed(stored.lane(stored.results[0]), bits)
            }
            Node::Unary(operator, a) => unary(operator, stage.ranges[a].is_none(), a),
            Node::Binary(operator, a, b) => binary(operator, stage.ranges[a].is_none(), a, b),
            Node::Select(condition, a, b) => format!("v{condition} ? v{a} : v{b}"),
        }
    }
}

fn row_name(source: usize, dy: i32) -> String {
    format!("stage{source}_{}{}", if dy < 0 { "up" } else { "down" }, dy.abs())
}

fn unary(operator: Unary, of_float: bool, a: Id) -> String {
    let function = match operator {
        Unary::Abs if !of_float => return format!("max(v{a}, (i32)(0u - (u32)v{a}))"),
        Unary::Abs => "fabs",
        Unary::ToFloat => "(f32)",
        Unary::ToInt => "whole",
        Unary::Floor => "floor",
        Unary::Round => "rint",
        Unary::Sqrt => "sqrt",
        Unary::ToBits => "(i32)bits_of",
        Unary::FromBits => "float_of",
    };
    format!("{function}(v{a})")
}

/// Integers wrap around as unsigned ones, since C leaves signed overflow undefined.
fn binary(operator: Binary, of_floats: bool, a: Id, b: Id) -> String {
    let sign = match operator {
        Binary::Min if of_floats => return format!("fmin(v{a}, v{b})"),
        Binary::Max if of_floats => return format!("fmax(v{a}, v{b})"),
        Binary::Min => return format!("min(v{a}, v{b})"),
        Binary::Max => return format!("max(v{a}, v{b})"),
        Binary::Div if of_floats => return format!("v{a} / (v{b} + 0.0f)"),
        Binary::Div => return format!("quotient(v{a}, v{b})"),
        Binary::Rem => return format!("left_over(v{a}, v{b})"),
        Binary::Shl => return format!("(u32)v{a} << (v{b} & 31)"),
        Binary::Shr => return format!("v{a} >> (v{b} & 31)"),
        Binary::Excess => return format!("max((i32)((u32)v{a} - (u32)v{b}), 0)"),
        Binary::Gap => return format!("(u32)max(v{a}, v{b}) - (u32)min(v{a}, v{b})"),
        Binary::SumUpTo(top) => return format!("min((i32)((u32)v{a} + (u32)v{b}), {top})"),
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::Less => "<",
        Binary::Greater => ">",
        Binary::AtMost => "<=",
        Binary::AtLeast => ">=",
        Binary::Equal => "==",
    };
    let cast = if of_floats || operator.compares() { "" } else { "(u32)" };
    format!("{cast}v{a} {sign} {cast}v{b}")
}
