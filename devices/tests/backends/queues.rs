//! Ordering, lifetimes and the memory limit.

use hetra_devices::{Backend, Device, DeviceError, Grid, HostBlock};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::{ADD, add, on_both_backends, open, with_double};

#[test]
fn the_limit_counts_exactly_the_bytes_alive() {
    on_both_backends(10_001, |device| {
        let mut queue = device.queue().unwrap();
        let full = Some(DeviceError::OutOfMemory { device: device.info().id });
        let (large, small) = (queue.alloc(9_000).unwrap(), queue.alloc(1_001).unwrap());
        assert!(queue.alloc(0).unwrap().is_empty());
        assert_eq!(queue.alloc(1).err(), full);
        assert_eq!(queue.alloc(usize::MAX).err(), full);

        let clone = large.clone();
        drop(large);
        assert_eq!(queue.alloc(1).err(), full);
        add(&mut queue, &clone, 1).unwrap();
        drop((clone, small));
        assert_eq!(device.live_bytes(), 0);
        assert_eq!(device.queue().unwrap().alloc(10_001).unwrap().len(), 10_001);
    });
}

#[test]
fn a_dropped_buffer_with_work_pending_is_not_given_to_another_queue() {
    on_both_backends(1 << 20, |device| {
        let [mut first, mut second] = [(); 2].map(|()| device.queue().unwrap());
        drop(first.alloc_filled(4096, 1).unwrap());
        let kept = second.alloc_filled(4096, 2).unwrap();
        second.finish().unwrap();
        first.finish().unwrap();
        assert_eq!(second.download_vec::<u8>(&kept).unwrap(), [2; 4096]);
    });
}

#[test]
fn scratch_is_reused_and_tables_are_uploaded_without_a_wait() {
    // Any wait would run the launch, and so lose the device.
    with_double(&[("CUDA_DOUBLE_LOST_AT_LAUNCH", "1"), ("CUDA_DOUBLE_FREE_BYTES", "4096")], || {
        let mut queue = open(Backend::Cuda, 4096).queue().unwrap();
        for _ in 0..100 {
            let scratch = queue.upload(&[7; 4096]).unwrap();
            add(&mut queue, &scratch, 1).unwrap();
        }
        assert!(matches!(queue.finish(), Err(DeviceError::Lost { .. })));
    });
}

#[test]
fn the_pool_holds_little_more_than_its_limit() {
    with_double(&[("CUDA_DOUBLE_FREE_BYTES", "3000000")], || {
        let mut queue = open(Backend::Cuda, 1_000_000).queue().unwrap();
        let mut neighbour = open(Backend::Cuda, u64::MAX).queue().unwrap();
        for bytes in (500_000..=1_000_000).step_by(50_000) {
            queue.alloc(bytes).unwrap();
        }
        neighbour.alloc(1_800_000).unwrap();
    });
}

#[test]
fn buffers_outlive_their_queue_and_device() {
    on_both_backends(1 << 20, |device| {
        let mut queue = device.queue().unwrap();
        let values = queue.upload_slice(&[1u32, 2]).unwrap();
        add(&mut queue, &values, 10).unwrap();
        drop(queue);
        let mut queue = device.queue().unwrap();
        assert_eq!(queue.download_vec::<u32>(&values).unwrap(), [11, 12]);
        add(&mut queue, &values, 10).unwrap();
        drop((device, queue, values));
    });
}

fn upload_from_changing_blocks(device: Device) {
    let mut queue = device.queue().unwrap();
    for bytes in [0, 100, 3 << 20, 3 << 20] {
        let mut block = HostBlock::new(bytes);
        assert!(block.iter().all(|&byte| byte == 0) && block.as_ptr().addr().is_multiple_of(64));
        let uploads = [1, 2, 3].map(|value| {
            block.fill(value);
            (value, queue.upload(&block[bytes / 3..]).unwrap())
        });
        drop(block);
        for (value, buffer) in uploads {
            assert!(queue.download_vec::<u8>(&buffer).unwrap() == vec![value; bytes - bytes / 3]);
        }
    }
}

#[test]
fn a_block_may_change_or_go_as_soon_as_it_is_uploaded() {
    on_both_backends(1 << 24, upload_from_changing_blocks);
}

