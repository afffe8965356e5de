//! A whole workload on one machine: stage after stage, and tiles as the window lets them in.

use super::Engine;
use crate::{Error, Outcome};

impl Engine<'_> {
    pub(crate) fn run(mut self, ignores_window: bool) -> Result<Outcome, Error> {
        let (workload, machine) = (self.scenario.workload, self.scenario.machine);
        self.advance(0)?;
        for (index, stage) in workload.stages.iter().enumerate() {
            let set_up = self.now.saturating_add(stage.setup);
            while self.now < set_up {
                self.dispatch(false)?;
                self.advance(self.next_event().map_or(set_up, |time| time.min(set_up)))?;
            }
            let window = if ignores_window { usize::MAX } else { workload.window(stage, machine) };
            let mut tiles = 0..stage.tiles_with_tasks();
            loop {
                self.finished.clear();
                for tile in tiles.by_ref().take(window.max(1) - self.in_flight.len()) {
                    self.start_tile(index, tile, 0)?;
                }
                if self.in_flight.is_empty() {
                    break;
                }
                self.dispatch(!tiles.is_empty())?;
                self.advance(self.next_event().ok_or_else(|| self.declined())?)?;
            }
        }
        let end = self.now;
        Ok(self.outcome(end))
    }
}
