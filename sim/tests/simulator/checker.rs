//! Checks a schedule against the workload and the machine alone, with none of the scheduler's code.

use std::collections::{BTreeMap, BTreeSet};

use hetra_sim::{Change, Machine, Run, Scenario, Schedule, Site, Workload};

const HOST: usize = 0;

/// A value's stay in a memory: it takes room from `from`, can be read from `ready`, and is gone
/// after `until`.
#[derive(Clone, Copy, Debug)]
struct Stay {
    from: u64,
    ready: u64,
    until: u64,
}

pub(crate) struct Checker<'a> {
    pub(crate) workload: &'a Workload,
    pub(crate) machine: &'a Machine,
    pub(crate) scenario: &'a Scenario<'a>,
    pub(crate) schedule: &'a Schedule,
    pub(crate) keeps_window: bool,
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

impl Checker<'_> {
    pub(crate) fn check(&self) -> Result<(), String> {
        let stays = self.stays();
        self.durations()?;
        self.one_task_a_worker()?;
        self.second_copies()?;
        self.inputs(&stays)?;
        self.links()?;
        self.memory(&stays)?;
        self.tiles(&stays)?;
        ensure!(self.schedule.outcome.makespan >= self.scenario.lower_bound(), "below the bound");
        Ok(())
    }

    fn device_of(&self, worker: usize) -> usize {
        self.machine.workers().nth(worker).unwrap().0
    }

    /// The first worker of each memory after the host's.
    fn owners(&self) -> Vec<usize> {
        let is_first = |&(_, (device, number)): &(usize, (usize, usize))| {
            self.machine.devices[device].memory.is_some_and(|it| number == 0 || !it.shared)
        };
        self.machine.workers().enumerate().filter(is_first).map(|(worker, _)| worker).collect()
    }

    fn memory_of(&self, worker: usize) -> usize {
        let own = self.machine.devices[self.device_of(worker)].memory;
        own.map_or(HOST, |_| self.owners().partition_point(|&owner| owner <= worker))
    }

    /// When a memory's last worker fails.
    fn loss_of(&self, memory: usize) -> u64 {
        let workers =
            (0..self.machine.workers().count()).filter(|&it| self.memory_of(it) == memory);
        let last = workers.map(|worker| self.failure_of(worker)).max();
        last.filter(|_| memory != HOST).unwrap_or(u64::MAX)
    }

    fn failure_of(&self, worker: usize) -> u64 {
        let own = self.machine.incidents.iter().filter(|it| it.worker == worker);
        own.filter(|it| it.change == Change::Failure).map(|it| it.at).min().unwrap_or(u64::MAX)
    }

    fn durations(&self) -> Result<(), String> {
        for run in &self.schedule.runs {
            let usual = self.scenario.true_time(run.task, self.device_of(run.worker));
            let usual = usual.ok_or(format!("{run:?} is on a device that cannot run it"))?;
            let slowed =
                self.machine.incidents.iter().any(|it| it.worker == run.worker && it.at < run.end);
            let took = run.end - run.start;
            ensure!(
                !run.counted || took == usual || slowed && took > usual,
                "{run:?} takes {usual}"
            );
            ensure!(run.end <= self.failure_of(run.worker), "{run:?} outlives its worker");
        }
        Ok(())
    }

    fn one_task_a_worker(&self) -> Result<(), String> {
        no_overlap(self.schedule.runs.iter().map(|run| (run.worker, run.start, run.end)), "worker")
    }

    /// A task has at most two copies, the first to finish counts, and none starts after that.
    fn second_copies(&self) -> Result<(), String> {
        if self.machine.incidents.iter().any(|it| it.change == Change::Failure) {
            return Ok(());
        }
        let mut losers = BTreeMap::new();
        for run in self.schedule.runs.iter().filter(|run| !run.counted) {
            ensure!(losers.insert(run.task, run).is_none(), "{run:?} is a third copy");
        }
        for winner in self.schedule.runs.iter().filter(|run| run.counted) {
            let raced = |loser: &&Run| (loser.start..=loser.end).contains(&winner.end);
            ensure!(losers.get(&winner.task).is_none_or(raced), "{winner:?} did not finish first");
        }
        Ok(())
    }

    fn links(&self) -> Result<(), String> {
        let owners = self.owners();
        for transfer in &self.schedule.transfers {
            let Site { stage, index, .. } = transfer.value;
            let bytes = self.workload.stages[stage].graph.values()[index].bytes;
            let ends = [transfer.from.index(), transfer.to.index()];
            let times = ends.iter().filter(|&&end| end != HOST).map(|end| {
                let link =
                    self.machine.devices[self.device_of(owners[end - 1])].memory.unwrap().link;
                link.latency as f64 + bytes as f64 / link.bytes_per_second * 1e9
            });
            let took = (transfer.end - transfer.start) as f64;
            ensure!(
                (took - times.fold(0.0, f64::max)).abs() <= 1.0,
                "{transfer:?} has the wrong speed"
            );
            ensure!(self.machine.direct_links || ends.contains(&HOST), "{transfer:?} has no link");
        }
        let moved: u128 = self.schedule.transfers.iter().map(|it| u128::from(it.bytes)).sum();
        ensure!(moved == self.schedule.outcome.bytes_moved, "the bytes moved do not add up");
        let contended = self.schedule.transfers.iter().filter(|_| !self.machine.direct_links);
        no_overlap(contended.map(|it| ((it.from, it.to), it.start, it.end)), "link")
    }

    fn stays(&self) -> BTreeMap<(Site, usize), Vec<Stay>> {
        let mut discards = BTreeMap::<_, Vec<_>>::new();
        for discard in &self.schedule.discards {
            discards.entry(discard.value).or_default().push(discard);
        }
        let mut stays = BTreeMap::<_, Vec<_>>::new();
        let mut add = |value: Site, memory: usize, from, ready| {
            let ends = discards.get(&value).into_iter().flatten().filter(|discard| {
                discard.at >= ready && discard.memory.is_none_or(|it| it.index() == memory)
            });
            let until = ends.map(|discard| discard.at).fold(self.loss_of(memory), u64::min);
            stays.entry((value, memory)).or_default().push(Stay { from, ready, until });
        };
        for run in self.schedule.runs.iter().filter(|run| run.counted) {
            for index in
                self.workload.stages[run.task.stage].graph.tasks()[run.task.index].outputs.clone()
            {
                add(Site { index, ..run.task }, self.memory_of(run.worker), run.start, run.end);
            }
        }
        for transfer in &self.schedule.transfers {
            add(transfer.value, transfer.to.index(), transfer.start, transfer.end);
        }
        stays
    }

    /// Everything that is read has been produced, or copied, where it is read, and stays there.
    fn inputs(&self, stays: &BTreeMap<(Site, usize), Vec<Stay>>) -> Result<(), String> {
        // After a failure a value may be made twice, and the schedule does not say which is dropped.
        let remade = self.machine.incidents.iter().any(|it| it.change == Change::Failure);
        let is_there = |value: Site, memory, start, end| {
            let given =
                self.workload.stages[value.stage].graph.values()[value.index].producer.is_none();
            let mut stays = stays.get(&(value, memory)).into_iter().flatten();
            given && memory == HOST
                || stays.any(|stay| stay.ready <= start && (remade || end <= stay.until))
        };
        for run in &self.schedule.runs {
            for &index in self.workload.stages[run.task.stage].graph.inputs(run.task.index) {
                let (input, memory) = (Site { index, ..run.task }, self.memory_of(run.worker));
                ensure!(is_there(input, memory, run.start, run.end), "{run:?} lacks input {index}");
            }
        }
        for it in &self.schedule.transfers {
            ensure!(is_there(it.value, it.from.index(), it.start, it.end), "{it:?} has no source");
        }
        Ok(())
    }

    fn memory(&self, stays: &BTreeMap<(Site, usize), Vec<Stay>>) -> Result<(), String> {
        for (position, owner) in self.owners().into_iter().enumerate() {
            let mut changes = BTreeMap::<_, i64>::new();
            for ((value, _), stays) in
                stays.iter().filter(|((_, memory), _)| *memory == position + 1)
            {
                let bytes =
                    self.workload.stages[value.stage].graph.values()[value.index].bytes as i64;
                for stay in stays {
                    *changes.entry(stay.from).or_default() += bytes;
                    *changes.entry(stay.until).or_default() -= bytes;
                }
            }
            // A copy of a task that loses its race takes room for outputs all the same.
            for run in self.schedule.runs.iter().filter(|it| it.worker == owner && !it.counted) {
                let graph = &self.workload.stages[run.task.stage].graph;
                let outputs = &graph.values()[graph.tasks()[run.task.index].outputs.clone()];
                let bytes: i64 = outputs.iter().map(|value| value.bytes as i64).sum();
                *changes.entry(run.start).or_default() += bytes;
                *changes.entry(run.end).or_default() -= bytes;
            }
            let budget = self.machine.devices[self.device_of(owner)].memory.unwrap().bytes;
            ensure!(budget.is_none_or(|budget| peak(changes) <= budget as i64), "over budget");
        }
        Ok(())
    }

    /// Every task ran, every result is on the host, stages take turns, and the window holds.
    fn tiles(&self, stays: &BTreeMap<(Site, usize), Vec<Stay>>) -> Result<(), String> {
        let counted: Vec<_> = self.schedule.runs.iter().filter(|run| run.counted).collect();
        let distinct: BTreeSet<_> = counted.iter().map(|run| run.task).collect();
        ensure!(distinct.len() == self.workload.task_count(), "a task never ran");
        ensure!(
            counted.len() == distinct.len() || !self.machine.incidents.is_empty(),
            "a task ran twice"
        );

        let mut stage_start = 0;
        for (position, stage) in self.workload.stages.iter().enumerate() {
            stage_start += stage.setup;
            let (mut in_flight, mut stage_end) = (BTreeMap::<_, i64>::new(), stage_start);
            for tile in 0..stage.tiles {
                let own = counted
                    .iter()
                    .filter(|run| (run.task.stage, run.task.tile) == (position, tile));
                let start = own.clone().map(|run| run.start).min().unwrap();
                let mut end = own.map(|run| run.end).max().unwrap();
                for (index, _) in
                    stage.graph.values().iter().enumerate().filter(|it| it.1.is_result())
                {
                    let on_host = stays.get(&(Site { stage: position, tile, index }, HOST));
                    let on_host = on_host.ok_or("a result never reaches the host")?;
                    end = on_host.iter().map(|stay| stay.ready).fold(end, u64::max);
                }
                ensure!(start >= stage_start, "stage {position} starts early");
                *in_flight.entry(start).or_default() += 1;
                *in_flight.entry(end).or_default() -= 1;
                stage_end = stage_end.max(end);
            }
            ensure!(
                !self.keeps_window || peak(in_flight) <= stage.window as i64,
                "over the window"
            );
            stage_start = stage_end;
        }
        ensure!(stage_start == self.schedule.outcome.makespan, "the work ends at {stage_start}");
        Ok(())
    }
}

fn peak(changes: BTreeMap<u64, i64>) -> i64 {
    changes
        .values()
        .fold((0, 0), |(level, peak), change| (level + change, peak.max(level + change)))
        .1
}

fn no_overlap<K: Ord>(
    spans: impl Iterator<Item = (K, u64, u64)>,
    what: &str,
) -> Result<(), String> {
    let mut spans: Vec<_> = spans.collect();
    spans.sort();
    let apart = spans.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].2 <= pair[1].1);
    ensure!(apart, "a {what} does two things at once");
    Ok(())
}
