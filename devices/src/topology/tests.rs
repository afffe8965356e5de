use super::*;

/// Two sockets of four cores, numbered as Linux does: 0 to 7, and then their siblings.
fn two_sockets(allowed: impl IntoIterator<Item = usize>) -> Topology {
    let cpu = |id| Cpu { id, earlier_siblings: id / 8, numa_node: id % 8 / 4 };
    let cpus: Vec<_> = allowed.into_iter().map(cpu).collect();
    Topology { usable_cores: cpus.len(), cpus }
}

fn worker_cpus(topology: &Topology, workers: usize) -> Vec<Vec<usize>> {
    topology.place(workers, &[]).cpu_workers.into_iter().map(|seat| seat.cpus).collect()
}

fn worker_nodes(topology: &Topology, workers: usize) -> Vec<Option<usize>> {
    topology.place(workers, &[]).cpu_workers.iter().map(|seat| seat.numa_node).collect()
}

#[test]
fn workers_that_fill_the_mask_take_cores_before_siblings_and_sockets_in_turn() {
    let expected = [0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15];
    assert_eq!(worker_cpus(&two_sockets(0..16), 16), expected.map(|id| [id]));
    assert_eq!(worker_cpus(&two_sockets([2, 5, 10]), 3), [[2], [5], [10]]);
}

#[test]
fn fewer_workers_get_whole_nodes_and_the_odd_one_stays_free() {
    let topology = two_sockets(0..16);
    assert_eq!(worker_nodes(&topology, 5), [Some(0), Some(1), Some(0), Some(1), None]);
    assert_eq!(
        worker_cpus(&topology, 2),
        [[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]
    );
    assert_eq!(worker_cpus(&topology, 1), [Vec::from_iter(0..16)]);
}

#[test]
fn no_node_gets_more_than_its_share_of_any_mask() {
    for mask in (1..1u32 << 16).step_by(97) {
        let topology = two_sockets((0..16).filter(|id| mask >> id & 1 == 1));
        for workers in 0..20 {
            let seats = topology.place(workers, &[]).cpu_workers;
            assert_eq!(seats.len(), workers);
            assert!(seats.iter().flat_map(|seat| &seat.cpus).all(|id| mask >> id & 1 == 1));
            for (node, cpus) in topology.nodes() {
                let seated = seats.iter().filter(|seat| seat.numa_node == Some(node)).count();
                assert!(seated * topology.cpus.len() <= workers * cpus.len());
            }
        }
    }
}

#[test]
fn device_threads_sit_near_the_card_if_the_mask_reaches_there() {
    let seats = two_sockets([0, 1, 4, 5]).place_near(0, &[Some(1), None]).devices;
    assert_eq!(seats[0], Seat { numa_node: Some(1), cpus: vec![4, 5] });
    assert_eq!(seats[1], Seat { numa_node: None, cpus: vec![0, 1, 4, 5] });
    assert_eq!(two_sockets([0, 1]).place_near(0, &[Some(1)]).devices[0].cpus, [0, 1]);
}

#[test]
fn detection_honours_the_mask_that_pinning_sets() {
    let topology = Topology::detect();
    assert!(topology.usable_memory().unwrap() > 1 << 20);
    let seat = topology.place(topology.cpus.len(), &[]).cpu_workers.pop().unwrap();
    let pinned = std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            seat.pin_current_thread();
            Topology::detect()
        });
        thread.join().unwrap()
    });
    assert_eq!(pinned.usable_cores(), 1);
    assert_eq!(pinned.place(2, &[]).cpu_workers, [seat.clone(), seat]);
}

#[cfg(feature = "hwloc")]
mod with_hwloc {
    use hwlocality::topology::builder::TypeFilter;

    use super::*;
    use crate::PciAddress;

    fn synthetic() -> hwlocality::Topology {
        let builder = hwlocality::Topology::builder();
        builder.from_synthetic("package:2 [numa] core:4 pu:2").unwrap().build().unwrap()
    }

    #[test]
    fn siblings_and_sockets_come_from_hwloc() {
        // Here siblings are neighbours. The mask leaves 3 alone on its core.
        let mut cpus = [0, 1, 3, 8, 9].map(|id| Cpu { id, earlier_siblings: 0, numa_node: 0 });
        hwloc::locate_cpus_in(&synthetic(), &mut cpus);
        let topology = Topology { cpus: cpus.to_vec(), usable_cores: 5 };
        assert_eq!(worker_cpus(&topology, 5), [[0], [8], [3], [9], [1]]);
        assert_eq!(worker_nodes(&topology, 3), [Some(0), Some(1), None]);
    }

    #[test]
    fn a_card_belongs_to_the_socket_that_it_hangs_from() {
        let card = |bus| {
            format!(
                r#"<object type="PCIDev" pci_busid="0000:{bus}:00.0"
                pci_type="0302 [10de:2330] [10de:16c1] a1" pci_link_speed="0"/>"#
            )
            .replace('\n', "")
        };
        let mut xml = synthetic().export_xml(Default::default()).unwrap().to_string();
        let machine_end = xml.rfind("</object>").unwrap();
        xml.insert_str(machine_end, &card("01"));
        xml.insert_str(xml[..machine_end].rfind("</object>").unwrap(), &card("3b"));
        let builder = hwlocality::Topology::builder().from_xml(&xml).unwrap();
        let machine = builder.with_io_type_filter(TypeFilter::KeepAll).unwrap().build().unwrap();
        assert_eq!(machine.pci_devices().len(), 2);
        let node = |bus| hwloc::card_node(&machine, PciAddress { domain: 0, bus, device: 0 });
        assert_eq!([0x3b, 0x01, 0x77].map(node), [Some(1), None, None]);
    }
}
