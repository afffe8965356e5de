//! The double and oclgrind do catch the mistakes that they are there for.

use hetra_devices::{Backend, Grid, Program, args};

use crate::{DOUBLE, open, rerun, with_double};

const OCLGRIND: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/under-oclgrind");

static FAULTY: Program = Program::new(
    "faulty",
    &["KERNEL void race(GLOBAL u32* out) { out[0] = global_x(); }
    KERNEL void misaligned(GLOBAL u32* out) { *(GLOBAL u32x4*)(out + 1) = make_u32x4(1, 2, 3, 4); }
    KERNEL void no_barrier(GLOBAL u32* out) {
        SHARED u32 cells[64];
        cells[thread_x()] = 1;
        out[thread_x()] = cells[63 - thread_x()];
    }"],
);

fn run(backend: Backend, kernel: &'static str) -> Vec<u32> {
    let mut queue = open(backend, 256).queue().unwrap();
    let out = queue.alloc_zeroed(256).unwrap();
    // SAFETY: the kernels stay within 64 values, and run only on simulated devices.
    unsafe { queue.launch(&FAULTY, kernel, Grid::blocks(1, 64), args![&out]) }.unwrap();
    queue.download_vec(&out).unwrap()
}

fn assert_caught(wrapper: &str, complaint: &str, body: impl FnOnce()) {
    if let Some(output) = rerun(wrapper, &[], body) {
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(complaint), "{errors}");
    }
}

#[test]
fn a_race_fails_a_run_under_oclgrind() {
    assert_caught(OCLGRIND, "oclgrind found the errors above", || {
        run(Backend::OpenCl, "race");
        // A later context must not wipe the report.
        open(Backend::OpenCl, 0);
    });
}

#[test]
fn the_double_stops_at_a_misaligned_store() {
    assert_caught(DOUBLE, "misaligned address", || drop(run(Backend::Cuda, "misaligned")));
}

#[test]
fn a_missing_barrier_reads_poison_on_the_double() {
    with_double(&[], || assert_eq!(run(Backend::Cuda, "no_barrier")[0], 0xCDCD_CDCD));
}

#[test]
fn a_missing_wait_reads_poison_on_the_double() {
    with_double(&[], || {
        let device = open(Backend::Cuda, 64);
        let [mut writer, mut reader] = [(); 2].map(|()| device.queue().unwrap());
        let value = writer.upload(&[1]).unwrap();
        assert_eq!(reader.download_value::<u8>(&value).unwrap(), 0xCD);
        writer.finish().unwrap();
        assert_eq!(reader.download_value::<u8>(&value).unwrap(), 1);
    });
}
