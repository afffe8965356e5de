//! Feeding the scheduler: stage after stage, and tiles as the window lets them in.

use std::cmp::Reverse;

use hetra_scheduler::{Admission, Extent, Stated, TaskSpec, Ticket, ValueId};

use super::{Engine, Event, Record};
use crate::{Error, Site};

/// How far the current stage has got.
pub(super) struct Tiles {
    ignores_window: bool,
    /// The number of stages that have begun.
    stages: usize,
    pub(super) setting_up: bool,
    /// The tiles that the stage has yet to admit.
    unadmitted: usize,
    admission: Admission,
    tickets: Vec<Ticket>,
    /// For each admitted tile, the tasks and results that it waits for.
    outstanding: Vec<u32>,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    values: Vec<Option<ValueId>>,
    inputs: Vec<ValueId>,
    output_bytes: Vec<u64>,
    held: Vec<ValueId>,
}

impl Tiles {
    pub(super) fn new(ignores_window: bool) -> Self {
        let (stages, setting_up, unadmitted, tickets, outstanding, scratch) = Default::default();
        let admission = Admission::new(1, 0);
        Self {
            ignores_window,
            stages,
            setting_up,
            unadmitted,
            admission,
            tickets,
            outstanding,
            scratch,
        }
    }

    /// Notes that a tile has one task or result fewer to wait for.
    #[inline]
    pub(super) fn one_less(&mut self, tile: usize) {
        self.outstanding[tile] -= 1;
        if self.outstanding[tile] == 0 {
            self.admission.release(self.tickets.pop().expect("the tile was admitted"));
        }
    }
}

impl Engine<'_> {
    /// Submits all that may start now. Returns whether anything is left of the workload.
    pub(super) fn admit_tiles(&mut self) -> Result<bool, Error> {
        let stages = &self.scenario.workload.stages;
        while !self.tiles.setting_up {
            let tiles = &mut self.tiles;
            if tiles.unadmitted > 0 {
                let Ok(ticket) = tiles.admission.admit(0) else { break };
                let (stage, tile) = (tiles.stages - 1, tiles.outstanding.len());
                tiles.unadmitted -= 1;
                tiles.tickets.push(ticket);
                tiles.outstanding.push(0);
                self.submit(stage, tile, 0..stages[stage].graph.tasks().len(), &[])?;
            } else if tiles.tickets.is_empty() {
                let Some(stage) = stages.get(tiles.stages) else { return Ok(false) };
                let window = self.scenario.workload.window(stage, self.scenario.machine);
                let window = if tiles.ignores_window { usize::MAX } else { window };
                tiles.stages += 1;
                tiles.unadmitted = if stage.graph.tasks().is_empty() { 0 } else { stage.tiles };
                tiles.admission = Admission::new(window, 0);
                tiles.outstanding.clear();
                if stage.setup > 0 {
                    tiles.setting_up = true;
                    self.events
                        .push(Reverse((self.now.saturating_add(stage.setup), Event::SetupEnd)));
                }
            } else {
                break;
            }
        }
        self.scheduler.set_open_streams(usize::from(self.tiles.unadmitted > 0));
        Ok(true)
    }

    /// Submits tasks of one tile, in order. They read `existing` values, by position in the graph,
    /// rather than any that are made again.
    pub(super) fn submit(
        &mut self,
        stage: usize,
        tile: usize,
        tasks: impl Iterator<Item = usize>,
        existing: &[(usize, ValueId)],
    ) -> Result<(), Error> {
        let graph = &self.scenario.workload.stages[stage].graph;
        let site = |index| Site { stage, tile, index };
        let mut scratch = std::mem::take(&mut self.tiles.scratch);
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
                    let record = Record::new(site(input), false);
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
            put(&mut self.tasks, submitted.task.index(), Record::new(site(index), true));
            self.tiles.outstanding[tile] += 1;

            for (output, &value) in task.outputs.clone().zip(submitted.outputs()) {
                let awaited = self.links.len() > 1 && graph.values()[output].is_result();
                put(
                    &mut self.values,
                    value.index(),
                    Some((value, Record::new(site(output), awaited))),
                );
                values[output].get_or_insert(value);
                if awaited {
                    self.scheduler.fetch(value);
                    self.tiles.outstanding[tile] += 1;
                } else {
                    held.push(value);
                }
            }
            self.take_actions()?;
        }
        held.drain(..).for_each(|value| self.scheduler.release(value));
        self.tiles.scratch = scratch;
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
