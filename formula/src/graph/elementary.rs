//! `exp` and `ln`, made of exactly rounded operations. Each device's own would give other bits.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::Binary::{Add, And, Div, Equal, Greater, Less, Max, Min, Mul, Shl, Shr, Sub};
use super::{Graph, Id, Node, Unary};

/// ln 2 in two parts. The first is so short that its product with any exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
const FRACTION_BITS: i32 = 23;

impl Graph {
    /// With `x = k ln 2 + r`, this is `2^k` times the series of `e^r`.
    pub(crate) fn exp(&mut self, x: Id) -> Id {
        let x = self.float(x);
        // At these bounds the result is already 0 and infinite.
        let raised = self.with(Max, x, -104.0);
        let bounded = self.with(Min, raised, 89.0);
        let doublings = self.with(Mul, bounded, LOG2_E);
        let k = self.unary(Unary::Round, doublings);
        let r = [LN_2_HIGH, LN_2_LOW].into_iter().fold(bounded, |rest, part| {
            let taken = self.with(Mul, k, part);
            self.binary(Sub, rest, taken)
        });
        let terms = [2.0, 6.0, 24.0, 120.0, 720.0, 5040.0].map(f32::recip);
        let series = self.series(r, &terms);
        let beyond_linear = self.binary(Mul, series, r);
        let beyond_one = self.binary(Add, beyond_linear, r);
        let near_one = self.with(Add, beyond_one, 1);

        // `2^k` may be no float, but each half of it is.
        let k = self.unary(Unary::ToInt, k);
        let half = self.with(Shr, k, 1);
        let halves = [half, self.binary(Sub, k, half)];
        let result = halves.into_iter().fold(near_one, |product, exponent| {
            let biased = self.with(Add, exponent, 127);
            let bits = self.with(Shl, biased, FRACTION_BITS);
            let power = self.unary(Unary::FromBits, bits);
            self.binary(Mul, product, power)
        });
        let is_number = self.binary(Equal, x, x);
        self.add(Node::Select(is_number, result, x))
    }

    /// With `x = 2^k (1 + f)` and `s = f / (2 + f)`, this is `k ln 2` plus the series of `2 atanh s`.
    pub(crate) fn ln(&mut self, x: Id) -> Id {
        let x = self.float(x);
        let (k, near_one) = self.split_exponent(x);
        let f = self.with(Sub, near_one, 1);
        let sum = self.with(Add, f, 2);
        let s = self.binary(Div, f, sum);
        let square = self.binary(Mul, s, s);
        let series = self.series(square, &[3.0, 5.0, 7.0, 9.0].map(|odd| 2.0 / odd));
        // The first term, `2 s`, is taken as `f - s f`, since `f` is exact.
        let factor = self.binary(Sub, series, f);
        let correction = self.binary(Mul, factor, s);
        let [high, low] = [LN_2_HIGH, LN_2_LOW].map(|part| self.with(Mul, k, part));
        let result =
            [low, f, high].into_iter().fold(correction, |sum, term| self.binary(Add, sum, term));

        let is_finite = self.with(Less, x, f32::INFINITY);
        let of_positive = self.add(Node::Select(is_finite, result, x));
        let [is_zero, is_positive] = [Equal, Greater].map(|test| self.with(test, x, 0));
        let [of_zero, of_negative] = [f32::NEG_INFINITY, f32::NAN].map(|it| self.constant(it));
        let of_others = self.add(Node::Select(is_zero, of_zero, of_negative));
        self.add(Node::Select(is_positive, of_positive, of_others))
    }

    /// A positive float as an exponent of 2 and a factor from `1 / √2` up to `√2`, both floats.
    fn split_exponent(&mut self, x: Id) -> (Id, Id) {
        let least = FRAC_1_SQRT_2.to_bits().cast_signed();
        let is_subnormal = self.with(Less, x, f32::MIN_POSITIVE);
        let enlarged = self.with(Mul, x, 1 << FRACTION_BITS);
        let normal = self.add(Node::Select(is_subnormal, enlarged, x));
        let bits = self.unary(Unary::ToBits, normal);
        let offset = self.with(Sub, bits, least);

        let exponent = self.with(Shr, offset, FRACTION_BITS);
        let gained = self.with(Mul, is_subnormal, FRACTION_BITS);
        let exponent = self.binary(Sub, exponent, gained);
        let fraction = self.with(And, offset, (1 << FRACTION_BITS) - 1);
        let factor = self.with(Add, fraction, least);
        (self.float(exponent), self.unary(Unary::FromBits, factor))
    }

    /// `terms[0] x + terms[1] x² + ...`, by Horner's rule.
    fn series(&mut self, x: Id, terms: &[f32]) -> Id {
        let zero = self.constant(0.0);
        terms.iter().rfold(zero, |higher, &term| {
            let sum = self.with(Add, higher, term);
            self.binary(Mul, sum, x)
        })
    }
}
