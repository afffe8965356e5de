//! Everything that is known of a run.

use hetra::{Span, Trace};
use serde::Serialize;

use crate::evidence::Rows;
use crate::what_if::WhatIf;
use crate::{Advice, Calibration, Evidence, Recording, Scaling};

/// Where a run's time went, and what would shorten it. It displays as tables for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Profile {
    /// The version of this layout, when it is serialised.
    pub format: u32,
    /// What was measured.
    #[serde(flatten)]
    pub evidence: Evidence,
    /// What to try, from what could win most.
    pub advice: Vec<Advice>,
    /// What more cores or accelerators would do, simulated. [`Scaling::over_nodes`] can be added.
    pub scaling: Vec<Scaling>,
    /// The timeline, from 0, with spans named as the operations are in the evidence.
    #[serde(skip)]
    pub trace: Trace,
}

/// Why there is no profile.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// The recording is empty.
    #[error("no task ran, so there is nothing to profile")]
    NoTasks,
    /// The calibration is of another runtime's devices.
    #[error("the calibration has no device {0}")]
    NotCalibrated(String),
    /// The simulator refused the recording.
    #[error(transparent)]
    Simulation(#[from] hetra_sim::Error),
}

impl Profile {
    /// Explains a recording.
    ///
    /// A policy keeps an operation off the devices that are bad at it, so one run times few
    /// speedups well. `comparisons` are any recordings of the same work on one device alone, from
    /// which each task's time on that device is then taken.
    pub fn new(
        recording: &Recording,
        comparisons: &[Recording],
        calibration: &Calibration,
    ) -> Result<Self, ProfileError> {
        if recording.run.tasks.is_empty() {
            return Err(ProfileError::NoTasks);
        }
        let rows = Rows::new(recording, comparisons);
        let mut evidence = Evidence::new(recording, &rows, calibration)?;
        let what_if = WhatIf::new(recording, &rows, calibration)?;
        evidence.simulated_s = what_if.baseline()?;
        for (operation, limit) in
            evidence.operations.iter_mut().zip(what_if.amdahl_limits(evidence.simulated_s)?)
        {
            operation.amdahl_limit = Some(limit);
        }
        Ok(Self {
            format: 1,
            advice: evidence.advice(),
            evidence,
            scaling: what_if.scaling()?,
            trace: trace(recording, &rows),
        })
    }
}

/// A lane for each worker, and then for each way of each link.
fn trace(recording: &Recording, rows: &Rows) -> Trace {
    let workers = recording
        .devices()
        .flat_map(|(name, workers)| (0..workers).map(move |n| format!("{name} {n}")));
    let links = recording
        .devices()
        .skip(1)
        .flat_map(|(name, _)| [format!("to {name}"), format!("from {name}")]);
    let span = |lane, name: &str, time: &std::ops::Range<u64>, size| {
        let [start, end] = [time.start, time.end].map(|it| it.saturating_sub(recording.time.start));
        Span { lane, name: name.to_owned(), start, end, size }
    };
    let tasks = recording.run.tasks.iter();
    let tasks = tasks.map(|it| {
        span(it.worker.index(), &rows.operations[rows.of(it)].operation, &it.time, it.size)
    });
    let copies = recording.run.copies.iter().map(|copy| {
        let lane =
            recording.platform.workers().len() + 2 * (copy.device - 1) + usize::from(!copy.upload);
        span(lane, "copy", &copy.time, copy.bytes)
    });
    Trace { lanes: workers.chain(links).collect(), spans: tasks.chain(copies).collect() }
}
