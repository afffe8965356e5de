//! What can be wrong with a pipeline file.

use std::fmt::Display;

/// A pipeline that cannot be read or cannot run as written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{pipeline}: {cause}")]
pub struct RecipeError {
    /// The pipeline's name or path.
    pub pipeline: String,
    /// Where the fault is, and what it is.
    pub cause: String,
}

impl RecipeError {
    pub(super) fn new(pipeline: &str, cause: impl Display) -> Self {
        Self { pipeline: pipeline.to_owned(), cause: cause.to_string().trim_end().to_owned() }
    }
}

/// A name that a pipeline has no parameter for, or a word that is not among a parameter's choices.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct SetError(pub(super) RecipeError);
