//! Random chains of formulas as text, and their values by the manual's rules, a pixel at a time.

use std::fmt;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use crate::{Border, Dimensions, Formula, Number, Pixel, Signature};

const NAMES: [&str; 2] = ["a", "b"];
const PIXELS: [Pixel; 8] =
    [Pixel::U8, Pixel::U8, Pixel::U8, Pixel::Mask, Pixel::U16, Pixel::I16, Pixel::I32, Pixel::Rgb];
const NUMBERS: [i32; 20] =
    [0, 0, 1, 1, 2, 3, 4, 7, 9, 16, 33, 127, 255, 256, 32_767, 65_535, -1, -3, -32_768, i32::MIN];

type Operator = (&'static str, fn(i32, i32) -> i32);

const OPERATORS: [Operator; 28] = [
    ("(A + B)", i32::wrapping_add),
    ("(A + 3 * B)", |a, b| a.wrapping_add(b.wrapping_mul(3))),
    ("(A - B)", i32::wrapping_sub),
    ("(A * B)", i32::wrapping_mul),
    ("(A / B)", |a, b| if b == 0 { 0 } else { (i64::from(a) / i64::from(b)) as i32 }),
    ("(A % B)", |a, b| a.checked_rem(b).unwrap_or(0)),
    ("(A << B)", |a, b| a.wrapping_shl(b as u32)),
    ("(A >> B)", |a, b| a.wrapping_shr(b as u32)),
    ("(A & B)", |a, b| a & b),
    ("(A | B)", |a, b| a | b),
    ("xor(A, B)", |a, b| a ^ b),
    ("min(A, B)", i32::min),
    ("max(A, B)", i32::max),
    ("min((A & 255) + (B & 255), 255)", |a, b| ((a & 255) + (b & 255)).min(255)),
    ("max(A - B, 0)", |a, b| a.wrapping_sub(b).max(0)),
    ("abs(A - B)", |a, b| a.wrapping_sub(b).wrapping_abs()),
    ("(abs(A) + -B)", |a, b| a.wrapping_abs().wrapping_sub(b)),
    ("clamp(A, B, 200)", |a, b| a.max(b).min(200)),
    ("(A < B)", |a, b| (a < b).into()),
    ("(A <= B)", |a, b| (a <= b).into()),
    ("(A > B)", |a, b| (a > b).into()),
    ("(A >= B)", |a, b| (a >= b).into()),
    ("(A == B)", |a, b| (a == b).into()),
    ("(A != B)", |a, b| (a != b).into()),
    ("(A && !B)", |a, b| (a != 0 && b == 0).into()),
    ("(A || B)", |a, b| (a != 0 || b != 0).into()),
    ("if(A > B, A, B - 1)", |a, b| if a > b { a } else { b.wrapping_sub(1) }),
    ("if(A, B, 300)", |a, b| if a != 0 { b } else { 300 }),
];

/// Those that pass through floats, in ways that every device rounds alike.
const FLOAT_OPERATORS: [Operator; 5] = [
    ("int(A * 0.3 + B)", |a, b| (a as f32 * 0.3 + b as f32) as i32),
    ("int(round(float(A) / 2) - floor(B * 0.25))", |a, b| {
        ((a as f32 / 2.0).round_ties_even() - (b as f32 * 0.25).floor()) as i32
    }),
    ("int(max(abs(A * 1e5), min(B, 2.5)))", |a, b| {
        (a as f32 * 1e5).abs().max((b as f32).min(2.5)) as i32
    }),
    (
        "int(if(A * 0.5 <= B, A, 0.5))",
        |a, b| if a as f32 * 0.5 <= b as f32 { a as f32 as i32 } else { 0 },
    ),
    ("(float(A)[0,0] > B - 0.5)", |a, b| (a as f32 > b as f32 - 0.5).into()),
];

/// An image. Of colours, the values are the green.
#[derive(Clone)]
pub(super) struct Plane {
    pixel: Pixel,
    pub(super) size: Dimensions,
    values: Vec<i32>,
}

impl Plane {
    fn stored(pixel: Pixel, size: Dimensions, values: impl Iterator<Item = i32>) -> Self {
        let values = values.map(|value| match pixel {
            Pixel::Mask => (value != 0).into(),
            Pixel::U8 | Pixel::Rgb => value.clamp(0, 255),
            Pixel::U16 => value.clamp(0, 65_535),
            Pixel::I16 => value.clamp(-32_768, 32_767),
            _ => value,
        });
        Self { pixel, size, values: values.collect() }
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        let values = self.values.iter();
        match self.pixel {
            Pixel::Mask => (self.values.chunks(self.size.width).flat_map(|row| row.chunks(64)))
                .flat_map(|bits| {
                    bits.iter().rfold(0, |word, &bit| word << 1 | bit as u64).to_le_bytes()
                })
                .collect(),
            Pixel::Rgb => values.flat_map(|&green| [!green as u8, green as u8, 77]).collect(),
            pixel => {
                values.flat_map(|it| it.to_le_bytes().into_iter().take(pixel.bits() / 8)).collect()
            }
        }
    }
}

enum Tree {
    Input(usize),
    Number(i32),
    Parameter,
    Neighbour(Box<Self>, i32, i32),
    Operator(Operator, Box<[Self; 2]>),
}

impl Tree {
    fn random(rng: &mut ChaCha8Rng, depth: u32, reach: i32, operators: &[Operator]) -> Self {
        match rng.random_range(0..if depth == 0 { 5 } else { 24 }) {
            0..3 => Self::Input(rng.random_range(0..2)),
            3 => Self::Number(*NUMBERS.choose(rng).unwrap()),
            4 => Self::Parameter,
            5..11 if reach > 0 => {
                let [dx, dy] = [(); 2].map(|()| rng.random_range(-reach..=reach));
                let left = reach - dx.abs().max(dy.abs());
                Self::Neighbour(Self::random(rng, depth - 1, left, operators).into(), dx, dy)
            }
            _ => {
                let mut sides = [(); 2].map(|()| Self::random(rng, depth - 1, reach, operators));
                let operator = *operators.choose(rng).unwrap();
                if operator.0 == "(A / B)" {
                    // The text refuses a fraction of constants.
                    sides[0] =
                        Self::Operator(OPERATORS[0], [Self::Input(0), Self::Parameter].into());
                }
                Self::Operator(operator, sides.into())
            }
        }
    }

    fn text(&self, pixels: [Pixel; 2]) -> String {
        match self {
            &Self::Input(i) => {
                NAMES[i].to_owned() + if pixels[i] == Pixel::Rgb { ".green" } else { "" }
            }
            Self::Number(number) => format!("{number:#x}"),
            Self::Parameter => "$p".to_owned(),
            Self::Neighbour(of, dx, dy) => format!("{}[{dx}, {dy}]", of.text(pixels)),
            Self::Operator((form, _), sides) => {
                form.replace('A', &sides[0].text(pixels)).replace('B', &sides[1].text(pixels))
            }
        }
    }

    fn at(&self, step: &Step, planes: &[Plane], x: i32, y: i32) -> i32 {
        let Dimensions { width, height } = planes[0].size;
        match self {
            &Self::Input(i) => planes[step.reads[i]].values[y as usize * width + x as usize],
            Self::Number(number) => *number,
            Self::Parameter => step.parameter,
            Self::Neighbour(of, dx, dy) => {
                let inside = |mut position: i32, len: usize| {
                    let last = len as i32 - 1;
                    while step.border == Border::Mirror
                        && last > 0
                        && !(0..=last).contains(&position)
                    {
                        position = if position < 0 { -position } else { 2 * last - position };
                    }
                    Some(position.clamp(0, last))
                        .filter(|&it| it == position || step.border != Border::Zero)
                };
                let place = inside(x + dx, width).zip(inside(y + dy, height));
                place.map_or(0, |(x, y)| of.at(step, planes, x, y))
            }
            Self::Operator((_, apply), sides) => {
                apply(sides[0].at(step, planes, x, y), sides[1].at(step, planes, x, y))
            }
        }
    }
}

struct Step {
    tree: Tree,
    reads: [usize; 2],
    parameter: i32,
    border: Border,
    text: String,
    formula: Formula,
}

/// One to three steps on two inputs. The last one's result is kept, and that of one other.
pub(super) struct Case {
    seed: u64,
    pub(super) inputs: Vec<Pixel>,
    steps: Vec<Step>,
    outputs: [usize; 2],
}

impl Case {
    pub(super) fn new(seed: u64, with_floats: bool) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut operators = OPERATORS.to_vec();
        operators.extend(FLOAT_OPERATORS.repeat(if with_floats { 3 } else { 0 }));
        let inputs = vec![*PIXELS.choose(rng).unwrap(), *PIXELS.choose(rng).unwrap()];
        let (mut pixels, mut steps) = (inputs.clone(), Vec::new());
        for _ in 0..rng.random_range(1..=3) {
            let (depth, reach) = (rng.random_range(1..=3), rng.random_range(0..=3));
            let tree = Tree::random(rng, depth, reach, &operators);
            let reads = [pixels.len() - 1, rng.random_range(0..pixels.len())];
            let (read, parameter) = (reads.map(|read| pixels[read]), *NUMBERS.choose(rng).unwrap());
            let signature = Signature {
                inputs: &[(NAMES[0], read[0]), (NAMES[1], read[1])],
                parameters: &[("p", Number::Int(parameter))],
                output: *PIXELS[..7].choose(rng).unwrap(),
                border: *[Border::Mirror, Border::Nearest, Border::Zero].choose(rng).unwrap(),
            };
            let text = tree.text(read);
            let formula =
                Formula::parse(&text, &signature).unwrap_or_else(|error| panic!("{text}: {error}"));
            pixels.push(signature.output);
            let text = format!("{text} of {reads:?}, {signature:?}");
            steps.push(Step { tree, reads, parameter, border: signature.border, text, formula });
        }
        Self { seed, inputs, steps, outputs: [pixels.len() - 1, rng.random_range(2..pixels.len())] }
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = (&Formula, &[usize])> {
        self.steps.iter().map(|step| (&step.formula, &step.reads[..]))
    }

    pub(super) fn fused(&self) -> Formula {
        Formula::fuse(&self.inputs, &Vec::from_iter(self.steps()), &self.outputs).unwrap()
    }

    /// Random inputs, with many extremes, and then each step's result.
    pub(super) fn values(&self, size: Dimensions) -> Vec<Plane> {
        let rng = &mut ChaCha8Rng::seed_from_u64(self.seed);
        let mut planes = Vec::new();
        for &pixel in &self.inputs {
            let values = (0..size.area()).map(|_| match rng.random_range(0..3) {
                0 => *NUMBERS.choose(rng).unwrap(),
                1 => rng.random_range(0..256) >> if pixel == Pixel::Mask { 8 } else { 0 },
                _ => rng.random::<i32>() >> rng.random_range(0..32),
            });
            planes.push(Plane::stored(pixel, size, values));
        }
        for step in &self.steps {
            let places =
                (0..size.area()).map(|i| ((i % size.width) as i32, (i / size.width) as i32));
            let values = places.map(|(x, y)| step.tree.at(step, &planes, x, y));
            planes.push(Plane::stored(step.formula.outputs()[0], size, values));
        }
        planes
    }

    /// What the fused formula should write.
    pub(super) fn kept(&self, values: &[Plane]) -> [Vec<u8>; 2] {
        self.outputs.map(|output| values[output].bytes())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "seed {}", self.seed)?;
        self.steps.iter().try_for_each(|step| writeln!(formatter, "{}", step.text))
    }
}
