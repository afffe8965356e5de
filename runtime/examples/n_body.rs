//! Steps of an N-body simulation: a task for each group of bodies, on any mix of devices.
//!
//! `cargo run --release --example n_body -- [DEVICES] [GROUPS] [STEPS] [PAGE]`, as in
//! `cpu:4,cuda:0 64 10`. Given the name of an HTML page to write, it profiles the run.

use std::io::Write;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use hetra::devices::{Grid, Program, Queue, args};
use hetra::{BoxError, Buffer, Builder, Linear, OnDevice, Operation, Report, Runtime, Work};
use hetra_profile::{Calibration, Profile, Profiler};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// The bodies that one task moves.
const GROUP: usize = 1024;
/// The bodies that the CPU form moves side by side, which lets the compiler use vectors.
const LANES: usize = 8;
const TIME_STEP: f32 = 0.01;
/// Added to each squared distance, so that close pairs and a body's own pull stay finite.
const SOFTENING: f32 = 0.01;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Body {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
}

type Bodies = Buffer<Body>;

/// A block moves 16 bodies. Each has 16 threads, which share out the bodies that pull it.
static KERNEL: Program = Program::new(
    "advance",
    &["
    typedef struct { f32 position[3]; f32 mass; f32 velocity[3]; } Body;

    KERNEL void advance(GLOBAL const Body* group, GLOBAL const Body* all, GLOBAL Body* out,
                        u32 count, f32 time_step, f32 softening) {
        SHARED f32 pulls[16][16][3];
        Body body = group[global_x()];
        f32 x = 0, y = 0, z = 0;
        for (u32 j = thread_y(); j < count; j += 16) {
            f32 dx = all[j].position[0] - body.position[0];
            f32 dy = all[j].position[1] - body.position[1];
            f32 dz = all[j].position[2] - body.position[2];
            f32 inverse = rsqrt(dx * dx + dy * dy + dz * dz + softening);
            f32 strength = all[j].mass * inverse * inverse * inverse;
            x += dx * strength, y += dy * strength, z += dz * strength;
        }
        IN_SHARED f32* own = pulls[thread_y()][thread_x()];
        own[0] = x, own[1] = y, own[2] = z;
        sync_block();
        if (thread_y() != 0) return;
        UNROLL for (u32 axis = 0; axis < 3; axis++) {
            f32 pull = 0;
            for (u32 part = 0; part < 16; part++) pull += pulls[part][thread_x()][axis];
            body.velocity[axis] += pull * time_step;
            body.position[axis] += body.velocity[axis] * time_step;
        }
        out[global_x()] = body;
    }"],
);

fn advance_on_cpu(group: &Bodies, all: &Bodies) -> Bodies {
    let mut out = group.clone();
    for bodies in out.as_chunks_mut::<LANES>().0 {
        let [x, y, z] = [0, 1, 2].map(|axis| bodies.map(|body| body.position[axis]));
        let mut pulls = [[0.0; LANES]; 3];
        for Body { position, mass, .. } in all.iter() {
            for lane in 0..LANES {
                let [dx, dy, dz] =
                    [position[0] - x[lane], position[1] - y[lane], position[2] - z[lane]];
                let square = dx * dx + dy * dy + dz * dz + SOFTENING;
                let strength = mass / (square * square.sqrt());
                pulls[0][lane] += dx * strength;
                pulls[1][lane] += dy * strength;
                pulls[2][lane] += dz * strength;
            }
        }
        for (lane, body) in bodies.iter_mut().enumerate() {
            for (axis, pull) in pulls.iter().enumerate() {
                body.velocity[axis] += pull[lane] * TIME_STEP;
                body.position[axis] += body.velocity[axis] * TIME_STEP;
            }
        }
    }
    out
}

/// A group, one step later. The forms round differently, so they agree only to about 10⁻⁵.
fn advance() -> Operation<(Bodies, Bodies), Bodies> {
    let on_device = |queue: &mut Queue, group: &OnDevice<Bodies>, all: &OnDevice<Bodies>| {
        assert_eq!(group.header, GROUP);
        let (buffer, count) = (queue.alloc(group.buffer.len())?, all.header as u32);
        let arguments = args![&group.buffer, &all.buffer, &buffer, count, TIME_STEP, SOFTENING];
        let grid = Grid::blocks_2d([GROUP / 16, 1], [16, 16]);
        // SAFETY: the grid has a column for each body of the group, and `all` holds `count`.
        unsafe { queue.launch(&KERNEL, "advance", grid, arguments)? };
        Ok(OnDevice { header: GROUP, buffer })
    };
    Operation::new("advance", advance_on_cpu)
        .on_device(on_device)
        // For each body that pulls: 20 operations on each of the group, and one read.
        .work(Work::streaming(size_of::<Body>() as f64).arithmetic(20.0 * GROUP as f64))
        .output_bytes(Linear::fixed((GROUP * size_of::<Body>()) as f64))
}

/// Bodies at rest in a cube, with a total mass of 1.
fn cloud(count: usize) -> Vec<Body> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mass = 1.0 / count as f32;
    (0..count).map(|_| Body { position: random.random(), mass, velocity: [0.0; 3] }).collect()
}

