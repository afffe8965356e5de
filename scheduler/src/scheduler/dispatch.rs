//! From ready to running: offering work, reserving memory, and starting what has its inputs.

use smallvec::SmallVec;

use super::{Entry, Scheduler};
use crate::graph::Stage;
use crate::worker::Assignment;
use crate::{Action, MemoryId, Nanos, Platform, Role, TaskId, WorkerId};

/// Which workers need attention, so that an event costs no more on a machine with many cores.
pub(super) struct Roster {
    /// Accelerators and workers with their own memory, the one that reported last first.
    devices: Vec<WorkerId>,
    /// Whether the first of them has reported since the last dispatch.
    device_reported: bool,
    /// CPU cores with nothing to do, the one that reported last on top, since its cache is warm
    /// and it is awake.
    idle_cores: Vec<WorkerId>,
    /// Workers that have a task but are not running it.
    starting: Vec<WorkerId>,
}

#[inline]
fn is_core(worker: WorkerId, platform: &Platform) -> bool {
    platform.memory_of(worker) == MemoryId::HOST
        && platform.class(platform.class_of(worker)).role != Role::Accelerator
}

impl Roster {
    pub(super) fn new(platform: &Platform) -> Self {
        let (mut idle_cores, devices): (Vec<_>, _) =
            platform.workers().partition(|&worker| is_core(worker, platform));
        idle_cores.reverse();
        Self { devices, device_reported: false, idle_cores, starting: Vec::new() }
    }

    /// Notes that a worker is done with the task that was first in its queue.
    #[inline]
    pub(super) fn reported(&mut self, worker: WorkerId, platform: &Platform) {
        if is_core(worker, platform) {
            self.idle_cores.push(worker);
        } else if let Some(position) = self.devices.iter().position(|&device| device == worker) {
            self.devices[..=position].rotate_right(1);
            self.device_reported = true;
            self.starting.push(worker);
        }
    }

    /// The number of workers that may be idle.
    pub(super) fn len(&self) -> usize {
        self.idle_cores.len() + self.devices.len()
    }

    /// One of them: the idle cores come first, and then the devices.
    pub(super) fn get(&self, position: usize) -> WorkerId {
        let device = || self.devices[position - self.idle_cores.len()];
        self.idle_cores.get(position).copied().unwrap_or_else(device)
    }

    /// Takes one of the idle cores off the list: nearly always the last, which moves nothing.
    #[inline]
    fn take_core(&mut self, position: usize) {
        if position + 1 == self.idle_cores.len() {
            self.idle_cores.pop();
        } else {
            self.idle_cores.remove(position);
        }
    }

    /// Notes that a worker is no longer idle.
    pub(super) fn engage(&mut self, worker: WorkerId) {
        self.idle_cores.retain(|&idle| idle != worker);
    }

    pub(super) fn remove(&mut self, worker: WorkerId) {
        for list in [&mut self.devices, &mut self.idle_cores, &mut self.starting] {
            list.retain(|&listed| listed != worker);
        }
    }
}

impl Scheduler {
    /// Gives out whatever work can be given out, after any number of events.
    ///
    /// # Panics
    ///
    /// If the policy returns a task that it does not hold, or one that the worker cannot run.
    #[inline]
    pub fn dispatch(&mut self, now: Nanos) {
        self.dispatch_to_few(now, usize::MAX);
    }

    /// Like [`dispatch`](Self::dispatch), but gives work to at most `cores` more CPU cores, those
    /// that reported last, or to one if nothing else runs. The rest wait for a later dispatch.
    #[inline]
    pub fn dispatch_to_few(&mut self, now: Nanos, mut cores: usize) {
        self.note(|| Entry::Dispatch(now, cores));
        self.state.advance_to(now);
        loop {
            self.release_roots();
            let announced_again = self.queued > 0 && self.offer_work(&mut cores);
            if !self.roster.devices.is_empty() {
                self.reserve_memory();
            }
            let dropped_any = !self.roster.starting.is_empty() && self.start_tasks();
            let again = announced_again
                || dropped_any
                || match self.assigned {
                    0 => self.holds_roots_back() && self.overdraw(),
                    _ => self.may_repeat && cores > 0 && self.offer_second_copies(),
                };
            if !again {
                break;
            }
        }
        self.roster.device_reported = false;
        if self.assigned == 0 && self.queued > self.queued_settled {
            self.fail_declined_tasks();
        }
    }

    /// Asks the policy on behalf of every worker with room. Returns whether a task came back to the
    /// policy, so that workers who were asked before that must be asked again.
    ///
    /// A device that just reported goes first, to keep its own successors. Idle accelerators go
    /// before idle cores, since they gain most from a choice, and prefetching goes last.
    #[inline]
    fn offer_work(&mut self, cores: &mut usize) -> bool {
        let mut announced_again = false;
        let prefetch = self.state.platform.prefetch;
        for position in 0..self.roster.devices.len() {
            let depth = if position == 0 && self.roster.device_reported { prefetch } else { 0 };
            self.offer_to_device(position, depth, &mut announced_again);
        }
        let mut position = self.roster.idle_cores.len();
        while position > 0 && self.queued > 0 && (*cores > 0 || self.assigned == 0) {
            position -= 1;
            if self.offer_to(self.roster.idle_cores[position], &mut announced_again) {
                self.roster.take_core(position);
                *cores = cores.saturating_sub(1);
            }
        }
        // A device that left a task to the cores may want it now that they are busy.
        for depth in 0..=prefetch {
            for position in 0..self.roster.devices.len() {
                self.offer_to_device(position, depth, &mut announced_again);
            }
        }
        announced_again
    }

