//! Drives the scheduler through a shell that checks every action: first at random, with
//! completions reordered and faults injected, then through the cases that matter most.

mod cases;
mod shell;

use hetra_scheduler::{
    Action, Cause, Fault, Linear, Link, Memory, MemoryId, OperationId, OperationSpec, Platform,
    Policy, Role, Scheduler, TaskId, ValueId, View, WorkerId,
};
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use shell::Shell;

/// Picks any task, repeats any, and names any worker for early copies.
struct Erratic {
    ready: Vec<TaskId>,
    workers: Vec<WorkerId>,
    random: ChaCha8Rng,
}

impl Policy for Erratic {
    fn name(&self) -> &str {
        "erratic"
    }

    fn task_ready(&mut self, task: TaskId, _: &View) {
        self.ready.push(task);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let runs_here =
            |&i: &usize| view.eligible_classes(self.ready[i]).contains(view.class_of(worker));
        let position = (0..self.ready.len()).filter(runs_here).choose(&mut self.random)?;
        Some(self.ready.swap_remove(position))
    }

    fn second_copy(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        view.tasks().filter(|&task| view.can_repeat(task, worker)).choose(&mut self.random)
    }

    fn planned_worker(&self, task: TaskId) -> Option<WorkerId> {
        self.workers.get(task.index()).copied()
    }
}

fn random_platform(random: &mut ChaCha8Rng) -> Platform {
    let mut platform = Platform::default();
    platform.prefetch = random.random_range(0..3);
    platform.direct_links = random.random_bool(0.3);
    let role = if random.random_bool(0.4) { Role::Fallback } else { Role::Cpu };
    let cpu = platform.add_class("cpu", role).unwrap();
    for _ in 0..random.random_range(1..3) {
        platform.add_worker(cpu, MemoryId::HOST);
    }
    for _ in 0..random.random_range(0..4) {
        let class = platform.add_class("device", Role::Accelerator).unwrap();
        let budget = random.random_bool(0.9).then(|| random.random_range(15..60));
        let memory = platform.add_memory(Memory { name: String::new(), budget, link: Link::FREE });
        for _ in 0..random.random_range(1..3) {
            platform.add_worker(class, memory);
        }
    }
    platform
}

fn random_operation(scheduler: &mut Scheduler, random: &mut ChaCha8Rng) -> OperationId {
    let classes = scheduler.view().platform().classes();
    let classes = classes.filter(|class| class.index() == 0 || random.random_bool(0.8));
    let priors = classes.map(|class| (class, Linear::fixed(1.0))).collect();
    scheduler.add_operation(OperationSpec {
        priors,
        scratch_bytes: Linear::fixed(random.random_range(0..8).into()),
        host_inputs: *[0, 0, 1, 2].choose(random).unwrap(),
        repeatable: random.random_bool(0.3),
        ..OperationSpec::default()
    })
}

fn inject_fault(shell: &mut Shell, tasks: &[TaskId], random: &mut ChaCha8Rng) {
    let platform = shell.scheduler.view().platform();
    let (worker, memory) =
        (platform.workers().choose(random), platform.memories().skip(1).choose(random));
    match random.random_range(0..20) {
        0 => shell.lose_worker(worker.unwrap()),
        1 | 2 => memory.into_iter().for_each(|memory| shell.lose_memory(memory)),
        3..6 => shell.haunt(),
        6..12 => tasks.choose(random).into_iter().for_each(|&task| shell.scheduler.cancel(task)),
        _ if shell.jobs.is_empty() => {}
        _ => {
            let fault = [Fault::Task, Fault::Device, Fault::Device, Fault::Unsupported];
            let position = random.random_range(0..shell.jobs.len());
            shell.end(position, fault.choose(random).copied());
        }
    }
}

/// Runs one random story, checks how it ends, and returns every action.
fn storm(seed: u64, fault_rate: f64) -> Vec<Action> {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let platform = random_platform(random);
    let policy = || {
        let (workers, random) = (platform.workers().collect(), ChaCha8Rng::seed_from_u64(!seed));
        Box::new(Erratic { ready: Vec::new(), workers, random })
    };
    let mut shell = Shell::new(Scheduler::with_journal(platform.clone(), policy()));
    shell.scheduler.set_host_budget(random.random_range(0..500));
    let operations = [(); 4].map(|()| random_operation(&mut shell.scheduler, random));
    let (mut held, mut tasks, mut fetched) = (Vec::<ValueId>::new(), Vec::new(), Vec::new());

    for _ in 0..250 {
        match random.random_range(0..12) {
            _ if random.random_bool(fault_rate) => inject_fault(&mut shell, &tasks, random),
            0 => held.push(shell.add_value(random.random_range(0..12))),
            1..4 => {
                let recent = &held[held.len().saturating_sub(8)..];
                let count = random.random_range(0..4);
                let inputs: Vec<_> =
                    (0..count).filter_map(|_| recent.choose(random).copied()).collect();
                let bytes: Vec<_> =
                    (0..random.random_range(0..3)).map(|_| random.random_range(0..12)).collect();
                let (task, outputs) =
                    shell.submit(*operations.choose(random).unwrap(), &inputs, &bytes);
                tasks.push(task);
                held.extend(outputs);
            }
            4 | 5 if !held.is_empty() => {
                let value = held.remove(random.random_range(0..held.len()));
                if random.random_bool(0.2) {
                    shell.scheduler.fetch(value);
                    fetched.push(value);
                } else {
                    shell.scheduler.release(value);
                }
            }
            _ if shell.jobs.is_empty() => {}
            _ => shell.end(random.random_range(0..shell.jobs.len()), None),
        }
        shell.step();
    }

    shell.drain();
    assert_eq!(shell.scheduler.task_count(), 0, "seed {seed} hangs");
    for &value in &fetched {
        assert!(shell.holders(value).is_none_or(|holders| holders.contains(&MemoryId::HOST)));
    }
    for value in held.into_iter().chain(fetched) {
        assert!(shell.holders(value).is_none_or(|holders| !holders.is_empty()), "seed {seed}");
        shell.scheduler.release(value);
    }
    shell.step();
    shell.assert_empty();
    let journal = shell.scheduler.journal().unwrap();
    assert!(journal.actions().eq(shell.log.iter().copied()));
    assert_eq!(journal.replay(policy()), Ok(()), "seed {seed}");
    shell.log
}

#[test]
fn under_tight_memory_every_task_finishes() {
    let log: Vec<_> = (0..1000).flat_map(|seed| storm(seed, 0.0)).collect();
    assert!(!log.iter().any(|action| matches!(action, Action::Fail { .. })));
    assert!(log.iter().filter(|action| matches!(action, Action::Evict { .. })).count() > 1000);
}

#[test]
fn under_faults_every_value_is_resolved_and_nothing_is_left() {
    let causes: Vec<_> = (0..3000)
        .flat_map(|seed| storm(seed, 0.08))
        .filter_map(
            |action| if let Action::Fail { cause, .. } = action { Some(cause) } else { None },
        )
        .collect();
    assert!(!causes.iter().any(|cause| matches!(cause, Cause::Declined(_))));
    assert!(causes.iter().filter(|cause| matches!(cause, Cause::Lost(_))).count() > 100);
}

#[test]
fn the_same_events_give_the_same_actions() {
    for seed in 0..50 {
        assert_eq!(storm(seed, 0.05), storm(seed, 0.05));
    }
}
