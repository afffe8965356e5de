use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use hetra::policy::{self, Policy, TaskId, View, WorkerId};
use hetra::{Data, Handle, Operation};
use parking_lot::Mutex;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::{Gate, add, on};

#[test]
fn random_graphs_give_the_serial_result_under_every_policy() {
    let mix = |a: u64, b: u64| a.wrapping_mul(31).wrapping_add(b.rotate_left(7));
    let operation = Operation::new("mix", move |a: &u64, b: &u64| mix(*a, *b));
    for (seed, name) in policy::names().iter().enumerate() {
        let random = &mut ChaCha8Rng::seed_from_u64(seed as u64);
        let runtime = on("cpu:3").policy(policy::by_name(name).unwrap()).build().unwrap();
        let mut live: Vec<_> = (0..20u64).map(|value| (value, runtime.value(value))).collect();
        for _ in 0..5000 {
            let [a, b, replaced] = [(); 3].map(|()| random.random_range(0..live.len()));
            let handle = runtime.submit(&operation, (&live[a].1, &live[b].1));
            live[replaced] = (mix(live[a].0, live[b].0), handle);
        }
        for (expected, handle) in live {
            assert_eq!(*handle.wait().unwrap(), expected, "{name}");
        }
        runtime.wait_until_idle().unwrap();
        assert_eq!(runtime.take_report().usage[0].tasks, 5000);
    }
}

#[test]
fn workers_run_side_by_side() {
    let barrier = Barrier::new(3);
    let meet = Operation::new("meet", move || barrier.wait().is_leader());
    let runtime = on("cpu:3").build().unwrap();
    let handles = [(); 3].map(|()| runtime.submit(&meet, ()));
    assert_eq!(handles.iter().filter(|handle| *handle.wait().unwrap()).count(), 1);
}

#[test]
fn one_task_gathers_many() {
    let runtime = on("cpu:2").build().unwrap();
    let (one, add) = (runtime.value(1), add());
    let twos: Vec<_> = (0..10_000).map(|_| runtime.submit(&add, (&one, &one))).collect();
    let sum = Operation::gather("sum", |values: &[&u64]| values.iter().copied().sum::<u64>());
    assert_eq!(*runtime.submit(&sum, &twos).wait().unwrap(), 20_000);
    assert_eq!(*runtime.submit(&sum, &twos[..0]).wait().unwrap(), 0);
}

#[tokio::test]
async fn awaiting_leaves_the_executor_free() {
    let runtime = on("cpu:1").build().unwrap();
    let gate = Gate::default();
    let result = tokio::spawn(runtime.submit(&gate.operation(), ()));
    tokio::task::yield_now().await;
    assert!(!result.is_finished());
    gate.open();
    assert_eq!(*result.await.unwrap().unwrap(), 1);
}

#[test]
fn a_task_can_grow_the_graph_and_outlive_the_last_other_reference() {
    struct Later(Handle<u64>);
    impl Data for Later {}

    let (runtime, gate) = (Arc::new(on("cpu:1").build().unwrap()), Gate::default());
    let inner = runtime.clone();
    let grow = Operation::new("grow", move |&x: &u64| {
        Later(inner.submit(&add(), (&inner.value(x), &inner.value(4))))
    });
    let later = runtime.submit(&grow, &runtime.submit(&gate.operation(), ()));
    drop((runtime, grow));
    gate.open();
    assert_eq!(*later.wait().unwrap().0.wait().unwrap(), 5);
}

#[test]
fn dropping_the_runtime_finishes_its_tasks_and_frees_every_value() {
    struct Counted(Arc<()>);
    impl Data for Counted {}

    let (alive, runs) = (Arc::new(()), Arc::new(AtomicUsize::new(0)));
    let counter = runs.clone();
    let copy = Operation::new("copy", move |value: &Counted| {
        counter.fetch_add(1, Ordering::Relaxed);
        Counted(value.0.clone())
    });
    let runtime = on("cpu:2").build().unwrap();
    let mut last = runtime.value(Counted(alive.clone()));
    for _ in 0..1000 {
        last = runtime.submit(&copy, &last);
    }
    drop(runtime);
    assert_eq!((runs.load(Ordering::Relaxed), Arc::strong_count(&alive)), (1000, 2));
    assert!(last.wait().is_ok());
    drop(last);
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn a_policy_from_another_crate_sees_a_whole_batch() {
    #[derive(Default)]
    struct NewestFirst(Vec<TaskId>);
    impl Policy for NewestFirst {
        fn name(&self) -> &str {
            "newest-first"
        }
        fn task_ready(&mut self, task: TaskId, _: &View) {
            self.0.push(task);
        }
        fn next_task(&mut self, _: WorkerId, _: &View) -> Option<TaskId> {
            self.0.pop()
        }
    }

    let order = Arc::new(Mutex::new(Vec::new()));
    let log = order.clone();
    let note = Operation::new("note", move |&x: &u64| log.lock().push(x));
    let runtime = on("cpu:1").policy(NewestFirst::default()).build().unwrap();
    runtime.batch(|| (0..4).for_each(|x| drop(runtime.submit(&note, &runtime.value(x)))));
    runtime.wait_until_idle().unwrap();
    assert_eq!((runtime.policy(), &order.lock()[..]), ("newest-first", &[3, 2, 1, 0][..]));
}

#[test]
fn a_trace_has_a_span_for_each_task_and_a_report_starts_afresh() {
    let runtime = on("cpu:2").trace(true).build().unwrap();
    let one = runtime.value(1);
    let two = runtime.submit(&add(), (&one, &one));
    runtime.submit(&add(), (&two, &one)).wait().unwrap();
    let report = runtime.take_report();
    let trace = report.trace.unwrap();
    assert_eq!(trace.lanes, ["cpu worker 0", "cpu worker 1"]);
    assert!(trace.spans.len() == 2 && trace.spans[0].end <= trace.spans[1].start);
    assert_eq!((report.usage.len(), report.usage[0].tasks), (1, 2), "twins share a row");
    assert!(runtime.take_report().usage.is_empty());
}
