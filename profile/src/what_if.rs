//! The recorded graph in the simulator, on other machines and with an operation for free.

use std::collections::HashMap;

use hetra::policy::{DefaultPolicy, Role};
use hetra_sim::{
    Cluster, ClusterExperiment, Contender, Device, DeviceMemory, Error, Estimates, Graph, Machine,
    Operation, Scenario, Stage, Workload,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::evidence::Rows;
use crate::record::{Recording, Task, seconds, span};
use crate::{Calibration, ProfileError};

/// Only the start of a longer recording is simulated, and no larger workload is made of it.
const MOST_TASKS: usize = 100_000;
const MOST_SCALED_TASKS: usize = 2_000_000;
const MOST_LIMITS: usize = 32;

const CORES: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
const CARDS: [usize; 4] = [1, 2, 4, 8];
const NODES: [usize; 7] = [1, 2, 4, 8, 16, 64, 192];

/// How the simulated run changes with the number of one resource.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scaling {
    /// `cores` with no accelerator, `accelerators` beside the run's cores, or `nodes`.
    pub resource: &'static str,
    /// From the fewest.
    pub points: Vec<ScalingPoint>,
}

/// One number of a resource.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct ScalingPoint {
    /// How many there are.
    pub count: usize,
    /// The simulated time of the same work.
    pub seconds: f64,
    /// Strong scaling: the first point's time over that.
    pub speedup: f64,
    /// Weak scaling: the first point's time over that of work that grows with the count. There is
    /// none if that would be over two million tasks.
    pub weak_efficiency: Option<f64>,
}

pub(crate) struct WhatIf {
    /// A task's size is its nanoseconds on the first device that timed its operation.
    workload: Workload,
    machine: Machine,
    policy: Contender,
    /// No machine finishes tasks faster than the scheduler hands them out.
    seconds_a_task: f64,
    /// The recording's time over that of the part that is simulated.
    stretch: f64,
}

impl WhatIf {
    pub(crate) fn new(
        recording: &Recording,
        rows: &Rows,
        calibration: &Calibration,
    ) -> Result<Self, ProfileError> {
        let machine = machine(recording, calibration)?;
        // By operation and device, its time over that on the first.
        let ratios = Vec::from_iter(rows.operations.iter().map(|operation| {
            // A device whose only tasks compiled kernels is known by those, if no other is known.
            let mut rates: Vec<_> =
                operation.devices.iter().filter_map(|it| Some((it.device, it.rate()?))).collect();
            if rates.is_empty() {
                rates.push((operation.devices[0].device, 1.0));
            }
            HashMap::<_, _>::from_iter(
                rates.iter().map(|&(device, rate)| (device, rate / rates[0].1)),
            )
        }));
        let size = |task: &Task| {
            let (row, device) = (rows.of(task), recording.device_of(task));
            let typical = rows.operations[row].devices.iter().find_map(|timing| timing.rate());
            let nanoseconds = 1e9
                * match typical {
                    Some(rate) if task.warm_up => rate * task.size.max(1) as f64,
                    _ => seconds(&task.time) / ratios[row].get(&device).unwrap_or(&1.0),
                };
            (nanoseconds as u64).max(1)
        };

        let (mut stages, mut room, mut until) = (Vec::new(), MOST_TASKS, recording.time.start);
        for phase in recording.phases() {
            let tasks = &phase[..phase.len().min(room)];
            if tasks.is_empty() {
                break;
            }
            let (mut graph, mut values) = (Graph::default(), HashMap::new());
            for task in tasks {
                let inputs = recording.inputs(task).iter();
                let inputs = Vec::from_iter(inputs.map(|it| {
                    *values.entry(it.serial).or_insert_with(|| graph.add_input(it.bytes))
                }));
                let output =
                    graph.add_task(rows.of(task), size(task), &inputs, &[task.output.bytes]);
                values.insert(task.output.serial, output.start);
            }
            let time = span(tasks);
            stages.push(Stage {
                setup: time.start.saturating_sub(until),
                ..Stage::new(graph, 1, usize::MAX)
            });
            (room, until) = (room - tasks.len(), time.end);
        }
        let end = if recording.run.tasks.len() > MOST_TASKS { until } else { recording.time.end };
        let last = Stage { setup: end.saturating_sub(until), ..Stage::new(Graph::default(), 0, 1) };

        let operations = rows.operations.iter().zip(&ratios).map(|(operation, ratios)| {
            let times =
                ratios.iter().map(|(&device, ratio)| (&*machine.devices[device].name, ratio / 1e9));
            Operation::timed(&operation.operation, times)
        });
        let mut workload = Workload::new("the recording", operations.collect(), last);
        workload.stages.splice(..0, stages);
        Ok(Self {
            workload,
            machine,
            policy: Contender::built_in(&recording.policy)
                .unwrap_or(Contender::new(DefaultPolicy::default)),
            seconds_a_task: calibration.of("cpu")?.peaks.launch_s,
            stretch: recording.seconds() / seconds(&(recording.time.start..end)).max(1e-9),
        })
    }

