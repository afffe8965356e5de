//! Critical path on a processor.

use std::cmp::Reverse;

use super::batch::{Batch, Booking};

pub(super) fn plan(batch: &Batch) -> Vec<Booking> {
    let upward = batch.upward_ranks();
    let order = batch.order(upward);
    let mut downward = vec![0.0_f64; order.len()];
    for &task in &order {
        let finish = downward[task] + batch.mean.task(batch.tasks[task], batch.view);
        for (successor, transfer) in batch.successors(task) {
            downward[successor] = downward[successor].max(finish + transfer);
        }
    }
    let priorities: Vec<_> = upward.iter().zip(downward).map(|(up, down)| up + down).collect();

    let next = |&task: &usize| {
        let length =
            |&(to, transfer): &(usize, f64)| ((transfer + upward[to]).round() as u64, Reverse(to));
        batch.successors(task).max_by_key(length).map(|(successor, _)| successor)
    };
    let path: Vec<_> = std::iter::successors(order.first().copied(), next).collect();
    let mut critical = vec![false; order.len()];
    path.iter().for_each(|&task| critical[task] = true);

    // If no one worker can run the whole path, each of its tasks goes where it finishes earliest.
    let totals = batch.workers.iter().filter_map(|&(worker, _)| {
        let times = path.iter().map(|&task| batch.time(task, batch.view.class_of(worker)));
        Some((times.map(|time| time.map(u128::from)).sum::<Option<u128>>()?, worker))
    });
    let chosen = totals.min().map(|(_, worker)| worker);
    batch.book(&priorities, |task, worker| {
        let barred = critical[task] && chosen.is_some_and(|chosen| chosen != worker);
        if barred { f64::INFINITY } else { 0.0 }
    })
}
