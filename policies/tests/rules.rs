//! Each policy's rule, on a graph where the other three choose differently.

use std::collections::BTreeMap;

use hetra_policies::by_name;
use hetra_scheduler::{
    Action, Completion, Linear, Link, Memory, MemoryId, OperationSpec, Platform, Role, Scheduler,
    Stated, TaskSpec, ValueId, WorkerId,
};

const POLICIES: [&str; 4] = ["fcfs", "heft", "padas", "pams"];

/// A scheduler over one worker of each named class, the first of them the CPU.
struct Bench {
    scheduler: Scheduler,
    running: BTreeMap<WorkerId, String>,
}

impl Bench {
    fn new(policy: &str, classes: &[&str], device_link: Option<Link>) -> Self {
        let mut platform = Platform::default();
        platform.prefetch = 0;
        for (position, &name) in classes.iter().enumerate() {
            let role = if position == 0 { Role::Cpu } else { Role::Accelerator };
            let class = platform.add_class(name, role).unwrap();
            let memory = device_link.filter(|_| position > 0).map_or(MemoryId::HOST, |link| {
                platform.add_memory(Memory { name: name.into(), budget: None, link })
            });
            platform.add_worker(class, memory);
        }
        let scheduler = Scheduler::new(platform, by_name(policy).unwrap());
        Self { scheduler, running: BTreeMap::new() }
    }

    /// Adds a task with a time for each class, or 0 where it cannot run, and a 1,000-byte output.
    fn task(&mut self, name: &str, times: &[u32], inputs: &[ValueId]) -> ValueId {
        let priors = (self.scheduler.view().platform().classes().zip(times))
            .filter(|(_, time)| **time > 0)
            .map(|(class, &time)| (class, Linear::fixed(time.into())))
            .collect();
        let spec = OperationSpec { name: name.into(), priors, ..OperationSpec::default() };
        let operation = self.scheduler.add_operation(spec);
        let stated = Some(Stated { size: 1, output_bytes: &[1000] });
        self.scheduler.submit(TaskSpec { operation, inputs, stated }).outputs()[0]
    }

    /// What each worker runs after a dispatch, with `-` for nothing.
    fn running(&mut self) -> Vec<&str> {
        self.scheduler.dispatch(0);
        while let Some(action) = self.scheduler.next_action() {
            match action {
                Action::Run { worker, task } => {
                    let view = self.scheduler.view();
                    let name = view.operation(view.operation_of(task)).name.clone();
                    self.running.insert(worker, name);
                }
                Action::Copy { value, from, to, .. } => {
                    self.scheduler.copy_done(value, from, to);
                    self.scheduler.dispatch(0);
                }
                _ => {}
            }
        }
        let workers = self.scheduler.view().platform().workers();
        workers.map(|worker| self.running.get(&worker).map_or("-", String::as_str)).collect()
    }

    fn finish(&mut self, name: &str) {
        self.running();
        let (&worker, _) = self.running.iter().find(|(_, task)| *task == name).unwrap();
        self.running.remove(&worker);
        self.scheduler.task_done(0, worker, Completion::default());
    }
}

/// Asserts that `policy`, and no other, starts `expected` on the CPU, the GPU and the MIC.
fn assert_only(policy: &str, expected: [&str; 3]) {
    for candidate in POLICIES {
        let mut bench = Bench::new(candidate, &["cpu", "gpu", "mic"], None);
        bench.task("oldest", &[600, 150, 150], &[]);
        bench.task("second", &[600, 100, 100], &[]);
        bench.task("best on gpu", &[600, 30, 200], &[]);
        bench.task("best on mic", &[600, 120, 20], &[]);
        let critical = bench.task("critical", &[600, 200, 200], &[]);
        bench.task("gains least", &[100, 90, 90], &[]);
        bench.task("long successor", &[9000, 9000, 9000], &[critical]);
        let running = bench.running();
        assert_eq!(running == expected, candidate == policy, "{candidate} starts {running:?}");
    }
}

#[test]
fn fcfs_takes_the_oldest() {
    assert_only("fcfs", ["best on gpu", "oldest", "second"]);
}

#[test]
fn heft_binds_the_highest_rank_first_to_the_earliest_finish() {
    assert_only("heft", ["gains least", "critical", "oldest"]);
}

#[test]
fn padas_gives_any_accelerator_the_best_speedup_of_all() {
    assert_only("padas", ["gains least", "best on mic", "best on gpu"]);
}

#[test]
fn pams_gives_each_accelerator_its_own_best_speedup() {
    assert_only("pams", ["gains least", "best on gpu", "best on mic"]);
}

#[test]
fn equal_tasks_go_oldest_first() {
    for policy in POLICIES {
        let mut bench = Bench::new(policy, &["cpu"], None);
        for name in ["a", "b", "c"] {
            bench.task(name, &[10], &[]);
        }
        bench.finish("a");
        assert_eq!(bench.running(), ["b"], "{policy}");
    }
}

#[test]
fn a_device_keeps_a_successor_that_is_nearly_as_good_as_the_best() {
    let next_on_gpu = |policy, link, successor_time| {
        let mut bench = Bench::new(policy, &["cpu", "gpu"], link);
        bench.task("busy", &[1000, 0], &[]);
        let first = bench.task("first", &[0, 10], &[]);
        bench.task("successor", &[1000, successor_time], &[first]);
        bench.running();
        bench.task("waiting", &[1000, 100], &[]);
        bench.finish("first");
        bench.running()[1].to_owned()
    };
    for policy in ["padas", "pams"] {
        assert_eq!(next_on_gpu(policy, Some(Link::FREE), 124), "successor");
        assert_eq!(next_on_gpu(policy, Some(Link::FREE), 126), "waiting");
        assert_eq!(next_on_gpu(policy, None, 124), "waiting", "shared memory needs no locality");
    }
    assert_eq!(next_on_gpu("fcfs", Some(Link::FREE), 9999), "successor");
    assert_eq!(next_on_gpu("fcfs", None, 9999), "waiting");
}

#[test]
fn heft_counts_the_running_task_and_transfers() {
    let placement = |latency, blocker_time| {
        let link = Link { latency, bytes_per_second: f64::INFINITY };
        let mut bench = Bench::new("heft", &["cpu", "gpu"], Some(link));
        let input = bench.task("input", &[1, 0], &[]);
        bench.task("blocker", &[0, blocker_time], &[]);
        bench.task("task", &[100, 10], &[input]);
        bench.finish("input");
        bench.running()[0] == "task"
    };
    assert!(!placement(0, 80), "waiting for the GPU ends at 90");
    assert!(placement(0, 95));
    assert!(placement(95, 1));
}

#[test]
fn a_lost_worker_strands_no_task() {
    for policy in POLICIES {
        let mut bench = Bench::new(policy, &["cpu", "gpu"], None);
        for name in ["a", "b", "c"] {
            bench.task(name, &[1000, 1], &[]);
        }
        bench.running();
        bench.task("gpu only", &[0, 1], &[]);
        let gpu = bench.scheduler.view().workers().last().unwrap();
        bench.scheduler.lose_worker(gpu);
        for _ in 0..3 {
            let name = bench.running()[0].to_owned();
            bench.finish(&name);
        }
        assert_eq!(bench.scheduler.task_count(), 0, "{policy}");
    }
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let message = by_name("pasm").err().unwrap().to_string();
    assert!(message.contains("`pasm`") && message.contains("fcfs, heft"), "{message}");
}
