//! True costs, estimates, incidents and sweeps.

use hetra_scheduler::{Policy, TaskId, View, WorkerId};
use hetra_sim::{
    Contender, Error, ErrorModel, Estimates, Experiment, Machine, Scenario, Site, Source, Workload,
    seconds,
};

const ONE_CORE: &str = "[[device]]\nname = 'cpu'\n";

fn mean_and_variance(samples: &[f64]) -> (f64, f64) {
    let mean = samples.iter().sum::<f64>() / samples.len() as f64;
    (mean, samples.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / samples.len() as f64)
}

#[track_caller]
fn assert_moments(samples: impl Iterator<Item = f64>, expected: (f64, f64)) {
    let (mean, variance) = mean_and_variance(&samples.collect::<Vec<_>>());
    assert!((mean - expected.0).abs() < 0.03 * expected.1.sqrt(), "mean {mean}");
    assert!((variance / expected.1 - 1.0).abs() < 0.05, "variance {variance}");
}

/// For each of 20,000 operations, its first estimate on a core and on the GPU.
fn priors(model: ErrorModel, error: f64) -> Vec<[f64; 2]> {
    let source = Source::load("independent:operations=20000").unwrap();
    let (workload, machine) = (source.workload(0), Machine::load("cpu-gpu").unwrap());
    let priors = Scenario::new(&workload, &machine, 0).unwrap().priors(Estimates {
        model,
        error,
        learning: false,
    });
    priors.iter().map(|spec| [0, 1].map(|device| spec.priors[device].1.per_unit)).collect()
}

fn biases(model: ErrorModel, error: f64) -> impl Iterator<Item = f64> {
    let truths = priors(model, 0.0).into_iter().flatten();
    priors(model, error).into_iter().flatten().zip(truths).map(|(estimate, truth)| estimate / truth)
}

/// The makespan and the lower bound in seconds.
fn run(
    workload: &str,
    machine: &str,
    policy: &str,
    estimates: Estimates,
) -> Result<(f64, f64), Error> {
    let (workload, machine) = (Workload::parse("w", workload)?, Machine::parse("m", machine)?);
    let scenario = Scenario::new(&workload, &machine, 0)?;
    let outcome = scenario.run(hetra_policies::by_name(policy)?, estimates)?;
    Ok((seconds(outcome.makespan), seconds(scenario.lower_bound())))
}

#[test]
fn errors_and_speedups_have_their_stated_distributions() {
    assert_moments(biases(ErrorModel::Uniform, 0.6), (1.0, 0.6 * 0.6 / 3.0));
    assert_moments(biases(ErrorModel::Lognormal, 0.7).map(f64::ln), (0.0, 0.49));
    assert!((biases(ErrorModel::Uniform, 1.5).fold(1.0, f64::min) - 0.02).abs() < 1e-12);
    let speedups = priors(ErrorModel::Uniform, 0.0).into_iter().map(|[cpu, gpu]| cpu / gpu);
    assert_moments(speedups.map(|speedup| speedup.log(40.0)), (0.5, 1.0 / 12.0));
}

#[test]
fn the_adversary_deflates_high_speedups_and_inflates_low_ones() {
    let [truths, estimates] = [0.0, 0.5].map(|error| priors(ErrorModel::Adversarial, error));
    for ([cpu, gpu], estimate) in truths.into_iter().zip(estimates) {
        let change = estimate[0] / estimate[1] / (cpu / gpu);
        assert!(cpu / gpu < 7.0 || (change - 0.5).abs() < 1e-9);
        assert!(cpu / gpu > 6.0 || (change - 1.5).abs() < 1e-9);
    }
}

#[test]
fn variation_has_mean_one_is_the_same_on_every_device_and_is_hidden() {
    let text = "tiles = 20000\nvariation = 0.5\n[[operation]]\nname = 'a'\nseconds = { cpu = 1, gpu = 0.25 }";
    let (workload, machine) =
        (Workload::parse("w", text).unwrap(), Machine::load("cpu-gpu").unwrap());
    let scenario = Scenario::new(&workload, &machine, 3).unwrap();
    let time = |tile, device| {
        seconds(scenario.true_time(Site { tile, ..Site::default() }, device).unwrap())
    };
    assert_moments((0..20_000).map(|tile| time(tile, 0).ln()), (-0.125, 0.25));
    assert!((0..100).all(|tile| (time(tile, 0) - 4.0 * time(tile, 1)).abs() < 1e-8));
    assert_eq!(scenario.priors(Estimates::EXACT)[0].priors[0].1.at(1), 1e9);
}

