//! The shell that drives the scheduler with real threads.
//!
//! There is no manager thread. Whoever has an event takes the one lock, reports it, and leaves with
//! the jobs that result, so a worker reports one task and takes its next in one step. Operations,
//! driver calls, wake-ups and the freeing of host memory all happen after the lock is released.

mod accounts;
mod ledger;
mod links;
mod registry;
mod state;
mod store;
mod workers;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::Instant;

use crossbeam::channel::Sender;
use hetra_scheduler::{Nanos, Scheduler, WorkerId};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Error;
use crate::cost_cache::CostFile;
use crate::error::panic_message;
use crate::operation::Shared;
pub(crate) use accounts::AccountId;
pub(crate) use links::{CopyJob, serve_link};
pub(crate) use state::State;
pub(crate) use workers::{Job, serve_tasks};

/// A thread's inbox. `None` tells it to stop.
pub(crate) type Mailbox<T> = Sender<Option<T>>;

/// The inboxes of one device's upload and download threads.
pub(crate) struct LinkMailboxes {
    pub(crate) upload: Mailbox<CopyJob>,
    pub(crate) download: Mailbox<CopyJob>,
}

/// What is left to do once the lock is released.
#[derive(Default)]
struct Outbox {
    jobs: SmallVec<[(WorkerId, Job); 1]>,
    copies: Vec<CopyJob>,
    wakers: Vec<Waker>,
    /// Values and operations, whose destructors are users' code.
    garbage: SmallVec<[Shared; 4]>,
    warnings: Vec<String>,
}

thread_local! {
    /// The engine that the current thread works for, if any.
    static EMPLOYER: Cell<Option<u64>> = const { Cell::new(None) };
}

pub(crate) struct Engine {
    id: u64,
    started: Instant,
    state: Mutex<State>,
    workers: Vec<Mailbox<Job>>,
    /// By memory, after the host's.
    links: Vec<LinkMailboxes>,
}

impl Engine {
    pub(crate) fn new(
        scheduler: Scheduler,
        saved_costs: Vec<CostFile>,
        tracing: bool,
        workers: Vec<Mailbox<Job>>,
        links: Vec<LinkMailboxes>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let state = Mutex::new(State::new(id, scheduler, saved_costs, tracing));
        Arc::new(Self { id, started: Instant::now(), state, workers, links })
    }

    /// Makes a change under the lock and carries out all that follows from it.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> Result<R, Error> {
        self.update_as(None, None, change).0
    }

    /// [`Self::update`], which also returns the job that it gives to `worker` instead of posting it.
    fn update_as<R>(
        &self,
        worker: Option<WorkerId>,
        now: Option<Nanos>,
        change: impl FnOnce(&mut State) -> R,
    ) -> (Result<R, Error>, Option<Job>) {
        let mut outbox = Outbox::default();
        let mut state = self.state.lock();
        if let Some(error) = state.stopped() {
            drop(state);
            return (Err(error), None);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let result = change(&mut state);
            state.advance(|| now.unwrap_or_else(|| self.now()), &mut outbox);
            result
        }));
        let outcome = outcome.map_err(|panic| state.stop(panic_message(&*panic), &mut outbox));
        drop(state);
        (outcome, self.deliver(outbox, worker))
    }

    fn deliver(&self, outbox: Outbox, worker: Option<WorkerId>) -> Option<Job> {
        // A mailbox is closed only after shutdown, when there is nothing to send.
        let mut own_job = None;
        for (recipient, job) in outbox.jobs {
            if Some(recipient) == worker {
                own_job = Some(job);
            } else {
                let _ = self.workers[recipient.index()].send(Some(job));
            }
        }
        for copy in outbox.copies {
            let link = &self.links[copy.route.device().index() - 1];
            let mailbox = if copy.route.is_upload() { &link.upload } else { &link.download };
            let _ = mailbox.send(Some(copy));
        }
        for warning in outbox.warnings {
            tracing::warn!("{warning}");
        }
        // Garbage goes first, so that whoever wakes finds the memory free.
        drop_quietly(outbox.garbage);
        outbox.wakers.into_iter().for_each(Waker::wake);
        own_job
    }

    /// Sleeps until `poll` is ready, unless that could take the worker that it waits for.
    pub(crate) fn block_on<T>(
        &self,
        mut poll: impl FnMut(&Waker) -> Poll<Result<T, Error>>,
    ) -> Result<T, Error> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            match poll(&waker) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending if self.is_own_thread() => return Err(Error::WaitInTask),
                Poll::Pending => thread::park(),
            }
        }
    }

    pub(crate) fn wait_until_idle(&self) -> Result<(), Error> {
        self.block_on(|waker| self.update(|state| state.poll_idle(waker))?.map(Ok))
    }

    /// Finishes the work that was submitted, brings its results to the host, and ends the threads.
    pub(crate) fn shut_down(&self, threads: Vec<JoinHandle<()>>) {
        // An engine that has stopped has nothing to finish.
        let _ = self.wait_until_idle();
        let _ = self.update(State::fetch_all).and_then(|()| self.wait_until_idle());
        for (file, measured) in self.update(State::take_measured).unwrap_or_default() {
            file.save(measured);
        }
        for worker in &self.workers {
            let _ = worker.send(None);
        }
        for link in self.links.iter().flat_map(|link| [&link.upload, &link.download]) {
            let _ = link.send(None);
        }
        for thread in threads {
            let _ = thread.join();
        }
    }

    pub(crate) fn is_own_thread(&self) -> bool {
        EMPLOYER.get() == Some(self.id)
    }

    pub(crate) fn employ_current_thread(&self) {
        EMPLOYER.set(Some(self.id));
    }

    fn now(&self) -> Nanos {
        self.started.elapsed().as_nanos() as Nanos
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Drops users' data. A destructor that panics has no task to fail, and must not cost a worker.
fn drop_quietly<T>(data: T) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(data)));
}
