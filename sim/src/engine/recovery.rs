//! The failure of a worker, after which what was only in its memory is computed again.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use hetra_scheduler::{Action, MemoryId, ValueId, WorkerId};

use super::{Engine, Record};
use crate::Error;

/// What a tile lost.
#[derive(Default)]
struct Damage {
    /// The tasks to submit again, not counting those that must first remake their inputs.
    tasks: Vec<usize>,
    /// How many of the things that the tile waited for will never happen.
    awaited: usize,
    survivors: Vec<(usize, ValueId)>,
}

impl Engine<'_> {
    pub(super) fn fail(&mut self, worker: WorkerId) -> Result<(), Error> {
        self.end_run(worker, false);
        let platform = &self.scenario.platform;
        let memory = platform.memory_of(worker);
        let shares_it = |other| other != worker && platform.memory_of(other) == memory;
        if memory != MemoryId::HOST && !self.scheduler.view().workers().any(shares_it) {
            return self.lose_memory(memory);
        }
        self.scheduler.lose_worker(worker);
        Ok(())
    }

    fn lose_memory(&mut self, memory: MemoryId) -> Result<(), Error> {
        // Values whose readers fail would be freed, and their replacements need them.
        let values: Vec<_> = self.values.iter().flatten().copied().collect();
        values.iter().for_each(|&(value, _)| self.scheduler.hold(value));
        let tasks: Vec<_> = self.scheduler.view().tasks().collect();
        self.scheduler.lose_memory(memory);

        let tile_of =
            |record: Record| (record.site().stage, record.site().tile, record.slot as usize);
        let mut damages = BTreeMap::<_, Damage>::new();
        let mut add = |record: Record, task| {
            let damage = damages.entry(tile_of(record)).or_default();
            damage.tasks.push(task);
            damage.awaited += 1;
        };
        for task in tasks.into_iter().filter(|&task| !self.scheduler.view().is_pending(task)) {
            let record = &mut self.tasks[task.index()];
            record.awaited = false;
            add(*record, record.site().index);
        }
        while let Some(action) = self.scheduler.next_action() {
            if let Action::Fail { value, .. } = action
                && let Some((_, result)) = self.values[value.index()].filter(|it| it.1.awaited)
            {
                let graph = &self.scenario.workload.stages[result.site().stage].graph;
                add(result, graph.values()[result.site().index].producer.expect("it is a result"));
                self.scheduler.release(value);
            }
            self.carry_out(action)?;
        }
        for &(value, record) in self.values.iter().flatten() {
            if let Some(damage) = damages.get_mut(&tile_of(record)) {
                damage.survivors.push((record.site().index, value));
            }
        }

        for ((stage, _, slot), damage) in damages {
            self.repair(stage, slot, damage)?;
        }
        values.iter().for_each(|&(value, _)| self.scheduler.release(value));
        Ok(())
    }

    fn repair(&mut self, stage: usize, slot: usize, mut damage: Damage) -> Result<(), Error> {
        let graph = &self.scenario.workload.stages[stage].graph;
        let surviving: HashSet<_> = damage.survivors.iter().map(|&(index, _)| index).collect();
        let mut tasks = BTreeSet::new();
        while let Some(task) = damage.tasks.pop() {
            if tasks.insert(task) {
                let gone = graph.inputs(task).iter().filter(|input| !surviving.contains(input));
                damage.tasks.extend(gone.filter_map(|&input| graph.values()[input].producer));
            }
        }
        self.submit(slot, tasks.into_iter(), &damage.survivors)?;
        (0..damage.awaited).for_each(|_| self.one_less(slot));
        Ok(())
    }
}
