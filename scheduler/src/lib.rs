//! Hetra's scheduler: a deterministic state machine with no clock, thread or I/O.
//!
//! A shell, which is either the real runtime or a simulator, tells a [`Scheduler`] what happened,
//! calls [`Scheduler::dispatch`], and carries out the [`Action`]s that result. The same calls in
//! the same order always give the same actions. Which task goes to which worker is left to a
//! [`Policy`], which sees the state through a [`View`].

#![forbid(unsafe_code)]

mod action;
mod admission;
mod blocks;
mod cost;
mod graph;
mod ids;
mod operation;
mod platform;
mod policy;
mod residency;
mod scheduler;
mod state;
mod task_map;
mod trace;
mod view;
mod worker;

pub use action::{Action, Cause};
pub use admission::{Admission, Refusal, Ticket};
pub use blocks::{WHOLE_SLIDE_TILES, blocks};
pub use cost::{CostModel, Evidence, Measurement};
pub use ids::{ClassId, ClassSet, MemoryId, OperationId, TaskId, ValueId, WorkerId};
pub use operation::{Extent, Linear, OperationSpec, Stated, TaskSpec};
pub use platform::{Class, Link, Memory, Platform, PlatformError, Role};
pub use policy::Policy;
pub use scheduler::{Completion, Divergence, Fault, Journal, Scheduler, Submitted};
pub use task_map::TaskMap;
pub use trace::{Span, Trace};
pub use view::{Demand, Edge, View, Volume};

/// A duration, or a time since the shell started, in nanoseconds.
pub type Nanos = u64;
