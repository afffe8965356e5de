//! Timing the host's cores.

use std::convert::Infallible;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use fearless_simd_macros::simd;
use hetra::{Buffer, Operation, Peaks, Runtime};

use super::{ATOMIC_WORDS, CalibrationError, HOST_BYTES, seconds_each};

/// Independent sums: more than two units with a latency of five cycles need, and few enough for
/// sixteen registers.
const CHAINS: usize = 12;

/// One core's peaks, and the rate at which all the runtime's workers copy together.
pub(super) fn measure(runtime: &Runtime) -> Result<(Peaks, f64), CalibrationError> {
    let words = HOST_BYTES.min(runtime.memory() as usize / 2).div_ceil(4).max(1);
    let (from, to) = (&*filled(words), &mut *filled(words));
    let mut copy_bytes_per_s = |threads: usize| {
        let share = words.div_ceil(threads);
        let copies = rate(|copies| {
            std::thread::scope(|scope| {
                for (from, to) in from.chunks(share).zip(to.chunks_mut(share)) {
                    scope.spawn(move || {
                        (0..copies).for_each(|_| black_box(&mut *to).copy_from_slice(from))
                    });
                }
            });
        });
        copies * 8.0 * words as f64
    };

    let table: Vec<_> = (0..ATOMIC_WORDS).map(|_| AtomicU32::new(0)).collect();
    let mut places = Places(0);
    let reads = rate(|reads| {
        black_box((0..reads).fold(0, |sum, _| sum ^ from[places.below(words)]));
    });
    let peaks = Peaks {
        copy_bytes_per_s: copy_bytes_per_s(1),
        random_bytes_per_s: 4.0 * reads,
        atomics_per_s: rate(|additions| {
            (0..additions).for_each(|_| {
                _ = table[places.below(ATOMIC_WORDS)].fetch_add(1, Ordering::Relaxed)
            });
        }),
        peak_flops: dispatch!(Level::new(), simd => flops(simd)),
        launch_s: empty_task_seconds()?,
        next_launch_s: 0.0,
    };
    Ok((peaks, copy_bytes_per_s(runtime.cpu_workers())))
}

/// Pages that were never written would all be one page of zeros.
fn filled(words: usize) -> Buffer<u32> {
    let mut buffer = Buffer::for_overwrite(words);
    buffer.fill(1);
    buffer
}

/// Scattered indices that cost far less than reading from them, and do not wait for the reads.
struct Places(u32);

impl Places {
    #[inline(always)]
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B1);
        let bits = (self.0 ^ (self.0 >> 15)).wrapping_mul(0x85EB_CA6B);
        ((u64::from(bits) * count as u64) >> 32) as usize
    }
}

fn flops<S: Simd>(simd: S) -> f64 {
    rate(|steps| multiply_add(simd, steps)) * (2 * CHAINS * S::f32s::LEN) as f64
}

#[simd]
fn multiply_add<S: Simd>(simd: S, steps: u64) {
    let [factor, term] = black_box([S::f32s::splat(simd, 0.5), S::f32s::splat(simd, 1.0)]);
    let mut values = black_box([term; CHAINS]);
    for _ in 0..steps {
        for value in &mut values {
            *value = value.mul_add(factor, term);
        }
    }
    black_box(values);
}

fn empty_task_seconds() -> Result<f64, CalibrationError> {
    let one_core = "cpu:1".parse().expect("that is a list of devices");
    let runtime = Runtime::builder().devices(one_core).build()?;
    let nothing = Operation::new("nothing", || ());
    Ok(seconds_each(|tasks| {
        (0..tasks).for_each(|_| drop(runtime.submit(&nothing, ())));
        runtime.wait_until_idle()
    })?)
}

fn rate(mut repeat: impl FnMut(u64)) -> f64 {
    let Ok(seconds) = seconds_each(|times| {
        repeat(times);
        Ok::<_, Infallible>(())
    });
    seconds.recip()
}
