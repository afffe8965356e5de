use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hetra::{AnyOperation, BoxError, Error, Linear, Operation, Pipeline, PipelineBuilder, Skip};

use crate::{Gate, add, on};

fn single(operation: &Operation<(u64,), u64>) -> Pipeline<u64, u64> {
    let mut graph = PipelineBuilder::default();
    let output = graph.add(operation, graph.input());
    graph.build(output)
}

#[test]
fn results_come_in_order_and_a_bad_item_fails_alone() {
    let check = Operation::fallible("check", |&x: &u64| match x {
        13 => Err(BoxError::from("unlucky")),
        20 => Err(Skip.into()),
        _ => Ok(x),
    });
    let mut graph = PipelineBuilder::default();
    let checked = graph.add(&check, graph.input());
    graph.add(&Operation::new("unused", |_: &u64| -> u64 { unreachable!() }), checked);
    let doubled = graph.add(&add(), (checked, graph.input()));
    let pipeline = graph.build(doubled);

    let runtime = on("cpu:3").build().unwrap();
    let results: Vec<_> = runtime.stream(&pipeline, 0..500).collect();
    assert_eq!(results.len(), 500);
    for (x, result) in (0..).zip(results) {
        match x {
            13 => assert_eq!(
                result.unwrap_err().to_string(),
                "item 13: `check` failed on cpu: unlucky"
            ),
            20 => assert!(matches!(result.unwrap_err().error, Error::Skipped { .. })),
            _ => assert_eq!(*result.unwrap(), 2 * x),
        }
    }
    assert_eq!(runtime.stream(&pipeline, []).count(), 0);
    assert_eq!(runtime.take_report().usage.len(), 2, "the unused step is left out");
}

#[test]
fn the_window_or_the_memory_bounds_how_far_the_producer_gets_ahead() {
    let copy = Operation::new("copy", |&x: &u64| x).output_bytes(Linear::fixed(92.0));
    let pipeline = single(&copy);
    for (window, memory, in_flight) in [(4, 10_000, 4), (50, 399, 3)] {
        let runtime = on("cpu:2").window(window).memory(memory).build().unwrap();
        let drawn = Cell::new(0);
        let mut stream = runtime.stream(&pipeline, (0..).inspect(|_| drawn.set(drawn.get() + 1)));
        for taken in 0..100 {
            stream.next().unwrap().unwrap();
            assert_eq!(drawn.get(), taken + in_flight + 1, "one more waits at the door");
        }
    }
    let runtime = on("cpu:1").memory(99).build().unwrap();
    let errors: Vec<_> = runtime.stream(&pipeline, 0..3).map(|r| r.unwrap_err().error).collect();
    assert!(matches!(errors[..], [Error::TooLarge { needed: 100, limit: 99 }, _, _]));
}

#[test]
fn unordered_results_overtake_a_slow_item() {
    let gate = Gate::default();
    let held = gate.clone();
    let pipeline = single(&Operation::new("first is slow", move |&x: &u64| {
        if x == 0 {
            held.pass();
        }
        x
    }));
    let runtime = on("cpu:2").policy(hetra::policy::Fcfs::default()).build().unwrap();
    let mut results = runtime.stream(&pipeline, 0..50).unordered().map(|(index, _)| index);
    assert!(BTreeSet::from_iter(results.by_ref().take(49)).into_iter().eq(1..50));
    gate.open();
    assert!(results.eq([0]));
}

#[test]
fn dropping_a_stream_cancels_its_tasks() {
    let (gate, runs) = (Gate::default(), Arc::new(AtomicUsize::new(0)));
    let (held, counter) = (gate.clone(), runs.clone());
    let pipeline = single(&Operation::new("count", move |&x: &u64| {
        counter.fetch_add(1, Ordering::Relaxed);
        if x > 0 {
            held.pass();
        }
        x
    }));
    let runtime = on("cpu:1").policy(hetra::policy::Fcfs::default()).window(20).build().unwrap();
    runtime.stream(&pipeline, 0..).next().unwrap().unwrap();
    gate.open();
    runtime.wait_until_idle().unwrap();
    assert_eq!(runs.load(Ordering::Relaxed), 2);
}

#[test]
fn worst_case_memory_counts_only_what_can_coexist() {
    let step = |output: f64, scratch: f64| {
        let operation = Operation::new("step", |&x: &u64| x);
        operation.output_bytes(Linear::fixed(output)).host_scratch(Linear::fixed(scratch))
    };
    let mut graph = PipelineBuilder::default();
    let a = graph.add(&step(10_000.0, 0.0), graph.input());
    let b = graph.add(&step(100.0, 0.0), a);
    let c = graph.add(&step(20.0, 9000.0), b);
    let beside = graph.add(&step(3.0, 40.0), graph.input());
    let joined = graph.add(&add(), (c, beside));
    assert_eq!(graph.build(joined).host_bytes(&0), 10_000 + 100 + 3 + 40 + 8);

    let mut graph = PipelineBuilder::default();
    let last = (0..9).fold(graph.input(), |port, _| graph.add(&step(100.0, 5.0), port));
    assert_eq!(graph.build(last).host_bytes(&0), 205 + 8);
}

#[test]
fn wiring_by_name_checks_types() {
    let mut graph = PipelineBuilder::<String>::default();
    let input = graph.input().into();
    let error = graph.add_any(&AnyOperation::from(add()), &[input]).unwrap_err();
    assert_eq!(error.to_string(), "`add` takes (u64, u64) but is given (String)");
}

#[test]
fn a_scope_counts_and_awaits_only_its_own_tasks() {
    let gate = Gate::default();
    let held = gate.clone();
    let runtime = on("cpu:2").policy(hetra::policy::Fcfs::default()).build().unwrap();
    let tasks = |runtime: &hetra::Runtime| -> u64 {
        runtime.take_report().usage.iter().map(|usage| usage.tasks).sum()
    };
    let slow = runtime.scope();
    let _waiting = slow.submit(&Operation::new("wait", move || held.pass()), ());
    let pipeline = single(&Operation::new("copy", |&x: &u64| x));
    for items in [7, 3] {
        let quick = runtime.scope();
        assert_eq!(quick.stream(&pipeline, 0..items).count() as u64, items);
        quick.wait_until_idle().unwrap();
        assert_eq!(tasks(&quick), items);
    }
    gate.open();
    slow.wait_until_idle().unwrap();
    assert_eq!((tasks(&slow), tasks(&runtime)), (1, 0));
}
