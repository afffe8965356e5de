//! What `adaptive` and `heteroprio` promise, on fewer seeds than the benchmark uses.

use hetra_policies::{Adaptive, Part, by_name};
use hetra_sim::{
    Change, Contender, Device, ErrorModel, Estimates, Experiment, Graph, Incident, Machine,
    Operation, Role, Scenario, Schedule, Source, Stage, Workload,
};

pub(crate) const SECOND: u64 = 1_000_000_000;
pub(crate) const LEARNING: Estimates = Estimates { learning: true, ..Estimates::EXACT };

pub(crate) fn cores(count: usize) -> Machine {
    Machine::new("cores", vec![Device::new("cpu", Role::Cpu, count)])
}

/// A workload whose tasks take their size in seconds on a core.
pub(crate) fn of_seconds(graph: Graph, tiles: usize, window: usize) -> Workload {
    let (operations, stages) =
        (vec![Operation::recorded("work", 1.0)], vec![Stage::new(graph, tiles, window)]);
    Workload { name: "test".into(), operations, stages, variation: 0.0, recorded_on: None }
}

pub(crate) fn chain(graph: &mut Graph, length: usize, bytes: u64) {
    (0..length).fold(vec![], |inputs, _| graph.add_task(0, 1, &inputs, &[bytes]).collect());
}

pub(crate) fn schedule(policy: &str, workload: &Workload, machine: &Machine) -> Schedule {
    let scenario = Scenario::new(workload, machine, 0).unwrap();
    scenario.schedule(by_name(policy).unwrap(), LEARNING).unwrap()
}

fn experiment(workload: &str, machine: &str, policies: &[&str], seeds: u64) -> Experiment {
    let (workload, machine) = (Source::load(workload).unwrap(), Machine::load(machine).unwrap());
    let policies = policies.iter().map(|name| Contender::built_in(name).unwrap());
    Experiment { seeds: 0..seeds, ..Experiment::new(workload, machine, policies) }
}

fn excesses(experiment: &Experiment) -> Vec<f64> {
    experiment.run(|| ()).unwrap().rows().iter().map(|row| row.excess().mean).collect()
}

#[test]
fn it_is_within_two_percent_of_the_bound_on_the_microscopy_pipeline() {
    for machine in ["cpu-gpu", "cpu-gpu-mic"] {
        let experiment = experiment("microscopy", machine, &["adaptive"], 6);
        let excesses = excesses(&Experiment { errors: vec![0.0, 1.0], ..experiment });
        assert!(excesses.iter().all(|&excess| excess < 0.02), "{machine}: {excesses:?}");
    }
}

#[test]
fn it_halves_the_rivals_excess_on_random_pipelines() {
    let experiment = experiment("pipeline", "cpu-gpu-mic", &["adaptive", "pams", "heteroprio"], 12);
    let excesses = excesses(&Experiment { errors: vec![0.8], ..experiment });
    assert!(excesses[0] < excesses[1].min(excesses[2]) / 2.0, "{excesses:?}");
}

#[test]
fn it_keeps_up_with_every_rival_on_short_runs_and_whole_graphs() {
    let names = hetra_policies::names();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    assert_eq!(names[0], "adaptive");
    for workload in ["pipeline:tiles=24", "cholesky:tiles=12", "layered:tasks=60,width=6"] {
        let excesses = excesses(&experiment(workload, "cpu-gpu-mic-pcie", &names, 8));
        let best = excesses.iter().copied().fold(f64::MAX, f64::min);
        assert!(1.0 + excesses[0] < 1.03 * (1.0 + best), "{workload}: {excesses:?}");
    }
}

#[test]
fn trials_correct_wrong_estimates() {
    let mut experiment = experiment("pipeline", "cpu-gpu-mic", &["adaptive"], 6);
    experiment.policies.push(Contender::new(|| Adaptive::default().without(Part::Trials)));
    let error_model = ErrorModel::Lognormal;
    let excesses = excesses(&Experiment { errors: vec![1.0], error_model, ..experiment });
    assert!(excesses[0] < excesses[1] / 2.0, "{excesses:?}");
}

#[test]
fn on_cores_alone_a_stream_is_worked_depth_first_and_a_tile_keeps_its_core() {
    let mut graph = Graph::default();
    chain(&mut graph, 5, 0);
    let workload = Workload { variation: 0.3, ..of_seconds(graph, 100, 4) };
    let mut runs = schedule("adaptive", &workload, &cores(3)).runs;
    runs.retain(|run| run.task.tile < 90);
    runs.sort_by_key(|run| run.task);
    for tile in runs.chunks(5) {
        let unbroken = |pair: &[hetra_sim::Run]| {
            (pair[0].worker, pair[0].end) == (pair[1].worker, pair[1].start)
        };
        assert!(tile.windows(2).all(unbroken), "{tile:?}");
    }
}

#[test]
fn on_cores_alone_a_long_chain_starts_before_older_short_tasks() {
    let mut graph = Graph::default();
    (0..20).for_each(|_| chain(&mut graph, 1, 0));
    chain(&mut graph, 20, 0);
    let makespan =
        |policy| schedule(policy, &of_seconds(graph.clone(), 1, 1), &cores(2)).outcome.makespan;
    assert_eq!([makespan("adaptive"), makespan("fcfs")], [20 * SECOND, 30 * SECOND]);
}

#[test]
fn a_second_copy_rescues_a_task_from_a_core_that_has_stalled() {
    let mut graph = Graph::default();
    (0..10).for_each(|_| chain(&mut graph, 1, 0));
    let (workload, mut machine) = (of_seconds(graph, 1, 1), cores(2));
    machine.incidents.push(Incident { at: 0, worker: 1, change: Change::Slowdown(100.0) });
    let makespans = ["adaptive", "heteroprio", "pams"]
        .map(|policy| schedule(policy, &workload, &machine).outcome.makespan / SECOND);
    assert_eq!(makespans, [10, 10, 100]);
}

#[test]
fn a_very_slow_device_does_no_harm() {
    for (workload, slowness) in [("pipeline:tiles=40,window=8", 10.0), ("layered:tasks=99", 100.0)]
    {
        let (source, mut machine) = (Source::load(workload).unwrap(), cores(2));
        let makespan =
            |machine: &_| schedule("adaptive", &source.workload(0), machine).outcome.makespan;
        let alone = makespan(&machine) as f64;
        let speedup = [0.5 / slowness, 1.0 / slowness];
        machine.devices.push(Device { speedup, ..Device::new("slow", Role::Accelerator, 1) });
        assert!(makespan(&machine) as f64 <= 1.01 * alone, "{workload}");
    }
}
