//! Transfers through pinned host memory.
//!
//! The memory has two halves, so that the host fills or empties one while the device works on the
//! other. Uploads are packed into a half one after another, and wait only to start on the next.

use std::sync::Arc;

use crate::driver::{Command, Resource};
use crate::error::Result;
use crate::stream::{Fence, Stream};

/// Long enough to hide the cost of a driver call, short enough for an image to take several.
const HALF_BYTES: usize = 2 << 20;

pub(crate) struct Staging {
    stream: Arc<Stream>,
    pinned: Resource,
    /// The half that uploads are filling, and how much of it they have used.
    half: usize,
    used: usize,
    /// The end of the uploads from the other half.
    other_half_read: Option<Fence>,
}

impl Staging {
    pub(crate) fn new(stream: Arc<Stream>) -> Result<Self> {
        let pinned = stream.driver.pinned_memory(2 * HALF_BYTES)?;
        Ok(Self { stream, pinned, half: 0, used: 0, other_half_read: None })
    }

    /// # Safety
    ///
    /// `to` holds at least as many bytes, and lives until the stream has written them.
    pub(crate) unsafe fn upload(&mut self, bytes: &[u8], to: &Resource) -> Result<()> {
        for (index, chunk) in bytes.chunks(HALF_BYTES).enumerate() {
            let from = self.reserve(chunk.len())?;
            let write = Command::Write { from, to, offset: index * HALF_BYTES, bytes: chunk.len() };
            // SAFETY: no pending work uses the reserved bytes, nor will any before they are read.
            unsafe {
                from.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                self.stream.submit(write)?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `from` holds at least as many bytes, and lives until the stream has read them.
    pub(crate) unsafe fn download(&mut self, from: &Resource, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: passed on to the caller.
        let outcome = unsafe { self.read_chunks(from, bytes) };
        // A failure may have left reads pending, which would land on the next upload.
        outcome.and(self.stream.finish())
    }

    /// # Safety
    ///
    /// As for [`download`](Self::download).
    unsafe fn read_chunks(&self, from: &Resource, bytes: &mut [u8]) -> Result<()> {
        let total = bytes.len();
        let request = |index: usize| {
            let offset = index * HALF_BYTES;
            let to = self.start_of(index % 2);
            let read = Command::Read { from, offset, to, bytes: HALF_BYTES.min(total - offset) };
            // SAFETY: the host is done with this half, and the stream orders earlier uploads first.
            unsafe { self.stream.submit(read)? };
            self.stream.fence()
        };
        let mut arrival = request(0)?;
        for (index, chunk) in bytes.chunks_mut(HALF_BYTES).enumerate() {
            let next =
                ((index + 1) * HALF_BYTES < total).then(|| request(index + 1)).transpose()?;
            self.stream.wait(&arrival)?;
            // SAFETY: the chunk has arrived, and the only pending read is into the other half.
            unsafe { self.start_of(index % 2).copy_to(chunk.as_mut_ptr(), chunk.len()) };
            arrival = next.unwrap_or(arrival);
        }
        Ok(())
    }

    fn reserve(&mut self, bytes: usize) -> Result<*mut u8> {
        if self.stream.has_finished(self.stream.submitted()) {
            self.used = 0;
            self.other_half_read = None;
        } else if self.used + bytes > HALF_BYTES {
            let this_half_read = self.stream.fence()?;
            if let Some(fence) = &self.other_half_read {
                self.stream.wait(fence)?;
            }
            self.other_half_read = Some(this_half_read);
            self.half ^= 1;
            self.used = 0;
        }
        let start = self.start_of(self.half).wrapping_add(self.used);
        self.used = (self.used + bytes).next_multiple_of(64);
        Ok(start)
    }

    fn start_of(&self, half: usize) -> *mut u8 {
        self.pinned.pointer::<u8>().wrapping_add(half * HALF_BYTES)
    }
}
