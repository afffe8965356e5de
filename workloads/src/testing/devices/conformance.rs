//! The kernel language and the queue mean the same on every back end.

use hetra::devices::{DeviceError, Grid, Program, args};
use hetra::{Buffer, OnDevice};
use rand::RngExt;

use crate::testing::{each_queue, seeded, small_inputs_only};

pub(super) static LANGUAGE: Program = Program::new("language", &[include_str!("language.cl")]);

#[test]
fn bit_functions_match_rust() {
    let mut random = seeded(1);
    let mut words = vec![0, u64::MAX, 1 << 63, 1 << 32];
    words.extend((0..200).map(|i| random.random::<u64>() >> (i % 64) << (i % 41)));
    let expected = words.iter().map(|&word| {
        let (low, high) = (word as u32, (word >> 32) as u32);
        let product = ((u64::from(low) * u64::from(high)) >> 32) as u32;
        [
            [word.count_ones(), word.leading_zeros(), word.trailing_zeros(), product],
            [low.count_ones(), low.leading_zeros(), low.trailing_zeros(), low.min(high)],
        ]
    });
    let expected: Vec<_> = expected.collect();
    each_queue(|queue| {
        let input = queue.upload_slice(&words).unwrap();
        let counts = queue.alloc(32 * words.len()).unwrap();
        let (grid, len) = (Grid::covering(words.len(), 64), words.len() as u32);
        // SAFETY: there are 32 bytes of counts for each word.
        unsafe { queue.launch(&LANGUAGE, "count_bits", grid, args![&input, &counts, len]) }
            .unwrap();
        assert_eq!(queue.download_vec::<[[u32; 4]; 2]>(&counts).unwrap(), expected);
    });
}

#[test]
fn threads_know_their_place_and_share_memory() {
    let cells = (0..8).flat_map(|y| (0..48).map(move |x| (x, y)));
    let expected: Vec<[u32; 2]> =
        cells.map(|(x, y)| [(y ^ 3) << 16 | (x ^ 15), (1 - y / 4) * 3 + x / 16]).collect();
    each_queue(|queue| {
        let out = queue.alloc(8 * expected.len()).unwrap();
        let grid = Grid::covering_2d([33, 8], [16, 4]);
        // SAFETY: there is a pair for each thread.
        unsafe { queue.launch(&LANGUAGE, "turn_blocks", grid, args![&out]) }.unwrap();
        assert_eq!(queue.download_vec::<[u32; 2]>(&out).unwrap(), expected);
    });
}

#[test]
fn atomics_count_every_thread_once() {
    each_queue(|queue| {
        let out = queue.upload_slice(&[0, 0, 0, u32::MAX, 0, 5, 0, 0]).unwrap();
        let [lowest, wide] = [4, 8].map(|bytes| queue.alloc_zeroed(bytes).unwrap());
        for blocks in [0, 3] {
            let args = args![&out, &lowest, &wide, 1u64 << 33];
            // SAFETY: the kernel touches eight values, one and one.
            unsafe { queue.launch(&LANGUAGE, "reduce", Grid::blocks(blocks, 64), args) }.unwrap();
        }
        let expected = [192 * 17, 191, 0xF_FFFF, !0xF_FFFF, 1, 4, 9, 1];
        assert_eq!(queue.download_vec::<u32>(&out).unwrap(), expected);
        assert_eq!(queue.download_value::<i32>(&lowest).unwrap(), -128);
        assert_eq!(queue.download_value::<u64>(&wide).unwrap(), 192 << 33);
    });
}

#[test]
fn values_of_any_length_come_back_through_another_queue() {
    let mut random = seeded(2);
    each_queue(|queue| {
        let lengths = [0, 1, 300_001, (2 << 20) + 1, 17, 4 << 20, 1 << 20, (7 << 20) + 5, 64];
        let lengths = if small_inputs_only(queue) { &lengths[..4] } else { &lengths };
        let values = lengths.iter().map(|&len| {
            let mut value = Buffer::<u8>::for_overwrite(len);
            random.fill(&mut value[..]);
            let mut copy = OnDevice::upload(queue, &value).unwrap();
            copy.buffer = queue.duplicate(&copy.buffer).unwrap();
            (value, copy)
        });
        let values: Vec<_> = values.collect();
        queue.finish().unwrap();
        let mut other = queue.device().queue().unwrap();
        for (value, copy) in values {
            assert!(copy.download(&mut other).unwrap() == value, "{} bytes", value.len());
        }
    });
}

#[test]
fn a_program_that_does_not_compile_gives_its_log() {
    static BROKEN: Program = Program::new("broken", &["KERNEL void k() { no_such_name = 1; }"]);
    each_queue(|queue| {
        // SAFETY: the kernel has no parameters.
        let error = unsafe { queue.launch(&BROKEN, "k", Grid::blocks(1, 1), &[]) }.unwrap_err();
        assert!(matches!(error, DeviceError::Compile { program: "broken", .. }), "{error}");
        assert!(error.to_string().contains("no_such_name"), "{error}");
    });
}