#[test]
fn a_seed_gives_the_same_results_on_any_number_of_threads_and_any_machine() {
    let policies =
        hetra_policies::names().into_iter().map(|name| Contender::built_in(&name).unwrap());
    let (workload, machine) =
        (Source::load("pipeline:tiles=20"), Machine::load("cpu-gpu-mic-pcie"));
    let experiment = Experiment {
        errors: vec![0.0, 1.0],
        error_model: ErrorModel::Lognormal,
        seeds: 0..4,
        ..Experiment::new(workload.unwrap(), machine.unwrap(), policies)
    };
    let [alone, together] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| experiment.run(|| ()).unwrap())
    });
    assert_eq!(alone, together);
    // Recorded from a run: a change here means that the draws, and so everyone's results, changed.
    assert_eq!(alone.rows()[0].samples[0].1, 2_071_425_965);
}

#[test]
fn learning_repairs_wrong_estimates() {
    let excess = |learning| {
        let (workload, machine) = (Source::load("microscopy"), Machine::load("cpu-gpu"));
        let experiment =
            Experiment::new(workload.unwrap(), machine.unwrap(), Contender::built_in("pams"));
        let experiment = Experiment { errors: vec![0.8], learning, seeds: 0..8, ..experiment };
        experiment.run(|| ()).unwrap().rows()[0].excess().mean
    };
    assert!(excess(true) < 0.75 * excess(false));
}

#[test]
fn a_slowdown_stretches_the_running_task_and_the_bound() {
    let workload = "tiles = 4\n[[operation]]\nname = 'a'\nseconds = { cpu = 1 }";
    let event =
        |at, factor| format!("[[event]]\nat = '{at}'\ndevice = 'cpu'\nslowdown = {factor}\n");
    let machine = format!("{ONE_CORE}{}{}", event("1500 ms", 4), event("7.5 s", 1));
    let (makespan, bound) = run(workload, &machine, "fcfs", Estimates::EXACT).unwrap();
    assert_eq!(makespan, 8.5);
    assert!(bound <= 8.5 && bound > 8.499, "{bound}");
}

#[test]
fn what_was_only_on_a_failed_device_is_computed_again() {
    let workload = "[[operation]]\nname = 'a'\nseconds = { cpu = 10, gpu = 1 }\n\
                    [[operation]]\nname = 'b'\nafter = ['a']\nseconds = { cpu = 20, gpu = 1 }";
    let gpu = "[[device]]\nname = 'gpu'\nmemory = '1 GiB'\n[[event]]\nat = 1.5\ndevice = 'gpu'\nfail = true";
    for policy in ["fcfs", "heft", "heft-static"] {
        let (makespan, _) =
            run(workload, &format!("{ONE_CORE}{gpu}"), policy, Estimates::EXACT).unwrap();
        assert_eq!(makespan, 31.5, "{policy}");
    }
    let error = run(workload, gpu, "fcfs", Estimates::EXACT).unwrap_err();
    assert!(matches!(error, Error::Stranded { .. }), "{error}");
}

#[test]
fn a_link_carries_one_copy_at_a_time_unless_links_are_direct() {
    let workload = "tiles = 2\n[[operation]]\nname = 'a'\ninput = '6 GB'\nseconds = { gpu = 1 }";
    let gpu = "[[device]]\nname = 'gpu'\nworkers = 2\nmemory = '20 GB'\nshared_memory = true\nbandwidth = '2 GB/s'";
    let makespan = |machine: &str| run(workload, machine, "fcfs", Estimates::EXACT).unwrap().0;
    assert_eq!(makespan(gpu), 7.0);
    assert_eq!(makespan(&format!("links = 'direct'\n{gpu}")), 4.0);
    assert_eq!(makespan(&gpu.replace("true", "false")), 4.0);
}

#[test]
fn no_tasks_and_one_task_return() {
    for policy in hetra_policies::names() {
        for tiles in [0, 1] {
            let workload =
                format!("tiles = {tiles}\n[[operation]]\nname = 'a'\nseconds = {{ cpu = 0.3941 }}");
            let expected = 0.3941 * f64::from(tiles);
            assert_eq!(
                run(&workload, ONE_CORE, &policy, Estimates::EXACT).unwrap(),
                (expected, expected)
            );
        }
    }
}

#[test]
fn a_policy_that_hands_out_nothing_is_an_error_not_a_hang() {
    struct Idle;
    impl Policy for Idle {
        fn name(&self) -> &str {
            "idle"
        }
        fn task_ready(&mut self, _: TaskId, _: &View) {}
        fn next_task(&mut self, _: WorkerId, _: &View) -> Option<TaskId> {
            None
        }
    }
    let (workload, machine) = (Source::load("cholesky"), Machine::load("cpu-gpu"));
    let experiment =
        Experiment::new(workload.unwrap(), machine.unwrap(), [Contender::new(|| Idle)]);
    assert!(matches!(experiment.run(|| ()), Err(Error::Declined(name)) if name == "idle"));
}
