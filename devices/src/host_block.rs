//! Host memory for large values, which a device can learn to read without the host's help.
//!
//! Copying a tile into pinned memory takes a core longer than a GPU takes to analyse it. So a block
//! that is uploaded again, as those of a pool are, is pinned where it lies. An upload is given only
//! bytes, so it finds their block by its address.

use std::alloc::{Layout, alloc_zeroed, dealloc, handle_alloc_error};
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

use crate::driver::{Driver, Resource};

const CACHE_LINE: usize = 64;

/// A block of this size has pages of its own, which go back to the system with it.
const LARGE_BYTES: usize = 1 << 20;

/// The large blocks that are alive, by address.
static LARGE_BLOCKS: Mutex<BTreeMap<usize, Arc<Pages>>> = Mutex::new(BTreeMap::new());

struct Pages {
    bytes: usize,
    was_uploaded: AtomicBool,
    /// Empty if the driver declined.
    pin: OnceLock<Option<Resource>>,
}

/// Bytes that start as zeros and are aligned to a cache line.
pub struct HostBlock {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for HostBlock {}
// SAFETY: as above.
unsafe impl Sync for HostBlock {}

impl HostBlock {
    /// A block of `bytes` zeros.
    pub fn new(bytes: usize) -> Self {
        let layout = Layout::from_size_align(bytes, CACHE_LINE).expect("block too large");
        let start = match bytes {
            0 => Some(layout.dangling_ptr()),
            // SAFETY: the size is not zero.
            1..LARGE_BYTES => NonNull::new(unsafe { alloc_zeroed(layout) }),
            LARGE_BYTES.. => map_pages(bytes),
        };
        Self { start: start.unwrap_or_else(|| handle_alloc_error(layout)), layout }
    }
}

fn map_pages(bytes: usize) -> Option<NonNull<u8>> {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the system chooses the address, and the advice leaves the contents as they are.
    let start = unsafe {
        let start = mmap_anonymous(std::ptr::null_mut(), bytes, access, MapFlags::PRIVATE).ok()?;
        // A page fault for every 2 MiB in place of every 4 KiB, unless the system declines.
        let _ = madvise(start, bytes, Advice::LinuxHugepage);
        start
    };
    let pages = Pages { bytes, was_uploaded: AtomicBool::new(false), pin: OnceLock::new() };
    LARGE_BLOCKS.lock().insert(start.addr(), Arc::new(pages));
    NonNull::new(start.cast())
}

/// Counts an upload of `bytes`, and tells whether the driver can read them where they are.
pub(crate) fn pin_for_upload(bytes: &[u8], driver: &dyn Driver) -> bool {
    if bytes.len() < LARGE_BYTES || !driver.pins_in_place() {
        return false;
    }
    let address = bytes.as_ptr().addr();
    let blocks = LARGE_BLOCKS.lock();
    let nearest = blocks.range(..=address).next_back();
    let holder = nearest.filter(|&(start, pages)| address < start + pages.bytes);
    let holder = holder.map(|(&start, pages)| (start, pages.clone()));
    drop(blocks);
    holder.is_some_and(|(start, pages)| {
        // SAFETY: the borrow of `bytes` keeps their block, which drops the pin before its pages.
        let pin = || unsafe { driver.pin_in_place(start, pages.bytes) };
        // Pinning costs more than one copy.
        pages.was_uploaded.swap(true, Relaxed) && pages.pin.get_or_init(pin).is_some()
    })
}

impl Default for HostBlock {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Deref for HostBlock {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are ours, and were zeroed.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.layout.size()) }
    }
}

impl DerefMut for HostBlock {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above, and an upload that reads them in place waits until it has.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.layout.size()) }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        match self.layout.size() {
            0 => {}
            // SAFETY: it came from the allocator with this layout.
            1..LARGE_BYTES => unsafe { dealloc(self.start.as_ptr(), self.layout) },
            bytes => {
                let pages = LARGE_BLOCKS.lock().remove(&self.start.addr().get());
                drop(pages);
                // SAFETY: it is the whole mapping, which nothing borrows or pins any more.
                let _ = unsafe { munmap(self.start.as_ptr().cast(), bytes) };
            }
        }
    }
}
