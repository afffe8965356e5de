//! Tasks so short that submissions wait in the inbox and one core runs them all.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use hetra::policy::{Adaptive, Fcfs, Policy, TaskId, View, WorkerId};
use hetra::{Data, Error, Linear, Operation, Runtime};

use crate::{add, on};

const WARM_UP: usize = 20_000;

/// An operation that looks tiny, and calls `surprise` when its argument is true.
fn mostly_empty(surprise: impl Fn() + Send + Sync + 'static) -> Operation<(bool,), ()> {
    let run = move |&long: &bool| long.then(&surprise).unwrap_or_default();
    Operation::new("mostly empty", run).cpu_time(Linear::fixed(50.0))
}

fn warm_up(runtime: &Runtime, operation: &Operation<(bool,), ()>) {
    let no = runtime.value(false);
    (0..WARM_UP).for_each(|_| drop(runtime.submit(operation, &no)));
}

#[test]
fn no_task_is_stranded_behind_one_that_only_looked_tiny() {
    for policy in ["adaptive", "fcfs", "pams"] {
        let (barrier, (sender, met)) = (Barrier::new(3), mpsc::channel());
        let meet = mostly_empty(move || sender.send(barrier.wait()).unwrap());
        let runtime = on("cpu:3").policy(hetra::policy::by_name(policy).unwrap()).build().unwrap();
        for busy_caller in [false, true, false] {
            warm_up(&runtime, &meet);
            (0..3).for_each(|_| drop(runtime.submit(&meet, &runtime.value(true))));
            // The runtime is not told that anyone waits. Calls to it keep its sentry away.
            let next = || loop {
                match met.try_recv() {
                    Ok(arrival) => break arrival,
                    Err(_) if busy_caller => drop(runtime.take_report()),
                    Err(_) => break met.recv().unwrap(),
                }
            };
            assert_eq!([next(), next(), next()].iter().filter(|it| it.is_leader()).count(), 1);
        }
    }
}

#[test]
fn nor_behind_a_destructor_that_holds_the_sentry_up() {
    /// Says whether the sentry drops it, and if so keeps the sentry until the tasks have met.
    struct Slow(mpsc::Sender<bool>, Arc<Barrier>);
    impl Data for Slow {}
    impl Drop for Slow {
        fn drop(&mut self) {
            let by_sentry = std::thread::current().name() == Some("hetra sentry");
            self.0.send(by_sentry).unwrap();
            by_sentry.then(|| self.1.wait());
        }
    }

    let mut by_sentry = false;
    while !by_sentry {
        let (runtime, barrier) = (on("cpu:3").build().unwrap(), Arc::new(Barrier::new(4)));
        let ((sender, dropped), (arrive, met)) = (mpsc::channel(), mpsc::channel());
        let slow = runtime.value(Slow(sender, barrier.clone()));
        let shared = barrier.clone();
        let meet = Operation::new("meet", move || arrive.send(shared.wait()).unwrap());
        drop(runtime.submit(&meet, ()));
        drop(slow);
        by_sentry = dropped.recv().unwrap();
        (0..2).for_each(|_| drop(runtime.submit(&meet, ())));
        (!by_sentry).then(|| barrier.wait());
        assert_eq!(met.iter().take(3).count(), 3);
    }
}

#[test]
fn a_larger_task_gets_a_spare_core_beside_several_tiny_chains() {
    /// Counts the tasks that are handed out while the larger one is ready.
    struct Watch(Adaptive, Option<TaskId>, Arc<AtomicU64>);
    impl Policy for Watch {
        fn name(&self) -> &str {
            "watch"
        }
        fn task_ready(&mut self, task: TaskId, view: &View) {
            if view.operation(view.operation_of(task)).name == "larger" {
                self.1 = Some(task);
            }
            self.0.task_ready(task, view);
        }
        fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
            let task = self.0.next_task(worker, view)?;
            self.1.take_if(|larger| *larger == task);
            self.2.fetch_add(self.1.is_some().into(), SeqCst);
            Some(task)
        }
    }

    let ahead = Arc::new(AtomicU64::new(0));
    let runtime = on("cpu:8").policy(Watch(Adaptive::default(), None, ahead.clone()));
    let runtime = runtime.build().unwrap();
    let link = Operation::new("link", |(): &()| ()).cpu_time(Linear::fixed(50.0));
    let larger = Operation::new("larger", |(): &()| ()).cpu_time(Linear::fixed(1e9));
    let extend = |from| (0..WARM_UP).fold(from, |last, _| runtime.submit(&link, &last));
    runtime.batch(|| {
        let middles = [(); 4].map(|()| extend(runtime.value(())));
        drop(runtime.submit(&larger, &middles[0]));
        drop(middles.map(extend));
    });
    runtime.wait_until_idle().unwrap();
    assert!(ahead.load(SeqCst) < WARM_UP as u64, "{ahead:?} went first");
}

