//! The daemon's pull rule, on a virtual clock.
//!
//! A node pulls one job whenever it holds fewer unfinished tiles than its window: from the queue of
//! started slides if it can, and otherwise a new slide. Preparing a slide queues its blocks and
//! then its assembly.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;

use hetra_scheduler::{Nanos, WHOLE_SLIDE_TILES, blocks};
use slab::Slab;

use super::ClusterExperiment;
use super::services::{Broker, Storage};
use crate::engine::Engine;
use crate::{Error, Scenario};

/// A request and its answer.
const REQUEST: usize = 2;
/// A report, its answer, its copy to the assembler, and the end of the lease.
const REPORT: usize = 4;
/// How many times assembly reads each tile's part.
const PART_READS: f64 = 2.0;

/// Positions are in `Study::nodes` and `Study::jobs`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// Something may end on a node.
    Wake {
        node: usize,
    },
    /// The broker answers a node's pull on the started slides, or then on both queues.
    Answer {
        node: usize,
        both: bool,
    },
    /// A job can go on with its next stage.
    Proceed {
        job: usize,
    },
    /// A stage's serial time is over.
    SetUp {
        job: usize,
    },
    Read {
        job: usize,
        tile: usize,
    },
    Written {
        job: usize,
    },
    /// The broker has a job's report.
    Reported {
        job: usize,
    },
}

#[derive(Clone, PartialEq)]
enum Kind {
    Whole,
    Prepare,
    Block(Range<usize>),
    Assemble,
}

struct Job {
    kind: Kind,
    slide: usize,
    node: usize,
    /// The first is the one in progress.
    stages: Range<usize>,
    /// Of that stage.
    unfinished_tiles: usize,
    /// What it counts for in its node's window.
    places: usize,
}

struct Node<'a> {
    engine: Engine<'a>,
    /// The places of its jobs.
    held: usize,
    is_pulling: bool,
    /// Each job's tiles that have not started, oldest job first.
    waiting: VecDeque<(usize, Range<usize>)>,
    in_flight: usize,
    wake: Option<Nanos>,
}

#[derive(Clone, Default)]
struct Slide {
    unreported_blocks: usize,
    /// The job that waits for them.
    assembler: Option<usize>,
}

pub(super) struct Totals {
    pub(super) makespan: Nanos,
    pub(super) busy: u128,
    pub(super) storage_busy: f64,
    pub(super) messages: f64,
}

pub(super) struct Study<'a> {
    experiment: &'a ClusterExperiment<'a>,
    /// The stage whose tiles are shared, how many it has, and a node's window.
    shared: usize,
    tiles: usize,
    window: usize,
    now: Nanos,
    /// With a serial number, so that events of one instant keep their order.
    events: BinaryHeap<Reverse<(Nanos, u64, Event)>>,
    serial: u64,
    nodes: Vec<Node<'a>>,
    jobs: Slab<Job>,
    slides: Vec<Slide>,
    unfinished_slides: usize,
    started: VecDeque<(usize, Kind)>,
    unstarted: Range<usize>,
    /// The nodes that found both queues empty.
    hungry: VecDeque<usize>,
    broker: Broker,
    storage: Storage,
}

impl<'a> Study<'a> {
    pub(super) fn new(
        experiment: &'a ClusterExperiment<'a>,
        scenario: &'a Scenario<'a>,
        nodes: usize,
        slides: usize,
    ) -> Result<Self, Error> {
        let ClusterExperiment { slide, machine, cluster, policy, estimates, .. } = experiment;
        let shared = slide.stages.iter().position(|it| it.shared && it.tiles_with_tasks() > 0);
        let shared = shared
            .ok_or_else(|| Error::input(&slide.name, "it has no tiles for nodes to share"))?;
        let window = match slide.stages[shared].window {
            usize::MAX => scenario.platform.default_window(),
            _ => slide.window(&slide.stages[shared], machine).max(1),
        };
        let node = |_| Node {
            engine: Engine::new(scenario, policy.policy(), *estimates, None),
            held: 0,
            is_pulling: false,
            waiting: VecDeque::new(),
            in_flight: 0,
            wake: None,
        };
        Ok(Self {
            experiment,
            shared,
            tiles: slide.stages[shared].tiles,
            window,
            now: 0,
            events: BinaryHeap::new(),
            serial: 0,
            nodes: (0..nodes).map(node).collect(),
            jobs: Slab::new(),
            slides: vec![Slide::default(); slides],
            unfinished_slides: slides,
            started: VecDeque::new(),
            unstarted: 0..slides,
            hungry: VecDeque::new(),
            broker: Broker::new(cluster, nodes),
            storage: Storage::new(cluster),
        })
    }

