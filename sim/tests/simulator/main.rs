//! The simulator through its public API.

mod checker;
mod costs;
mod files;
mod published;
mod random_graphs;
