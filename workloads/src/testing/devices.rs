//! Running tests on devices.
//!
//! A test that uses [`each_queue`] lives in a module named `conformance`, so that one filter
//! selects the suite that every back end has to pass.

use std::sync::LazyLock;

use hetra::devices::{Device, DeviceId, DeviceKind, Queue, discover};

/// The device that `HETRA_TEST_DEVICE` names. Without it, every GPU and accelerator through every
/// back end, and one CPU-type device.
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let named = std::env::var("HETRA_TEST_DEVICE").ok().map(|id| id.parse::<DeviceId>().unwrap());
    let mut found = named.map_or_else(discover, |id| id.backend.discover());
    found.devices.retain(|info| named.is_none_or(|id| info.id == id));
    assert!(!found.devices.is_empty(), "no device to test on: {:?}", found.problems);
    let (mut cpus, others): (Vec<_>, Vec<_>) =
        found.devices.iter().partition(|info| info.kind == DeviceKind::Cpu);
    // PoCL's `basic` device runs work inside the call that submits it, which hides missing waits.
    cpus.sort_by_key(|info| info.name.starts_with("basic"));
    let chosen = others.into_iter().chain(cpus.into_iter().take(1));
    chosen.map(|info| Device::open(info, info.memory_bytes).unwrap()).collect()
});

/// Runs a test with a fresh queue on each device.
pub(crate) fn each_queue(mut test: impl FnMut(&mut Queue)) {
    for device in DEVICES.iter() {
        println!("on {} ({})", device.info().id, device.info().name);
        let mut queue = device.queue().unwrap();
        test(&mut queue);
        queue.finish().unwrap();
    }
}

/// Whether kernels run under a checker, which needs inputs of a few thousand pixels at most: on
/// oclgrind, or with `HETRA_TEST_SMALL` set.
pub(crate) fn small_inputs_only(queue: &Queue) -> bool {
    queue.info().name.contains("Oclgrind") || std::env::var_os("HETRA_TEST_SMALL").is_some()
}

mod conformance;
mod registers;
mod scratch;
