//! Timing an accelerator and its link.

use hetra::devices::{Device, DeviceError, DeviceKind, Grid, Program, Queue, args};
use hetra::{Accelerator, Buffer, Peaks};

use super::{ATOMIC_WORDS, HOST_BYTES, LinkSpeeds, seconds_each};

static PROGRAM: Program = Program::new("calibrate", &[include_str!("kernels.cl")]);

/// Each of the two buffers on a card: some twenty times its cache.
const CARD_BYTES: usize = 1 << 30;
/// About a colour tile.
const LINK_BYTES: usize = 16 << 20;
const THREADS: usize = 256;
/// Enough that a launch takes far longer than starting it does.
const BLOCKS_PER_UNIT: usize = 256;

/// What a thread of each kernel does.
const BYTES_COPIED: usize = 4 * 16;
const ACCESSES: usize = 8;
const FLOPS: usize = 2 * 8 * 128;

type Result<T> = std::result::Result<T, DeviceError>;

pub(super) fn measure(accelerator: &Accelerator) -> Result<(Peaks, LinkSpeeds)> {
    let Accelerator { info, memory, .. } = accelerator;
    let queue = &mut Device::open(info, *memory)?.queue()?;
    let wanted = if info.kind == DeviceKind::Cpu { HOST_BYTES } else { CARD_BYTES };
    // OpenCL need not allow one buffer more than a quarter of the memory.
    let copy_blocks = (wanted.min(*memory as usize / 4) / (THREADS * BYTES_COPIED)).max(1);
    let bytes = copy_blocks * THREADS * BYTES_COPIED;
    let link = measure_link(queue, bytes.min(LINK_BYTES))?;

    let (from, to) = (queue.alloc_zeroed(bytes)?, queue.alloc_zeroed(bytes)?);
    let blocks = info.compute_units.max(1) as usize * BLOCKS_PER_UNIT;
    let (grid, threads) = (Grid::blocks(blocks, THREADS), blocks * THREADS);
    let (words, accesses) = (bytes / 4, threads * ACCESSES);
    let mut seed = 0_u32;
    let mut at_random = |queue: &mut Queue, kernel, words: usize| {
        seed = seed.wrapping_add(accesses as u32);
        // SAFETY: the kernel touches only the first `words` words, which the buffer has.
        unsafe { queue.launch(&PROGRAM, kernel, grid, args![&from, words as u32, seed]) }
    };
    let copy = in_a_row(queue, |queue| {
        let grid = Grid::blocks(copy_blocks, THREADS);
        // SAFETY: the grid covers exactly the bytes of each buffer.
        unsafe { queue.launch(&PROGRAM, "copy", grid, args![&from, &to]) }
    })?;
    // On a CPU, only the driver has stores that bypass the cache.
    let copy = copy.min(in_a_row(queue, |queue| queue.copy(&from, &to))?);
    let gather = in_a_row(queue, |queue| at_random(queue, "gather", words))?;
    let tally = in_a_row(queue, |queue| at_random(queue, "tally", words.min(ATOMIC_WORDS)))?;
    let multiply_add = in_a_row(queue, |queue| {
        // SAFETY: it writes at most the buffer's first word.
        unsafe { queue.launch(&PROGRAM, "multiply_add", grid, args![&to, 0.5_f32, 1_f32]) }
    })?;
    // SAFETY: it takes no argument and touches no memory.
    let nothing =
        |queue: &mut Queue| unsafe { queue.launch(&PROGRAM, "nothing", Grid::blocks(1, 1), &[]) };
    let peaks = Peaks {
        copy_bytes_per_s: 2.0 * bytes as f64 / copy,
        random_bytes_per_s: 4.0 * accesses as f64 / gather,
        atomics_per_s: accesses as f64 / tally,
        peak_flops: (threads * FLOPS) as f64 / multiply_add,
        launch_s: one_by_one(queue, nothing)?,
        next_launch_s: in_a_row(queue, nothing)?,
    };
    Ok((peaks, link))
}

/// The host's end is a buffer that is used again and again, as those of tasks are.
fn measure_link(queue: &mut Queue, bytes: usize) -> Result<LinkSpeeds> {
    let mut host = Buffer::from(&*vec![1; bytes]);
    let buffer = queue.upload(&host)?;
    Ok(LinkSpeeds {
        upload_bytes_per_s: bytes as f64
            / one_by_one(queue, |queue| queue.upload(&host).map(drop))?,
        download_bytes_per_s: bytes as f64
            / one_by_one(queue, |queue| queue.download(&buffer, &mut host))?,
        link_latency_s: one_by_one(queue, |queue| queue.upload(&[0; 4]).map(drop))?,
    })
}

/// The seconds that a call adds to a busy queue.
fn in_a_row(queue: &mut Queue, mut call: impl FnMut(&mut Queue) -> Result<()>) -> Result<f64> {
    seconds_each(|calls| (0..calls).try_for_each(|_| call(queue)).and_then(|()| queue.finish()))
}

/// The seconds from a call on an idle queue to the end of its work.
fn one_by_one(queue: &mut Queue, mut call: impl FnMut(&mut Queue) -> Result<()>) -> Result<f64> {
    in_a_row(queue, |queue| call(queue).and_then(|()| queue.finish()))
}
