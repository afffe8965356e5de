//! What the scheduler is told of the costs, which is not quite the truth.

use std::fmt;
use std::str::FromStr;

use hetra_scheduler::{Linear, OperationSpec, Role};

use super::Scenario;
use crate::draws::{Draws, Purpose};

/// No estimate of a time, or of a speedup, is a smaller share of the truth than this.
const SMALLEST_SHARE: f64 = 0.02;

/// How an error `e` distorts the estimate of each operation on each device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorModel {
    /// The truth times 1 + U(-e, e), and at least 0.02 times.
    #[default]
    Uniform,
    /// The truth times exp(N(0, e)).
    Lognormal,
    /// On each accelerator, speedups above its median are times 1 - e, and those below it times
    /// 1 + e.
    Adversarial,
}

/// What a policy knows of the costs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimates {
    /// How the first estimates are wrong.
    pub model: ErrorModel,
    /// By how much.
    pub error: f64,
    /// Whether they then follow the times of finished tasks, as in a real run.
    pub learning: bool,
}

impl Estimates {
    /// The true mean costs, and no learning.
    pub const EXACT: Self = Self { model: ErrorModel::Uniform, error: 0.0, learning: false };
}

impl ErrorModel {
    const NAMES: [(Self, &str); 3] = [
        (Self::Uniform, "uniform"),
        (Self::Lognormal, "lognormal"),
        (Self::Adversarial, "adversarial"),
    ];
}

impl fmt::Display for ErrorModel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(Self::NAMES[*self as usize].1)
    }
}

impl FromStr for ErrorModel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::NAMES.iter().find(|(_, known)| *known == name);
        let choices = || format!("choose from {}", Self::NAMES.map(|(_, name)| name).join(", "));
        known.map(|&(model, _)| model).ok_or_else(choices)
    }
}

impl Scenario<'_> {
    /// Each operation as the scheduler first knows it.
    pub fn priors(&self, estimates: Estimates) -> Vec<OperationSpec> {
        let Estimates { model, error, .. } = estimates;
        let medians: Vec<_> = (0..self.machine.devices.len())
            .map(|device| {
                (model == ErrorModel::Adversarial).then(|| self.median_speedup(device))?
            })
            .collect();
        let bias = |operation, device| {
            let draws = || Draws::new(self.seed, Purpose::Bias { operation, device });
            match model {
                ErrorModel::Uniform => {
                    (1.0 + error * (2.0 * draws().uniform() - 1.0)).max(SMALLEST_SHARE)
                }
                ErrorModel::Lognormal => draws().lognormal(0.0, error),
                ErrorModel::Adversarial => {
                    match self.speedup(operation, device).zip(medians[device]) {
                        Some((speedup, median)) if speedup > median => {
                            (1.0 - error).max(SMALLEST_SHARE).recip()
                        }
                        Some((speedup, median)) if speedup < median => (1.0 + error).recip(),
                        _ => 1.0,
                    }
                }
            }
        };
        let specs = self.workload.operations.iter().enumerate().map(|(position, operation)| {
            let rates = self.platform.classes().zip(self.rates_of(position));
            let priors = rates.filter(|(_, rate)| rate.is_finite()).map(|(class, rate)| {
                (class, Linear::per_unit(rate * bias(position, class.index())))
            });
            let name = operation.name.clone();
            OperationSpec {
                name,
                priors: priors.collect(),
                repeatable: true,
                ..OperationSpec::default()
            }
        });
        specs.collect()
    }

    /// An operation's true speedup on an accelerator, if both that and a core can run it.
    fn speedup(&self, operation: usize, device: usize) -> Option<f64> {
        let (devices, rates) = (&self.machine.devices, self.rates_of(operation));
        let core = devices.iter().position(|device| device.role != Role::Accelerator)?;
        let speedup = rates[core] / rates[device];
        (devices[device].role == Role::Accelerator && speedup.is_normal()).then_some(speedup)
    }

    fn median_speedup(&self, device: usize) -> Option<f64> {
        let operations = 0..self.workload.operations.len();
        let mut speedups: Vec<_> = operations.filter_map(|it| self.speedup(it, device)).collect();
        speedups.sort_by(f64::total_cmp);
        Some(speedups.get(speedups.len() / 2)?.midpoint(speedups[(speedups.len() - 1) / 2]))
    }
}
