//! Random numbers that depend only on what they are for.
//!
//! No draw depends on the order of events or of other draws, so every policy meets the same costs
//! and errors. ChaCha and `libm` give the same bits on every machine.

use std::f64::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// What a stream of draws decides.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Shape,
    Speedup { operation: usize, device: usize },
    Bias { operation: usize, device: usize },
    Variation { stage: usize },
}

pub(crate) struct Draws(ChaCha8Rng);

impl Draws {
    pub(crate) fn new(seed: u64, purpose: Purpose) -> Self {
        let [kind, first, second] = match purpose {
            Purpose::Shape => [0, 0, 0],
            Purpose::Speedup { operation, device } => [1, operation, device],
            Purpose::Bias { operation, device } => [2, operation, device],
            Purpose::Variation { stage } => [3, stage, 0],
        };
        let words = [seed, kind as u64, first as u64, second as u64].map(u64::to_le_bytes);
        Self(ChaCha8Rng::from_seed(std::array::from_fn(|byte| words[byte / 8][byte % 8])))
    }

    /// From 0 up to 1.
    pub(crate) fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count as u64) as usize
    }

    pub(crate) fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        low * libm::pow(high / low, self.uniform())
    }

    /// exp(N(`mu`, `sigma`)).
    pub(crate) fn lognormal(&mut self, mu: f64, sigma: f64) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.uniform())).sqrt();
        libm::exp(mu + sigma * radius * libm::cos(TAU * self.uniform()))
    }
}
