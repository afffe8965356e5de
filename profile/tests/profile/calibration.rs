//! Measuring devices.

use hetra::devices::{Program, cuda_resources};
use hetra::{Builder, CostCache, Link, Operation, Runtime, Work};
use hetra_profile::Calibration;
use hetra_sim::Machine;

fn builder(devices: &str) -> Builder {
    Runtime::builder().devices(devices.parse().unwrap())
}

/// With little memory, so that it is quick.
pub(crate) fn measure() -> Calibration {
    let runtime = builder("cpu:3,opencl:0").memory(8 << 20).device_memory(16 << 20).build();
    Calibration::measure(&runtime.unwrap()).unwrap()
}

#[test]
fn the_kernels_compile_for_cuda_and_spill_nothing() {
    let program = Program::new("calibrate", &[include_str!("../../src/calibrate/kernels.cl")]);
    let kernels = cuda_resources(&program, "sm_90").unwrap();
    assert_eq!(kernels.len(), 5);
    assert!(kernels.iter().all(|kernel| kernel.stack_bytes == 0), "{kernels:?}");
}

#[test]
fn a_calibration_gives_the_simulator_its_machine_and_a_later_runtime_its_first_estimates() {
    let calibration = measure();
    let [cpu, device] = &calibration.devices[..] else { panic!("{calibration:?}") };

    let machine = Machine::parse("measured", &calibration.platform_file()).unwrap();
    let simulated: Vec<_> = machine.devices.iter().map(|it| (&*it.name, it.workers)).collect();
    assert_eq!(simulated, [("cpu", 3), ("opencl:0", 1)]);
    let (memory, link) = (machine.devices[1].memory.unwrap(), Link::from(device.link.unwrap()));
    assert_eq!((memory.bytes, memory.link.latency), (Some(16 << 20), link.latency));
    assert!((memory.link.bytes_per_second - link.bytes_per_second).abs() < 1e3);

    let folder = tempfile::tempdir().unwrap();
    let cache = CostCache::new(folder.path(), "test");
    calibration.save(&cache).unwrap();

    // A skipped task is counted, but teaches the cost model nothing.
    let later = builder("cpu:1").cost_cache(cache).build().unwrap();
    let skipped = Operation::fallible("skipped", |_: &u8| Err::<(), _>(hetra::Skip));
    let one_second = Work::streaming(cpu.peaks.copy_bytes_per_s);
    later.submit(&skipped.work(one_second), &later.value(0)).wait().unwrap_err();
    let estimate = later.take_report().usage[0].cpu_estimate.as_secs_f64();
    assert!((estimate - 1.0 - cpu.peaks.launch_s).abs() < 1e-6, "{estimate}");
}
