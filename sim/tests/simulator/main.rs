//! The simulator through its public API.

mod checker;
mod published;
mod random_graphs;
