//! Costs that are saved between runs.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use hetra::policy::{Fcfs, Nanos, Policy, TaskId, View, WorkerId};
use hetra::{CostCache, Operation};

use crate::on;

const PRIOR: Nanos = 1001;
const SLEEP: Nanos = 2_000_000;

/// Tells what each task is expected to take.
struct Spy(Fcfs, Sender<Nanos>);

impl Policy for Spy {
    fn name(&self) -> &str {
        "spy"
    }

    fn task_ready(&mut self, task: TaskId, view: &View) {
        let cpu = view.platform().classes().next().unwrap();
        self.1.send(view.estimate(task, cpu).unwrap()).unwrap();
        self.0.task_ready(task, view);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        self.0.next_task(worker, view)
    }
}

/// Runs one task in a new runtime, and returns what that expected of it.
fn estimate(root: &Path, version: &str, name: &str) -> Nanos {
    let (sender, estimates) = channel();
    let builder = on("cpu:1").policy(Spy(Fcfs::default(), sender));
    let runtime = builder.cost_cache(CostCache::new(root, version)).build().unwrap();
    let sleep = Operation::new(name, || std::thread::sleep(Duration::from_nanos(SLEEP)));
    runtime.submit(&sleep, ()).wait().unwrap();
    estimates.recv().unwrap()
}

fn only_file(root: &Path) -> PathBuf {
    let files = std::fs::read_dir(root.join("hetra/costs-1")).unwrap();
    let [file] = &files.map(|entry| entry.unwrap().path()).collect::<Vec<_>>()[..] else {
        panic!("there should be one file");
    };
    file.clone()
}

#[test]
fn a_later_run_of_the_same_version_starts_from_what_was_measured() {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(estimate(root.path(), "1", "a"), PRIOR);
    assert_eq!(estimate(root.path(), "1", "b"), PRIOR);
    assert_eq!(estimate(root.path(), "2", "a"), PRIOR);
    assert!(estimate(root.path(), "1", "a") >= SLEEP);
}

#[test]
fn a_damaged_file_is_learned_again() {
    let root = tempfile::tempdir().unwrap();
    estimate(root.path(), "1", "a");
    let file = only_file(root.path());
    let text = std::fs::read_to_string(&file).unwrap();
    let damaged = [
        text[..text.len() / 2].to_owned(),
        "\0".repeat(text.len()),
        text.replace("\"nanoseconds\":", "\"nanoseconds\":-"),
        text.replace("\"nanoseconds\":", "\"nanoseconds\":NaN,\"was\":"),
    ];
    for text in damaged {
        std::fs::write(&file, text).unwrap();
        assert_eq!(estimate(root.path(), "1", "a"), PRIOR);
        assert!(estimate(root.path(), "1", "a") >= SLEEP);
    }
}

#[test]
fn runs_that_save_at_once_leave_one_whole_file() {
    let root = tempfile::tempdir().unwrap();
    estimate(root.path(), "1", "a");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).for_each(|_| assert!(estimate(root.path(), "1", "a") >= SLEEP)));
        }
    });
    only_file(root.path());
}

#[test]
fn a_cache_that_cannot_be_written_stops_nothing() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    assert_eq!([(); 2].map(|()| estimate(not_a_folder.path(), "1", "a")), [PRIOR; 2]);
}
