//! The back ends from outside: on OpenCL, under oclgrind and through the CUDA driver's double.

mod checkers;
mod cuda_faults;
mod queues;

use std::process::{Command, Output};

use hetra_devices::{Backend, Device, DeviceBuffer, DeviceError, Grid, Program, Queue, args};

const DOUBLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cuda-double/run");

static ADD: Program = Program::new(
    "add",
    &["KERNEL void add_to_each(GLOBAL u32* values, u32 len, u32 amount) {
        if (global_x() < len) values[global_x()] += amount;
    }"],
);

fn add(queue: &mut Queue, values: &DeviceBuffer, amount: u32) -> Result<(), DeviceError> {
    let len = values.len() / 4;
    let args = args![values, len as u32, amount];
    // SAFETY: the buffer holds `len` values.
    unsafe { queue.launch(&ADD, "add_to_each", Grid::covering(len, 64), args) }
}

/// The back end's last device. Of PoCL's, that is the one with threads of its own.
fn open(backend: Backend, memory_limit: u64) -> Device {
    let found = backend.discover();
    let info = found.devices.last().unwrap_or_else(|| panic!("{:?}", found.problems));
    Device::open(info, memory_limit).unwrap()
}

/// Runs the calling test again behind `wrapper`, since a process loads its drivers only once.
///
/// That process runs `body` and gets `None`; this one gets its output.
fn rerun(wrapper: &str, settings: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    const MARK: &str = "HETRA_TEST_RERUN";
    if std::env::var_os(MARK).is_some() {
        body();
        return None;
    }
    let cache = tempfile::tempdir().unwrap();
    let output = Command::new(wrapper)
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .envs(settings.iter().copied())
        .env("XDG_CACHE_HOME", cache.path())
        .env(MARK, "1")
        .output()
        .unwrap();
    let ran = String::from_utf8_lossy(&output.stdout).contains("running 1 test");
    assert!(ran, "{}", String::from_utf8_lossy(&output.stderr));
    Some(output)
}

/// Runs `body` with the CUDA driver's double. Returns whether this is the original process.
fn with_double(settings: &[(&str, &str)], body: impl FnOnce()) -> bool {
    let output = rerun(DOUBLE, settings, body);
    let passed = |output: &Output| {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    output.inspect(passed).is_some()
}

/// Runs `body` on OpenCL, and on CUDA through the double.
fn on_both_backends(memory_limit: u64, body: impl Fn(Device)) {
    if with_double(&[], || body(open(Backend::Cuda, memory_limit))) {
        body(open(Backend::OpenCl, memory_limit));
    }
}
