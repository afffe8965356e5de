//! Floats are close to exact arithmetic, and the same bytes everywhere.

use super::conformance::everywhere;
use crate::{Border, Dimensions, Formula, Image, Pixel, Signature};

/// Floats of every sign and exponent, the special ones, and a fine sweep of those that `exp` takes.
fn samples() -> Image<f32> {
    let special = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, -f32::NAN, f32::MAX, 1e-45];
    Image::from_fn(Dimensions::new(4096, 24), |x, y| match (y, (y * 4096 + x) as u32) {
        (0, _) => special[x % special.len()],
        (1..16, index) => f32::from_bits(index.wrapping_mul(0x9E37_79B9)),
        (_, index) => (index as f32 - 20.0 * 4096.0) / 150.0,
    })
}

fn apply(text: &str, image: &Image<f32>) -> Image<f32> {
    let (inputs, output) = (&[("a", Pixel::F32)], Pixel::F32);
    let signature = Signature { inputs, parameters: &[], output, border: Border::Mirror };
    everywhere(&Formula::parse(text, &signature).unwrap(), image)
}

#[test]
fn functions_are_the_same_everywhere_and_at_most_one_float_from_the_nearest() {
    let image = samples();
    for (text, exact, slack) in [
        ("exp(a)", f64::exp as fn(f64) -> f64, 1),
        ("ln(a)", f64::ln, 1),
        ("sqrt(a)", f64::sqrt, 0),
        ("a / 3", |a| a / 3.0, 0),
        ("7 / a", |a| 7.0 / (a + 0.0), 0),
    ] {
        for (&a, &value) in image.pixels().iter().zip(apply(text, &image).pixels()) {
            let nearest = exact(a.into()) as f32 + 0.0;
            let nearest = if nearest.is_nan() { 0x7FC0_0000 } else { nearest.to_bits() };
            assert!(value.to_bits().abs_diff(nearest) <= slack, "{text} is {value:e} at {a:e}");
        }
    }
}

#[test]
fn no_result_shows_the_sign_of_a_zero() {
    let zeros = Image::from_fn(Dimensions::new(2, 1), |x, _| [0.0, -0.0][x]);
    let result = apply("1 / min(a, -a) + 1 / max(a, -a)", &zeros);
    assert_eq!(result.pixels(), [f32::INFINITY; 2]);
    assert!(apply("min(a, -a)", &zeros).pixels().iter().all(|zero| zero.to_bits() == 0));
}

#[test]
fn functions_of_numbers_are_what_they_are_of_pixels() {
    let image = Image::from_fn(Dimensions::new(1, 1), |_, _| 2.5);
    assert_eq!(apply("(exp(a) == exp(2.5)) + (ln(a) == ln(2.5))", &image).pixels(), [2.0]);
}
