//! The host's budget, second copies and cancellation under the default policy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use hetra::{Data, Linear, Operation};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::{Gate, on};

const BLOCK: u64 = 1000;

/// Counts the blocks that exist, and the most that ever did.
#[derive(Default)]
struct Census {
    alive: AtomicUsize,
    peak: AtomicUsize,
}

struct Block(Arc<Census>);

impl Block {
    fn new(census: &Arc<Census>) -> Self {
        census.peak.fetch_max(census.alive.fetch_add(1, SeqCst) + 1, SeqCst);
        Self(census.clone())
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.0.alive.fetch_sub(1, SeqCst);
    }
}

impl Data for Block {
    fn bytes(&self) -> usize {
        BLOCK as usize
    }
}

fn load(census: &Arc<Census>) -> Operation<(), Block> {
    let census = census.clone();
    Operation::new("load", move || Block::new(&census)).output_bytes(Linear::fixed(BLOCK as f64))
}

fn merge() -> Operation<(Block, Block), Block> {
    Operation::new("merge", |a: &Block, _: &Block| Block::new(&a.0))
}

#[test]
fn loading_and_then_reducing_stays_within_the_budget() {
    for policy in ["adaptive", "fcfs", "heft", "pams", "heteroprio"] {
        let census = Arc::default();
        let builder = on("cpu:2").policy(hetra::policy::by_name(policy).unwrap());
        let (runtime, load, merge) =
            (builder.memory(20 * BLOCK).build().unwrap(), load(&census), merge());
        let total = runtime.batch(|| {
            let mut level: Vec<_> = (0..512).map(|_| runtime.submit(&load, ())).collect();
            while level.len() > 1 {
                level =
                    level.chunks(2).map(|it| runtime.submit(&merge, (&it[0], &it[1]))).collect();
            }
            level.remove(0)
        });
        total.wait().unwrap();
        assert!(census.peak.load(SeqCst) <= 20, "{policy}: {:?}", census.peak);
    }
}

#[test]
fn results_that_the_caller_keeps_may_exceed_the_budget() {
    for policy in hetra::policy::names() {
        let census = Arc::default();
        let builder = on("cpu:2").policy(hetra::policy::by_name(&policy).unwrap());
        let (runtime, load, merge) =
            (builder.memory(BLOCK).build().unwrap(), load(&census), merge());
        let (blocks, merged) = runtime.batch(|| {
            let blocks: Vec<_> = (0..50).map(|_| runtime.submit(&load, ())).collect();
            let merged = runtime.submit(&merge, (&blocks[0], &blocks[49]));
            (blocks, merged)
        });
        assert!(blocks.iter().chain([&merged]).all(|block| block.wait().is_ok()), "{policy}");
    }
}

#[test]
fn loads_still_run_side_by_side_once_kept_results_fill_half_of_the_budget() {
    let (runtime, census) = (on("cpu:3").memory(20 * BLOCK).build().unwrap(), Arc::default());
    let kept: Vec<_> = (0..11).map(|_| runtime.submit(&load(&census), ())).collect();
    runtime.wait_until_idle().unwrap();
    let barrier = std::sync::Barrier::new(3);
    let meet = Operation::new("meet", move || barrier.wait().is_leader());
    let meet = meet.output_bytes(Linear::fixed(BLOCK as f64));
    let handles = [(); 3].map(|()| runtime.submit(&meet, ()));
    assert_eq!(handles.iter().filter(|handle| *handle.wait().unwrap()).count(), 1);
    assert_eq!(census.alive.load(SeqCst), kept.len());
}

#[test]
fn random_cancellations_leave_no_buffer() {
    let (census, random) = (Arc::default(), &mut ChaCha8Rng::seed_from_u64(0));
    let runtime = on("cpu:2").memory(40 * BLOCK).build().unwrap();
    let (load, merge) = (load(&census), merge().repeatable());
    let mut blocks = vec![runtime.submit(&load, ())];
    for _ in 0..3000 {
        let recent = &blocks[blocks.len().saturating_sub(6)..];
        let [a, b] = [(); 2].map(|()| recent.choose(random).unwrap());
        match random.random_range(0..5) {
            0 => a.cancel(),
            1 | 2 => blocks.push(runtime.submit(&load, ())),
            _ => blocks.push(runtime.submit(&merge, (a, b))),
        }
    }
    drop(blocks);
    drop(runtime);
    assert_eq!(census.alive.load(SeqCst), 0);
}

/// How often a task runs that is stuck on its first attempt while another core falls idle.
fn attempts(repeatable: bool) -> usize {
    let (gate, attempts) = (Gate::default(), Arc::new(AtomicUsize::new(0)));
    let (started, has_started) = std::sync::mpsc::channel();
    let (stuck_gate, count) = (gate.clone(), attempts.clone());
    let mut stuck = Operation::new("stuck", move || {
        if count.fetch_add(1, SeqCst) == 0 {
            started.send(()).unwrap();
            stuck_gate.pass();
        }
        7
    });
    if repeatable {
        stuck = stuck.repeatable();
    }
    let runtime = on("cpu:2").build().unwrap();
    let result = runtime.submit(&stuck, ());
    has_started.recv().unwrap();
    let pause = Operation::new("pause", || std::thread::sleep(Duration::from_millis(1)));
    runtime.submit(&pause, ()).wait().unwrap();
    if repeatable {
        assert_eq!(*result.wait().unwrap(), 7, "the first attempt is still stuck");
    }
    gate.open();
    runtime.wait_until_idle().unwrap();
    assert_eq!(runtime.take_report().usage[0].tasks, 1);
    attempts.load(SeqCst)
}

#[test]
fn a_late_task_is_repeated_only_if_its_operation_allows_it() {
    assert_eq!([attempts(false), attempts(true)], [1, 2]);
}
