//! What the tests of this crate share.

mod devices;
pub(crate) mod grey;
pub(crate) mod masks;
mod oracle;

use std::path::PathBuf;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use crate::image::Dimensions;

pub(crate) use devices::{each_queue, small_inputs_only};
pub(crate) use oracle::oracle;

pub(crate) fn seeded(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Sizes on both sides of a vector, a mask word and a work-group, and the degenerate ones.
pub(crate) fn odd_sizes() -> impl Iterator<Item = Dimensions> {
    [(1, 1), (1, 37), (41, 1), (2, 3), (63, 17), (64, 32), (65, 33), (131, 67), (257, 130)]
        .into_iter()
        .map(|(width, height)| Dimensions::new(width, height))
}

/// A path under the folder of public test data, if `HETRA_TEST_DATA` names one.
pub(crate) fn test_data(relative: &str) -> Option<PathBuf> {
    std::env::var_os("HETRA_TEST_DATA").map(|folder| PathBuf::from(folder).join(relative))
}
