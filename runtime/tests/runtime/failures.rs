use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hetra::policy::{Policy, TaskId, View, WorkerId};
use hetra::{BuildError, Data, Error, Operation};

use crate::{Gate, add, on};

#[test]
fn an_error_or_a_panic_reaches_every_dependant_and_the_worker_lives_on() {
    let parse = Operation::fallible("parse", |text: &&str| text.parse::<u64>());
    let explode = Operation::new("explode", |text: &&str| -> u64 { panic!("cannot read {text}") });
    for (operation, expected) in [
        (parse, "`parse` failed on cpu: invalid digit found in string"),
        (explode, "`explode` panicked on cpu: cannot read x"),
    ] {
        let runtime = on("cpu:1").build().unwrap();
        let one = runtime.value(1);
        let bad = runtime.submit(&operation, &runtime.value("x"));
        let early = runtime.submit(&add(), (&bad, &one));
        assert_eq!(early.wait().unwrap_err().to_string(), expected);
        let late = runtime.submit(&add(), (&one, &early));
        assert_eq!(late.wait().unwrap_err().to_string(), expected);
        assert_eq!(*runtime.submit(&add(), (&one, &one)).wait().unwrap(), 2);
    }
}

#[test]
fn cancelling_answers_at_once_and_what_had_not_started_never_runs() {
    let (runtime, gate) = (on("cpu:1").build().unwrap(), Gate::default());
    let ran = Arc::new(AtomicBool::new(false));
    let flag = ran.clone();
    let mark = Operation::new("mark", move |_: &u64| flag.store(true, Ordering::Relaxed));
    let running = runtime.submit(&gate.operation(), ());
    let waiting = runtime.submit(&mark, &running);
    let queued = runtime.submit(&mark, &runtime.value(0));
    running.cancel();
    queued.cancel();
    assert_eq!(waiting.wait().unwrap_err().to_string(), "`gate` was cancelled");
    assert_eq!(queued.wait().unwrap_err().to_string(), "`mark` was cancelled");
    gate.open();
    drop(runtime);
    assert!(running.wait().is_err() && !ran.load(Ordering::Relaxed));
}

#[test]
fn waiting_inside_a_task_is_an_error_and_not_a_deadlock() {
    let runtime = Arc::new(on("cpu:1").build().unwrap());
    let inner = runtime.clone();
    let nested = Operation::new("nested", move || {
        let one = inner.value(1);
        matches!(inner.submit(&add(), (&one, &one)).wait(), Err(Error::WaitInTask))
    });
    assert!(*runtime.submit(&nested, ()).wait().unwrap());
}

#[test]
fn a_destructor_that_panics_costs_no_worker() {
    struct Bomb;
    impl Data for Bomb {}
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }
    let (runtime, gate) = (on("cpu:1").build().unwrap(), Gate::default());
    let opened = runtime.submit(&gate.operation(), ());
    drop(runtime.submit(&Operation::new("make", |_: &u64| Bomb), &opened));
    gate.open();
    runtime.wait_until_idle().unwrap();
    assert_eq!(*runtime.submit(&add(), (&opened, &opened)).wait().unwrap(), 2);
}

#[test]
fn a_broken_policy_gives_errors_and_not_a_hang() {
    /// Returns its first task again and again, or never.
    struct Broken(Option<TaskId>, bool);
    impl Policy for Broken {
        fn name(&self) -> &str {
            "broken"
        }
        fn task_ready(&mut self, task: TaskId, _: &View) {
            self.0 = self.0.or(Some(task));
        }
        fn next_task(&mut self, _: WorkerId, _: &View) -> Option<TaskId> {
            self.0.filter(|_| self.1)
        }
    }
    for (repeats, expected) in [
        (true, "the scheduler has stopped: `broken` chose a task twice"),
        (false, "the policy gave `add` to no worker"),
    ] {
        let runtime = on("cpu:1").policy(Broken(None, repeats)).build().unwrap();
        let mut last = runtime.value(1);
        for _ in 0..3 {
            last = runtime.submit(&add(), (&last, &last));
        }
        assert_eq!(last.wait().unwrap_err().to_string(), expected);
        let scope = runtime.scope();
        let one = scope.value(1);
        assert!(scope.submit(&add(), (&one, &one)).wait().is_err());
    }
}

#[test]
fn a_named_device_must_exist() {
    let error = on("cpu:1,opencl:99").build().err().unwrap();
    assert!(matches!(error, BuildError::NoSuchDevice { .. }));
    assert!(error.to_string().starts_with("there is no device opencl:99: "), "{error}");
}
