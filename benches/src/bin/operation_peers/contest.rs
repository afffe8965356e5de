//! Times each step of one case, and its peer, in alternation.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use hetra::{Buffer, Portable};
use hetra_benches::Spread;
use hetra_benches::script::Script;
use hetra_benches::steps::{self, Step, Visitor};
use hetra_workloads::features::{Select, Summarize, grey_columns, outline, shape_columns};
use hetra_workloads::image::{Dimensions, Image, Tile};
use hetra_workloads::table::{Column, Values};
use rustix::time::{ClockId, clock_gettime};
use serde_json::from_value;

/// The images have 0.25 microns a pixel. `peer_operations.py` has the lengths that follow.
const ZOOM: u32 = 2;

/// One step on one case.
pub(crate) struct Outcome {
    pub(crate) step: &'static str,
    pub(crate) library: String,
    pub(crate) is_checked: bool,
    pub(crate) seconds: Spread,
    /// The peer's time over Hetra's.
    pub(crate) ratio: Spread,
    /// Of the inputs and the result.
    pub(crate) bytes: usize,
}

/// Runs every step on the case that `make_cases.py` left in `folder`.
pub(crate) fn outcomes(folder: &Path, side: usize, rounds: u32) -> Result<Vec<Outcome>> {
    let size = Dimensions::new(side, side);
    // Like Hetra's pool, these spare the peers a page fault for each page of each result.
    let keep_memory = [("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "4000000000")];
    let peer = Script::start("peer_operations.py", |command| {
        command.arg(folder).arg(side.to_string()).envs(keep_memory)
    })?;
    let mut contest = Contest { folder: folder.into(), peer, rounds, outcomes: Vec::new() };
    steps::walk(&contest.load("read", size)?, ZOOM, &mut contest)?;
    contest.features(size)?;
    Ok(contest.outcomes)
}

/// The CPU time that this thread spends in `call`.
pub(crate) fn seconds_of<T>(call: impl FnOnce() -> T) -> f64 {
    let started = clock_gettime(ClockId::ThreadCPUTime);
    black_box(call());
    let spent = clock_gettime(ClockId::ThreadCPUTime) - started;
    spent.tv_sec as f64 + spent.tv_nsec as f64 * 1e-9
}

struct Contest {
    folder: PathBuf,
    peer: Script,
    rounds: u32,
    outcomes: Vec<Outcome>,
}

impl Visitor for Contest {
    fn visit<T: Portable>(&mut self, step: &Step<'_, T>) -> Result<T> {
        let result = (step.on_cpu)();
        // No library has these apart. They are timed together, as `features`.
        if matches!(step.name, "objects" | "statistics") {
            return Ok(result);
        }
        self.compare(step.name, step.input_bytes, result.payload(), step.on_cpu)?;
        if self.folder.join(step.name).exists() {
            return self.load(step.name, result.header());
        }
        fs::write(self.folder.join(step.name), result.payload())?;
        Ok(result)
    }
}

impl Contest {
    fn load<T: Portable>(&self, step: &str, header: T::Header) -> Result<T> {
        Ok(T::from_parts(header, Buffer::from(fs::read(self.folder.join(step))?.as_slice())))
    }

    /// From labels and a stain to the columns of shape and intensity.
    fn features(&mut self, size: Dimensions) -> Result<()> {
        let labels: Image<u32> = self.load("watershed", size)?;
        let stain: Image<u8> = self.load("deconvolve", size)?;
        let tile = Tile { core: size.into(), window: size.into(), slide: size };
        let measure = || {
            let objects = Select::at_least(30 * ZOOM * ZOOM).apply(&labels, &tile);
            let levels = grey_columns("stain", &Summarize::intensity().apply(&objects, &stain));
            [shape_columns(&objects, &outline(&objects), 1.0), levels]
        };
        let columns = measure().concat();
        let checked = [floats(&columns, "area_um2")?, floats(&columns, "stain_mean_level")?];
        let checked = Vec::from_iter(checked.concat().into_iter().flat_map(f32::to_le_bytes));
        self.compare("features", labels.payload().len() + size.area(), &checked, measure)
    }

    fn compare<T>(
        &mut self,
        step: &'static str,
        input_bytes: usize,
        result: &[u8],
        call: impl Fn() -> T,
    ) -> Result<()> {
        fs::write(self.folder.join("own"), result)?;
        let (library, is_checked) = from_value(self.peer.ask(format!("choose {step}"))?)?;
        // The result in hand holds its buffer, so the pool needs another.
        call();
        let round = |_| Ok((seconds_of(&call), from_value::<f64>(self.peer.ask("time")?)?));
        let rounds = (0..self.rounds).map(round).collect::<Result<Vec<_>>>()?;
        self.outcomes.push(Outcome {
            step,
            library,
            is_checked,
            seconds: rounds.iter().map(|&(own, _)| own).collect(),
            ratio: rounds.iter().map(|(own, peer)| peer / own).collect(),
            bytes: input_bytes + result.len(),
        });
        Ok(())
    }
}

fn floats<'a>(columns: &'a [Column], name: &str) -> Result<&'a [f32]> {
    match columns.iter().find(|column| column.name == name) {
        Some(Column { values: Values::Floats(values), .. }) => Ok(values),
        _ => bail!("there is no column of floats named {name}"),
    }
}
