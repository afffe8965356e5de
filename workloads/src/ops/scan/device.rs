//! The scan on a device: one pass where blocks may wait for each other, and two elsewhere.

use hetra::devices::{Backend, DeviceBuffer, DeviceError, Grid, Program, Queue, args};

use super::{Scan, Summand};

const VECTORS: &str = include_str!("vectors.cl");
const TWO_PASS: &str = include_str!("two_pass.cl");
const SINGLE_PASS: &str = include_str!("single_pass.cu");

macro_rules! programs {
    ($($name:ident: $type:ty),*) => {
        $(pub(super) static $name: Program = Program::new(
            concat!("scan_", stringify!($type)),
            &[concat!("typedef ", stringify!($type), " T;"), VECTORS, TWO_PASS, SINGLE_PASS],
        );)*

        #[cfg(test)]
        pub(crate) static PROGRAMS: &[&Program] = &[$(&$name),*];
    };
}

programs!(U32: u32, U64: u64, F32: f32, F64: f64);

/// What a thread holds at a time in either method: `HELD` vectors of 16 bytes.
const THREAD_BYTES: usize = 64;
const SINGLE_PASS_THREADS: usize = 512;
const TWO_PASS_THREADS: usize = 256;

/// Writes the prefix sums of `input` to `output`, which may be the same buffer, without waiting.
///
/// Returns a buffer that will hold one `T`, the sum of all. Scratch takes at most 16 bytes and a
/// 1,000th of the input's.
///
/// # Panics
///
/// If the buffers differ in length, or that is not a whole number of values.
pub fn scan_on_device<T: Summand>(
    queue: &mut Queue,
    kind: Scan,
    input: &DeviceBuffer,
    output: &DeviceBuffer,
) -> Result<DeviceBuffer, DeviceError> {
    assert!(input.len() == output.len() && input.len().is_multiple_of(size_of::<T>()));
    if input.is_empty() {
        return queue.alloc_zeroed(size_of::<T>());
    }
    let total = queue.alloc(size_of::<T>())?;
    let len = (input.len() / size_of::<T>()) as u64;
    let inclusive = u32::from(kind == Scan::Inclusive);

    let resident = match queue.info().id.backend {
        Backend::Cuda => queue.resident_blocks(T::PROGRAM, "single_pass", SINGLE_PASS_THREADS)?,
        Backend::OpenCl => 0,
    };
    if resident > 0 {
        let chunks = input.len().div_ceil(SINGLE_PASS_THREADS * THREAD_BYTES);
        let mailboxes = queue.alloc_zeroed(chunks * 2 * size_of::<T>())?;
        // A block hears from each of the others through a thread of its own.
        let blocks = chunks.min(resident).min(SINGLE_PASS_THREADS);
        let grid = Grid::blocks(blocks, SINGLE_PASS_THREADS).co_resident();
        let args = args![input, output, len, inclusive, &total, &mailboxes];
        // SAFETY: both buffers hold `len` values, and there is a mailbox for each chunk.
        unsafe { queue.launch(T::PROGRAM, "single_pass", grid, args)? };
    } else {
        let chunks = input.len().div_ceil(TWO_PASS_THREADS * THREAD_BYTES);
        let span = chunks.div_ceil(4 * queue.info().compute_units as usize);
        let blocks = chunks.div_ceil(span);
        let sums = queue.alloc(blocks * size_of::<T>())?;
        // No block needs the sum of the last span.
        let [first, second] = [blocks - 1, blocks].map(|n| Grid::blocks(n, TWO_PASS_THREADS));
        let args = args![input, output, len, inclusive, &total, &sums, span as u64];
        // SAFETY: both buffers hold `len` values, and there is a sum for each block.
        unsafe {
            queue.launch(T::PROGRAM, "sum_spans", first, args![input, len, &sums, span as u64])?;
            queue.launch(T::PROGRAM, "scan_spans", second, args)?;
        }
    }
    Ok(total)
}
