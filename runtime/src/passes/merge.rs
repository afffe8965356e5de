//! One task that runs two steps in turn, whatever they compute.

use std::collections::HashSet;

use super::{Join, Pass, Target};
use crate::{Graph, Step};

/// Puts off a step until its only reader can run, if what it reads is then kept in fewer bytes than
/// what it gives.
///
/// Its result then takes a buffer that the steps in between have given back to the pool, in place
/// of one beside theirs, and is still in the cache when it is read.
pub struct ReuseBuffers;

impl Pass for ReuseBuffers {
    type Match = Join;

    fn name(&self) -> &str {
        "reuse buffers"
    }

    fn find(&self, graph: &Graph, step: &Step, target: Target) -> Option<Join> {
        merge(graph, step, target).filter(|join| delays(graph, join))
    }

    fn check(&self, graph: &Graph, join: &Join, target: Target) -> Result<(), String> {
        join.check_cost(target)?;
        if bytes_kept_for(graph, join, target) >= join.producer.bytes(target.size) {
            return Err(format!("waiting for `{}` would save no memory", join.reader.name));
        }
        check_peak(graph, join, target)
    }

    fn apply(&self, graph: &mut Graph, join: Join) {
        join.apply(graph);
    }
}

/// Runs a step in one task with its only reader, so that an accelerator is waited for once.
///
/// Like [`Fuse`](super::Fuse), it keeps apart the steps that a policy may want on different devices.
pub struct Chain;

impl Pass for Chain {
    type Match = Join;

    fn name(&self) -> &str {
        "chain"
    }

    fn find(&self, graph: &Graph, step: &Step, target: Target) -> Option<Join> {
        let may_pay = target.is_accelerated && step.operation.has_device_form();
        may_pay.then(|| merge(graph, step, target))?
    }

    fn check(&self, graph: &Graph, join: &Join, target: Target) -> Result<(), String> {
        join.check_cost(target)?;
        check_peak(graph, join, target)
    }

    fn apply(&self, graph: &mut Graph, join: Join) {
        join.apply(graph);
    }
}

fn merge(graph: &Graph, step: &Step, target: Target) -> Option<Join> {
    // With a stated reach both steps have one size, so what they declare can be added up.
    let reader = step.operation.0.reach.and_then(|_| graph.only_reader(step.output))?;
    let is_fed: Vec<_> = reader.inputs.iter().map(|&port| port == step.output).collect();
    let operation = step.operation.then(&reader.operation, &is_fed)?;
    let others = reader.inputs.iter().filter(|&&port| port != step.output);
    let inputs = step.inputs.iter().chain(others).copied().collect();
    let join = Join { producer: step.clone(), reader: reader.clone(), operation, inputs };
    Some(join).filter(|join| !(target.has_spare_workers && delays(graph, join)))
}

/// Whether the reader waits for a value that the producer does not.
fn delays(graph: &Graph, Join { producer, reader, .. }: &Join) -> bool {
    let mut awaited = HashSet::from([graph.input(), producer.output]);
    for step in graph.steps().iter().rev() {
        if awaited.contains(&step.output) {
            awaited.extend(&step.inputs);
        }
    }
    reader.inputs.iter().any(|input| !awaited.contains(input))
}

/// The producer's inputs that nothing else keeps until the reader has run.
fn bytes_kept_for(graph: &Graph, Join { producer, reader, .. }: &Join, target: Target) -> u64 {
    let (mut later, mut kept) =
        (HashSet::from([reader.output]), HashSet::<_>::from_iter(&reader.inputs));
    for step in graph.steps() {
        if step.inputs.iter().any(|input| later.contains(input)) {
            later.insert(step.output);
            kept.extend(&step.inputs);
        }
    }
    let only_for_it = producer.inputs.iter().filter(|&input| kept.insert(input));
    only_for_it.filter_map(|&input| graph.producer(input)).map(|it| it.bytes(target.size)).sum()
}

fn check_peak(graph: &Graph, join: &Join, target: Target) -> Result<(), String> {
    let mut joined = graph.clone();
    join.apply(&mut joined);
    // The same terms in another order may round up to one byte more.
    if joined.peak_bytes(target.size) > graph.peak_bytes(target.size).saturating_add(1) {
        return Err(format!("with `{}` it would need more memory", join.reader.name));
    }
    Ok(())
}
