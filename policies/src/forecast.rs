//! When tasks are expected to finish.

use hetra_scheduler::{Nanos, TaskId, View, WorkerId};

/// Each event looks at every candidate's inputs, which would make a wide gather quadratic.
const MOST_INPUTS_TO_REPEAT: usize = 64;

/// When a worker that is free at `free` would finish a task. Inputs are copied meanwhile.
pub(crate) fn finish_on(task: TaskId, worker: WorkerId, free: Nanos, view: &View) -> Nanos {
    let arrival = view.now().saturating_add(view.transfer_time(task, worker));
    let run = view.estimate(task, view.class_of(worker)).unwrap_or(Nanos::MAX);
    free.max(arrival).saturating_add(run)
}

/// A task that another worker has, and that an idle one could repeat.
pub(crate) struct Repeat {
    pub(crate) task: TaskId,
    /// When the first copy is expected to finish, and when the second would.
    pub(crate) first: Nanos,
    pub(crate) second: Nanos,
}

/// The tasks that an idle worker would finish sooner than the workers that have them.
///
/// A task that has overrun its estimate is expected to overrun by as much again.
pub(crate) fn repeats<'a>(idle: WorkerId, view: &'a View) -> impl Iterator<Item = Repeat> + 'a {
    let is_narrow = move |&task: &TaskId| view.inputs(task).len() <= MOST_INPUTS_TO_REPEAT;
    let all = view.workers().flat_map(move |worker| {
        let mut free = view.now();
        let mut started = view.running_since(worker);
        view.assigned_to(worker).take_while(is_narrow).map(move |task| {
            free = match started.take() {
                Some(start) => {
                    let run = view.estimate(task, view.class_of(worker)).unwrap_or(0);
                    view.now().saturating_add(view.now().abs_diff(start.saturating_add(run)))
                }
                None => finish_on(task, worker, free, view),
            };
            (task, free)
        })
    });
    all.filter(move |&(task, _)| view.can_repeat(task, idle))
        .map(move |(task, first)| Repeat { task, first, second: finish_on(task, idle, 0, view) })
        .filter(|repeat| repeat.second < repeat.first)
}
