//! Faults that users of other schedulers have met.

use hetra_policies::names;
use hetra_sim::{
    Change, Device, DeviceMemory, Graph, Incident, Link, Machine, Role, Run, Source, Workload,
};

use crate::adaptive::{SECOND, chain, cores, of_seconds, schedule};

/// Adds a device that is ten times as fast as a core.
fn with_card(mut machine: Machine, bytes: Option<u64>) -> Machine {
    let link = Link { latency: 0, bytes_per_second: 1e4 };
    let card = Device::new(&format!("card-{}", machine.devices.len()), Role::Accelerator, 1);
    let memory = bytes.map(|bytes| DeviceMemory { bytes: Some(bytes), link, shared: false });
    machine.devices.push(Device { speedup: [10.0; 2], memory, ..card });
    machine
}

fn chains(length: usize, bytes: u64, tiles: usize, window: usize) -> Workload {
    let mut graph = Graph::default();
    chain(&mut graph, length, bytes);
    of_seconds(graph, tiles, window)
}

fn tasks_on(worker: usize, runs: &[Run]) -> usize {
    runs.iter().filter(|run| run.worker == worker && run.counted).count()
}

#[test]
fn a_device_whose_first_samples_were_400_times_too_slow_gets_its_share_back() {
    let mut machine = (0..3).fold(cores(1), |machine, _| with_card(machine, None));
    let pace = |at, by| Incident { at, worker: 3, change: Change::Slowdown(by) };
    machine.incidents = vec![pace(0, 400.0), pace(81 * SECOND, 1.0)];
    for window in [8, usize::MAX] {
        let workload = match window {
            usize::MAX => chains(3, 0, 8000, 8000),
            _ => chains(3, 0, 12_000, window),
        };
        let runs = schedule("adaptive", &workload, &machine).runs;
        let last = &runs[runs.len() - 3000..];
        assert!(tasks_on(3, last) > 900, "window {window}: {} tasks", tasks_on(3, last));
    }
}

#[test]
fn a_worker_that_paused_gets_work_again() {
    let mut machine = with_card(cores(2), None);
    let pace = |at, by| Incident { at: at * SECOND, worker: 2, change: Change::Slowdown(by) };
    machine.incidents = vec![pace(20, 1e6), pace(80, 1.0)];
    let runs = schedule("adaptive", &chains(3, 0, 1000, 8), &machine).runs;
    assert!(tasks_on(2, &runs[runs.len() - 1200..]) > 950);
}

#[test]
fn memory_just_above_one_tasks_needs_is_enough() {
    for policy in names() {
        let runs = schedule(&policy, &chains(6, 100, 20, 5), &with_card(cores(1), Some(201))).runs;
        assert!(tasks_on(1, &runs) > 60, "{policy}");
    }
}

#[test]
fn a_task_larger_than_the_devices_memory_runs_elsewhere() {
    for policy in names() {
        let runs = schedule(&policy, &chains(2, 100, 3, 2), &with_card(cores(1), Some(99))).runs;
        assert_eq!(tasks_on(0, &runs), 6, "{policy}");
    }
}

#[test]
fn the_bytes_moved_stay_within_a_budget() {
    // Only each chain's result has to move: 200 of the 2,000 values.
    let machine = with_card(cores(4), Some(1 << 20));
    let moved = schedule("adaptive", &chains(10, 1000, 200, 12), &machine).outcome.bytes_moved;
    assert!(moved <= 300 * 1000, "{moved}");

    // 210 blocks, each of which goes to the device and back.
    let source = Source::load("cholesky").unwrap();
    let machine = Machine::load("cpu-gpu-mic-pcie").unwrap();
    let moved = schedule("adaptive", &source.workload(0), &machine).outcome.bytes_moved;
    assert!(moved <= 2 * (2 * 210) * 960 * 960 * 4, "{}", moved / (960 * 960 * 4));
}

#[test]
fn more_workers_than_tasks_is_no_obstacle() {
    for (policy, tasks) in names().iter().flat_map(|policy| [(policy, 0), (policy, 1)]) {
        let runs = schedule(policy, &chains(1, 1, tasks, 4), &with_card(cores(64), Some(9))).runs;
        assert_eq!(runs.iter().filter(|run| run.counted).count(), tasks, "{policy}");
    }
}

#[test]
fn ten_thousand_children_of_one_root_are_spread_evenly() {
    let mut graph = Graph::default();
    let root = graph.add_task(0, 1, &[], &[100]).start;
    (0..10_000).for_each(|_| _ = graph.add_task(0, 1, &[root], &[]));
    let workload = of_seconds(graph, 1, 1);
    let machine = (0..2).fold(cores(5), |machine, _| with_card(machine, Some(1000)));
    for policy in names() {
        let runs = schedule(&policy, &workload, &machine).runs;
        for (worker, share) in [400; 5].into_iter().chain([4000; 2]).enumerate() {
            assert!(tasks_on(worker, &runs).abs_diff(share) <= share / 50, "{policy}");
        }
    }
}
