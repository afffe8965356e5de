//! Giving the scheduler a tile's tasks, and telling when the tile has ended.

use hetra_scheduler::{Extent, Stated, TaskSpec, ValueId};

use super::{Engine, Record};
use crate::{Error, Site};

/// A tile that has started and not ended.
pub(super) struct InFlight {
    stage: usize,
    tile: usize,
    owner: usize,
    /// The tasks and results that it waits for.
    outstanding: usize,
}

#[derive(Default)]
pub(super) struct Scratch {
    values: Vec<Option<ValueId>>,
    inputs: Vec<ValueId>,
    output_bytes: Vec<u64>,
    held: Vec<ValueId>,
}

impl Engine<'_> {
    /// Submits a tile of a stage that has tasks. When it ends, `owner` joins `self.finished`.
    pub(crate) fn start_tile(
        &mut self,
        stage: usize,
        tile: usize,
        owner: usize,
    ) -> Result<(), Error> {
        let slot = self.in_flight.insert(InFlight { stage, tile, owner, outstanding: 0 });
        self.submit(slot, 0..self.scenario.workload.stages[stage].graph.tasks().len(), &[])
    }

    /// Notes that a tile has one task or result fewer to wait for.
    #[inline]
    pub(super) fn one_less(&mut self, slot: usize) {
        self.in_flight[slot].outstanding -= 1;
        if self.in_flight[slot].outstanding == 0 {
            self.finished.push(self.in_flight.remove(slot).owner);
        }
    }

    /// Submits tasks of one tile, in order. They read `existing` values, by position in the graph,
    /// rather than any that are made again.
    pub(super) fn submit(
        &mut self,
        slot: usize,
        tasks: impl Iterator<Item = usize>,
        existing: &[(usize, ValueId)],
    ) -> Result<(), Error> {
        let InFlight { stage, tile, .. } = self.in_flight[slot];
        let graph = &self.scenario.workload.stages[stage].graph;
        let site = |index| Site { stage, tile, index };
        let mut scratch = std::mem::take(&mut self.scratch);
        let Scratch { values, inputs, output_bytes, held } = &mut scratch;
        values.clear();
        values.resize(graph.values().len(), None);
        existing.iter().for_each(|&(index, value)| values[index] = Some(value));

        for index in tasks {
            let task = &graph.tasks()[index];
            inputs.clear();
            for &input in graph.inputs(index) {
                inputs.push(*values[input].get_or_insert_with(|| {
                    let bytes = graph.values()[input].bytes;
                    let value = self.scheduler.add_value(Extent { size: 1, bytes });
                    let record = Record::new(site(input), slot, false);
                    put(&mut self.values, value.index(), Some((value, record)));
                    held.push(value);
                    value
                }));
            }
            output_bytes.clear();
            output_bytes.extend(graph.values()[task.outputs.clone()].iter().map(|it| it.bytes));
            let operation = self.operations[task.operation];
            let stated = Some(Stated { size: task.size, output_bytes });
            let submitted = self.scheduler.submit(TaskSpec { operation, inputs, stated });
            put(&mut self.tasks, submitted.task.index(), Record::new(site(index), slot, true));
            self.in_flight[slot].outstanding += 1;

            for (output, &value) in task.outputs.clone().zip(submitted.outputs()) {
                let awaited = self.links.len() > 1 && graph.values()[output].is_result();
                put(
                    &mut self.values,
                    value.index(),
                    Some((value, Record::new(site(output), slot, awaited))),
                );
                values[output].get_or_insert(value);
                if awaited {
                    self.scheduler.fetch(value);
                    self.in_flight[slot].outstanding += 1;
                } else {
                    held.push(value);
                }
            }
            self.take_actions()?;
        }
        held.drain(..).for_each(|value| self.scheduler.release(value));
        self.scratch = scratch;
        self.take_actions()
    }
}

#[inline]
fn put<T: Clone + Default>(records: &mut Vec<T>, index: usize, record: T) {
    if records.len() <= index {
        records.resize(index + 1, T::default());
    }
    records[index] = record;
}