fn simulate(runtime: &Runtime, start: &[Body], steps: usize) -> Result<(Bodies, Report), BoxError> {
    let join = Operation::gather("join", |groups: &[&Bodies]| -> Bodies {
        groups.iter().flat_map(|group| group.iter().copied()).collect()
    });
    let advance = advance();

    let mut groups: Vec<_> = start.chunks(GROUP).map(|group| runtime.value(group.into())).collect();
    let mut all = runtime.submit(&join, &groups);
    for _ in 0..steps {
        groups = groups.iter().map(|group| runtime.submit(&advance, (group, &all))).collect();
        all = runtime.submit(&join, &groups);
    }
    Ok(((*all.wait()?).clone(), runtime.take_report()))
}

fn profile(builder: Builder, start: &[Body], steps: usize, page: &str) -> Result<(), BoxError> {
    let mut profiler = Profiler::start(builder)?;
    let calibration = Calibration::measure(profiler.runtime())?;
    let (outcome, recording) = profiler.record(|runtime| simulate(runtime, start, steps));
    outcome?;
    let profile = Profile::new(&recording, &[], &calibration)?;
    println!("{profile}");
    Ok(std::fs::File::create_new(page)?.write_all(profile.html("N-body").as_bytes())?)
}

fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let builder = match arguments.next() {
        Some(devices) => Runtime::builder().devices(devices.parse()?),
        None => Runtime::builder(),
    };
    let groups = arguments.next().map_or(Ok(16), |groups| groups.parse())?;
    let steps = arguments.next().map_or(Ok(10), |steps| steps.parse())?;
    let bodies = cloud(groups * GROUP);
    if let Some(page) = arguments.next() {
        return profile(builder, &bodies, steps, &page);
    }

    let (runtime, start) = (builder.build()?, Instant::now());
    let (bodies, report) = simulate(&runtime, &bodies, steps)?;
    let (count, seconds) = (bodies.len(), start.elapsed().as_secs_f64());
    let rate = 1e-9 * (count as f64).powi(2) * steps as f64 / seconds;
    let momentum =
        [0, 1, 2].map(|axis| bodies.iter().map(|b| b.mass * b.velocity[axis]).sum::<f32>());
    println!("{count} bodies, {steps} steps in {seconds:.3} s, {rate:.2} billion pairs a second");
    println!("total momentum, which starts at 0: {momentum:?}");
    print!("{report}");
    Ok(())
}

#[test]
fn a_step_follows_newtons_law_on_each_device() -> Result<(), BoxError> {
    let start = cloud(2 * GROUP);
    for (devices, name) in [("cpu:2", "cpu"), ("opencl:0", "opencl:0")] {
        let runtime = Runtime::builder().devices(devices.parse()?).build()?;
        let (end, report) = simulate(&runtime, &start, 1)?;
        assert!(report.usage.iter().any(|row| row.operation == "advance" && row.device == name));
        for (before, after) in start.iter().zip(end.iter()).step_by(7) {
            let pull = |other: &Body| {
                let offset = [0, 1, 2].map(|i| f64::from(other.position[i] - before.position[i]));
                let square = offset.iter().map(|d| d * d).sum::<f64>() + f64::from(SOFTENING);
                offset.map(|d| d * f64::from(other.mass) / square.powf(1.5))
            };
            for axis in 0..3 {
                let expected: f64 = start.iter().map(|other| pull(other)[axis]).sum();
                assert!((f64::from(after.velocity[axis] / TIME_STEP) - expected).abs() < 1e-4);
            }
        }
    }
    Ok(())
}
