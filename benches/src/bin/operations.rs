//! Each operation and the scan, on one core or on one device, on a tile of dense synthetic tissue.
//!
//! The settings are close to the `nuclei` pipeline's at 0.5 microns a pixel. On a device the inputs are
//! there already, and each operation's result must be the CPU's.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use hetra::devices::{Device, DeviceError, DeviceId, Queue};
use hetra::{OnDevice, Portable};
use hetra_benches::Spread;
use hetra_benches::steps::{self, Step, Visitor};
use hetra_workloads::image::Dimensions;
use hetra_workloads::ops::scan::{Scan, Summand, scan, scan_on_device};
use hetra_workloads::synthetic::SyntheticSlide;

#[derive(Parser)]
struct Args {
    /// Such as cuda:0 or opencl:1 [default: one core]
    #[arg(long)]
    device: Option<DeviceId>,
    /// The side of the tile in pixels
    #[arg(long, default_value_t = 4096, value_parser = value_parser!(u16).range(1..=16_384))]
    side: u16,
    /// The mebibytes that are scanned
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u16).range(1..))]
    scan: u16,
    /// How many times each operation is timed
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// The calls in a round, after which it waits for the device
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    calls: u32,
    /// A folder in which to leave the bytes of each result, for a peer to start from
    #[arg(long)]
    save: Option<PathBuf>,
}

struct Bench {
    args: Args,
    queue: Option<Queue>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut bench = Bench { queue: args.device.map(open).transpose()?, args };
    println!("{:<20}milliseconds a call: median (range)", "operation");
    operations(&mut bench)?;
    bench.scan::<u32>()?;
    bench.scan::<u64>()?;
    bench.scan::<f32>()?;
    bench.scan::<f64>()?;
    bench.copy()
}

fn open(id: DeviceId) -> Result<Queue> {
    let found = id.backend.discover().devices.into_iter().find(|info| info.id == id);
    let info = found.with_context(|| format!("there is no {id}; see `hetra devices`"))?;
    Ok(Device::open(&info, info.memory_bytes)?.queue()?)
}

fn operations(bench: &mut Bench) -> Result<()> {
    let size = Dimensions::new(bench.args.side.into(), bench.args.side.into());
    let tissue = SyntheticSlide { dense: true, ..SyntheticSlide::new(size, 1) };
    let pixels = bench.args.save("read", steps::pixels_of(&tissue)?)?;
    if let Some(queue) = &mut bench.queue {
        bench.args.time_on_device("upload", queue, |queue| OnDevice::upload(queue, &pixels))?;
    }
    let nuclei = steps::walk(&pixels, 1, bench)?;
    println!("The tile holds {} nuclei.", nuclei.len());
    Ok(())
}

impl Visitor for Bench {
    fn visit<T: Portable>(&mut self, step: &Step<'_, T>) -> Result<T> {
        let (name, result) = (step.name, (step.on_cpu)());
        if let Some(queue) = &mut self.queue {
            let call = (step.upload)(queue)?;
            self.args.time_on_device(name, queue, &call)?;
            let found = call(queue)?.download(queue)?;
            ensure!(found.payload() == result.payload(), "{name} differs from the CPU's");
        } else {
            self.args.time_on_cpu(name, step.on_cpu)?;
        }
        self.args.save(name, result)
    }
}

impl Bench {
    fn scan<T: Summand>(&mut self) -> Result<()> {
        let (name, bytes) = (format!("scan_{}", std::any::type_name::<T>()), self.scan_bytes());
        let Some(queue) = &mut self.queue else {
            let mut values = vec![T::default(); bytes / size_of::<T>()];
            return self.args.time_on_cpu(&name, || scan(Scan::Inclusive, &mut values));
        };
        let (input, output) = (queue.alloc_filled(bytes, 1)?, queue.alloc(bytes)?);
        self.args.time_on_device(&name, queue, |queue| {
            scan_on_device::<T>(queue, Scan::Inclusive, &input, &output)
        })
    }

    /// The least that a scan could take.
    fn copy(&mut self) -> Result<()> {
        let bytes = self.scan_bytes();
        let Some(queue) = &mut self.queue else {
            let (from, mut to) = (vec![1u8; bytes], vec![0; bytes]);
            return self.args.time_on_cpu("copy", || black_box(&mut to).copy_from_slice(&from));
        };
        let (from, to) = (queue.alloc_filled(bytes, 1)?, queue.alloc(bytes)?);
        self.args.time_on_device("copy", queue, |queue| queue.copy(&from, &to))
    }

    fn scan_bytes(&self) -> usize {
        usize::from(self.args.scan) << 20
    }
}

impl Args {
    fn time_on_cpu<T>(&self, name: &str, mut call: impl FnMut() -> T) -> Result<()> {
        self.time_rounds(name, || {
            (0..self.calls).for_each(|_| drop(black_box(call())));
            Ok(())
        })
    }

    fn time_on_device<T>(
        &self,
        name: &str,
        queue: &mut Queue,
        call: impl Fn(&mut Queue) -> Result<T, DeviceError>,
    ) -> Result<()> {
        self.time_rounds(name, || {
            (0..self.calls).try_for_each(|_| call(queue).map(drop))?;
            queue.finish()
        })
    }

    /// One more round goes first, to compile kernels and fill the pools.
    fn time_rounds(
        &self,
        name: &str,
        mut round: impl FnMut() -> Result<(), DeviceError>,
    ) -> Result<()> {
        let timed = (0..=self.rounds).map(|_| {
            let started = Instant::now();
            round().map(|()| started.elapsed().as_secs_f64() * 1e3 / f64::from(self.calls))
        });
        let times: Vec<_> = timed.collect::<Result<_, _>>().context(name.to_owned())?;
        println!("{name:<20}{:.4}", Spread::from_iter(times.into_iter().skip(1)));
        Ok(())
    }

    fn save<T: Portable>(&self, name: &str, result: T) -> Result<T> {
        if let Some(folder) = &self.save {
            let path = folder.join(name);
            std::fs::write(&path, result.payload()).context(path.display().to_string())?;
        }
        Ok(result)
    }
}
