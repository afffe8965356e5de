//! A policy of one's own: each worker takes the task that it would finish soonest.

use hetra::policy::{Policy, TaskId, View, WorkerId};
use hetra::{Operation, Runtime};

#[derive(Default)]
struct ShortestFirst {
    ready: Vec<TaskId>,
}

impl Policy for ShortestFirst {
    fn name(&self) -> &str {
        "shortest-first"
    }

    fn task_ready(&mut self, task: TaskId, _: &View) {
        self.ready.push(task);
    }

    fn next_task(&mut self, worker: WorkerId, view: &View) -> Option<TaskId> {
        let class = view.class_of(worker);
        let (position, _) = (self.ready.iter().enumerate())
            .filter(|&(_, &task)| view.eligible_classes(task).contains(class))
            .min_by_key(|&(_, &task)| {
                view.estimate(task, class).map(|time| time + view.transfer_time(task, worker))
            })?;
        Some(self.ready.swap_remove(position))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = Runtime::builder().policy(ShortestFirst::default()).build()?;
    let sum = Operation::new("sum", |numbers: &Vec<u64>| numbers.iter().sum::<u64>());
    let submit = |end| runtime.submit(&sum, &runtime.value((0..end).collect::<Vec<u64>>()));
    for total in runtime.batch(|| [1_000_000, 10, 1000].map(submit)) {
        println!("{}", total.wait()?);
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
