//! Results that others have published.

use hetra_scheduler::{Link, Role};
use hetra_sim::{
    Contender, Device, DeviceMemory, Estimates, Experiment, Graph, Machine, Operation, Scenario,
    Source, Stage, Workload, seconds,
};

/// For each task, its time on three processors, and its edges as successor and cost.
type Example = [([u8; 3], &'static [(usize, u64)]); 10];

const TOPCUOGLU_2002: Example = [
    ([14, 16, 9], &[(2, 18), (3, 12), (4, 9), (5, 11), (6, 14)]),
    ([13, 19, 18], &[(8, 19), (9, 16)]),
    ([11, 13, 19], &[(7, 23)]),
    ([13, 8, 17], &[(8, 27), (9, 23)]),
    ([12, 13, 10], &[(9, 13)]),
    ([13, 16, 9], &[(8, 15)]),
    ([7, 15, 11], &[(10, 17)]),
    ([5, 11, 14], &[(10, 11)]),
    ([18, 12, 20], &[(10, 13)]),
    ([21, 7, 16], &[]),
];

const ARABNEJAD_2014: Example = [
    ([22, 21, 36], &[(2, 17), (3, 31), (4, 29), (5, 13), (6, 7)]),
    ([22, 18, 18], &[(8, 3), (9, 30)]),
    ([32, 27, 43], &[(7, 16)]),
    ([7, 10, 4], &[(8, 11), (9, 7)]),
    ([29, 27, 35], &[(9, 57)]),
    ([26, 17, 24], &[(8, 5)]),
    ([14, 25, 30], &[(10, 9)]),
    ([29, 23, 36], &[(10, 42)]),
    ([15, 21, 8], &[(10, 7)]),
    ([13, 16, 33], &[]),
];

fn makespan(example: &Example, policy: &str) -> f64 {
    let names = ["P1", "P2", "P3"];
    let (mut graph, mut operations) = (Graph::default(), Vec::new());
    let mut inputs = vec![Vec::new(); example.len()];
    for (task, (times, edges)) in example.iter().enumerate() {
        operations.push(Operation::timed("task", names.into_iter().zip(times.map(f64::from))));
        let bytes: Vec<_> = edges.iter().map(|edge| edge.1).collect();
        for (output, (successor, _)) in graph.add_task(task, 1, &inputs[task], &bytes).zip(*edges) {
            inputs[successor - 1].push(output);
        }
    }
    let workload = Workload::new("example", operations, Stage::new(graph, 1, 1));
    let memory = Some(DeviceMemory {
        bytes: None,
        shared: false,
        link: Link { latency: 0, bytes_per_second: 1.0 },
    });
    let devices = names.map(|name| Device { memory, ..Device::new(name, Role::Cpu, 1) });
    let machine = Machine { direct_links: true, ..Machine::new("textbook", devices.into()) };
    let policy = hetra_policies::by_name(policy).unwrap();
    let outcome = Scenario::new(&workload, &machine, 0).unwrap().run(policy, Estimates::EXACT);
    seconds(outcome.unwrap().makespan)
}

#[test]
fn the_planners_give_the_makespans_of_their_papers() {
    assert_eq!(makespan(&TOPCUOGLU_2002, "heft-static"), 80.0);
    assert_eq!(makespan(&TOPCUOGLU_2002, "cpop"), 86.0);
    assert_eq!(makespan(&ARABNEJAD_2014, "peft"), 122.0);
    assert_eq!(makespan(&ARABNEJAD_2014, "heft-static"), 133.0);
}

#[test]
fn pams_beats_heft_on_the_microscopy_pipeline() {
    let (workload, machine) = (Source::load("microscopy"), Machine::load("cpu-gpu-mic"));
    let policies = ["heft", "pams"].map(|name| Contender::built_in(name).unwrap());
    let experiment = Experiment {
        errors: vec![0.0, 0.8],
        learning: false,
        seeds: 0..128,
        ..Experiment::new(workload.unwrap(), machine.unwrap(), policies)
    };
    for rows in experiment.run(|| ()).unwrap().by_error() {
        let speedup = rows[0].makespan().mean / rows[1].makespan().mean;
        assert!(speedup >= 1.15, "{speedup} at error {}", rows[0].error);
    }
}