    /// Offers one task to a device that holds at most `depth`.
    fn offer_to_device(&mut self, position: usize, depth: usize, announced_again: &mut bool) {
        let worker = self.roster.devices[position];
        let copies = self.state.platform.memory_of(worker) != MemoryId::HOST;
        if self.state.workers[worker.index()].queue.len() <= if copies { depth } else { 0 } {
            self.offer_to(worker, announced_again);
        }
    }

    /// Returns whether the worker got a task.
    #[inline]
    fn offer_to(&mut self, worker: WorkerId, announced_again: &mut bool) -> bool {
        let class = self.state.platform.class_of(worker);
        while let Some(task) = self.take_from_policy(worker) {
            let record = self.state.graph.task(task);
            if !record.settled && self.state.still_runs_on(record, class) {
                self.assign(task, worker);
                return true;
            }
            *announced_again |= !record.settled;
            self.announce(task);
        }
        false
    }

    #[inline]
    pub(super) fn take_from_policy(&mut self, worker: WorkerId) -> Option<TaskId> {
        if self.queued == 0 {
            return None;
        }
        let task = self.policy.next_task(worker, &self.state.view())?;
        let policy = || self.policy.name();
        let held = self.state.graph.find(task).filter(|record| record.stage == Stage::Ready);
        let record = held.unwrap_or_else(|| panic!("`{}` chose a task twice", policy()));
        assert!(
            record.settled || record.eligible.contains(self.state.platform.class_of(worker)),
            "`{}` gave `{}` to a worker that cannot run it",
            policy(),
            self.state.spec_of(record).name,
        );
        self.queued -= 1;
        self.queued_settled -= usize::from(record.settled);
        self.state.graph.task_mut(task).stage = Stage::Assigned;
        let (demand, size) = self.state.demand_for(task);
        demand.waiting.remove(size);
        demand.handed_out.add(size);
        Some(task)
    }

    #[inline]
    pub(super) fn assign(&mut self, task: TaskId, worker: WorkerId) {
        if self.state.platform.memories().len() > 1 {
            let memory = self.state.platform.memory_of(worker);
            for position in 0..self.state.graph.task(task).inputs().len() {
                if let (input, MemoryId::HOST) = self.state.read(task, position, memory) {
                    self.state.residency.bring_to_host(input, &mut self.actions);
                }
            }
        }
        let record = &mut self.state.workers[worker.index()];
        if self.state.platform.memories().len() == 1 && is_core(worker, &self.state.platform) {
            // There is nothing to reserve and nothing to wait for.
            record.running_since = Some(self.state.now);
            self.actions.push_back(Action::Run { worker, task });
        } else if record.queue.is_empty() && !self.roster.starting.contains(&worker) {
            self.roster.starting.push(worker);
        }
        record.queue.push_back(Assignment { task, claim: None, inputs_in_place: 0 });
        self.assigned += 1;
        self.state.graph.task_mut(task).copies += 1;
    }

    /// Reserves device memory for tasks that are next to run before those that are prefetched.
    /// Nothing overtakes a task that waits for room, so its turn comes.
    fn reserve_memory(&mut self) {
        let mut full = SmallVec::<[MemoryId; 4]>::new();
        for depth in 0..=self.state.platform.prefetch {
            for &worker in &self.roster.devices {
                let memory = self.state.platform.memory_of(worker);
                let queue = &self.state.workers[worker.index()].queue;
                let Some(Assignment { task, claim: None, .. }) = queue.get(depth) else { continue };
                let task = self.state.graph.task(*task);
                if memory == MemoryId::HOST || task.settled || full.contains(&memory) {
                    continue;
                }
                let claim = self.state.claim_of(task);
                if self.state.residency.reserve(memory, &claim, &mut self.actions) {
                    self.state.workers[worker.index()].queue[depth].claim = Some(Box::new(claim));
                } else {
                    full.push(memory);
                }
            }
        }
    }

    /// Starts every task that can start. Returns whether a settled one was dropped, which frees a
    /// worker and perhaps memory.
    fn start_tasks(&mut self) -> bool {
        let mut dropped_any = false;
        let mut position = 0;
        while let Some(&worker) = self.roster.starting.get(position) {
            let front = self.state.workers[worker.index()].queue.front().map(|first| first.task);
            match front {
                Some(task) if self.state.graph.task(task).settled => {
                    self.roster.starting.remove(position);
                    self.unassign_front(worker);
                    self.retire_if_last(task);
                    self.roster.reported(worker, &self.state.platform);
                    dropped_any = true;
                }
                Some(task) if self.front_is_staged(worker) => {
                    self.roster.starting.remove(position);
                    self.state.workers[worker.index()].running_since = Some(self.state.now);
                    self.actions.push_back(Action::Run { worker, task });
                }
                Some(_) => position += 1,
                None => drop(self.roster.starting.remove(position)),
            }
        }
        dropped_any
    }

    /// Whether a worker's first task has its memory and its inputs.
    fn front_is_staged(&mut self, worker: WorkerId) -> bool {
        let state = &mut self.state;
        if state.platform.memories().len() == 1 {
            return true;
        }
        let memory = state.platform.memory_of(worker);
        let front = &state.workers[worker.index()].queue[0];
        if memory != MemoryId::HOST && front.claim.is_none() {
            return false;
        }
        let input_count = state.graph.task(front.task).inputs().len();
        let first_missing = (front.inputs_in_place..input_count).find(|&position| {
            let (input, memory) = state.read(front.task, position, memory);
            !state.residency.holds(memory, input)
        });
        // What is in place stays there, so a task with many inputs checks each once.
        state.workers[worker.index()].queue[0].inputs_in_place =
            first_missing.unwrap_or(input_count);
        first_missing.is_none()
    }
}
