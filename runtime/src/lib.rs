//! A performance-aware task runtime for CPU cores, CUDA and OpenCL.

mod buffer;
mod data;

pub use buffer::Buffer;
pub use data::{Data, Portable};
pub use hetra_devices as devices;
