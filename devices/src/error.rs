//! What can go wrong on a device.

use crate::DeviceId;

/// A failure of a device, sorted by what the caller can do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceError {
    /// The memory limit was reached or the driver refused memory. The device is still usable.
    #[error("{device}: out of memory")]
    OutOfMemory {
        /// Where it happened.
        device: DeviceId,
    },
    /// A program did not compile or load. Other programs may still run.
    #[error("{device}: cannot compile the kernels of `{program}`: {log}")]
    Compile {
        /// Where it happened.
        device: DeviceId,
        /// The program's name.
        program: &'static str,
        /// What the compiler or driver said.
        log: String,
    },
    /// The device will do no more work, and what its memory held is gone.
    #[error("{device}: the device was lost: {cause}")]
    Lost {
        /// Where it happened.
        device: DeviceId,
        /// What the driver said.
        cause: String,
    },
    /// One request was refused, such as a launch with more threads than the device allows.
    #[error("{device}: {cause}")]
    Refused {
        /// Where it happened.
        device: DeviceId,
        /// The request, and why it was refused.
        cause: String,
    },
}

pub(crate) type Result<T, E = DeviceError> = std::result::Result<T, E>;
