//! The critical path.

use std::collections::HashMap;

use crate::record::{Recording, Task};

/// In each phase, the chain of tasks that took longest, each reading the result of the one before.
pub(super) fn critical(recording: &Recording) -> impl Iterator<Item = &Task> {
    recording.phases().flat_map(|tasks| {
        let mut producers = HashMap::<u64, usize>::new();
        // By task, the length of the longest chain that ends with it, and the task before it there.
        let mut chains: Vec<(u64, Option<usize>)> = Vec::with_capacity(tasks.len());
        for (position, task) in tasks.iter().enumerate() {
            let parents =
                recording.inputs(task).iter().filter_map(|input| producers.get(&input.serial));
            let parent = parents.copied().max_by_key(|&parent| chains[parent].0);
            let before = parent.map_or(0, |parent| chains[parent].0);
            chains.push((before + (task.time.end - task.time.start), parent));
            producers.insert(task.output.serial, position);
        }
        let last = (0..tasks.len()).max_by_key(|&position| chains[position].0);
        std::iter::successors(last, move |&position| chains[position].1)
            .map(|position| &tasks[position])
    })
}
