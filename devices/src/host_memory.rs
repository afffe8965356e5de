//! Advice to the allocator and the kernel on the host's large blocks.

use std::mem::MaybeUninit;

/// Asks for fresh memory to be backed by huge pages, so that filling it takes a page fault for
/// every 2 MiB in place of every 4 KiB. If the system declines, nothing changes.
pub fn prefer_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let before = start.align_offset(HUGE_PAGE);
    let bytes = size_of_val(memory).saturating_sub(before) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        let advice = rustix::mm::Advice::LinuxHugepage;
        // SAFETY: the range lies inside `memory`, and this advice leaves its contents as they are.
        let _ = unsafe { rustix::mm::madvise(start.add(before).cast(), bytes, advice) };
    }
}

/// Has the C allocator give each freed block of 1 MiB or more back to the system. Call it at the
/// start of a program whose memory limit matters: it affects the whole process.
///
/// By default glibc learns to keep blocks of up to 32 MiB in each thread's heap, where those that
/// the runtime's pool has let go stay resident.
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
        mallopt(M_MMAP_THRESHOLD, 1 << 20);
        mallopt(M_TRIM_THRESHOLD, 8 << 20);
    }
}
