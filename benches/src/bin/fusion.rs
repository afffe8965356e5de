//! A chain of six point and stencil steps: one by one, fused, and in DaCe.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use hetra::devices::{Device, DeviceId, Queue};
use hetra::{OnDevice, Portable};
use hetra_benches::{Spread, output_of};
use hetra_formula::ndarray::Axis;
use hetra_formula::{Border, Dimensions, Formula, Image, Pixel, Signature, Stored};
use rayon::prelude::*;

/// Stretch, blur, find edges, drop the weakest, thicken the rest and keep the strong.
const STEPS: [&str; 6] = [
    "max(a - 16, 0) * 5 / 4",
    "(a[-1,-1] + a[1,-1] + a[-1,1] + a[1,1] + 2 * (a[0,-1] + a[-1,0] + a[1,0] + a[0,1]) + 4 * a) / 16",
    "abs(a[1,0] - a[-1,0]) + abs(a[0,1] - a[0,-1])",
    "max(a - 4, 0)",
    "max(a, a[-1,0], a[1,0], a[0,-1], a[0,1])",
    "if(a > 40, a, 0)",
];

/// Times six steps on a large image: one by one, fused, and in DaCe.
#[derive(Parser)]
struct Options {
    /// Types of pixel, of u8, u16 and f32.
    #[arg(long, value_delimiter = ',', default_value = "u8,u16,f32")]
    pixels: Vec<Pixel>,
    /// The image's width and height.
    #[arg(long, default_value_t = 8192)]
    side: usize,
    /// CPU threads, for both programs. By default, one for each core.
    #[arg(long)]
    threads: Option<usize>,
    /// A device to run on instead, such as cuda:0. DaCe joins in on CUDA only.
    #[arg(long)]
    device: Option<DeviceId>,
    /// Timed runs, after one to warm up.
    #[arg(long, default_value_t = 9)]
    runs: usize,
    /// DaCe's forms: as its auto-optimiser leaves the chain, and with only the point steps fused.
    #[arg(long, value_delimiter = ',', default_value = "tuned,auto", value_parser = ["tuned", "auto"])]
    dace: Vec<String>,
    /// Leaves DaCe out.
    #[arg(long)]
    alone: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    rayon::ThreadPoolBuilder::new().num_threads(options.threads.unwrap_or(0)).build_global()?;
    let mut queue = options.device.map(open).transpose()?;
    let threads = format!("{} threads", rayon::current_num_threads());
    let place = queue.as_ref().map_or(threads, |queue| queue.info().name.clone());
    println!("{0} x {0} pixels on {place}; milliseconds, as median (range)", options.side);
    for pixel in &options.pixels {
        match pixel {
            Pixel::U8 => compare(&options, queue.as_mut(), |noise| (noise >> 24) as u8),
            Pixel::U16 => compare(&options, queue.as_mut(), |noise| (noise >> 20) as u16),
            Pixel::F32 => compare(&options, queue.as_mut(), |noise| (noise >> 20) as f32),
            other => bail!("this benchmark has no {other} pixels"),
        }?;
    }
    Ok(())
}

fn open(id: DeviceId) -> Result<Queue> {
    let found = id.backend.discover();
    let info = found.devices.iter().find(|info| info.id == id);
    let info = info.with_context(|| format!("there is no {id}: {:?}", found.problems))?;
    Ok(Device::open(info, info.memory_bytes)?.queue()?)
}

