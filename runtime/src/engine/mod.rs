//! The shell that drives the scheduler with real threads.
//!
//! There is no manager thread. Whoever has an event takes the one lock, reports it, and leaves with
//! the jobs that result, so a worker reports one task and takes its next in one step. Operations,
//! driver calls, wake-ups and the freeing of host memory all happen after the lock is released.
//!
//! Moving the lock and all that it guards to another core costs far more than an event does. So a
//! worker that finds it taken leaves its report for the holder, and while tasks are [short](pace)
//! submissions wait in an [inbox].

mod accounts;
mod inbox;
mod ledger;
mod links;
mod pace;
mod registry;
mod requests;
mod state;
mod store;
mod tasks;
mod workers;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{self, Arc};
use std::task::{Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::Instant;

use crossbeam::channel::{Receiver, Sender};
use crossbeam::queue::ArrayQueue;
use crossbeam::utils::CachePadded;
use hetra_scheduler::{Nanos, Scheduler, WorkerId};
use parking_lot::{Mutex, MutexGuard};

use crate::Error;
use crate::cost_cache::CostFile;
use crate::error::panic_message;
use crate::operation::Shared;
pub(crate) use accounts::AccountId;
use inbox::Inbox;
pub(crate) use links::{CopyJob, serve_link};
pub(crate) use requests::{HandleId, Requests};
pub(crate) use state::State;
pub(crate) use workers::{Job, serve_tasks};

/// How long a worker stays awake for the lock's holder to take its report.
const PATIENCE: Nanos = 20_000;

/// What a thread is sent. `None` tells it to stop.
pub(crate) type Mailbox<T> = Sender<Option<T>>;

/// The mailboxes of one device's upload and download threads.
pub(crate) struct LinkMailboxes {
    pub(crate) upload: Mailbox<CopyJob>,
    pub(crate) download: Mailbox<CopyJob>,
}

/// What is left to do once the lock is released.
#[derive(Default)]
struct Outbox {
    jobs: Vec<Box<Job>>,
    copies: Vec<CopyJob>,
    wakers: Vec<Waker>,
    /// Values and operations, whose destructors are users' code.
    garbage: Vec<Shared>,
    warnings: Vec<String>,
    /// Jobs that have been reported, for reuse.
    spent: Vec<Box<Job>>,
}

thread_local! {
    /// The engine that the current thread works for, if any.
    static EMPLOYER: Cell<Option<u64>> = const { Cell::new(None) };
}

pub(crate) struct Engine {
    id: u64,
    started: Instant,
    /// How often the sentry has stepped in.
    stalls: AtomicU64,
    /// Padded, so that threads that watch the lock do not slow its holder.
    state: Mutex<CachePadded<State>>,
    inbox: CachePadded<Inbox<Requests>>,
    /// The reports of workers that found the lock taken.
    finished: ArrayQueue<Box<Job>>,
    workers: Vec<Mailbox<Box<Job>>>,
    /// By memory, after the host's.
    links: Vec<LinkMailboxes>,
}

impl Engine {
    pub(crate) fn new(
        scheduler: Scheduler,
        saved_costs: Vec<CostFile>,
        tracing: bool,
        time_lock: bool,
        workers: Vec<Mailbox<Box<Job>>>,
        links: Vec<LinkMailboxes>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self {
            id,
            started: Instant::now(),
            stalls: AtomicU64::new(0),
            state: Mutex::new(State::new(id, scheduler, saved_costs, tracing, time_lock).into()),
            inbox: Inbox::new(Requests::default()).into(),
            finished: ArrayQueue::new(workers.len()),
            workers,
            links,
        })
    }

    /// Makes a request that needs no answer. If it `may_wait`, it lets workers catch up first,
    /// unless it comes from one of them.
    #[inline]
    pub(crate) fn post<R>(&self, may_wait: bool, request: impl FnOnce(&mut Requests) -> R) -> R {
        let (result, must_collect) = self.inbox.post(may_wait && !self.is_own_thread(), request);
        if must_collect {
            self.flush();
        }
        result
    }

    /// Carries out the requests made so far.
    pub(crate) fn flush(&self) {
        let _ = self.update(|_| ());
    }

    /// Makes a change under the lock, after the requests made so far, and carries out all that
    /// follows from it.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> Result<R, Error> {
        self.update_with(|state, _| change(state))
    }

    fn update_with<R>(
        &self,
        change: impl FnOnce(&mut State, &mut Outbox) -> R,
    ) -> Result<R, Error> {
        let (now, mut outbox) = (self.now(), Outbox::default());
        let outcome = self.step(self.state.lock(), now, &mut outbox, |state, outbox| {
            state.collect(&self.inbox, false, outbox);
            change(state, outbox)
        });
        self.deliver(&mut outbox, None);
        outcome
    }

    /// Reports a task, or leaves the report for the lock's holder and stays until someone has it.
    #[inline]
    fn report(
        &self,
        finished: Box<Job>,
        mailbox: &Receiver<Option<Box<Job>>>,
        outbox: &mut Outbox,
    ) {
        let now = finished.run.time.end;
        if let Some(state) = self.state.try_lock() {
            let _ = self.step(state, now, outbox, |state, outbox| state.ran(finished, outbox));
            return;
        }
        assert!(self.finished.push(finished).is_ok(), "a worker has one report at a time");
        let patience = now + PATIENCE;
        while mailbox.is_empty() && !self.finished.is_empty() {
            let state = self.state.try_lock();
            if let Some(state) =
                state.or_else(|| (self.now() > patience).then(|| self.state.lock()))
            {
                let _ = self.step(state, now, outbox, |_, _| ());
                return;
            }
            std::hint::spin_loop();
        }
    }

    #[inline]
    fn step<R>(
        &self,
        mut state: MutexGuard<CachePadded<State>>,
        mut now: Nanos,
        outbox: &mut Outbox,
        change: impl FnOnce(&mut State, &mut Outbox) -> R,
    ) -> Result<R, Error> {
        if let Some(error) = state.stopped() {
            let error = error.clone();
            drop(state);
            self.discard_requests();
            return Err(error);
        }
        let locked_at = state.lock_held.map(|_| self.now());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            while !self.finished.is_empty()
                && let Some(finished) = self.finished.pop()
            {
                now = now.max(finished.run.time.end);
                state.ran(finished, outbox);
            }
            let result = change(&mut state, outbox);
            state.advance(now, &self.inbox, outbox);
            result
        }));
        if let Some((held, since)) = state.lock_held.as_mut().zip(locked_at) {
            *held += self.now() - since;
        }
        outcome.map_err(|panic| state.stop(panic_message(&*panic), outbox))
    }

    #[cold]
    fn discard_requests(&self) {
        let mut batch = Default::default();
        self.inbox.collect(true, |requests| requests.take(&mut batch));
        drop_quietly(batch);
    }

    /// Empties an outbox, and returns the job that it has for `worker` instead of sending it.
    #[inline]
    fn deliver(&self, outbox: &mut Outbox, worker: Option<WorkerId>) -> Option<Box<Job>> {
        // A mailbox is closed only after shutdown, when there is nothing to send.
        let mut own_job = None;
        while let Some(job) = outbox.jobs.pop() {
            if Some(job.run.worker) == worker {
                own_job = Some(job);
            } else {
                let _ = self.workers[job.run.worker.index()].send(Some(job));
            }
        }
        if !outbox.copies.is_empty() || !outbox.warnings.is_empty() {
            self.serve_devices(outbox);
        }
        // Garbage goes first, so that whoever wakes finds the memory free.
        drop_each(&mut outbox.spent);
        drop_each(&mut outbox.garbage);
        if !outbox.wakers.is_empty() {
            outbox.wakers.drain(..).for_each(Waker::wake);
        }
        own_job
    }

    fn serve_devices(&self, outbox: &mut Outbox) {
        for copy in outbox.copies.drain(..) {
            let link = &self.links[copy.route.device().index() - 1];
            let mailbox = if copy.route.is_upload() { &link.upload } else { &link.download };
            let _ = mailbox.send(Some(copy));
        }
        for warning in outbox.warnings.drain(..) {
            tracing::warn!("{warning}");
        }
    }

    /// Steps in when a task that was expected to be short is not, until the engine shuts down.
    pub(crate) fn serve_as_sentry(&self) {
        let step_in = || {
            self.stalls.fetch_add(1, Ordering::Relaxed);
            let _ = self.update(State::stalled);
        };
        self.inbox.guard(|| thread::park_timeout(pace::NAP), step_in);
    }

    #[inline]
    fn stalls(&self) -> u64 {
        self.stalls.load(Ordering::Relaxed)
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

    pub(crate) fn wait_until_idle(&self, account: Option<AccountId>) -> Result<(), Error> {
        self.block_on(|waker| self.update(|state| state.poll_idle(account, waker))?.map(Ok))
    }

    /// Finishes the work that was submitted, brings its results to the host, and ends the threads.
    pub(crate) fn shut_down(&self, threads: Vec<JoinHandle<()>>) {
        // An engine that has stopped has nothing to finish.
        let _ = self.wait_until_idle(None);
        let _ = self.update(State::fetch_all).and_then(|()| self.wait_until_idle(None));
        for (file, measured) in self.update(State::take_measured).unwrap_or_default() {
            file.save(measured);
        }
        for worker in &self.workers {
            let _ = worker.send(None);
        }
        for link in self.links.iter().flat_map(|link| [&link.upload, &link.download]) {
            let _ = link.send(None);
        }
        self.inbox.dismiss();
        for thread in threads {
            // The sentry may be napping.
            thread.thread().unpark();
            let _ = thread.join();
        }
    }

    #[inline]
    pub(crate) fn is_own_thread(&self) -> bool {
        EMPLOYER.get() == Some(self.id)
    }

    pub(crate) fn employ_current_thread(&self) {
        EMPLOYER.set(Some(self.id));
    }

    #[inline]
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
#[inline]
fn drop_quietly<T>(data: T) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(data)));
}

#[inline]
fn drop_each<T>(data: &mut Vec<T>) {
    while let Some(last) = data.pop() {
        drop_quietly(last);
    }
}

/// Sets an entry of a table that grows as needed. Entries that are skipped are never read.
#[inline]
fn put<T: Copy>(table: &mut Vec<T>, index: usize, entry: T) {
    while table.len() <= index {
        table.push(entry);
    }
    table[index] = entry;
}
