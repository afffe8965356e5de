use super::*;
use crate::{Memory, Role};

fn ids() -> (OperationId, ClassId, ClassId) {
    (OperationId::new(0), ClassId::new(0), ClassId::new(1))
}

/// One operation on two classes, guessed at 10 ns a unit, and a link guessed at 1 GB/s.
fn model() -> CostModel {
    let mut platform = Platform::default();
    let classes = ["cpu", "gpu"].map(|name| platform.add_class(name, Role::Cpu).unwrap());
    let link = Link { latency: 1000, bytes_per_second: 1e9 };
    platform.add_memory(Memory { name: "gpu".into(), budget: None, link });
    let mut model = CostModel::new(&platform);
    model.add_operation(&classes.map(|class| (class, Linear::per_unit(10.0))));
    model
}

fn feed(model: &mut CostModel, class: ClassId, size: u64, times: &[Nanos]) -> Nanos {
    times.iter().for_each(|&time| model.record((ids().0, class, size), time, 0));
    model.estimate(ids().0, class, size).unwrap()
}

fn estimate_after(times: &[&[Nanos]]) -> Nanos {
    feed(&mut model(), ids().1, 100, &times.concat())
}

#[test]
fn a_wrong_prior_gives_way_at_once_and_a_right_one_steadies_the_estimate() {
    assert_eq!(estimate_after(&[]), 1000);
    assert_eq!(estimate_after(&[&[300]]), 300);
    assert_eq!(estimate_after(&[&[1400]]), 1100);
    let mut fixed = model();
    fixed.set_learning(false);
    assert_eq!(feed(&mut fixed, ids().1, 100, &[300; 9]), 1000);
}

#[test]
fn warm_up_leaves_no_trace() {
    assert_eq!(estimate_after(&[&[999_999, 300]]), 300);
    assert_eq!(estimate_after(&[&[120_000; 2], &[300]]), 300);
    assert_eq!(estimate_after(&[&[120_000; 10], &[300; 4]]), 300);
}

#[test]
fn an_unmeasured_size_scales_from_the_nearest_measured_one() {
    let (mut model, class) = (model(), ids().1);
    feed(&mut model, class, 10, &[500]);
    feed(&mut model, class, 10_000, &[20_000]);
    assert_eq!(feed(&mut model, class, 20, &[]), 1000);
    assert_eq!(feed(&mut model, class, 40_000, &[]), 80_000);
}

#[test]
fn a_stall_counts_little_and_a_lasting_change_is_followed() {
    let steady = &[1000; 50];
    assert!(estimate_after(&[steady, &[400_000]]) < 1100);
    assert_eq!(estimate_after(&[steady, &[4000; 4]]), 4000);
    assert!(estimate_after(&[steady, &[1500; 60]]) > 1400);
}

#[test]
fn times_that_vary_widely_give_their_mean() {
    assert!((900..1100).contains(&estimate_after(&[&[1900, 100, 1500, 500].repeat(30)])));
}

#[test]
fn a_stale_estimate_gives_way_to_one_sample() {
    let (mut model, (_, cpu, gpu)) = (model(), ids());
    feed(&mut model, gpu, 100, &[400_000; 50]);
    feed(&mut model, cpu, 100, &[1000; 300]);
    assert_eq!(feed(&mut model, gpu, 100, &[100]), 100);
}

#[test]
fn measurements_carry_over_and_bad_ones_are_ignored() {
    let (mut first, mut second, (operation, class, _)) = (model(), model(), ids());
    feed(&mut first, class, 100, &[300, 0, 300]);
    let mut saved = first.measurements(operation, class);
    let bad = [0.0, -5.0, f64::NAN, f64::INFINITY];
    saved.extend(bad.map(|nanoseconds| Measurement { size: 100, nanoseconds, weight: 9 }));
    second.restore(operation, class, &saved);
    assert_eq!(feed(&mut second, class, 100, &[]), 300);
    assert_eq!(second.evidence(operation, class).samples, 2);
}

#[test]
fn a_link_learns_its_latency_and_its_rate() {
    let (mut model, truth) = (model(), Link { latency: 30_000, bytes_per_second: 12e9 });
    let sizes = [5_000_000, 64].repeat(20);
    let copies = sizes.iter().map(|&it| model.record_copy(MemoryId::new(1), it, truth.time(it)));
    let learned = copies.reduce(|_, later| later).unwrap();
    for bytes in [0, 1 << 26] {
        assert!((learned.time(bytes) as f64 / truth.time(bytes) as f64 - 1.0).abs() < 0.02);
    }
}

#[test]
fn a_device_that_is_far_slower_at_several_operations_is_expected_to_be_at_the_rest() {
    let (mut model, (first, cpu, gpu)) = (model(), ids());
    for (number, time) in [(1, 50_000), (2, 900_000), (3, 70_000)] {
        assert_eq!(model.estimate(first, gpu, 100), Some(1000));
        model.add_operation(&[(gpu, Linear::per_unit(10.0))]);
        model.record((OperationId::new(number), gpu, 100), time, 0);
    }
    assert_eq!(
        [cpu, gpu].map(|class| model.estimate(first, class, 100)),
        [Some(1000), Some(50_000)]
    );
}
