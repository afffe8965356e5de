//! Profiles of real runs. They assert what holds however long a task takes.

use std::sync::LazyLock;
use std::time::Duration;

use hetra::devices::{Grid, Program, Queue, args};
use hetra::{Buffer, OnDevice, Operation, Runtime, Work};
use hetra_profile::{
    Calibration, Diagnosis, Evidence, OperationUse, Profile, ProfileError, Profiler, Recording,
};

static CALIBRATION: LazyLock<Calibration> = LazyLock::new(crate::calibration::measure);

fn record(devices: &str, work: impl FnOnce(&Runtime)) -> Recording {
    Profiler::start(Runtime::builder().devices(devices.parse().unwrap())).unwrap().record(work).1
}

fn row<'a>(evidence: &'a Evidence, name: &str) -> &'a OperationUse {
    evidence.operations.iter().find(|row| row.operation == name).unwrap()
}

fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-6 + 1e-4 * expected, "{found} is not {expected}");
}

fn nap(name: &str) -> Operation<(u8,), u8> {
    Operation::new(name, |&value: &u8| {
        std::thread::sleep(Duration::from_millis(2));
        value
    })
}

/// Two phases: a chain of three tasks, and then four that read its result.
fn chain_then_fan(runtime: &Runtime) {
    let (chain, fan) = (nap("chain"), nap("<fan>"));
    let last =
        runtime.batch(|| (0..3).fold(runtime.value(0), |value, _| runtime.submit(&chain, &value)));
    runtime.wait_until_idle().unwrap();
    runtime.batch(|| (0..4).for_each(|_| drop(runtime.submit(&fan, &last))));
}

#[test]
fn the_critical_path_and_the_simulations_follow_the_graph() {
    let profile = Profile::new(&record("cpu:1", chain_then_fan), &[], &CALIBRATION).unwrap();
    let (evidence, spans) = (&profile.evidence, &profile.trace.spans);
    let times = |name| {
        spans.iter().filter(move |it| it.name == name).map(|it| (it.end - it.start) as f64 / 1e9)
    };
    let (chain, fan, longest): (f64, f64, _) =
        (times("chain").sum(), times("<fan>").sum(), times("<fan>").fold(0.0, f64::max));
    assert_eq!([times("chain").count(), times("<fan>").count()], [3, 4]);
    assert_near(row(evidence, "chain").critical_path_s, chain);
    assert_near(row(evidence, "<fan>").critical_path_s, longest);

    let serial = evidence.serial_s;
    assert_near(evidence.devices[0].time.busy_s, chain + fan);
    assert_near(evidence.simulated_s, serial + chain + fan);
    assert_near(
        row(evidence, "chain").amdahl_limit.unwrap(),
        (serial + chain + fan) / (serial + fan),
    );
    let [cores] = &profile.scaling[..] else { panic!("{:?}", profile.scaling) };
    assert_near(cores.points.last().unwrap().seconds, evidence.critical_path_s());

    let page = profile.html("<title>");
    assert!(page.contains("&lt;fan&gt;") && !page.contains("<fan>") && !page.contains("NaN"));
}

#[test]
fn a_task_that_sleeps_is_seen_to_be_off_its_core_and_missing_counters_are_explained() {
    let profile = Profile::new(&record("cpu:2", chain_then_fan), &[], &CALIBRATION).unwrap();
    let (evidence, chain) = (&profile.evidence, row(&profile.evidence, "chain"));
    let counters = chain.devices[0].counters.unwrap_or_else(|| panic!("{profile}"));
    assert!(counters.tasks == 3 && counters.on_core_s > 0.0, "{counters:?}");
    assert_eq!(evidence.diagnose(&chain.devices[0]), Some(Diagnosis::OffCore));
    let is_missing = evidence.no_hardware_counters.is_some();
    assert_eq!(profile.to_string().contains("no hardware counters"), is_missing);
    assert!(!is_missing || counters.hardware.is_none());
}

#[test]
fn a_device_shows_its_copies_and_kernels_and_a_comparison_gives_its_speedup() {
    static PROGRAM: Program =
        Program::new("touch", &["KERNEL void touch(GLOBAL u8* bytes) { bytes[0] = 1; }"]);
    let on_device = |queue: &mut Queue, bytes: &OnDevice<Buffer<u8>>| {
        let buffer = queue.duplicate(&bytes.buffer)?;
        // SAFETY: the buffer is not empty.
        unsafe { queue.launch(&PROGRAM, "touch", Grid::blocks(1, 1), args![&buffer])? };
        Ok(OnDevice { header: bytes.header, buffer })
    };
    let touch = Operation::new("touch", Buffer::<u8>::clone)
        .on_device(on_device)
        .work(Work::streaming(2.0).arithmetic(1.0));
    let work = |runtime: &Runtime| {
        let first = runtime.value(Buffer::zeroed(1000));
        (0..5).fold(first, |bytes, _| runtime.submit(&touch, &bytes)).wait().unwrap();
    };
    let recording = record("opencl:0", work);
    let alone = Profile::new(&recording, &[], &CALIBRATION).unwrap();
    assert_eq!(row(&alone.evidence, "touch").devices[0].speedup, None);

    let profile = Profile::new(&recording, &[record("cpu:1", work)], &CALIBRATION).unwrap();
    let [cpu, device] = &row(&profile.evidence, "touch").devices[..] else { panic!("{profile}") };
    assert_eq!((cpu.tasks, device.tasks, &*device.kernels[0].name), (0, 5, "touch"));
    assert_near(device.speedup.unwrap(), cpu.each_s.unwrap() / device.each_s.unwrap());
    assert_eq!(profile.evidence.devices[1].copied_bytes, 2000);
    for time in profile.evidence.devices.iter().map(|device| device.time) {
        assert!(time.transfers_s > 0.0);
        assert_near(
            time.busy_s + time.transfers_s + time.window_s + time.no_task_s + time.serial_s,
            profile.evidence.seconds,
        );
    }
    assert_eq!(
        Vec::from_iter(profile.scaling.iter().map(|it| it.resource)),
        ["cores", "accelerators"]
    );
}

#[test]
fn an_empty_recording_or_another_machines_calibration_is_refused() {
    let empty = Profile::new(&record("cpu:1", |_| ()), &[], &CALIBRATION);
    assert!(matches!(empty, Err(ProfileError::NoTasks)));
    let other = Profile::new(&record("cpu:1,opencl:1", chain_then_fan), &[], &CALIBRATION);
    assert!(matches!(other, Err(ProfileError::NotCalibrated(device)) if device == "opencl:1"));
}
