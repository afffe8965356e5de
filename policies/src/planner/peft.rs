//! Predict earliest finish time.

use super::batch::{Batch, Booking};

pub(super) fn plan(batch: &Batch) -> Vec<Booking> {
    let classes = batch.view.platform().classes();
    let width = classes.len();
    // The optimistic cost table: the time from a task's end to the graph's, if the task runs on
    // this class and all that follow get whichever worker suits them.
    let mut after = vec![0.0_f64; batch.tasks.len() * width];
    let mut through = Vec::new();
    for task in batch.order(batch.upward_ranks()).into_iter().rev() {
        for (successor, transfer) in batch.successors(task) {
            through.clear();
            through.extend(classes.clone().map(|class| {
                let time = batch.time(successor, class).map_or(f64::INFINITY, |time| time as f64);
                time + after[successor * width + class.index()]
            }));
            let by_moving = through.iter().copied().fold(f64::INFINITY, f64::min) + transfer;
            for (longest, by_staying) in after[task * width..].iter_mut().zip(&through) {
                *longest = longest.max(by_staying.min(by_moving));
            }
        }
    }

    let penalty = |task, worker| after[task * width + batch.view.class_of(worker).index()];
    let mean = |task| {
        let penalties = batch.workers.iter().map(|&(worker, _)| penalty(task, worker));
        penalties.sum::<f64>() / batch.workers.len() as f64
    };
    batch.book(&(0..batch.tasks.len()).map(mean).collect::<Vec<_>>(), penalty)
}