    pub(super) fn run(mut self) -> Result<Totals, Error> {
        (0..self.nodes.len()).for_each(|node| self.at(0, Event::Wake { node }));
        while self.unfinished_slides > 0 {
            let Reverse((now, _, event)) =
                self.events.pop().ok_or_else(|| self.nodes[0].engine.declined())?;
            self.now = now;
            let node = match event {
                Event::Wake { node } | Event::Answer { node, .. } => node,
                Event::Proceed { job }
                | Event::SetUp { job }
                | Event::Read { job, .. }
                | Event::Written { job }
                | Event::Reported { job } => self.jobs[job].node,
            };
            self.nodes[node].engine.advance(now)?;
            match event {
                Event::Wake { .. } => {}
                Event::Answer { both, .. } => self.answer(node, both),
                Event::Proceed { job } => self.proceed(job),
                Event::SetUp { job } => self.offer_tiles(job),
                Event::Read { job, tile } => {
                    self.nodes[node].engine.start_tile(self.jobs[job].stages.start, tile, job)?
                }
                Event::Written { job } => self.end_tile(job),
                Event::Reported { job } => self.retire(job),
            }
            self.tend(node)?;
        }
        let busy = self.nodes.into_iter().flat_map(|node| node.engine.outcome(self.now).busy).sum();
        Ok(Totals {
            makespan: self.now,
            busy,
            storage_busy: self.storage.busy,
            messages: self.broker.messages,
        })
    }

    fn at(&mut self, time: Nanos, event: Event) {
        self.serial += 1;
        self.events.push(Reverse((time, self.serial, event)));
    }

    fn after_broker(&mut self, messages: usize, event: Event) {
        let answered = self.broker.exchange(self.now, messages);
        self.at(answered, event);
    }

    /// Only the tiles of the shared stage count as traffic.
    fn after_storage(&mut self, job: usize, bytes: u64, event: Event) {
        let bytes = if self.jobs[job].stages.start == self.shared { bytes as f64 } else { 0.0 };
        let done = self.storage.transfer(self.now, bytes);
        self.at(done, event);
    }

    /// Starts what a node can start, and pulls if it has room.
    fn tend(&mut self, index: usize) -> Result<(), Error> {
        let cluster = self.experiment.cluster;
        while let Some(job) = self.nodes[index].engine.finished.pop() {
            self.after_storage(job, cluster.tile_written_bytes, Event::Written { job });
        }
        while let node = &mut self.nodes[index]
            && node.in_flight < self.window
            && let Some((job, tiles)) = node.waiting.front_mut()
        {
            let (job, tile) = (*job, tiles.next().expect("empty ranges are not kept"));
            node.waiting.pop_front_if(|(_, tiles)| tiles.start == tiles.end);
            node.in_flight += 1;
            self.after_storage(job, cluster.tile_read_bytes, Event::Read { job, tile });
        }
        let node = &mut self.nodes[index];
        node.engine.dispatch(!node.waiting.is_empty())?;
        let next = node.engine.next_event();
        let wake = next.filter(|_| std::mem::replace(&mut node.wake, next) != next);
        if node.held < self.window && !std::mem::replace(&mut node.is_pulling, true) {
            self.after_broker(REQUEST, Event::Answer { node: index, both: false });
        }
        wake.into_iter().for_each(|time| self.at(time, Event::Wake { node: index }));
        Ok(())
    }

