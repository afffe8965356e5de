//! Prefix sums, on the CPU and on devices.
//!
//! Integer sums wrap around, and are the same everywhere. Floats are added in an order that depends
//! on the processor, so their sums agree only to within rounding.
//!
//! ```
//! use hetra_workloads::ops::scan::{Scan, scan};
//!
//! let mut offsets = [3u32, 0, 2, 5];
//! assert_eq!(scan(Scan::Exclusive, &mut offsets), 10);
//! assert_eq!(offsets, [0, 3, 3, 5]);
//! ```

#[cfg(test)]
mod conformance;
mod cpu;
mod device;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i32x16, i64x8, u32x16, u64x8};
use hetra::devices::Program;

pub use cpu::scan;
#[cfg(test)]
pub(crate) use device::PROGRAMS;
pub use device::scan_on_device;

/// Whether a value counts towards its own prefix sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    /// Each value becomes the sum of those up to and including it.
    Inclusive,
    /// Each value becomes the sum of those before it.
    Exclusive,
}

/// A type that can be scanned: the integers and floats of 32 and 64 bits.
pub trait Summand: Pod + SimdElement {
    /// A cache line of values.
    #[doc(hidden)]
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    /// The kernels for the type.
    #[doc(hidden)]
    const PROGRAM: &'static Program;
}

macro_rules! summands {
    ($($type:ty: $vector:ident, $program:ident;)*) => {$(
        impl Summand for $type {
            type Vector<S: Simd> = $vector<S>;
            const PROGRAM: &'static Program = &device::$program;
        }
    )*};
}

// Wrapping sums have the same bits with or without a sign.
summands! {
    u32: u32x16, U32;
    i32: i32x16, U32;
    u64: u64x8, U64;
    i64: i64x8, U64;
    f32: f32x16, F32;
    f64: f64x8, F64;
}