fn compare<T: Stored + PartialEq>(
    options: &Options,
    mut queue: Option<&mut Queue>,
    level: fn(u32) -> T,
) -> Result<()> {
    let (inputs, output) = (&[("a", T::PIXEL)], T::PIXEL);
    let signature = Signature { inputs, parameters: &[], output, border: Border::Mirror };
    let steps = STEPS.iter().map(|text| Formula::parse(text, &signature));
    let steps = steps.collect::<Result<Vec<_>, _>>()?;
    let reads = [[0], [1], [2], [3], [4], [5]];
    let wired = Vec::from_iter(steps.iter().zip(reads.iter().map(|read| &read[..])));
    let fused = Formula::fuse(&[T::PIXEL], &wired, &[steps.len()])?;

    let image = Image::from_fn(Dimensions::new(options.side, options.side), |x, y| {
        let place = ((y * options.side + x) as u32).wrapping_mul(0x9E37_79B9);
        level((place ^ place >> 15).wrapping_mul(0x85EB_CA6B))
    });
    let mut time = |steps: &[Formula]| match &mut queue {
        Some(queue) => on_device(queue, steps, &image, options.runs),
        None => on_cpu(steps, &image, options.runs),
    };
    let ((apart, expected), (together, result)) = (time(&steps)?, time(&[fused])?);
    ensure!(result == expected, "fusing changed the result");
    let report = |name: &str, time: Spread| {
        println!("{:<4}{name:<10}{:7.2}x  {time:.3}", T::PIXEL, time.median / together.median);
    };
    report("fused", together);
    report("unfused", apart);
    if !options.alone && options.device.is_none_or(|id| id.to_string().starts_with("cuda")) {
        for mode in &options.dace {
            report(&format!("DaCe {mode}"), in_dace(options, mode, &image, &result)?);
        }
    }
    Ok(())
}

fn milliseconds(runs: usize, mut run: impl FnMut() -> Result<()>) -> Result<Spread> {
    run()?;
    let timed = |_| {
        let start = Instant::now();
        run().map(|()| start.elapsed().as_secs_f64() * 1e3)
    };
    (0..runs.max(1)).map(timed).collect()
}

/// The steps take turns with two images that are made beforehand.
fn on_cpu<T: Stored>(
    steps: &[Formula],
    image: &Image<T>,
    runs: usize,
) -> Result<(Spread, Image<T>)> {
    let [mut latest, mut spare] = [image.clone(), image.clone()];
    let band = image.height().div_ceil(rayon::current_num_threads());
    let time = milliseconds(runs, || {
        for (index, step) in steps.iter().enumerate() {
            let (input, mut output) = (if index == 0 { image } else { &latest }, spare.view_mut());
            let bands = Vec::from_iter(output.axis_chunks_iter_mut(Axis(0), band));
            bands.into_par_iter().enumerate().try_for_each(|(number, mut rows)| {
                step.apply_rows(&[input], number * band, &mut [&mut rows])
            })?;
            std::mem::swap(&mut latest, &mut spare);
        }
        Ok(())
    })?;
    Ok((time, latest))
}

/// From the first launch until the device is done, without copies.
fn on_device<T: Stored>(
    queue: &mut Queue,
    steps: &[Formula],
    image: &Image<T>,
    runs: usize,
) -> Result<(Spread, Image<T>)> {
    let mut upload = || OnDevice::upload(queue, image);
    let (image, mut latest, mut spare) = (upload()?, upload()?, upload()?);
    let time = milliseconds(runs, || {
        for (index, step) in steps.iter().enumerate() {
            step.apply_into_on_device(
                queue,
                &[if index == 0 { &image } else { &latest }],
                &[&spare],
            )?;
            std::mem::swap(&mut latest, &mut spare);
        }
        Ok(queue.finish()?)
    })?;
    Ok((time, latest.download(queue)?))
}

/// The peer fails unless it gets `expected`.
fn in_dace<T: Stored>(
    options: &Options,
    mode: &str,
    image: &Image<T>,
    expected: &Image<T>,
) -> Result<Spread> {
    // DaCe reads the script's source and builds beside it.
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("peer.py"), include_str!("../../peers/peer_dace.py"))?;
    std::fs::write(folder.path().join("input"), image.payload())?;
    std::fs::write(folder.path().join("expected"), expected.payload())?;
    let python = std::env::var_os("HETRA_TEST_PYTHON").context("run this with scripts/bench")?;
    let mut command = Command::new(python);
    command.current_dir(&folder).env("OMP_NUM_THREADS", rayon::current_num_threads().to_string());
    command.env("DACE_BUILD_CACHE_DIR", folder.path()).args([
        "peer.py",
        mode,
        &T::PIXEL.to_string(),
    ]);
    command.args([options.side, options.runs.max(1)].map(|number| number.to_string()));
    output_of(command.args(options.device.map(|id| id.to_string())))?;
    let times: Vec<f64> = serde_json::from_slice(&std::fs::read(folder.path().join("times"))?)?;
    Ok(times.into_iter().collect())
}