#[test]
fn a_block_that_cannot_be_pinned_is_copied() {
    let upload = || upload_from_changing_blocks(open(Backend::Cuda, 1 << 24));
    with_double(&[("CUDA_DOUBLE_PINS", "0")], upload);
}

#[test]
fn only_first_uses_are_warm_ups() {
    on_both_backends(1 << 20, |device| {
        let mut queue = device.queue().unwrap();
        let values = queue.alloc_zeroed(64).unwrap();
        for first in [true, false] {
            add(&mut queue, &values, 1).unwrap();
            assert_eq!(queue.take_warm_up(), first);
        }
    });
}

#[test]
fn bad_requests_are_refused_and_leave_the_queue_usable() {
    on_both_backends(1 << 20, |device| {
        let mut queue = device.queue().unwrap();
        let mut stranger = Device::open(device.info(), 64).unwrap().queue().unwrap();
        let values = queue.alloc_zeroed(8).unwrap();
        let args = hetra_devices::args![&values, 0u32, 0u32];
        // SAFETY: with a length of 0 the kernel touches nothing.
        let mut launch = |kernel, grid| unsafe { queue.launch(&ADD, kernel, grid, args) };
        let outcomes = [
            launch("absent", Grid::blocks(1, 1)),
            launch("add_to_each", Grid::blocks(1, 1 << 20)),
            launch("add_to_each", Grid::blocks(1 << 20, 1).co_resident()),
            queue.download(&values, &mut [0; 9]),
            add(&mut stranger, &values, 1),
            stranger.download(&values, &mut [0; 8]),
        ];
        for error in outcomes.map(Result::unwrap_err) {
            assert!(matches!(error, DeviceError::Refused { .. }), "{error}");
            assert!(error.to_string().starts_with(&device.info().id.to_string()));
        }
        add(&mut queue, &values, 3).unwrap();
        assert_eq!(queue.download_vec::<u32>(&values).unwrap(), [3, 3]);
    });
}

/// Random transfers, launches and drops, checked against the same on the host.
fn exercise(device: &Device, seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut queue = device.queue().unwrap();
    let mut held = Vec::new();
    for _ in 0..200 {
        let chosen = random.random_range(0..held.len().max(1));
        match random.random_range(0..8) {
            step if held.is_empty() || (step < 4 && held.len() < 5) => {
                let len = [0, 5, 1000, 70_000, 300_000, 1_100_001][random.random_range(0..6)];
                let start: u32 = random.random_range(0..1 << 30);
                let values = Vec::from_iter(start..start + len);
                held.push((queue.upload_slice(&values).unwrap(), values));
            }
            0..3 => drop(held.swap_remove(chosen)),
            3 => held[chosen].0 = queue.duplicate(&held[chosen].0).unwrap(),
            4 | 5 if held[chosen].1.len() < 100_000 => {
                add(&mut queue, &held[chosen].0, 3).unwrap();
                held[chosen].1.iter_mut().for_each(|value| *value += 3);
            }
            _ => assert!(queue.download_vec::<u32>(&held[chosen].0).unwrap() == held[chosen].1),
        }
    }
}

#[test]
fn threads_that_share_a_pool_keep_their_own_data() {
    on_both_backends(3 * 6 * 4_400_004, |device| {
        std::thread::scope(|scope| {
            for seed in 0..3 {
                let device = &device;
                scope.spawn(move || exercise(device, seed));
            }
        });
        assert_eq!(device.live_bytes(), 0);
    });
}

#[test]
fn launches_are_listed_on_request_and_cuda_tells_their_occupancy() {
    on_both_backends(1 << 20, |device| {
        let mut queue = device.queue().unwrap();
        let values = queue.alloc_zeroed(16).unwrap();
        add(&mut queue, &values, 1).unwrap();
        queue.list_launches();
        (0..2).for_each(|_| add(&mut queue, &values, 1).unwrap());
        let [first, second] = &queue.take_launches().unwrap()[..] else { panic!() };
        assert_eq!((first.kernel, first), ("add_to_each", second));
        // The double has room for 17 blocks among 2,048 threads.
        let expected = (device.info().id.backend == Backend::Cuda).then_some((24, 0, 17.0 / 32.0));
        assert_eq!(first.occupancy.map(|it| (it.registers, it.stack_bytes, it.share)), expected);
        add(&mut queue, &values, 1).unwrap();
        assert_eq!(queue.take_launches().unwrap(), []);
    });
}
