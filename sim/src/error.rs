//! What can go wrong.

/// Why a simulation could not be set up or finished.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A workload, a platform or a setting is wrong.
    #[error("{origin}: {problem}")]
    Input {
        /// The file, the generator or the setting.
        origin: String,
        /// The place in it, and the cause.
        problem: String,
    },
    /// No built-in policy has this name.
    #[error(transparent)]
    Policy(#[from] hetra_policies::UnknownPolicy),
    /// Every device that could run a task has failed or is too small for it.
    #[error("{workload}: no working device of {machine} can run `{operation}` and has the memory")]
    Stranded {
        /// The workload's name.
        workload: String,
        /// The machine's name.
        machine: String,
        /// The task's operation.
        operation: String,
    },
    /// A policy left tasks waiting while every worker was idle.
    #[error("policy `{0}` left tasks waiting while every worker was idle")]
    Declined(String),
}

impl Error {
    pub(crate) fn input(origin: &str, problem: impl ToString) -> Self {
        Self::Input { origin: origin.into(), problem: problem.to_string().trim_end().into() }
    }
}
