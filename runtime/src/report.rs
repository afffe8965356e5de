//! What a runtime has done.

use std::fmt;
use std::time::Duration;

use crate::Trace;

/// The work done since the last [`Runtime::take_report`](crate::Runtime::take_report).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// A row for each operation and each device that ran it, in the order of first submission.
    pub usage: Vec<Usage>,
    /// A row for each accelerator.
    pub traffic: Vec<Traffic>,
    /// Each device fault that moved work elsewhere, once.
    pub faults: Vec<String>,
    /// The timeline, if [`Builder::trace`](crate::Builder::trace) asked for one.
    pub trace: Option<Trace>,
    /// How long any thread held the scheduler's lock, if
    /// [`Builder::time_lock`](crate::Builder::time_lock) asked. A scope's report leaves it out.
    pub lock_held: Option<Duration>,
}

impl fmt::Display for Report {
    /// Writes a line for each row and each fault.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Usage { operation, device, tasks, busy, .. } in &self.usage {
            writeln!(formatter, "{operation} on {device}: {tasks} tasks in {busy:.1?}")?;
        }
        for Traffic { device, uploaded_bytes: to, downloaded_bytes: from, busy } in &self.traffic {
            writeln!(formatter, "copies on {device}: {to} bytes in and {from} out in {busy:.1?}")?;
        }
        self.faults.iter().try_for_each(|fault| writeln!(formatter, "fault: {fault}"))
    }
}

/// The tasks of one operation that one device finished.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// The operation's name.
    pub operation: String,
    /// Its [variant](crate::Operation::variant).
    pub variant: String,
    /// `cpu`, `cuda:0` and so on.
    pub device: String,
    /// How many there were.
    pub tasks: u64,
    /// Their total time. Unless there is a trace, it rests on a sample for an operation whose tasks
    /// are mostly under half a microsecond. A rare task of up to a millisecond among those may be
    /// missed, or counted 17 times.
    pub busy: Duration,
    /// How many of them compiled kernels or set a queue up.
    pub warm_up_tasks: u64,
    /// The total time of those.
    pub warm_up: Duration,
    /// What the cost model expects one of them to take on a CPU core.
    pub cpu_estimate: Duration,
    /// The total of their sizes.
    pub size: u64,
    /// The total of their outputs' bytes.
    pub output_bytes: u64,
}

/// The copies to and from one accelerator.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Traffic {
    /// `cuda:0`, `opencl:0` and so on.
    pub device: String,
    /// The bytes sent to it.
    pub uploaded_bytes: u64,
    /// The bytes fetched from it.
    pub downloaded_bytes: u64,
    /// The total time of those copies.
    pub busy: Duration,
}
