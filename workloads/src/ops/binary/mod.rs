//! Operations on masks and labels.
