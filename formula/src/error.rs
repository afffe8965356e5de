//! Why a formula cannot be made or applied.

use std::ops::Range;

/// Why a formula cannot be made, or does not fit the images that it is given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormulaError {
    /// A limit on its size was passed.
    #[error("the formula has more than {limit} {what}; split it into several steps")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The most that there may be.
        limit: usize,
    },
    /// The number, types or sizes of the images are wrong.
    #[error("{0}")]
    Mismatch(String),
}

impl FormulaError {
    pub(crate) fn check(count: usize, limit: usize, what: &'static str) -> Result<(), Self> {
        if count > limit { Err(Self::TooLarge { what, limit }) } else { Ok(()) }
    }
}

/// A mistake in a formula's text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// The bytes of the text that are at fault.
    pub span: Range<usize>,
    /// What is wrong, and how to fix it.
    pub message: String,
}
