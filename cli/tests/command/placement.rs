//! The same bytes, wherever the work ran.

use crate::{Desk, desk_with_public};

const HOST_ONLY: [&str; 5] = ["assemble", "outline", "prepare", "read", "write"];
const CUDA_DOUBLE: &str = "$REPOSITORY/devices/cuda-double/run";

#[test]
fn every_policy_and_mix_of_devices_gives_the_same_table() {
    let desk = Desk::with_slide(1001, 777);
    let expected = desk.analyse("--tile 256 --devices cpu:1");
    assert!(expected.column("id").len() > 200);
    for policy in hetra::policy::names() {
        for devices in ["cpu:1", "cpu:2", "cpu:1,opencl:0,opencl:1"] {
            let found = desk.analyse(&format!("--tile 256 --policy {policy} --devices {devices}"));
            assert!(found.table == expected.table, "{policy} on {devices}");
            assert_eq!(found.record["policy"], *policy);
            assert_eq!(found.record["faults"].as_array().unwrap().len(), 0);
            if ["fcfs", "heft", "padas", "pams"].contains(&&*policy) {
                for device in devices.split(',').skip(1) {
                    assert!(!found.operations_on(device).is_empty(), "{policy} left {device} idle");
                }
            }
        }
    }
}

#[test]
fn a_device_alone_runs_all_but_the_host_operations() {
    let synthetic = [(1001, 777), (333, 1), (65, 700)].map(|(x, y)| Desk::with_slide(x, y));
    for desk in synthetic.into_iter().chain(desk_with_public("CMU-1-Small-Region.svs")) {
        let found = desk.analyse("--devices opencl:0");
        assert!(found.table == desk.analyse("--devices cpu:1").table);
        assert_eq!(found.operations_on("cpu"), HOST_ONLY);
    }
}

#[test]
fn a_device_with_barely_room_for_one_task_still_runs_them_all() {
    let desk = Desk::with_slide(700, 333);
    let expected = desk.analyse("--tile 256 --devices cpu:1").table;
    let fits = |kibibytes: u32| {
        let flags = format!("--tile 256 --devices opencl:0 --device-memory {kibibytes}KiB");
        let found = desk.analyse(&flags);
        assert!(found.table == expected, "{kibibytes} KiB");
        assert_eq!(found.record["faults"].as_array().unwrap().len(), 0, "{kibibytes} KiB");
        found.operations_on("cpu") == HOST_ONLY
    };
    // Closes in on the largest task's needs from both sides, checking the table at each step.
    let (mut too_small, mut enough) = (512, 16_384);
    assert!(fits(enough) && !fits(too_small));
    while enough - too_small > enough / 50 {
        let middle = (too_small + enough) / 2;
        *if fits(middle) { &mut enough } else { &mut too_small } = middle;
    }
}

#[test]
fn the_cuda_back_end_gives_the_same_table_through_any_fault_and_says_so_once() {
    let desk = Desk::with_slide(500, 300);
    let flags = "--tile 256 --devices";
    let expected = desk.analyse(&format!("{flags} cpu:1")).table;
    let healthy = desk.analyse_with(CUDA_DOUBLE, &format!("{flags} cuda:0"));
    assert!(healthy.table == expected);
    assert_eq!(healthy.operations_on("cpu"), HOST_ONLY);

    for (fault, message) in [
        ("CUDA_DOUBLE_FREE_BYTES=600000", "out of memory"),
        ("CUDA_DOUBLE_UNLOADABLE=deconvolve", "cannot compile"),
        ("CUDA_DOUBLE_LOST_AT_LAUNCH=100", "was lost"),
    ] {
        let flags = format!("{flags} cuda:0 2>log");
        let found =
            desk.analyse_with(&format!("rm -rf cache/hetra; {fault} {CUDA_DOUBLE}"), &flags);
        assert!(found.table == expected, "{fault}");
        let log = std::fs::read_to_string(desk.path("log")).unwrap();
        assert_eq!(log.matches(message).count(), 1, "{log}");
        assert!(found.record["faults"][0].as_str().unwrap().contains(message));
    }
}

#[test]
fn a_run_on_a_device_can_be_simulated_on_a_machine_without_it() {
    let desk = Desk::with_slide(300, 200);
    desk.analyse("--devices opencl:0");
    let printed = desk.succeed("hetra sim --workload out/slide/run.json --platform cpu-gpu 2>&1");
    assert!(printed.contains("their times there are estimates"), "{printed}");
}
