//! Advice to the allocator on the host's large blocks.

/// Has the C allocator give each freed block of 4 MiB or more back to the system. Call it at the
/// start of a program whose memory limit matters: it affects the whole process.
///
/// By default glibc learns to keep blocks of up to 32 MiB in each thread's heap, where they stay
/// resident. Smaller ones, such as a tile's saved findings, are worth reusing.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;

        const M_TRIM_THRESHOLD: c_int = -1;
        const M_MMAP_THRESHOLD: c_int = -3;
        // SAFETY: this is its signature in malloc.h. It takes no pointer, and locks the heap.
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        mallopt(M_MMAP_THRESHOLD, 4 << 20);
        mallopt(M_TRIM_THRESHOLD, 8 << 20);
    }
}
