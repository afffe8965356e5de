//! Does one task, and tells the broker what came of it.
//!
//! A task is acknowledged only after all that follows from it is stored. So a node may die at any
//! point, and the next to have the task repeats some of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use async_nats::jetstream::AckKind;
use hetra::BoxError;
use hetra_scheduler::{WHOLE_SLIDE_TILES, blocks};
use hetra_workloads::analysis::station::{Order, Prepared, Station};
use hetra_workloads::analysis::{Analysis, AnalysisError, Outcome};
use hetra_workloads::catalog::Build;
use parking_lot::Mutex;
use tokio::sync::SemaphorePermit;
use tokio::task::JoinSet;

use super::gather::gather;
use super::lease::Lease;
use super::sweep::Sweeper;
use super::vitals::Vitals;
use super::{Node, health};
use crate::broker::{Entry, persist};
use crate::id::SlideId;
use crate::message::{self, Stage, Task, decode};
use crate::{Cluster, Error, JobId, State};

/// How often a task is tried before its slide fails.
const TRIES: u32 = 5;

/// How often a slide that one node does whole is checked for having been cancelled.
const WATCH: Duration = Duration::from_secs(1);

/// A slide that was open this recently is not asked about again to enter its folder. No other run
/// gets far in that time, and publishing always asks.
const JUST_NOW: Duration = Duration::from_millis(50);

const LONGEST_REASON: usize = 2000;
const REMEMBERED_JOBS: usize = 8;

/// What keeps the node from pulling more work.
pub(super) struct Turn<'a> {
    /// The node pulls again once this is dropped.
    pub(super) pulling: Mutex<Option<mpsc::Sender<()>>>,
    /// One of the limited number of tasks at work.
    pub(super) slot: Mutex<Option<SemaphorePermit<'a>>>,
}

impl Turn<'_> {
    /// For a task that waits for other tasks, which this node may have to do.
    fn stand_aside(&self) {
        self.slot.lock().take();
        self.pulling.lock().take();
    }
}

pub(super) struct Worker<'a> {
    node: &'a Node,
    cluster: &'a Cluster,
    station: &'a Station<'a>,
    vitals: &'a Vitals,
    sweeper: &'a Sweeper,
    /// The latest first.
    jobs: Mutex<Vec<Arc<Job>>>,
}

/// A job that this node can do.
struct Job {
    id: JobId,
    build: Build,
    analysis: Analysis,
    is_batch: bool,
}

