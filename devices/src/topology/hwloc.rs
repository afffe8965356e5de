//! Cores, NUMA nodes and cards, as hwloc sees them.

use hwlocality::Topology as Machine;
use hwlocality::object::TopologyObject;
use hwlocality::object::types::ObjectType;
use hwlocality::topology::builder::TypeFilter;

use super::Cpu;
use crate::{DeviceInfo, PciAddress};

pub(super) fn locate_cpus(mut cpus: Vec<Cpu>) -> Vec<Cpu> {
    match Machine::new() {
        Ok(machine) => locate_cpus_in(&machine, &mut cpus),
        Err(error) => tracing::debug!(%error, "hwloc cannot read the topology"),
    }
    cpus
}

pub(super) fn locate_cpus_in(machine: &Machine, cpus: &mut [Cpu]) {
    let allowed: Vec<usize> = cpus.iter().map(|cpu| cpu.id).collect();
    for cpu in cpus {
        let holder = |kind| machine.objects_with_type(kind).find(|object| holds(object, cpu.id));
        let (core, node) = (holder(ObjectType::Core), holder(ObjectType::NUMANode));
        let is_earlier_sibling = |&&id: &&usize| id < cpu.id && core.is_some_and(|c| holds(c, id));
        cpu.earlier_siblings = allowed.iter().filter(is_earlier_sibling).count();
        cpu.numa_node = node.and_then(TopologyObject::os_index).unwrap_or(0);
    }
}

/// The NUMA node of each card. Listing the PCI buses is slow, so it waits until a card is used.
pub(super) fn locate_cards(devices: &[DeviceInfo]) -> Vec<Option<usize>> {
    let machine = std::cell::LazyCell::new(|| {
        let builder =
            Machine::builder().with_type_filter(ObjectType::PCIDevice, TypeFilter::KeepAll);
        builder.ok()?.build().ok()
    });
    let locate = |device: &DeviceInfo| {
        let address = device.pci_address?;
        card_node(machine.as_ref()?, address)
    };
    devices.iter().map(locate).collect()
}

pub(super) fn card_node(machine: &Machine, address: PciAddress) -> Option<usize> {
    let domain = address.domain.try_into().ok()?;
    let card = machine.pci_device_by_bus_id(domain, address.bus, address.device, 0)?;
    let near = card.first_non_io_ancestor()?.cpuset()?;
    // A card that hangs above several nodes is no nearer to one than to another.
    let mut nodes = machine.objects_with_type(ObjectType::NUMANode);
    nodes.find(|node| node.cpuset().is_some_and(|cpus| cpus.includes(near)))?.os_index()
}

fn holds(object: &TopologyObject, cpu: usize) -> bool {
    object.cpuset().is_some_and(|cpus| cpus.is_set(cpu))
}
