//! The rules, on evidence that `scripts/bench profiling diagnosis --save` recorded.

use hetra_profile::Diagnosis::{self, *};
use hetra_profile::{Evidence, HardwareCounts, Timing};

fn recorded(name: &str) -> Evidence {
    let path = format!("{}/tests/evidence/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The operation that was built to have a limit.
fn subject(evidence: &mut Evidence) -> &mut Timing {
    &mut evidence.operations.iter_mut().find(|it| it.operation == "iterate").unwrap().devices[0]
}

fn diagnosis(mut evidence: Evidence, change: impl FnOnce(&mut Timing)) -> Diagnosis {
    let mut timing = subject(&mut evidence).clone();
    change(&mut timing);
    evidence.diagnose(&timing).unwrap()
}

#[test]
fn a_kernel_that_is_built_to_have_one_limit_gets_that_diagnosis() {
    for device in ["cpu", "opencl"] {
        for (name, expected) in [
            ("memory-bound", MemoryBound),
            ("compute-bound", ComputeBound),
            ("tasks-too-small", TasksTooSmall),
        ] {
            assert_eq!(
                diagnosis(recorded(&format!("{name}-{device}")), |_| ()),
                expected,
                "{device}"
            );
        }
    }
}

#[test]
fn links_and_windows_are_blamed_only_where_they_are_at_fault() {
    for (name, expected) in [
        ("transfer-bound-opencl", Some(TransferBound)),
        ("window-too-narrow-cpu", Some(WindowTooNarrow)),
        ("compute-bound-cpu", None),
        ("compute-bound-opencl", None),
        ("memory-bound-cpu", None),
    ] {
        let evidence = recorded(name);
        let advice = evidence.advice();
        assert!(advice.is_sorted_by(|a, b| a.seconds_to_win >= b.seconds_to_win));
        assert!(advice.iter().all(|it| it.seconds_to_win <= evidence.seconds), "{advice:?}");
        let mut blamed = advice
            .iter()
            .map(|it| it.diagnosis)
            .filter(|it| [TransferBound, WindowTooNarrow].contains(it));
        assert_eq!(blamed.next(), expected, "{name}: {advice:?}");
    }
}

#[test]
fn a_window_of_one_item_costs_two_workers_half_the_run() {
    let evidence = recorded("window-too-narrow-cpu");
    let advice = evidence.advice().into_iter().find(|it| it.diagnosis == WindowTooNarrow).unwrap();
    assert!((0.4..0.55).contains(&(advice.seconds_to_win / evidence.seconds)), "{advice:?}");
}

/// The recording machine had no hardware counters, so these counts are made up.
#[test]
fn hardware_counts_go_before_the_roofline() {
    for (instructions, cache_misses, branch_misses, expected) in
        [(900, 1, 40, BranchBound), (300, 20, 1, MemoryBound), (3000, 60, 2, ComputeBound)]
    {
        let counts = HardwareCounts { cycles: 1000, instructions, cache_misses, branch_misses };
        let add = |timing: &mut Timing| timing.counters.as_mut().unwrap().hardware = Some(counts);
        assert_eq!(diagnosis(recorded("compute-bound-cpu"), add), expected);
    }
}

#[test]
fn time_that_no_roof_explains_is_not_blamed_on_one() {
    let slower = |timing: &mut Timing| timing.each_s = timing.each_s.map(|time| 10.0 * time);
    let evidence = || recorded("memory-bound-opencl");
    assert_eq!(diagnosis(evidence(), slower), UnderTheRoof);
    assert_eq!(diagnosis(evidence(), |timing| timing.work = None), Unexplained);
    let cached = |timing: &mut Timing| timing.each_s = timing.each_s.map(|time| time / 5.0);
    assert_eq!(diagnosis(evidence(), cached), Unexplained);
    let crowded = |timing: &mut Timing| timing.kernels[0].occupancy = Some(0.125);
    assert_eq!(diagnosis(evidence(), crowded), MemoryBound);
    assert_eq!(diagnosis(evidence(), |timing| (slower(timing), crowded(timing)).0), LowOccupancy);
}
