//! What launched kernels take of a device.

/// A kernel that a queue launched. See [`Queue::list_launches`](crate::Queue::list_launches).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name.
    pub kernel: &'static str,
    /// What the driver says of it. Only CUDA's does.
    pub occupancy: Option<Occupancy>,
}

/// What a kernel takes of a multiprocessor, in blocks of the size that it was launched with.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Registers for each thread.
    pub registers: u32,
    /// Bytes of each thread's stack, which holds spills and arrays with computed indices.
    pub stack_bytes: u32,
    /// The share of the multiprocessor's threads that its registers and shared memory leave room for.
    pub share: f64,
}
