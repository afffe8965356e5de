//! Bounded exploration. A class that is believed bad at an operation never gets it, so without
//! trials a wrong belief would never be corrected.

use hetra_scheduler::{ClassId, Nanos, OperationId, View};

use super::plan::Plan;

/// The part of a run that may go to first trials, and to repeats, on each class.
const FIRST_BUDGET: f64 = 1.0 / 30.0;
const REPEAT_BUDGET: f64 = 1.0 / 2000.0;
/// An estimate that rests on fewer samples than this, and is this many times its prior, may show
/// only a warm-up.
const FEW_SAMPLES: u64 = 4;
const SUSPECT: f64 = 8.0;
/// A trial may finish late if the class has waited for it this many times as long as it takes.
const PATIENCE: f64 = 8.0;

/// Whether a class should run an operation's next task, whatever the plan says.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Trial {
    #[default]
    No,
    IfInTime,
    EvenIfLate,
}

#[derive(Default)]
pub(super) struct Trials {
    /// By operation and class, the trial and when the class was last given the operation.
    trials: Vec<(Trial, Option<Nanos>)>,
    class_count: usize,
    start: Option<Nanos>,
}

impl Trials {
    #[inline]
    pub(super) fn get(&self, operation: OperationId, class: ClassId) -> Trial {
        self.trials.get(self.position(operation, class)).map_or(Trial::No, |trial| trial.0)
    }

    /// Notes that a class has been given one of an operation's tasks.
    #[inline]
    pub(super) fn note(&mut self, operation: OperationId, class: ClassId, view: &View) {
        let position = self.position(operation, class);
        if let Some(trial) = self.trials.get_mut(position) {
            *trial = (Trial::No, Some(view.now()));
        }
    }

    /// Finds the trials that the run is long enough to pay for: first ones, and repeats each time
    /// that the run has doubled in length.
    pub(super) fn renew(&mut self, plan: &Plan, view: &View) {
        if !view.costs().is_learning() {
            return;
        }
        self.class_count = view.platform().classes().len();
        self.trials.resize(view.operations().len() * self.class_count, Default::default());
        let start = *self.start.get_or_insert(view.now());
        let elapsed = (view.now() - start) as f64;
        let share = (plan.operations_in_use().max(1) as f64).recip();
        let first_budget = (elapsed + plan.span(view)) * FIRST_BUDGET * share;
        for operation in view.operations() {
            for class in view.classes_of(operation).iter() {
                let position = self.position(operation, class);
                let (trial, given) = &mut self.trials[position];
                let (fit, evidence) =
                    (plan.fit(operation, class), view.costs().evidence(operation, class));
                let waited = (view.now() - evidence.latest.max(given.unwrap_or(start))) as f64;
                // Work that suits the class had to be done anyway, if not quite there.
                let delay = fit.time * plan.price(class) * (1.0 - 0.8 * fit.efficiency);
                let due = if given.is_some_and(|given| given >= evidence.latest) {
                    false
                } else if evidence.samples == 0 {
                    // The worse the fit, the less likely that a measurement changes the plan.
                    delay < first_budget * fit.efficiency.sqrt()
                } else if given.is_some()
                    && evidence.samples < FEW_SAMPLES
                    && evidence.over_prior > SUSPECT
                {
                    delay / evidence.over_prior < first_budget
                } else {
                    waited > elapsed / 2.0 && delay < waited * REPEAT_BUDGET * share
                };
                *trial = match due {
                    false => Trial::No,
                    true if view.more_to_come() && fit.time * PATIENCE < waited => {
                        Trial::EvenIfLate
                    }
                    true => Trial::IfInTime,
                };
            }
        }
    }

    #[inline]
    fn position(&self, operation: OperationId, class: ClassId) -> usize {
        operation.index() * self.class_count + class.index()
    }
}
