//! Cases on the real runtime. Tasks sleep instead of computing, so that the figures show the
//! scheduling and not how many cores are free.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;
use hetra::devices::Queue;
use hetra::{
    Buffer, CostCache, Linear, OnDevice, Operation, Pipeline, PipelineBuilder, Runtime, policy,
};
use hetra_benches::Spread;

const TASKS: u32 = 160;
const TASK: Duration = Duration::from_millis(25);
const SLOWDOWN: u32 = 4;

type Step = Operation<(u32, u32), u32>;
type Shape = fn(&Runtime, &Step) -> Result<()>;

pub(crate) fn slow_worker(rounds: u32) -> Result<()> {
    println!("Time over the ideal when one of two workers turns {SLOWDOWN}x slower halfway");
    let shapes: [(_, Shape); 3] =
        [("independent", independent), ("ring", ring), ("stream", stream)];
    for (name, shape) in shapes {
        for policy in ["adaptive", "heft", "pams"] {
            let ratios = (0..rounds).map(|_| {
                // The second half runs at 1 + 1/4 times one worker's speed instead of at twice.
                let steady = time_with_slowdown(shape, policy, 1)?;
                let ideal = steady / 2.0 + steady / (1.0 + 1.0 / f64::from(SLOWDOWN));
                Ok(time_with_slowdown(shape, policy, SLOWDOWN)? / ideal)
            });
            println!("{name:<12}{policy:<10}{:.3}", ratios.collect::<Result<Spread>>()?);
        }
    }
    Ok(())
}

fn time_with_slowdown(shape: Shape, policy: &str, slowdown: u32) -> Result<f64> {
    let (started, unlucky) = (AtomicU32::new(0), OnceLock::new());
    let step = Operation::new("step", move |a: &u32, _: &u32| {
        let own = thread::current().id();
        let late = started.fetch_add(1, Ordering::Relaxed) >= TASKS / 2;
        let slowed = late && *unlucky.get_or_init(|| own) == own;
        sleep(if slowed { TASK * slowdown } else { TASK });
        *a
    });
    let step = step.cpu_time(Linear::fixed(TASK.as_nanos() as f64));
    let builder = Runtime::builder().devices("cpu:2".parse()?).policy(policy::by_name(policy)?);
    let runtime = builder.build()?;
    let start = Instant::now();
    shape(&runtime, &step)?;
    runtime.wait_until_idle()?;
    Ok(start.elapsed().as_secs_f64())
}

fn independent(runtime: &Runtime, step: &Step) -> Result<()> {
    let zero = runtime.value(0);
    (0..TASKS).for_each(|_| drop(runtime.submit(step, (&zero, &zero))));
    Ok(())
}

/// Eight cells, each of which reads itself and its neighbour in the step before.
fn ring(runtime: &Runtime, step: &Step) -> Result<()> {
    let mut cells = [0; 8].map(|zero| runtime.value(zero));
    for _ in 0..TASKS / 8 {
        cells = std::array::from_fn(|i| runtime.submit(step, (&cells[i], &cells[(i + 1) % 8])));
    }
    Ok(())
}

fn stream(runtime: &Runtime, step: &Step) -> Result<()> {
    let mut graph = PipelineBuilder::default();
    let last = (0..4).fold(graph.input(), |value, _| graph.add(step, (value, value)));
    for (_, result) in runtime.stream(&graph.build(last), 0..TASKS / 4).unordered() {
        result?;
    }
    Ok(())
}

type Plane = Buffer<u8>;

const TILES: usize = 60;
const PLANE_BYTES: usize = 1 << 16;

pub(crate) fn slow_device(rounds: u32) -> Result<()> {
    println!("Time with a slow device over the time without, for {TILES} tiles of 20 operations");
    for slowness in [10, 100] {
        let pipeline = sleeping_pipeline(slowness);
        let (mut cold, mut warm) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            let folder = tempfile::tempdir()?;
            let time = |devices: &str| -> Result<f64> {
                let builder = Runtime::builder().devices(devices.parse()?);
                let runtime = builder.cost_cache(CostCache::new(folder.path(), "")).build()?;
                let start = Instant::now();
                let tiles = (0..TILES).map(|_| Plane::zeroed(PLANE_BYTES));
                runtime.stream(&pipeline, tiles).unordered().try_for_each(|it| it.1.map(drop))?;
                runtime.wait_until_idle()?;
                Ok(start.elapsed().as_secs_f64())
            };
            let (first, alone) = (time("cpu:2,opencl:0")?, time("cpu:2")?);
            cold.push(first / alone);
            warm.push(time("cpu:2,opencl:0")? / alone);
        }
        let [cold, warm] = [cold, warm].map(Spread::from_iter);
        println!("{slowness:>3}x slower: first run {cold:.3}, second run {warm:.3}");
    }
    Ok(())
}

/// A chain of operations of 0.2 to 10 ms, each wrongly declared to be ten times faster on a device.
fn sleeping_pipeline(slowness: u32) -> Pipeline<Plane, Plane> {
    let mut graph = PipelineBuilder::default();
    let last = (0..20).fold(graph.input(), |plane, number| {
        let time = Duration::from_secs_f64(2e-4 * 50_f64.powf(f64::from(number * 7 % 20) / 19.0));
        let on_cpu = move |plane: &Plane| {
            sleep(time);
            Plane::zeroed(plane.len())
        };
        let on_device = move |_: &mut Queue, plane: &OnDevice<Plane>| {
            sleep(time * slowness);
            Ok(plane.clone())
        };
        let operation = Operation::new(&format!("step-{number}"), on_cpu).on_device(on_device);
        let operation = operation.cpu_time(Linear::fixed(time.as_nanos() as f64));
        graph.add(&operation.output_bytes(Linear::per_unit(1.0)), plane)
    });
    graph.build(last)
}
