//! Random formulas against a plain oracle, and the interface as users meet it.

mod conformance;
mod floats;
mod interface;
mod oracle;
mod text;

use fearless_simd::Level;

use self::oracle::{Case, Plane};
use crate::{Dimensions, Formula};

/// On both sides of a vector, a block, a strip and a device's tile, and the degenerate ones.
const SIZES: [(usize, usize); 10] =
    [(1, 1), (1, 9), (11, 1), (2, 3), (63, 7), (64, 5), (257, 6), (515, 4), (64, 40), (12_289, 2)];

fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    levels
}

/// The outputs' bytes, worked out in two bands of rows.
fn on_cpu(level: Level, formula: &Formula, inputs: &[Plane]) -> Vec<Vec<u8>> {
    let size = inputs[0].size;
    let inputs = Vec::from_iter(inputs.iter().map(Plane::bytes));
    let inputs = Vec::from_iter(inputs.iter().map(Vec::as_slice));
    let mut outputs = vec![Vec::new(); formula.outputs().len()];
    for rows in [0..size.height / 3, size.height / 3..size.height] {
        let mut bands = Vec::new();
        for (output, pixel) in outputs.iter_mut().zip(formula.outputs()) {
            let (start, row) = (output.len(), pixel.row_bytes(size.width));
            output.resize(rows.end * row, 0xA5);
            bands.push(&mut output[start..]);
        }
        if !rows.is_empty() {
            formula.0.cpu.run(level, &inputs, size, rows, &mut bands);
        }
    }
    outputs
}

#[test]
fn random_steps_agree_with_the_oracle_alone_and_fused() {
    for seed in 0..900 {
        let (width, height) = SIZES[seed as usize % SIZES.len()];
        let case = Case::new(seed, seed % 7 == 0);
        let values = case.values(Dimensions::new(width, height));
        let level = levels()[seed as usize / SIZES.len() % levels().len()];
        for (index, (step, reads)) in case.steps().enumerate() {
            let inputs = Vec::from_iter(reads.iter().map(|&read| values[read].clone()));
            let expected = values[case.inputs.len() + index].bytes();
            assert!(
                on_cpu(level, step, &inputs) == [expected],
                "step {index} of {case}, {level:?}"
            );
        }
        let fused = on_cpu(level, &case.fused(), &values[..case.inputs.len()]);
        assert!(fused == case.kept(&values), "{case}, {level:?}");
    }
}

#[test]
fn division_by_a_constant_is_exact_for_every_dividend() {
    let size = Dimensions::new(256, 256);
    let levels = crate::Image::from_fn(size, |x, y| (256 * y + x) as u16);
    for (divisor, most) in (1..300).flat_map(|divisor| [(divisor, 2295), (divisor * 7, 65_535)]) {
        let formula = Formula::build(|f| f.output::<u16>(f.input::<u16>().min(most) / divisor));
        let quotients: crate::Image<u16> = formula.unwrap().apply(&[&levels]).unwrap();
        let expected = (0..65_536).map(|level| (level.min(most) / divisor) as u16);
        assert!(quotients.pixels().iter().copied().eq(expected), "{divisor}");
    }
}

#[test]
fn a_limited_sum_is_exact_on_either_side_of_its_lanes() {
    let size = Dimensions::new(256, 256);
    let levels = crate::Image::from_fn(size, |x, y| (256 * y + x) as u16);
    let limits = [200, 255, 256, 40_000, 65_535, 65_536];
    for (shift, limit) in limits.into_iter().flat_map(|limit| [(0, limit), (8, limit)]) {
        let formula = Formula::build(|f| {
            let a = f.input::<u16>();
            f.output::<i32>(((a >> shift) + (a & 255)).min(limit) - ((a >> shift) + 99).min(limit));
        });
        let sums: crate::Image<i32> = formula.unwrap().apply(&[&levels]).unwrap();
        let sum = |a: i32| ((a >> shift) + (a & 255)).min(limit) - ((a >> shift) + 99).min(limit);
        assert!(sums.pixels().iter().copied().eq((0..65_536).map(sum)), "{shift}, {limit}");
    }
}
