//! The cores and memory that the process may use, and where its threads should run.

#[cfg(feature = "hwloc")]
mod hwloc;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZero;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::DeviceInfo;

/// A hardware thread that the process may run on.
#[derive(Clone, Copy, Debug)]
struct Cpu {
    /// The operating system's number for it.
    id: usize,
    /// How many allowed threads of the same physical core come before it.
    earlier_siblings: usize,
    numa_node: usize,
}

/// The part of the machine that the process may use.
///
/// Without the feature `hwloc` it is taken to be one NUMA node of cores without siblings.
#[derive(Clone, Debug)]
pub struct Topology {
    cpus: Vec<Cpu>,
    usable_cores: usize,
}

/// Where each thread of a runtime should run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// A seat for each CPU worker.
    pub cpu_workers: Vec<Seat>,
    /// A seat for each device, which all its threads share.
    pub devices: Vec<Seat>,
}

/// The hardware threads on which a thread may run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    /// The NUMA node that holds them all, if one does.
    pub numa_node: Option<usize>,
    /// The operating system's numbers for them.
    pub cpus: Vec<usize>,
}

impl Topology {
    /// Looks at the machine, as far as the calling thread's affinity mask allows.
    pub fn detect() -> Self {
        let mask = sched_getaffinity(None).unwrap_or_default();
        let allowed = (0..CpuSet::MAX_CPU).filter(|&id| mask.is_set(id));
        let cpus: Vec<_> =
            allowed.map(|id| Cpu { id, earlier_siblings: 0, numa_node: 0 }).collect();
        #[cfg(feature = "hwloc")]
        let cpus = hwloc::locate_cpus(cpus);
        Self { cpus, usable_cores: std::thread::available_parallelism().map_or(1, NonZero::get) }
    }

    /// How many threads can run at once, given the affinity mask and any cgroup CPU quota.
    pub fn usable_cores(&self) -> usize {
        self.usable_cores
    }

    /// The bytes of physical memory or, if that is lower, the cgroup's limit.
    pub fn usable_memory(&self) -> Option<u64> {
        let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        system.refresh_memory();
        let nothing = ProcessRefreshKind::nothing();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
        let limits = system.process(own).and_then(Process::cgroup_limits);
        let bytes = limits.map_or(system.total_memory(), |limits| limits.total_memory);
        (bytes > 0).then_some(bytes)
    }

    /// Seats CPU workers over the NUMA nodes, and each device's threads on the node of its card.
    ///
    /// Workers get a hardware thread each only if there is exactly one for each. Any fewer, and
    /// other processes that did the same would pick the same ones while the rest stood idle.
    pub fn place(&self, cpu_workers: usize, devices: &[DeviceInfo]) -> Placement {
        #[cfg(feature = "hwloc")]
        if self.nodes().len() > 1 {
            return self.place_near(cpu_workers, &hwloc::locate_cards(devices));
        }
        self.place_near(cpu_workers, &vec![None; devices.len()])
    }

    fn place_near(&self, cpu_workers: usize, card_nodes: &[Option<usize>]) -> Placement {
        let nodes = self.nodes();
        let near = |node: &Option<usize>| match node.and_then(|node| nodes.get(&node)) {
            Some(cpus) => Seat::on(cpus),
            None => Seat::on(&self.cpus),
        };
        Placement {
            cpu_workers: self.worker_seats(cpu_workers),
            devices: card_nodes.iter().map(near).collect(),
        }
    }

    /// The nodes take turns, and physical cores come before their siblings, so that any first few
    /// workers are well spread.
    fn worker_seats(&self, workers: usize) -> Vec<Seat> {
        let mut ranked = Vec::new();
        for mut cpus in self.nodes().into_values() {
            if workers == self.cpus.len() {
                cpus.sort_by_key(|cpu| cpu.earlier_siblings);
                let turns = cpus.into_iter().enumerate();
                ranked.extend(turns.map(|(turn, cpu)| ((cpu.earlier_siblings, turn), vec![cpu])));
            } else {
                let share = workers * cpus.len() / self.cpus.len();
                ranked.extend((0..share).map(|turn| ((0, turn), cpus.clone())));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut seats: Vec<_> = ranked.iter().map(|(_, cpus)| Seat::on(cpus)).collect();
        // Workers beyond the nodes' whole shares stay free, or every process would load node 0.
        seats.resize(workers, Seat::on(&self.cpus));
        seats
    }

    fn nodes(&self) -> BTreeMap<usize, Vec<Cpu>> {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for &cpu in &self.cpus {
            nodes.entry(cpu.numa_node).or_default().push(cpu);
        }
        nodes
    }
}

impl Seat {
    fn on(cpus: &[Cpu]) -> Self {
        let first_node = cpus.first().map(|cpu| cpu.numa_node);
        Self {
            numa_node: first_node.filter(|&node| cpus.iter().all(|cpu| cpu.numa_node == node)),
            cpus: cpus.iter().map(|cpu| cpu.id).collect(),
        }
    }

    /// Keeps the calling thread on the seat. If the system refuses, the thread stays as it was.
    pub fn pin_current_thread(&self) {
        let mut mask = CpuSet::new();
        self.cpus.iter().for_each(|&id| mask.set(id));
        if let Err(error) = sched_setaffinity(None, &mask) {
            tracing::debug!(%error, cpus = ?self.cpus, "cannot pin a thread");
        }
    }
}
