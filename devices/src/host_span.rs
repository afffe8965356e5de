//! Parts of a [`HostBlock`] that have different owners.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use crate::HostBlock;

/// Sole use of some bytes of a block, which lives as long as any of its spans.
pub struct HostSpan {
    bytes: NonNull<[u8]>,
    /// Never read or written through, and with its length beside it for that reason.
    block: Arc<(HostBlock, usize)>,
}

// SAFETY: no two spans overlap, so each owns its bytes as a `Box<[u8]>` does.
unsafe impl Send for HostSpan {}
// SAFETY: as above.
unsafe impl Sync for HostSpan {}

impl From<HostBlock> for HostSpan {
    fn from(mut block: HostBlock) -> Self {
        let bytes = NonNull::from(&mut *block);
        Self { bytes, block: Arc::new((block, bytes.len())) }
    }
}

impl HostSpan {
    /// Takes the first `length` bytes away, as a span of their own.
    ///
    /// # Panics
    ///
    /// If there are fewer.
    pub fn split_to(&mut self, length: usize) -> Self {
        let rest = self.bytes.len().checked_sub(length).expect("the span is too short");
        let start = self.bytes.cast();
        // SAFETY: the offset lies within the span, or at its end.
        self.bytes = NonNull::slice_from_raw_parts(unsafe { start.add(length) }, rest);
        Self { bytes: NonNull::slice_from_raw_parts(start, length), block: self.block.clone() }
    }

    /// Adds the span that follows this one in the same block, and returns any other.
    pub fn try_join(&mut self, next: Self) -> Result<(), Self> {
        let follows = self.as_ptr_range().end == next.as_ptr();
        if !follows || !Arc::ptr_eq(&self.block, &next.block) {
            return Err(next);
        }
        self.bytes = NonNull::slice_from_raw_parts(self.bytes.cast(), self.len() + next.len());
        Ok(())
    }

    /// Whether it is all of its block.
    pub fn is_whole(&self) -> bool {
        self.len() == self.block.1
    }
}

impl Deref for HostSpan {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the block is alive, and no other span has these bytes.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for HostSpan {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.bytes.as_mut() }
    }
}
