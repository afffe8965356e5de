//! The most memory that one item can hold.

use hetra_scheduler::Linear;

use super::Graph;

/// Bounds on the memory in use, of which one holds at any time.
///
/// Along any one path through the graph there is always a first step that has not finished. The
/// steps downstream of it have not begun. Those upstream of the one before it have ended, and so
/// have the values that only they read. The path that takes most memory gives the tightest bounds.
pub(super) fn peaks(graph: &Graph) -> Vec<Linear> {
    let steps = graph.steps();
    let definition = |step: usize| &steps[step].operation.0;
    let parents = |step: usize| {
        steps[step].inputs.iter().filter_map(|&input| graph.rank(input).checked_sub(1))
    };
    let mut readers = vec![Vec::new(); steps.len()];
    // For each step: itself and its ancestors, its parent on the heaviest path, and that weight.
    let (mut upstream, mut previous, mut weights) =
        (Vec::<Vec<bool>>::new(), Vec::new(), Vec::new());
    for step in 0..steps.len() {
        let mut own: Vec<_> = (0..steps.len()).map(|other| other == step).collect();
        for parent in parents(step) {
            own.iter_mut().zip(&upstream[parent]).for_each(|(own, theirs)| *own |= theirs);
            readers[parent].push(step);
        }
        upstream.push(own);
        let heaviest = parents(step).max_by(|&a, &b| f64::total_cmp(&weights[a], &weights[b]));
        let bytes = [definition(step).output_bytes, definition(step).host_scratch];
        let typical_size = 1 << 20;
        let weight = bytes.into_iter().sum::<Linear>().at(typical_size);
        weights.push(weight + heaviest.map_or(0.0, |parent| weights[parent]));
        previous.push(heaviest);
    }
    let peak = |next: usize| {
        let ended = |step: usize| previous[next].is_some_and(|last| upstream[last][step]);
        let begun = (0..steps.len()).filter(|&step| step == next || !upstream[step][next]);
        let parts = begun.flat_map(|step| {
            let freed = ended(step) && readers[step].iter().all(|&reader| ended(reader));
            let output = (!freed).then_some(definition(step).output_bytes);
            output.into_iter().chain((!ended(step)).then_some(definition(step).host_scratch))
        });
        parts.sum()
    };
    std::iter::successors(steps.len().checked_sub(1), |&step| previous[step]).map(peak).collect()
}