    /// The time on the recorded machine.
    pub(crate) fn baseline(&self) -> Result<f64, Error> {
        self.time(&self.workload, &self.machine)
    }

    /// For the first operations, how many times shorter than `baseline` the run is if one is free.
    pub(crate) fn amdahl_limits(&self, baseline: f64) -> Result<Vec<f64>, Error> {
        let limit = |operation: usize| {
            let mut workload = self.workload.clone();
            workload.operations[operation].seconds.values_mut().for_each(|time| *time = 0.0);
            Ok((baseline / self.time(&workload, &self.machine)?).max(1.0))
        };
        (0..self.workload.operations.len().min(MOST_LIMITS)).into_par_iter().map(limit).collect()
    }

    /// Over cores if every operation was timed on one, and over accelerators if there are any.
    pub(crate) fn scaling(&self) -> Result<Vec<Scaling>, Error> {
        let (cpu, cards) = self.machine.devices.split_first().expect("a runtime has a CPU");
        let mut all = Vec::new();
        if self
            .workload
            .operations
            .iter()
            .all(|operation| operation.seconds.contains_key(&cpu.name))
        {
            all.push(self.scale("cores", &CORES, 1, |cores| {
                vec![Device::new(&cpu.name, Role::Cpu, cores)]
            })?);
        }
        if (1..CARDS[CARDS.len() - 1]).contains(&cards.len()) {
            let copies = |times| cards.iter().cycle().take(times * cards.len());
            let devices = |times| [cpu].into_iter().chain(copies(times)).cloned().collect();
            all.push(self.scale("accelerators", &CARDS, cards.len(), devices)?);
        }
        Ok(all)
    }

    fn scale(
        &self,
        resource: &'static str,
        multiples: &[usize],
        unit: usize,
        devices: impl Fn(usize) -> Vec<Device> + Sync,
    ) -> Result<Scaling, Error> {
        let times = multiples.par_iter().map(|&times| {
            let machine = Machine::new(resource, devices(times));
            let mut grown = self.workload.clone();
            for stage in &mut grown.stages {
                stage.tiles *= times;
                stage.setup = stage.setup.saturating_mul(times as u64);
            }
            let weak =
                (grown.task_count() <= MOST_SCALED_TASKS).then(|| self.time(&grown, &machine));
            Ok((times * unit, self.time(&self.workload, &machine)?, weak.transpose()?))
        });
        Ok(Scaling::new(resource, &times.collect::<Result<Vec<_>, Error>>()?))
    }

    fn time(&self, workload: &Workload, machine: &Machine) -> Result<f64, Error> {
        let outcome =
            Scenario::new(workload, machine, 0)?.run(self.policy.policy(), Estimates::EXACT)?;
        let least = workload.task_count() as f64 * self.seconds_a_task;
        Ok(hetra_sim::seconds(outcome.makespan).max(least).max(1e-9) * self.stretch)
    }
}

impl Scaling {
    /// Over nodes like `machine`: one slide on all of them, and a slide for each.
    pub fn over_nodes(
        slide: &Workload,
        machine: &Machine,
        cluster: Cluster,
    ) -> Result<Self, Error> {
        let (policy, estimates) = (&Contender::new(DefaultPolicy::default), Estimates::EXACT);
        let experiment = ClusterExperiment { slide, machine, cluster, policy, estimates, seed: 0 };
        let times = NODES.par_iter().map(|&nodes| {
            let time = |slides| experiment.run(nodes, slides).map(|run| run.makespan_s);
            let weak = (nodes.saturating_mul(slide.task_count()) <= MOST_SCALED_TASKS)
                .then(|| time(nodes));
            Ok((nodes, time(1)?, weak.transpose()?))
        });
        Ok(Self::new("nodes", &times.collect::<Result<Vec<_>, Error>>()?))
    }

    /// From each count, with its time for the same work and for work that has grown.
    fn new(resource: &'static str, times: &[(usize, f64, Option<f64>)]) -> Self {
        let first = times[0].1;
        let point = |&(count, seconds, weak): &(_, f64, Option<f64>)| ScalingPoint {
            count,
            seconds,
            speedup: first / seconds,
            weak_efficiency: weak.map(|time| first / time),
        };
        Self { resource, points: times.iter().map(point).collect() }
    }
}

/// Memories have no limit: with no window, the simulation would fill any.
fn machine(recording: &Recording, calibration: &Calibration) -> Result<Machine, ProfileError> {
    let roles = recording.platform.classes().map(|class| recording.platform.class(class).role);
    let devices = recording.devices().zip(roles).map(|((name, workers), role)| {
        let memory = calibration.of(name)?.link.map(|link| DeviceMemory {
            bytes: None,
            link: link.into(),
            shared: true,
        });
        Ok(Device { memory, ..Device::new(name, role, workers) })
    });
    Ok(Machine::new("the recorded machine", devices.collect::<Result<_, ProfileError>>()?))
}
