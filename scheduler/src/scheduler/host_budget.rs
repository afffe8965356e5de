//! Holding back the tasks that start new work while the host's memory is spent.
//!
//! A root reads nothing that a task produced, so no memory is freed by running it. Roots may fill
//! half of the budget, which leaves the other half to the tasks that work on their outputs. Once
//! nothing else can run, the bytes in use are there to stay, and roots may fill half of the rest.

use std::collections::VecDeque;

use super::{Entry, Scheduler, Submitted};
use crate::{TaskId, TaskSpec};

#[derive(Clone, Debug)]
pub(crate) struct HostBudget {
    limit: u128,
    /// The bytes of the values that are [charged](crate::graph::Value::charged).
    pub(super) used: u128,
    /// The least that `used` has been since nothing but a root could run.
    kept: u128,
    held_roots: VecDeque<TaskId>,
}

impl Default for HostBudget {
    fn default() -> Self {
        Self { limit: u128::MAX, used: 0, kept: 0, held_roots: VecDeque::new() }
    }
}

impl Scheduler {
    /// Limits the bytes of the outputs of tasks that are
    /// [submitted within the budget](Self::submit_within_budget).
    pub fn set_host_budget(&mut self, bytes: u64) {
        self.note(|| Entry::SetHostBudget(bytes));
        self.state.host_budget.limit = bytes.into();
    }

    /// Like [`submit`](Self::submit), for a task that no [`Admission`](crate::Admission) covers.
    ///
    /// If it reads no other task's output, it waits its turn while the budget is spent. When
    /// nothing else can run it starts regardless, so the budget never stops the work.
    #[inline]
    pub fn submit_within_budget(&mut self, spec: TaskSpec) -> Submitted {
        self.add_task(spec, true)
    }

    /// Whether tasks are waiting for the budget, so that releasing a value may let one start.
    #[inline]
    pub fn holds_roots_back(&self) -> bool {
        !self.state.host_budget.held_roots.is_empty()
    }

    /// Announces a new task whose inputs exist, or queues it if it is a root that takes memory.
    #[inline]
    pub(super) fn announce_within_budget(&mut self, task: TaskId) {
        let graph = &self.state.graph;
        let is_root = || graph.task(task).inputs().iter().all(|&it| !graph.value(it).charged);
        if self.output_bytes(task) > 0 && is_root() {
            self.state.host_budget.held_roots.push_back(task);
        } else {
            self.announce(task);
        }
    }

    /// Announces the roots that fit.
    #[inline]
    pub(super) fn release_roots(&mut self) {
        let HostBudget { limit, used, kept, .. } = &mut self.state.host_budget;
        *kept = (*kept).min(*used);
        let allowance = limit.midpoint(*kept).min(*limit);
        while self.next_root_fits(allowance) == Some(true) {
            self.release_root();
        }
    }

    /// Announces roots that do not fit, since nothing else can run. Returns whether there were any.
    pub(super) fn overdraw(&mut self) -> bool {
        self.state.host_budget.kept = self.state.host_budget.used;
        // Once the budget cannot be kept, there is no reason to leave workers idle.
        let hopeless = self.next_root_fits(self.state.host_budget.limit) == Some(false);
        let count = if hopeless { self.state.workers.len() } else { 1 };
        (0..count).filter(|_| self.release_root()).count() > 0
    }

    #[inline]
    fn next_root_fits(&self, limit: u128) -> Option<bool> {
        let &root = self.state.host_budget.held_roots.front()?;
        let bytes = self.state.host_budget.used + self.output_bytes(root);
        Some(bytes <= limit || self.state.graph.task(root).settled)
    }

    fn release_root(&mut self) -> bool {
        let Some(root) = self.state.host_budget.held_roots.pop_front() else { return false };
        self.state.host_budget.used += self.output_bytes(root);
        for position in 0..self.state.graph.task(root).outputs().len() {
            let output = self.state.graph.task(root).outputs()[position];
            self.state.graph.value_mut(output).charged = true;
        }
        self.announce(root);
        true
    }

    #[inline]
    fn output_bytes(&self, task: TaskId) -> u128 {
        let graph = &self.state.graph;
        graph.task(task).outputs().iter().map(|&it| u128::from(graph.value(it).extent.bytes)).sum()
    }
}