#[test]
fn an_endless_chain_of_tiny_tasks_starves_no_other() {
    let (runtime, tiny) = (on("cpu:2").build().unwrap(), mostly_empty(|| ()));
    let done = Arc::new(AtomicBool::new(false));
    let flag = done.clone();
    let long =
        Operation::new("long", move || flag.store(true, SeqCst)).cpu_time(Linear::fixed(1e6));
    let link = Operation::new("link", |(): &()| ());
    warm_up(&runtime, &tiny);
    let mut last = (0..WARM_UP).fold(runtime.value(()), |last, _| runtime.submit(&link, &last));
    drop(runtime.submit(&long, ()));
    while !done.load(SeqCst) {
        last = runtime.submit(&link, &last);
    }
}

#[test]
fn a_report_counts_every_task_and_a_long_one_in_full() {
    let pause = Duration::from_millis(100);
    let (runtime, operation) =
        (on("cpu:2").build().unwrap(), mostly_empty(move || std::thread::sleep(pause)));
    warm_up(&runtime, &operation);
    runtime.submit(&operation, &runtime.value(true)).wait().unwrap();
    runtime.wait_until_idle().unwrap();
    let usage = &runtime.take_report().usage[0];
    assert!(usage.tasks == WARM_UP as u64 + 1 && usage.busy >= pause, "{usage:?}");
}

#[test]
fn threads_and_tasks_submit_clone_and_release_at_once() {
    let (runtime, total) = (Arc::new(on("cpu:3").build().unwrap()), Arc::new(AtomicU64::new(0)));
    let (inner, sum) = (runtime.clone(), total.clone());
    let count = Operation::new("count", move |&x: &u64| _ = sum.fetch_add(x, SeqCst));
    let spawn = Operation::new("spawn", move |&x: &u64| {
        (0..5000).for_each(|_| drop(inner.submit(&count, &inner.value(x))));
    });
    std::thread::scope(|threads| {
        for step in 1..=3 {
            let (runtime, spawn) = (runtime.scope(), &spawn);
            threads.spawn(move || {
                let (add, increment) = (add(), runtime.value(step));
                let mut last = runtime.value(0);
                for _ in 0..WARM_UP {
                    last = runtime.submit(&add, (&last.clone(), &increment));
                }
                drop(runtime.submit(spawn, &increment));
                assert_eq!(*last.wait().unwrap(), step * WARM_UP as u64);
            });
        }
    });
    runtime.wait_until_idle().unwrap();
    assert_eq!(total.load(SeqCst), 5000 * (1 + 2 + 3));
}

#[test]
fn a_policy_that_panics_in_full_flow_stops_the_runtime_and_drops_nothing_under_its_lock() {
    struct Fragile(Fcfs, usize);
    impl Policy for Fragile {
        fn name(&self) -> &str {
            "fragile"
        }
        fn task_ready(&mut self, task: TaskId, view: &View) {
            self.1 = self.1.checked_sub(1).expect("worn out");
            self.0.task_ready(task, view);
        }
        fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
            self.0.next_task(worker, view)
        }
    }
    /// Its destructor uses the runtime.
    struct Nested(#[expect(dead_code)] hetra::Handle<u8>);
    impl Data for Nested {}

    let runtime = on("cpu:2").policy(Fragile(Fcfs::default(), WARM_UP)).build().unwrap();
    let look = Operation::new("look", |_: &Nested| ());
    let submit = |_| runtime.submit(&look, &runtime.value(Nested(runtime.value(0))));
    let last = (0..2 * WARM_UP).map(submit).reduce(|_, last| last).unwrap();
    assert!(matches!(last.wait(), Err(Error::Stopped(_))));
}

#[test]
fn a_result_with_no_handle_still_reaches_its_readers_and_the_report() {
    #[derive(Clone, Copy)]
    struct Plain(u64);
    impl Data for Plain {
        fn bytes(&self) -> usize {
            100
        }
    }

    let runtime = on("cpu:2").build().unwrap();
    let make = Operation::new("make", || Plain(7));
    let read = Operation::new("read", |plain: &Plain| plain.0);
    let seen = runtime.batch(|| {
        drop(runtime.submit(&make, ()));
        runtime.submit(&read, &runtime.submit(&make, ()))
    });
    assert_eq!(*seen.wait().unwrap(), 7);
    runtime.wait_until_idle().unwrap();
    let usage = &runtime.take_report().usage[0];
    assert_eq!((usage.tasks, usage.output_bytes), (2, 200));
}
