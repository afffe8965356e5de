//! How a shell describes operations and tasks.

use crate::{ClassId, OperationId, ValueId};

/// A quantity that grows in proportion to a task's size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Linear {
    /// The quantity at size zero.
    pub fixed: f64,
    /// What each unit of size adds.
    pub per_unit: f64,
}

impl Linear {
    /// The same quantity at any size.
    pub const fn fixed(fixed: f64) -> Self {
        Self { fixed, per_unit: 0.0 }
    }

    /// A quantity proportional to the size.
    pub const fn per_unit(per_unit: f64) -> Self {
        Self { fixed: 0.0, per_unit }
    }

    /// This quantity and a fixed amount more.
    #[must_use]
    pub const fn plus(self, fixed: f64) -> Self {
        Self { fixed: self.fixed + fixed, ..self }
    }

    /// The quantity at `size`.
    #[inline]
    pub fn at(self, size: u64) -> f64 {
        self.fixed + self.per_unit * size as f64
    }

    /// The quantity at `size`, rounded up.
    #[inline]
    pub fn whole(self, size: u64) -> u64 {
        if self == Self::default() {
            return 0;
        }
        let exact = self.at(size);
        // `ceil` is a library call on baseline x86-64, and this is on every task's path.
        let floor = exact as u64;
        floor.saturating_add(u64::from((floor as f64) < exact))
    }
}

impl std::iter::Sum for Linear {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            fixed: sum.fixed + part.fixed,
            per_unit: sum.per_unit + part.per_unit,
        })
    }
}

/// How large a value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// How much work it stands for, in any unit, such as pixels.
    pub size: u64,
    /// The memory that a copy takes.
    pub bytes: u64,
}

/// What the tasks of one kind have in common.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperationSpec {
    /// The name in reports.
    pub name: String,
    /// The classes that can run it, each with a first guess at the nanoseconds that it takes.
    pub priors: Vec<(ClassId, Linear)>,
    /// The most bytes that the output takes, for tasks that do not state their outputs.
    pub output_bytes: Linear,
    /// The most bytes of device memory that a task needs beside its inputs and outputs.
    pub scratch_bytes: Linear,
    /// Bit `i` is set if input `i` is read on the host even when the task runs on a device.
    pub host_inputs: u64,
    /// Whether a task does nothing but compute its outputs from its inputs, so that two workers
    /// may run it at once.
    pub repeatable: bool,
}

impl OperationSpec {
    /// Whether input number `position` is read on the host wherever the task runs.
    pub fn reads_on_host(&self, position: usize) -> bool {
        position < u64::BITS as usize && self.host_inputs >> position & 1 == 1
    }
}

/// A task to submit.
#[derive(Clone, Copy, Debug)]
pub struct TaskSpec<'a> {
    /// What kind of task it is.
    pub operation: OperationId,
    /// What it reads. The caller holds each of them.
    pub inputs: &'a [ValueId],
    /// Its size and outputs, if they are known. Otherwise it is as large as its largest input
    /// turns out to be, and has one output, of [`OperationSpec::output_bytes`].
    pub stated: Option<Stated<'a>>,
}

/// The size and outputs of a task that knows them in advance.
#[derive(Clone, Copy, Debug)]
pub struct Stated<'a> {
    /// The size at which its costs are estimated.
    pub size: u64,
    /// The bytes of each output. There may be any number of them.
    pub output_bytes: &'a [u64],
}
