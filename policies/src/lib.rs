//! Scheduling policies for Hetra, one a file.
//!
//! They use nothing but the public [`Policy`] trait, so any crate can write another.

#![forbid(unsafe_code)]

mod adaptive;
mod area;
mod class_queues;
mod fcfs;
mod forecast;
mod heft;
mod heteroprio;
mod lanes;
mod padas;
mod pams;
mod planner;
mod rank;
mod sorted;

pub use adaptive::{Adaptive, Part};
pub use area::AreaBound;
pub use fcfs::Fcfs;
pub use heft::Heft;
pub use heteroprio::HeteroPrio;
use hetra_scheduler::Policy;
pub use padas::Padas;
pub use pams::Pams;
pub use planner::Planner;

/// The policy used when none is chosen.
pub type DefaultPolicy = Adaptive;

const BUILT_IN: &[fn() -> Box<dyn Policy>] = &[
    boxed::<Adaptive>,
    boxed::<Fcfs>,
    boxed::<Heft>,
    boxed::<Padas>,
    boxed::<Pams>,
    boxed::<HeteroPrio>,
    || Box::new(Planner::heft()),
    || Box::new(Planner::cpop()),
    || Box::new(Planner::peft()),
];

fn boxed<P: Policy + Default + 'static>() -> Box<dyn Policy> {
    Box::new(P::default())
}

/// A name that no built-in policy has.
#[derive(Debug, thiserror::Error)]
#[error("no policy is called `{0}`; choose from {names}", names = names().join(", "))]
pub struct UnknownPolicy(String);

/// The names of the built-in policies.
pub fn names() -> Vec<String> {
    BUILT_IN.iter().map(|new| new().name().to_owned()).collect()
}

/// A new instance of a built-in policy.
pub fn by_name(name: &str) -> Result<Box<dyn Policy>, UnknownPolicy> {
    let mut policies = BUILT_IN.iter().map(|new| new());
    policies.find(|policy| policy.name() == name).ok_or_else(|| UnknownPolicy(name.into()))
}
