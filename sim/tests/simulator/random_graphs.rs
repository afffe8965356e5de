//! Every policy, on random graphs and machines, against the checker.

use hetra_scheduler::{Link, Role};
use hetra_sim::{
    Change, Device, DeviceMemory, ErrorModel, Estimates, Graph, Incident, Machine, Operation,
    Scenario, Schedule, Stage, Workload,
};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::checker::Checker;

const SECOND: u64 = 1_000_000_000;

fn random_machine(random: &mut ChaCha8Rng, with_incidents: bool) -> Machine {
    let mut devices = vec![Device::new("cpu", Role::Cpu, random.random_range(1..4))];
    for number in 0..random.random_range(0..4) {
        let link = Link { latency: 1000, bytes_per_second: random.random_range(5.0..500.0) };
        let bytes = random.random_bool(0.8).then(|| random.random_range(30..120));
        devices.push(Device {
            speedup: [0.5, 20.0],
            memory: random.random_bool(0.7).then_some(DeviceMemory {
                bytes,
                link,
                shared: random.random(),
            }),
            ..Device::new(&format!("device-{number}"), Role::Accelerator, random.random_range(1..3))
        });
    }
    let mut machine = Machine::new("random", devices);
    (machine.direct_links, machine.prefetch) = (random.random_bool(0.3), random.random_range(0..3));
    // The first core is spared, so that the work can always be finished.
    for worker in (1..machine.workers().count()).filter(|_| with_incidents) {
        let change =
            *[Change::Failure, Change::Failure, Change::Slowdown(4.0)].choose(random).unwrap();
        machine.incidents.push(Incident {
            at: random.random_range(0..15 * SECOND),
            worker,
            change,
        });
    }
    machine
}

fn random_stage(random: &mut ChaCha8Rng, operations: usize) -> Stage {
    let mut graph = Graph::default();
    graph.add_input(random.random_range(1..20));
    for _ in 0..random.random_range(1..16) {
        let known = graph.values().len();
        let inputs: Vec<_> =
            (0..random.random_range(0..4)).map(|_| random.random_range(0..known)).collect();
        let bytes: Vec<_> =
            (0..random.random_range(0..3)).map(|_| random.random_range(0..20)).collect();
        graph.add_task(
            random.random_range(0..operations),
            random.random_range(1..4),
            &inputs,
            &bytes,
        );
    }
    graph.keep(random.random_range(0..graph.values().len()));
    let stage = Stage::new(graph, random.random_range(0..8), random.random_range(1..5));
    Stage { setup: random.random_range(0..2) * SECOND, ..stage }
}

fn random_workload(random: &mut ChaCha8Rng) -> Workload {
    let operations: Vec<_> = (0..random.random_range(1..6))
        .map(|_| Operation {
            cpu_only: random.random_bool(0.2),
            ..Operation::recorded("operation", random.random_range(0.1..2.0))
        })
        .collect();
    let stages =
        (0..random.random_range(1..3)).map(|_| random_stage(random, operations.len())).collect();
    Workload { name: "random".into(), operations, stages, variation: 0.3, recorded_on: None }
}

/// Runs a policy on a random case, lets `tamper` at the schedule, and checks it.
fn check(
    policy: &str,
    seed: u64,
    with_incidents: bool,
    tamper: impl Fn(&mut Schedule),
) -> Result<Schedule, String> {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let (machine, workload) = (&random_machine(random, with_incidents), &random_workload(random));
    let models = [ErrorModel::Uniform, ErrorModel::Lognormal, ErrorModel::Adversarial];
    let model = *models.choose(random).unwrap();
    let estimates = Estimates { model, error: random.random(), learning: random.random() };
    let scenario = &Scenario::new(workload, machine, seed).unwrap();
    let policy = hetra_policies::by_name(policy).unwrap();
    let keeps_window = !policy.plans_ahead();
    let mut schedule = scenario.schedule(policy, estimates).map_err(|error| error.to_string())?;
    tamper(&mut schedule);
    Checker { workload, machine, scenario, schedule: &schedule, keeps_window }.check()?;
    Ok(schedule)
}

fn check_every_policy(with_incidents: bool) -> Vec<Schedule> {
    let cases = hetra_policies::names().into_iter().flat_map(|policy| {
        (0..400).map(move |seed| {
            let checked = check(&policy, seed, with_incidents, |_| ());
            checked.unwrap_or_else(|problem| panic!("{policy}, seed {seed}: {problem}"))
        })
    });
    cases.collect()
}

#[test]
fn every_policy_gives_valid_schedules() {
    let schedules = check_every_policy(false);
    let discards = schedules.iter().flat_map(|schedule| &schedule.discards);
    assert!(discards.filter(|discard| discard.memory.is_some()).count() > 1000, "few evictions");
    let runs = schedules.iter().flat_map(|schedule| &schedule.runs);
    assert!(runs.filter(|run| !run.counted).count() > 500, "few second copies");
}

#[test]
fn every_policy_finishes_when_workers_slow_down_and_fail() {
    let repeats = check_every_policy(true).into_iter().map(|schedule| {
        let mut tasks: Vec<_> =
            schedule.runs.iter().filter(|it| it.counted).map(|it| it.task).collect();
        tasks.sort();
        tasks.windows(2).filter(|pair| pair[0] == pair[1]).count()
    });
    let repeats: usize = repeats.sum();
    assert!(repeats > 200, "only {repeats} tasks were computed again");
}

#[test]
fn the_checker_notices_a_schedule_that_cheats() {
    type Cheat = fn(&mut Schedule);
    let cheats: [(&str, Cheat); 6] = [
        ("never ran", |it| _ = it.runs.pop()),
        ("takes", |it| it.runs.iter_mut().for_each(|run| run.end -= 1)),
        ("worker does two things", |it| it.runs.extend(it.runs.first().copied())),
        ("lacks input", |it| it.transfers.clear()),
        ("wrong speed", |it| it.transfers.iter_mut().for_each(|copy| copy.start += 500)),
        ("over budget", |it| it.discards.clear()),
    ];
    for (complaint, cheat) in cheats {
        let noticed =
            |seed| check("fcfs", seed, false, cheat).is_err_and(|it| it.contains(complaint));
        assert!((0..30).any(noticed), "{complaint}");
    }
}
