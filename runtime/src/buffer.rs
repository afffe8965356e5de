//! Host memory that is reused instead of being returned to the system.
//!
//! The allocator hands blocks of a tile's size back to the kernel, so each new one costs a page
//! fault for every 4 KiB, which is more than most image operations take.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;
use hetra_devices::HostBlock;
use parking_lot::Mutex;

/// Below this the allocator keeps freed blocks itself.
const SMALLEST_POOLED_BYTES: usize = 32 << 10;

fn new_block(bytes: usize) -> HostBlock {
    let mut block = HostBlock::new(bytes);
    if cfg!(debug_assertions) {
        // Tests then see at once if an operation relies on fresh memory being zero.
        block.fill(0xA5);
    }
    block
}

/// A fixed-length array of plain values, aligned to 64 bytes.
///
/// Inside a task it comes from the runtime's pool, and returns there when dropped. Elsewhere it is
/// an ordinary allocation.
pub struct Buffer<T> {
    block: HostBlock,
    len: usize,
    pool: Option<Arc<Pool>>,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// A buffer for the caller to fill: it holds whatever its last user left.
    pub fn for_overwrite(len: usize) -> Self {
        let bytes = len.checked_mul(size_of::<T>()).expect("buffer too large");
        let pool = (bytes >= SMALLEST_POOLED_BYTES)
            .then(|| CURRENT_POOL.with_borrow(Clone::clone))
            .flatten();
        let reused = pool.as_ref().and_then(|pool| pool.take(bytes));
        Self { block: reused.unwrap_or_else(|| new_block(bytes)), len, pool, element: PhantomData }
    }

    /// A buffer of zeros.
    pub fn zeroed(len: usize) -> Self {
        let mut buffer = Self::for_overwrite(len);
        bytemuck::fill_zeroes(&mut buffer);
        buffer
    }

    /// Keeps only the first `len` elements.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The same bytes as another type, without a copy. A last, partial element is dropped.
    pub fn cast<U: Pod>(mut self) -> Buffer<U> {
        Buffer {
            block: std::mem::take(&mut self.block),
            len: self.len * size_of::<T>() / size_of::<U>(),
            pool: self.pool.take(),
            element: PhantomData,
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.block[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.block[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> From<&[T]> for Buffer<T> {
    fn from(values: &[T]) -> Self {
        let mut buffer = Self::for_overwrite(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl<T: Pod> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::from(Vec::from_iter(values).as_slice())
    }
}

impl<T: Pod> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl<T: Pod + PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.put(std::mem::take(&mut self.block));
        }
    }
}

thread_local! {
    static CURRENT_POOL: RefCell<Option<Arc<Pool>>> = const { RefCell::new(None) };
}

/// Blocks for reuse. With those in use they take at most half as much again as was ever in use.
#[derive(Default)]
pub(crate) struct Pool {
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    /// The most recently used last.
    idle: VecDeque<HostBlock>,
    idle_bytes: usize,
    lent_bytes: usize,
    most_lent_bytes: usize,
}

impl Stock {
    fn remove(&mut self, position: usize) -> Option<HostBlock> {
        self.idle.remove(position).inspect(|block| self.idle_bytes -= block.len())
    }
}

impl Pool {
    /// Bounds the search in `take`.
    const MOST_IDLE_BLOCKS: usize = 1024;

    /// Makes this the pool of buffers created on the calling thread.
    pub(crate) fn enter(self: Arc<Self>) {
        CURRENT_POOL.set(Some(self));
    }

    /// The warmest block that holds `bytes` and wastes at most half as much again. If there is
    /// none, the caller allocates exactly `bytes`, and the coldest blocks make way for that.
    fn take(&self, bytes: usize) -> Option<HostBlock> {
        // Declared first, so that they are freed after the lock is released.
        let mut coldest = Vec::new();
        let mut stock = self.stock.lock();
        let fits = |block: &HostBlock| (bytes..=bytes + bytes / 2).contains(&block.len());
        let found = stock.idle.iter().rposition(fits).and_then(|position| stock.remove(position));
        stock.lent_bytes += found.as_ref().map_or(bytes, |block| block.len());
        stock.most_lent_bytes = stock.most_lent_bytes.max(stock.lent_bytes);
        while stock.lent_bytes + stock.idle_bytes
            > stock.most_lent_bytes + stock.most_lent_bytes / 2
        {
            coldest.extend(stock.remove(0));
        }
        found
    }

    fn put(&self, block: HostBlock) {
        let mut stock = self.stock.lock();
        stock.lent_bytes -= block.len();
        stock.idle_bytes += block.len();
        stock.idle.push_back(block);
        let surplus = (stock.idle.len() > Self::MOST_IDLE_BLOCKS).then(|| stock.remove(0));
        drop((stock, surplus));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_reuses_a_block_that_fits_and_frees_the_coldest_as_it_grows() {
        let pool = Arc::new(Pool::default());
        pool.clone().enter();
        let address = Buffer::<u8>::zeroed(100_000).as_ptr().addr();
        let reused = Buffer::<u32>::zeroed(20_000);
        assert_eq!((reused.as_ptr().addr(), address % 64), (address, 0));
        assert!(reused.iter().all(|&value| value == 0));

        drop(reused);
        for (bytes, idle_blocks) in [(220_000, 1), (400_000, 0)] {
            let _larger = Buffer::<u8>::for_overwrite(bytes);
            assert_eq!(pool.stock.lock().idle.len(), idle_blocks);
        }
    }
}
