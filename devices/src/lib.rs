//! The machine's topology, and one small interface over CUDA and OpenCL.
//!
//! Both back ends are found at run time, so one binary works with either, both or neither.
//! Kernels are written once, in the C subset that `docs/kernels.md` describes.
//!
//! ```
//! use hetra_devices::{Device, Grid, Program, args, discover};
//!
//! static DOUBLE: Program = Program::new("double", &["
//!     KERNEL void twice(GLOBAL u32* values, u32 count) {
//!         if (global_x() < count) values[global_x()] *= 2;
//!     }"]);
//!
//! for info in discover().devices {
//!     let mut queue = Device::open(&info, 1 << 20)?.queue()?;
//!     let values = queue.upload_slice(&[1u32, 2, 3])?;
//!     // SAFETY: the kernel touches the first three values alone.
//!     unsafe { queue.launch(&DOUBLE, "twice", Grid::covering(3, 64), args![&values, 3u32])? };
//!     assert_eq!(queue.download_vec::<u32>(&values)?, [2, 4, 6]);
//! }
//! # Ok::<(), hetra_devices::DeviceError>(())
//! ```

mod cache;
mod cuda;
mod device;
mod discovery;
mod driver;
mod error;
mod host_block;
mod host_memory;
mod host_span;
mod launch;
mod occupancy;
mod opencl;
mod pool;
mod queue;
mod staging;
mod stream;
mod topology;

pub use cuda::{KernelResources, cuda_resources};
pub use device::Device;
pub use discovery::{
    Backend, DeviceId, DeviceInfo, DeviceKind, Discovery, ParseDeviceIdError, PciAddress, discover,
};
pub use error::DeviceError;
pub use host_block::HostBlock;
pub use host_memory::return_large_blocks;
pub use host_span::HostSpan;
pub use launch::{Arg, Grid, Program};
pub use occupancy::{Launch, Occupancy};
pub use pool::DeviceBuffer;
pub use queue::Queue;
pub use topology::{Placement, Seat, Topology};
