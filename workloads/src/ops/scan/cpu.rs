//! The scan on one core: a vector's own sums take a few shifts, and only their total is carried on.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{Scan, Summand};

/// Replaces values with their prefix sums, and returns the sum of all.
pub fn scan<T: Summand>(kind: Scan, values: &mut [T]) -> T {
    dispatch!(Level::new(), simd => scan_vectors(simd, kind, values))
}

#[simd]
fn scan_vectors<S: Simd, T: Summand>(simd: S, kind: Scan, values: &mut [T]) -> T {
    let mut carry = T::Vector::<S>::splat(simd, T::default());
    let mut chunks = values.chunks_exact_mut(T::Vector::<S>::LEN);
    for chunk in &mut chunks {
        advance(simd, kind, T::Vector::from_slice(simd, chunk), &mut carry).store_slice(chunk);
    }
    let rest = chunks.into_remainder();
    let padded = T::Vector::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or_default());
    rest.copy_from_slice(&advance(simd, kind, padded, &mut carry).as_slice()[..rest.len()]);
    carry[0]
}

/// The prefix sums of a vector. Every lane of `carry` holds the sum of the vectors so far.
#[inline(always)]
fn advance<S: Simd, V: SimdBase<S>>(simd: S, kind: Scan, mut sums: V, carry: &mut V) -> V {
    let zero = V::Element::default();
    sums += sums.shift_elements_right::<1>(zero);
    sums += sums.shift_elements_right::<2>(zero);
    sums += sums.shift_elements_right::<4>(zero);
    if V::LEN > 8 {
        sums += sums.shift_elements_right::<8>(zero);
    }
    let before = *carry;
    *carry += V::splat(simd, sums[V::LEN - 1]);
    match kind {
        Scan::Inclusive => before + sums,
        Scan::Exclusive => before + sums.shift_elements_right::<1>(zero),
    }
}
