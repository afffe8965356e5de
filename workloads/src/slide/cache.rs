//! Assembles windows from small chunks, keeping those that a neighbouring window will want.
//!
//! Windows overlap by their halos and cut through chunks. Without a cache, windows of 2304 pixels
//! placed every 2048 would decode 100 tiles of 256 pixels for every 64 that they own.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Cause;
use super::chunks::{Chunks, Grid, intersection};
use super::samples::Pixel;
use crate::image::{Dimensions, Image, Rect};

/// Unless the cache is [widened](Cache::widen).
const CAPACITY_BYTES: usize = 50 << 20;

/// Charged for each entry beside its pixels, which matters when chunks are tiny.
const ENTRY_BYTES: usize = 256;

/// Beyond this, a window would decode too much that it does not need.
pub(super) const LONGEST_CHUNK_SIDE: usize = 1024;

/// How far into a window its neighbours are expected to reach.
const SHARED_MARGIN: usize = 256;

/// A chunk's pixels, or none if it is absent. Of the threads that want it, one decodes it.
type Slot<P> = Arc<OnceLock<Result<Option<Image<P>>, Cause>>>;

pub(super) struct Cache<P: Pixel> {
    chunks: Box<dyn Chunks>,
    grid: Grid,
    kept: Mutex<Kept<Slot<P>>>,
}

impl<P: Pixel> Cache<P> {
    /// Whether reading this way takes time in proportion to the pixels read.
    pub(super) fn suits(grid: Grid) -> bool {
        Self::holds_all(grid) || grid.chunk.width.max(grid.chunk.height) <= LONGEST_CHUNK_SIDE
    }

    pub(super) fn new(chunks: Box<dyn Chunks>) -> Self {
        let grid = chunks.grid();
        let kept =
            Kept { most_entries: CAPACITY_BYTES / Self::entry_bytes(grid), ..Kept::default() };
        Self { chunks, grid, kept: Mutex::new(kept) }
    }

    pub(super) fn capacity(&self) -> usize {
        self.kept.lock().most_entries.min(self.grid.count()) * Self::entry_bytes(self.grid)
    }

    pub(super) fn widen(&self, bytes: usize) {
        self.kept.lock().most_entries += bytes / Self::entry_bytes(self.grid);
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        let outside_cache =
            if Self::holds_all(self.grid) { 0 } else { Self::entry_bytes(self.grid) };
        self.chunks.scratch_bytes() + outside_cache
    }

    pub(super) fn read(&self, window: Rect) -> Result<Image<P>, Cause> {
        let mut image = Image::for_overwrite(window.dimensions());
        // Passing over the chunks that others are decoding lets threads share a strip's work
        // instead of taking turns.
        let mut in_progress = Vec::new();
        for index in self.grid.covering(window) {
            let readers = self.expected_readers(self.grid.rect(index), window);
            let (slot, is_new) = self.kept.lock().take(index, readers);
            if is_new || slot.get().is_some() {
                self.copy(index, &slot, &mut image, window)?;
            } else {
                in_progress.push((index, slot));
            }
        }
        for (index, slot) in in_progress {
            self.copy(index, &slot, &mut image, window)?;
        }
        Ok(image)
    }

    /// Fills the part of a window's image that a chunk covers.
    fn copy(
        &self,
        index: usize,
        slot: &Slot<P>,
        image: &mut Image<P>,
        window: Rect,
    ) -> Result<(), Cause> {
        let chunk = slot.get_or_init(|| self.decode(index)).as_ref();
        let chunk = chunk.map_err(|cause| self.grid.locate(index, cause.clone()))?;
        let rect = self.grid.rect(index);
        let shared = intersection(rect, window);
        for y in shared.y..shared.bottom() {
            let row = &mut image.row_mut(y - window.y)[shared.x - window.x..][..shared.width];
            match chunk {
                Some(chunk) => {
                    row.copy_from_slice(
                        &chunk.row(y - rect.y)[shared.x - rect.x..][..shared.width],
                    );
                }
                None => row.fill(P::ABSENT),
            }
        }
        Ok(())
    }

    fn decode(&self, index: usize) -> Result<Option<Image<P>>, Cause> {
        let Some(mut rows) = self.chunks.rows(index)? else { return Ok(None) };
        let mut chunk =
            Image::for_overwrite(Dimensions::new(rows.width(), self.grid.rect(index).height));
        P::read(&mut rows, chunk.pixels_mut())?;
        rows.finish()?;
        Ok(Some(chunk))
    }

    /// How many windows, this one included, will probably read the chunk at `rect`.
    fn expected_readers(&self, rect: Rect, window: Rect) -> usize {
        if Self::holds_all(self.grid) {
            return usize::MAX;
        }
        let along = |chunk: Range<usize>, window: Range<usize>, side: usize| {
            let before = window.start > 0 && chunk.start < window.start + SHARED_MARGIN;
            let after = window.end < side && chunk.end + SHARED_MARGIN > window.end;
            1 + usize::from(before) + usize::from(after)
        };
        along(rect.x..rect.right(), window.x..window.right(), self.grid.image.width)
            * along(rect.y..rect.bottom(), window.y..window.bottom(), self.grid.image.height)
    }

    fn entry_bytes(grid: Grid) -> usize {
        grid.chunk.area() * size_of::<P>() + ENTRY_BYTES
    }

    fn holds_all(grid: Grid) -> bool {
        grid.count() <= CAPACITY_BYTES / Self::entry_bytes(grid)
    }
}

/// Chunks that wait for more readers. One leaves after its last, or when it is the oldest of too
/// many.
#[derive(Default)]
struct Kept<S> {
    entries: HashMap<usize, Entry<S>>,
    index_by_arrival: BTreeMap<u64, usize>,
    arrivals: u64,
    most_entries: usize,
}

struct Entry<S> {
    slot: S,
    arrival: u64,
    readers_left: usize,
}

impl<S: Clone + Default> Kept<S> {
    /// The chunk's slot, and whether it is new. A new one is kept for the rest of its `readers`.
    fn take(&mut self, index: usize, readers: usize) -> (S, bool) {
        if let Some(entry) = self.entries.get_mut(&index) {
            let slot = entry.slot.clone();
            entry.readers_left -= 1;
            if entry.readers_left == 0 {
                self.index_by_arrival.remove(&entry.arrival);
                self.entries.remove(&index);
            }
            return (slot, false);
        }
        let slot = S::default();
        if readers > 1 {
            if self.entries.len() == self.most_entries
                && let Some((_, oldest)) = self.index_by_arrival.pop_first()
            {
                self.entries.remove(&oldest);
            }
            self.arrivals += 1;
            let entry =
                Entry { slot: slot.clone(), arrival: self.arrivals, readers_left: readers - 1 };
            self.index_by_arrival.insert(entry.arrival, index);
            self.entries.insert(index, entry);
        }
        (slot, true)
    }
}
