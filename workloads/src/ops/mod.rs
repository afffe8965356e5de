//! Image operations, one a file, each with a CPU form and, where it has one, a device form.
//!
//! Pixel arithmetic is integer or fixed point and ties have a stated rule, so both forms give the
//! same bytes.

pub mod binary;

pub mod grey;

pub mod scan;
