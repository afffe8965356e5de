//! Random integer pipelines give the same bytes with and without the passes, anywhere, in any tiles.

use std::collections::BTreeSet;

use hetra::devices::Queue;
use hetra::passes::{Passes, Target};
use hetra::{
    AnyOperation, AnyPort, Linear, OnDevice, Operation, Pipeline, PipelineBuilder, Reach, Runtime,
};
use hetra_formula::{Border, Dimensions, Formula, Image, Pixel, Signature};
use rand::rngs::ChaCha8Rng as Random;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

type Grey = Image<u8>;

/// An expression of `a` and `b`. Most of its operators keep what they are given, so that a wrong
/// pixel shows in the result.
fn expression(random: &mut Random, depth: u32, is_stencil: bool) -> String {
    if depth == 0 {
        let mut offset = || if is_stencil { random.random_range(-2..=2) } else { 0 };
        let (dx, dy) = (offset(), offset());
        return format!("{}[{dx},{dy}]", ["a", "b"].choose(random).unwrap());
    }
    let [x, y] = [(); 2].map(|()| expression(random, depth - 1, is_stencil));
    let number = random.random_range(2..9);
    match random.random_range(0..8) {
        0 => format!("({x} + {y})"),
        1 => format!("({x} - {y} + 99)"),
        2 => format!("({x} * {number} - {y})"),
        3 => format!("({x} * {y} % 251)"),
        4 => format!("({x} / {number} + ({y} >> 1))"),
        5 => format!("xor({x}, {y})"),
        6 => format!("abs({x} - {y})"),
        _ => format!("if(({x} & 3) > 1, {y}, {number})"),
    }
}

fn formula(text: &str, [a, b]: [AnyPort; 2], output: Pixel, border: Border) -> Formula {
    let inputs = [("a", a), ("b", b)].map(|(name, it)| (name, Pixel::of(it.data_type()).unwrap()));
    Formula::parse(text, &Signature { inputs: &inputs, parameters: &[], output, border }).unwrap()
}

/// The same work as an operation that passes cannot look into.
fn opaque(formula: Formula) -> AnyOperation {
    let (reach, on_device) = (Reach::Pixels(formula.reach()), formula.clone());
    Operation::fallible("opaque", move |a: &Grey, b: &Grey| formula.apply::<Grey>(&[a, b]))
        .on_device(move |queue: &mut Queue, a: &OnDevice<Grey>, b: &OnDevice<Grey>| {
            on_device.apply_on_device::<Grey>(queue, &[a, b])
        })
        .output_bytes(Linear::per_unit(1.0))
        .reach(reach)
        .into()
}

/// A graph with chains, branches, repeats and unused steps: as written, and after the passes.
fn pipelines(random: &mut Random, steps: usize) -> [Pipeline<Grey, Image<i32>>; 2] {
    let mut graph = PipelineBuilder::default();
    let mut ports = vec![AnyPort::from(graph.input())];
    for _ in 0..steps {
        let latest = ports[ports.len().saturating_sub(random.random_range(1..=2))];
        let inputs = [latest, *ports.choose(random).unwrap()];
        let (depth, is_stencil) = (random.random_range(1..=2), random.random());
        let text = expression(random, depth, is_stencil);
        let pixels = [Pixel::U8, Pixel::U8, Pixel::U8, Pixel::U16, Pixel::I16, Pixel::I32];
        let border = *[Border::Mirror, Border::Nearest, Border::Zero].choose(random).unwrap();
        let formula = formula(&text, inputs, *pixels.choose(random).unwrap(), border);
        let is_grey = formula.inputs().iter().chain(formula.outputs()).all(|&it| it == Pixel::U8);
        let is_opaque = is_grey && random.random();
        for _ in 0..1 + usize::from(random.random_ratio(1, 4)) {
            let operation = if is_opaque {
                opaque(formula.clone())
            } else {
                formula.operation("step").unwrap()
            };
            ports.push(graph.add_any(&operation, &inputs).unwrap());
        }
    }
    let inputs = *ports.last_chunk().unwrap();
    let last = formula("a * 3 + b", inputs, Pixel::I32, Border::Zero).operation("last").unwrap();
    let output = graph.add_any(&last, &inputs).unwrap().downcast().unwrap();
    let mut target = Target::default();
    (target.size, target.is_accelerated) = (1 << random.random_range(10..24), random.random());
    [Passes::as_written(), Passes::standard()]
        .map(|it| graph.clone().build_with(output, &it, target))
}

/// Returns the passes that were applied in any case.
fn check(devices: &str, seeds: std::ops::Range<u64>, most_steps: usize) -> BTreeSet<String> {
    let start =
        |devices: &str| Runtime::builder().devices(devices.parse().unwrap()).build().unwrap();
    let (core, runtime, mut applied) = (start("cpu:1"), start(devices), BTreeSet::new());
    for seed in seeds {
        let random = &mut Random::seed_from_u64(seed);
        let steps = random.random_range(2..=most_steps);
        let [written, tuned] = pipelines(random, steps);
        let size = Dimensions::new(random.random_range(1..150), random.random_range(1..40));
        let image = Grey::from_fn(size, |_, _| random.random());
        let expected = core.stream(&written, [image.clone()]).next().unwrap().unwrap();
        let least_side = 1 + size.area().isqrt() / 8;
        for side in [least_side, random.random_range(least_side..80), 1000] {
            for pipeline in [&written, &tuned] {
                let found = image.run_in_tiles(&runtime, pipeline, side).unwrap();
                assert!(found == *expected, "seed {seed}, tiles of {side}");
            }
        }
        let decisions = tuned.decisions().iter().filter(|decision| decision.refusal.is_none());
        applied.extend(decisions.map(|decision| decision.pass.clone()));
    }
    let report = runtime.take_report();
    assert!(report.faults.is_empty(), "{report}");
    assert!(report.usage.iter().all(|usage| devices.starts_with(&usage.device)), "{report}");
    applied
}

#[test]
fn on_cores() {
    let expected = ["chain", "fuse", "halo", "remove repeated", "remove unused", "reuse buffers"];
    assert_eq!(Vec::from_iter(check("cpu:2", 0..300, 10)), expected);
}

/// Few cases, since each step compiles a kernel.
#[test]
fn on_opencl() {
    let applied = check("opencl:0", 0..5, 5);
    assert!(applied.contains("fuse") && applied.contains("chain"), "{applied:?}");
}
