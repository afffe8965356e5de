//! The inbox's protocol in every interleaving with up to three preemptions:
//! `cargo test -p hetra --features loom --test inbox`.
//!
//! Loom fails a run in which threads sleep for ever, so each test only has to wait for its requests.

#[path = "../src/engine/inbox.rs"]
mod inbox;

use inbox::{Contents, Inbox};
use loom::sync::{self, Arc, Condvar, Mutex};
use loom::thread::{self, JoinHandle};

impl Contents for Vec<u8> {
    fn is_full(&self) -> bool {
        !self.is_empty()
    }
}

/// As much of the engine as the protocol involves.
struct Engine {
    inbox: Inbox<Vec<u8>>,
    collected: Mutex<Vec<u8>>,
    progress: Condvar,
}

impl Engine {
    fn collect(&self, close: bool) {
        let mut collected = self.collected.lock().unwrap();
        self.inbox.collect(close, |requests| collected.append(requests));
        self.progress.notify_all();
    }

    fn open(&self) {
        let _lock = self.collected.lock().unwrap();
        self.inbox.open();
    }

    fn post(&self, request: u8) {
        if self.inbox.post(true, |requests| requests.push(request)).1 {
            self.collect(false);
        }
    }

    fn expect(&self, requests: &[u8]) {
        let mut collected = self.collected.lock().unwrap();
        while collected.len() < requests.len() {
            collected = self.progress.wait(collected).unwrap();
        }
        assert_eq!(*collected, requests);
    }
}

fn spawn(engine: &Arc<Engine>, job: fn(&Engine)) -> JoinHandle<()> {
    let engine = engine.clone();
    thread::spawn(move || job(&engine))
}

/// Runs a user beside a worker and the sentry.
fn check(user: fn(&Engine), worker: fn(&Engine)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let (collected, progress) = Default::default();
        let engine = Arc::new(Engine { inbox: Inbox::new(Vec::new()), collected, progress });
        let sentry = spawn(&engine, |engine| engine.inbox.guard(|| (), || engine.collect(true)));
        let worker = spawn(&engine, worker);
        user(&engine);
        engine.inbox.dismiss();
        for thread in [worker, sentry] {
            thread.join().unwrap();
        }
    });
}

fn post_two(engine: &Engine) {
    engine.post(1);
    engine.post(2);
    engine.expect(&[1, 2]);
}

#[test]
fn requests_are_collected_though_the_worker_never_comes_back() {
    check(post_two, Engine::open);
}

#[test]
fn none_is_lost_while_the_worker_closes() {
    check(post_two, |engine| {
        engine.open();
        engine.collect(true);
    });
}

#[test]
fn nor_after_the_sentry_is_dismissed() {
    let post_late = |engine: &Engine| {
        engine.inbox.dismiss();
        engine.post(1);
        engine.expect(&[1]);
    };
    check(post_late, Engine::open);
}
