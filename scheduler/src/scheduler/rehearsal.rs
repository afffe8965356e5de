//! Playing the work in sight to its end on a copy of the scheduler, as if every estimate were true.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Completion, Scheduler};
use crate::graph::Stage;
use crate::{Action, MemoryId, Nanos, Policy, ValueId, View, WorkerId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Finish(WorkerId),
    Landing(ValueId, MemoryId, MemoryId),
}

impl View<'_> {
    /// When the tasks on record would end under another policy, if every estimate were true.
    ///
    /// It costs as much as scheduling them all. Returns `None` if a task or a copy is under way, or
    /// if the policy would leave tasks undone.
    pub fn rehearse(&self, policy: Box<dyn Policy>) -> Option<Nanos> {
        let state = self.state;
        if !self.is_at_rest() || state.residency.has_copies_in_flight() {
            return None;
        }
        let mut copy = Scheduler::new(state.platform.clone(), policy);
        copy.state = state.clone();
        copy.state.costs.set_learning(false);
        copy.may_repeat = state.operations.iter().any(|operation| operation.spec.repeatable);
        for lost in state.platform.workers().filter(|worker| state.workers[worker.index()].lost) {
            copy.roster.remove(lost);
        }
        let ready = state.graph.task_ids().filter(|&it| state.graph.task(it).stage == Stage::Ready);
        let mut ready: Vec<_> = ready.collect();
        ready.sort_unstable();
        ready.into_iter().for_each(|task| copy.announce(task));
        copy.play()
    }
}

impl Scheduler {
    fn play(mut self) -> Option<Nanos> {
        let (mut now, mut end) = (self.state.now, self.state.now);
        let mut events = BinaryHeap::new();
        // By memory, when its link is next free towards the host and from it.
        let mut links = vec![[now; 2]; self.state.platform.memories().len()];
        loop {
            self.dispatch(now);
            while let Some(action) = self.next_action() {
                let (view, platform) = (self.view(), &self.state.platform);
                match action {
                    Action::Run { worker, task } => {
                        let time = view.estimate(task, view.class_of(worker))?;
                        events.push(Reverse((now.saturating_add(time), Event::Finish(worker))));
                    }
                    Action::Copy { value, from, to, bytes } => {
                        let link = &mut links[from.max(to).index()][usize::from(from < to)];
                        let start = if platform.direct_links { now } else { now.max(*link) };
                        *link = start.saturating_add(platform.transfer_time(bytes, from, to));
                        events.push(Reverse((*link, Event::Landing(value, from, to))));
                    }
                    Action::Fail { .. } => return None,
                    Action::Evict { .. } | Action::Free { .. } | Action::Retire { .. } => {}
                }
            }
            let Some(&Reverse((next, _))) = events.peek() else { return Some(end) };
            now = next;
            while let Some(&Reverse((_, event))) = events.peek().filter(|it| it.0.0 == now) {
                events.pop();
                let wanted = match event {
                    Event::Finish(worker) => self.task_done(now, worker, Completion::default()),
                    Event::Landing(value, from, to) => self.copy_done(value, from, to),
                };
                end = if wanted { now } else { end };
            }
        }
    }
}
