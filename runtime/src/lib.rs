//! A performance-aware task runtime for CPU cores, CUDA and OpenCL.

mod buffer;
mod data;
mod on_device;

pub use buffer::Buffer;
pub use data::{Data, Portable};
pub use hetra_devices as devices;
pub use on_device::OnDevice;
