//! Real runs on several threads: their decisions replay, and the planners carry them through.

use std::collections::BTreeSet;
use std::time::Duration;

use hetra::devices::Queue;
use hetra::{Buffer, Handle, Linear, OnDevice, Operation, Runtime, policy};
use hetra_scheduler::Action;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

const PLANNERS: [&str; 3] = ["heft-static", "cpop", "peft"];

fn start(policy: &str, devices: &str) -> Runtime {
    let builder = Runtime::builder().devices(devices.parse().unwrap()).journal(true);
    builder.policy(policy::by_name(policy).unwrap()).build().unwrap()
}

/// Takes a time that depends on its inputs, so that threads finish in no fixed order.
fn mix(a: &u64, b: &u64) -> u64 {
    std::thread::sleep(Duration::from_micros(a % 100));
    a.rotate_left(7) ^ b.wrapping_mul(3)
}

/// Adds tasks that each read two earlier values, and the results that they should give.
fn grow(runtime: &Runtime, values: &mut Vec<(u64, Handle<u64>)>, tasks: usize) {
    let random = &mut ChaCha8Rng::seed_from_u64(values.len() as u64);
    let operation = Operation::new("mix", mix);
    values.push((0x9e37_79b9, runtime.value(0x9e37_79b9)));
    for _ in 0..tasks {
        let [a, b] = [(); 2].map(|()| &values[random.random_range(0..values.len())]);
        values.push((mix(&a.0, &b.0), runtime.submit(&operation, (&a.1, &b.1))));
    }
}

/// Tasks that only a device runs well, between tasks that only the host can run.
fn cross_to_a_device(runtime: &Runtime) {
    let fresh = Operation::new("fresh", || Buffer::from_iter(0..64_u32));
    let zero = Operation::new("zero", |input: &Buffer<u32>| input.iter().map(|_| 0_u32).collect())
        .output_bytes(Linear::per_unit(4.0))
        .on_device(|queue: &mut Queue, input: &OnDevice<Buffer<u32>>| {
            let buffer = queue.upload(&[0; 4 * 64])?;
            Ok(OnDevice::<Buffer<u32>> { header: input.header, buffer })
        });
    let results: Vec<_> =
        (0..20).map(|_| runtime.submit(&zero, &runtime.submit(&fresh, ()))).collect();
    results.iter().for_each(|result| assert_eq!(result.wait().unwrap()[..], [0; 64]));
}

#[test]
fn a_real_run_replays_to_the_same_decisions() {
    for name in policy::names() {
        let (runtime, mut values) = (start(&name, "cpu:3,opencl:0"), Vec::new());
        std::thread::scope(|scope| {
            scope.spawn(|| cross_to_a_device(&runtime));
            grow(&runtime, &mut values, 300);
            values.iter().skip(200).step_by(9).for_each(|(_, handle)| handle.cancel());
        });
        runtime.wait_until_idle().unwrap();

        let journal = runtime.journal().unwrap();
        assert!(journal.actions().filter(|it| matches!(it, Action::Run { .. })).count() >= 240);
        assert_eq!(journal.replay(policy::by_name(&name).unwrap()), Ok(()), "{name}");
    }
}

#[test]
fn a_replay_notices_other_decisions() {
    let runtime = start("fcfs", "cpu:3");
    runtime.batch(|| grow(&runtime, &mut Vec::new(), 100));
    runtime.wait_until_idle().unwrap();
    assert!(runtime.journal().unwrap().replay(policy::by_name("heft-static").unwrap()).is_err());
}

#[test]
fn the_planners_run_whole_graphs_and_later_additions() {
    for name in PLANNERS {
        let (runtime, mut values) = (start(name, "cpu:3"), Vec::new());
        runtime.batch(|| grow(&runtime, &mut values, 200));
        runtime.batch(|| grow(&runtime, &mut values, 100));
        grow(&runtime, &mut values, 100);
        for (expected, handle) in &values {
            assert_eq!(*handle.wait().unwrap(), *expected, "{name}");
        }
        let journal = runtime.journal().unwrap();
        let workers = journal.actions().filter_map(|action| match action {
            Action::Run { worker, .. } => Some(worker),
            _ => None,
        });
        assert_eq!(workers.collect::<BTreeSet<_>>().len(), 3, "{name}");
    }
}