/// One try at one stage of a slide.
struct Attempt<'a, 'slot> {
    id: SlideId,
    entry: Entry,
    lease: &'a Lease,
    turn: &'a Turn<'slot>,
    began: SystemTime,
    /// When `entry` was asked for, until that has stood in for one more question.
    asked: Mutex<Option<Instant>>,
    /// Set when the stage is to end early.
    is_stopped: Arc<AtomicBool>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        node: &'a Node,
        cluster: &'a Cluster,
        station: &'a Station,
        vitals: &'a Vitals,
        sweeper: &'a Sweeper,
    ) -> Self {
        Self { node, cluster, station, vitals, sweeper, jobs: Mutex::default() }
    }

    pub(super) fn carry_out(&self, lease: Lease, turn: &Turn) {
        self.vitals.status().held += 1;
        let answer = decode(&lease.message.payload).and_then(|task| match task {
            Task::Open(id, job) => self.open(id, &job).map(|()| AckKind::Ack),
            Task::Slide(id, stage) => {
                let asked = Mutex::new(Some(Instant::now()));
                let Some(entry) = self.ask(|| self.cluster.broker.open_slide(id))? else {
                    return Ok(AckKind::Ack);
                };
                let (lease, began, is_stopped) = (&lease, SystemTime::now(), Arc::default());
                self.attempt(&Attempt { id, entry, lease, turn, began, asked, is_stopped }, &stage)
            }
        });
        let answer = answer.unwrap_or_else(|error| {
            tracing::warn!("refused a task on {}: {error}", lease.message.subject);
            self.vitals.status().failed_tries += 1;
            AckKind::Term
        });
        self.cluster.tokio.block_on(lease.answer(answer));
        self.vitals.status().held -= 1;
    }

    fn open(&self, id: JobId, job: &message::Job) -> Result<(), Error> {
        let broker = &self.cluster.broker;
        let prepare = |index| Task::Slide(SlideId { job: id, index }, Stage::Prepare);
        // It may have been forgotten. Nor must a count that is wrong fill the queue.
        let last = SlideId { job: id, index: job.slides.saturating_sub(1) };
        if !self.ask(|| broker.has_slide(last))? {
            return Ok(());
        }
        if let Err(Error::NoJob(_)) = self.ask(|| broker.job(id)) {
            self.ask(|| broker.put_job(id, job))?;
        }
        self.ask(|| broker.queue(job.build, (0..job.slides).map(prepare)))
    }

    fn attempt(&self, attempt: &Attempt, stage: &Stage) -> Result<AckKind, Error> {
        let (number, input) = (attempt.lease.attempt(), attempt.entry.slide.input.display());
        let outcome = match number <= TRIES {
            true => catch_unwind(AssertUnwindSafe(|| self.run(attempt, stage)))
                .unwrap_or_else(|_| Err("the node panicked; see its log".into())),
            false => {
                Err(format!("given up after {TRIES} tries; the last node to take it fell silent")
                    .into())
            }
        };
        let Err(error) = outcome else {
            self.vitals.status().failed_in_a_row = 0;
            return Ok(AckKind::Ack);
        };
        // A node that wakes after the slide's end finds its folder gone, which is no fault.
        if !self.is_open(attempt.id) {
            return Ok(AckKind::Ack);
        }
        let (broker, tokio) = (&self.cluster.broker, &self.cluster.tokio);
        let pass_on = || self.ask(|| broker.requeue(&attempt.lease.message)).map(|()| AckKind::Ack);
        // The slide is open, so it is this node's draining that has stopped it.
        if attempt.is_stopped.load(Ordering::Relaxed) {
            return pass_on();
        }
        let mut reason = error.to_string();
        if !reason.contains(&input.to_string()) {
            reason = format!("{input}: {reason}");
        }
        reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
        let in_a_row = {
            let mut status = self.vitals.status();
            status.failed_tries += 1;
            status.failed_in_a_row = status.failed_in_a_row.saturating_add(1);
            status.failed_in_a_row
        };
        if number < TRIES {
            tracing::warn!("try {number} of {TRIES} failed: {reason}");
            return Ok(AckKind::Nak(Some(health::pause(self.node.lease, number))));
        }
        if in_a_row >= TRIES && tokio.block_on(health::is_outdone(broker, self.vitals)) {
            tracing::warn!("leaving a slide to nodes that fail less often: {reason}");
            return pass_on();
        }
        tracing::error!("a slide has failed: {reason}");
        self.end(attempt, stage, State::Failed { reason })?;
        let _ = self.with_order(attempt, |_, order| {
            self.station.abandon(order);
            Ok(())
        });
        Ok(AckKind::Ack)
    }

    fn run(&self, attempt: &Attempt, stage: &Stage) -> Result<(), BoxError> {
        let (broker, id) = (&self.cluster.broker, attempt.id);
        match stage {
            Stage::Prepare => self.with_order(attempt, |job, order| {
                let _watching = self.watch(attempt);
                let prepare = || self.station.prepare(order, WHOLE_SLIDE_TILES);
                let (plan, piece) = match self.past_stalls(attempt, prepare)? {
                    Some(Prepared::Split(plan, piece)) => (plan, piece),
                    Some(Prepared::Finished(outcome)) => {
                        return self.finish(attempt, stage, &outcome);
                    }
                    None => return Ok(()),
                };
                if self.advance(attempt, State::Started { tiles: plan.tiles })? {
                    self.ask(|| {
                        let tiles =
                            blocks(plan.tiles).map(|tiles| Stage::Tiles(plan.clone(), tiles));
                        let stages = tiles.chain([Stage::Assemble(plan.clone(), piece.clone())]);
                        broker.queue(job.build, stages.map(|stage| Task::Slide(id, stage)))
                    })?;
                }
                Ok(())
            }),
            Stage::Tiles(plan, tiles) => self.with_order(attempt, |_, order| {
                let piece = self.station.analyse(order, plan, tiles.clone())?;
                self.vitals.status().tiles += piece.tiles().len() as u64;
                self.ask(|| broker.put_piece(id, &piece))?;
                self.sweeper.note(id);
                Ok(())
            }),
            Stage::Assemble(plan, first) => {
                attempt.turn.stand_aside();
                let mut draining = self.node.draining.subscribe();
                let gathered = self.cluster.tokio.block_on(async {
                    tokio::select! {
                        pieces = gather(broker, id, plan.tiles) => pieces,
                        // Its blocks may have no other node to go to.
                        _ = draining.wait_for(|&draining| draining) => {
                            persist(|| broker.requeue(&attempt.lease.message)).await.map(|()| None)
                        }
                    }
                });
                let Some(mut pieces) = gathered? else { return Ok(()) };
                pieces.insert(0, (**first).clone());
                self.with_order(attempt, |_, order| {
                    let outcome =
                        self.past_stalls(attempt, || self.station.assemble(order, plan, &pieces))?;
                    outcome.map_or(Ok(()), |outcome| self.finish(attempt, stage, &outcome))
                })
            }
        }
    }

    /// Stops the attempt if its slide ends or the node drains, until the result is dropped.
    fn watch(&self, attempt: &Attempt) -> JoinSet<()> {
        let (id, is_stopped) = (attempt.id, attempt.is_stopped.clone());
        let (broker, draining) = (self.cluster.broker.clone(), self.node.draining.subscribe());
        let watch = async move {
            loop {
                tokio::time::sleep(WATCH).await;
                if *draining.borrow() || matches!(broker.open_slide(id).await, Ok(None)) {
                    return is_stopped.store(true, Ordering::Relaxed);
                }
            }
        };
        let mut watching = JoinSet::new();
        watching.spawn_on(watch, self.cluster.tokio.handle());
        watching
    }

    /// The only way to the file system: checks the slide's paths, and describes it to the station.
    fn with_order(
        &self,
        attempt: &Attempt,
        act: impl FnOnce(&Job, &Order) -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let (job, slide) = (self.job(attempt.id.job)?, &attempt.entry.slide);
        let (analysis, input, folder) = (&job.analysis, &*slide.input, &*slide.folder);
        let mut paths = [input, folder].into_iter().chain(analysis.label_file());
        paths.try_for_each(|path| self.node.roots.check(path))?;
        let was_just_open = |id| {
            id == attempt.id
                && attempt.asked.lock().take().is_some_and(|at| at.elapsed() < JUST_NOW)
        };
        let order = Order {
            analysis,
            input,
            folder,
            ticket: &attempt.id.to_string(),
            is_open: &|ticket| {
                SlideId::parse(ticket).is_some_and(|id| was_just_open(id) || self.is_open(id))
            },
            goes_on: &|| !attempt.is_stopped.load(Ordering::Relaxed),
            keeps_results: job.is_batch,
            is_retry: attempt.lease.attempt() > 1,
            on_start: &|| drop(attempt.turn.pulling.lock().take()),
        };
        act(&job, &order)
    }

    /// Repeats a stage while a stopped node has the folder locked, which uses up no try. None if
    /// this node is to leave, and has queued the task again.
    fn past_stalls<T>(
        &self,
        attempt: &Attempt,
        stage: impl Fn() -> Result<T, AnalysisError>,
    ) -> Result<Option<T>, BoxError> {
        loop {
            match stage() {
                Err(error @ AnalysisError::Stalled(_)) if self.is_open(attempt.id) => {
                    tracing::warn!("{error}")
                }
                outcome => return Ok(Some(outcome?)),
            }
            attempt.turn.stand_aside();
            if *self.node.draining.borrow() {
                self.ask(|| self.cluster.broker.requeue(&attempt.lease.message))?;
                return Ok(None);
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn job(&self, id: JobId) -> Result<Arc<Job>, Error> {
        if let Some(known) = self.jobs.lock().iter().find(|job| job.id == id) {
            return Ok(known.clone());
        }
        let record = self.ask(|| self.cluster.broker.job(id))?;
        let analysis: Analysis =
            serde_json::from_value(record.analysis).map_err(Error::malformed)?;
        let (analysis, build) = (analysis.catalog(self.node.catalog.clone()), record.build);
        if analysis.build() != build {
            return Err(Error::malformed(format_args!("job {id} is for another build, {build}")));
        }
        let job = Arc::new(Job { id, build, analysis, is_batch: record.slides > 1 });
        let mut jobs = self.jobs.lock();
        jobs.insert(0, job.clone());
        jobs.truncate(REMEMBERED_JOBS);
        Ok(job)
    }

    fn finish(&self, attempt: &Attempt, stage: &Stage, outcome: &Outcome) -> Result<(), BoxError> {
        let (objects, tiles, kept) = (outcome.record.objects, outcome.record.tiles, outcome.kept);
        if matches!(stage, Stage::Prepare) && !kept {
            self.vitals.status().tiles += tiles as u64;
        }
        tracing::info!("{}: {objects} objects", attempt.entry.slide.input.display());
        Ok(self.end(attempt, stage, State::Finished { objects, tiles, kept })?)
    }

    fn end(&self, attempt: &Attempt, stage: &Stage, state: State) -> Result<(), Error> {
        self.advance(attempt, state)?;
        if !matches!(stage, Stage::Prepare) {
            self.ask(|| self.cluster.broker.purge_pieces(attempt.id))?;
        }
        Ok(())
    }

    fn advance(&self, attempt: &Attempt, state: State) -> Result<bool, Error> {
        let Attempt { id, entry, began, .. } = attempt;
        self.ask(|| self.cluster.broker.advance(*id, entry, &state, Some(*began)))
    }

    fn is_open(&self, id: SlideId) -> bool {
        self.ask(|| self.cluster.broker.open_slide(id)).is_ok_and(|entry| entry.is_some())
    }

    /// Blocks until the broker has answered.
    fn ask<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl FnMut() -> F,
    ) -> Result<T, Error> {
        self.cluster.tokio.block_on(persist(request))
    }
}