    fn answer(&mut self, node: usize, both: bool) {
        let first = if self.tiles <= WHOLE_SLIDE_TILES { Kind::Whole } else { Kind::Prepare };
        let pulled = self
            .started
            .pop_front()
            .or_else(|| Some((both.then(|| self.unstarted.next())??, first)));
        let Some((slide, kind)) = pulled else {
            return match both {
                true => self.hungry.push_back(node),
                false => self.after_broker(REQUEST, Event::Answer { node, both: true }),
            };
        };
        let (stages, up_front) = (self.experiment.slide.stages.len(), self.tiles.min(self.window));
        let (stages, places) = match &kind {
            Kind::Whole => (0..stages, up_front),
            Kind::Prepare => (0..self.shared, up_front),
            Kind::Block(tiles) => (self.shared..self.shared + 1, tiles.len()),
            Kind::Assemble => (self.shared + 1..stages, 0),
        };
        let waits = kind == Kind::Assemble && self.slides[slide].unreported_blocks > 0;
        let job = self.jobs.insert(Job { kind, slide, node, stages, unfinished_tiles: 0, places });
        self.nodes[node].held += places;
        self.nodes[node].is_pulling = false;
        self.broker.grant_lease(self.now);
        // It first reads the slide's state.
        let informed = self.broker.exchange(self.now, REQUEST);
        match waits {
            true => self.slides[slide].assembler = Some(job),
            false => self.begin(job, informed),
        }
    }

    fn begin(&mut self, job: usize, earliest: Nanos) {
        let parts = match self.jobs[job].kind {
            Kind::Assemble => self.tiles as f64 * self.experiment.cluster.tile_written_bytes as f64,
            _ => 0.0,
        };
        let read = self.storage.transfer(self.now, PART_READS * parts);
        self.at(read.max(earliest), Event::Proceed { job });
    }

    fn proceed(&mut self, job: usize) {
        let Job { kind, stages, .. } = &self.jobs[job];
        if stages.is_empty() {
            let queued = if *kind == Kind::Prepare { blocks(self.tiles).count() + 1 } else { 0 };
            return self.after_broker(REPORT + REQUEST * queued, Event::Reported { job });
        }
        let stage = &self.experiment.slide.stages[stages.start];
        // A block bears its share of the stage's serial time.
        let share = if let Kind::Block(tiles) = kind {
            tiles.len() as f64 / self.tiles as f64
        } else {
            1.0
        };
        self.at(
            self.now.saturating_add((stage.setup as f64 * share) as Nanos),
            Event::SetUp { job },
        );
    }

    fn offer_tiles(&mut self, index: usize) {
        let job = &mut self.jobs[index];
        let count = self.experiment.slide.stages[job.stages.start].tiles_with_tasks();
        let own = if let Kind::Block(tiles) = &job.kind { tiles.clone() } else { 0..count };
        job.unfinished_tiles = own.len();
        if own.is_empty() {
            job.stages.start += 1;
            return self.proceed(index);
        }
        let first = job.slide * count;
        self.nodes[job.node].waiting.push_back((index, first + own.start..first + own.end));
    }

    fn end_tile(&mut self, index: usize) {
        let job = &mut self.jobs[index];
        let node = &mut self.nodes[job.node];
        node.in_flight -= 1;
        job.unfinished_tiles -= 1;
        if job.stages.start == self.shared && job.places > job.unfinished_tiles {
            job.places -= 1;
            node.held -= 1;
        }
        if job.unfinished_tiles == 0 {
            job.stages.start += 1;
            self.proceed(index);
        }
    }

    fn retire(&mut self, job: usize) {
        let Job { kind, slide: index, node, places, .. } = self.jobs.remove(job);
        self.nodes[node].held -= places;
        self.broker.end_lease(self.now);
        let slide = &mut self.slides[index];
        match kind {
            Kind::Whole | Kind::Assemble => self.unfinished_slides -= 1,
            Kind::Prepare => {
                slide.unreported_blocks = blocks(self.tiles).count();
                let jobs = blocks(self.tiles).map(Kind::Block).chain([Kind::Assemble]);
                for kind in jobs {
                    self.started.push_back((index, kind));
                    if let Some(node) = self.hungry.pop_front() {
                        self.at(self.now, Event::Answer { node, both: true });
                    }
                }
            }
            Kind::Block(_) => {
                slide.unreported_blocks -= 1;
                if let Some(assembler) = slide.assembler.filter(|_| slide.unreported_blocks == 0) {
                    self.begin(assembler, self.now);
                }
            }
        }
    }
}
