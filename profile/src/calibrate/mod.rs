//! What each device can do at most, measured in a few seconds.

mod device;
mod host;

use std::fmt::{self, Write};
use std::io;
use std::time::Instant;

use hetra::devices::{DeviceError, DeviceInfo};
use hetra::{BuildError, CostCache, Link, Peaks, Runtime};
use hetra_charts::{Table, duration, quantity};
use serde::Serialize;

use crate::ProfileError;

/// Each of the two buffers in the host's memory: several times the cache that a core reaches.
const HOST_BYTES: usize = 512 << 20;
/// The table that atomic additions go to.
const ATOMIC_WORDS: usize = 1 << 20;

/// A timing lasts at least this long, and the fastest of so many counts.
const LEAST_SECONDS: f64 = 0.01;
const TIMINGS: usize = 5;

/// The measured speeds of a runtime's devices. It serialises to an array, and displays as a table.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Calibration {
    /// The CPU, and then each accelerator.
    pub devices: Vec<DeviceSpeeds>,
}

/// One row of a [`Calibration`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceSpeeds {
    /// `cpu`, `cuda:0` and so on.
    pub device: String,
    /// How many tasks it runs at once.
    pub workers: usize,
    /// The most bytes of its memory that the runtime uses.
    pub memory_bytes: u64,
    /// The peaks of one core, or of the whole accelerator.
    #[serde(flatten)]
    pub peaks: Peaks,
    /// For the CPU, the bytes read plus written when all its workers copy at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_cores_copy_bytes_per_s: Option<f64>,
    /// For an accelerator, its link.
    #[serde(flatten)]
    pub link: Option<LinkSpeeds>,
    #[serde(skip)]
    info: Option<DeviceInfo>,
}

/// Copies between a host buffer and an accelerator.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct LinkSpeeds {
    /// The rate of a copy of 16 MiB to the device.
    pub upload_bytes_per_s: f64,
    /// The rate of one back.
    pub download_bytes_per_s: f64,
    /// The time of a copy of four bytes.
    pub link_latency_s: f64,
}

/// Why a device could not be measured.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CalibrationError {
    /// An accelerator failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// The runtime on which empty tasks are timed did not start.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// That runtime stopped.
    #[error(transparent)]
    Task(#[from] hetra::Error),
}

impl Calibration {
    /// Measures the devices of a runtime, which should be idle, as the rest of the machine should.
    pub fn measure(runtime: &Runtime) -> Result<Self, CalibrationError> {
        let (peaks, together) = host::measure(runtime)?;
        let mut devices = vec![DeviceSpeeds {
            device: "cpu".into(),
            workers: runtime.cpu_workers(),
            memory_bytes: runtime.memory(),
            peaks,
            all_cores_copy_bytes_per_s: Some(together),
            link: None,
            info: None,
        }];
        for accelerator in runtime.accelerators() {
            let (peaks, link) = device::measure(accelerator)?;
            devices.push(DeviceSpeeds {
                device: accelerator.info.id.to_string(),
                workers: accelerator.workers,
                memory_bytes: accelerator.memory,
                peaks,
                all_cores_copy_bytes_per_s: None,
                link: Some(link),
                info: Some(accelerator.info.clone()),
            });
        }
        Ok(Self { devices })
    }

    pub(crate) fn of(&self, device: &str) -> Result<&DeviceSpeeds, ProfileError> {
        let speeds = self.devices.iter().find(|speeds| speeds.device == device);
        speeds.ok_or_else(|| ProfileError::NotCalibrated(device.into()))
    }

    /// Saves it for the first estimates of every runtime that is given this cache from now on.
    pub fn save(&self, cache: &CostCache) -> io::Result<()> {
        self.devices.iter().try_for_each(|speeds| {
            cache.save_peaks(speeds.info.as_ref(), speeds.peaks, speeds.link.map(Link::from))
        })
    }

    /// The machine, as a platform file for the simulator.
    ///
    /// A workload that has no time for an accelerator gets a speedup between that of its streaming
    /// and that of its random access, over one core's.
    pub fn platform_file(&self) -> String {
        let mut text = "version = 1\n".to_owned();
        for DeviceSpeeds { device, workers, memory_bytes, peaks, link, .. } in &self.devices {
            let _ = write!(text, "\n[[device]]\nname = \"{device}\"\nworkers = {workers}\n");
            let Some(link) = link.map(Link::from) else { continue };
            let core = &self.devices[0].peaks;
            // The workers of one card share its memory's bandwidth.
            let [streaming, random] = [
                peaks.copy_bytes_per_s / core.copy_bytes_per_s,
                peaks.random_bytes_per_s / core.random_bytes_per_s,
            ]
            .map(|ratio| (ratio / *workers as f64).max(0.001));
            let (low, high) = (streaming.min(random), streaming.max(random));
            let _ = write!(
                text,
                "speedup = [{low:.3}, {high:.3}]\nmemory = {memory_bytes}\nshared_memory = true\n\
                 bandwidth = \"{:.3} MB/s\"\nlatency = \"{} ns\"\n",
                link.bytes_per_second / 1e6,
                link.latency,
            );
        }
        text
    }
}

impl From<LinkSpeeds> for Link {
    /// The rate is that of equal copies each way.
    fn from(link: LinkSpeeds) -> Self {
        let round_trip = link.upload_bytes_per_s.recip() + link.download_bytes_per_s.recip();
        Self {
            latency: (link.link_latency_s * 1e9).ceil() as u64,
            bytes_per_second: 2.0 / round_trip,
        }
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        type Cell = fn(&DeviceSpeeds) -> Option<String>;
        fn rate(bytes: f64) -> Option<String> {
            Some(quantity(bytes, "B/s"))
        }
        let rows: [(&str, Cell); 10] = [
            ("copy, read plus written", |it| rate(it.peaks.copy_bytes_per_s)),
            ("copy on all cores", |it| rate(it.all_cores_copy_bytes_per_s?)),
            ("random 4-byte reads", |it| rate(it.peaks.random_bytes_per_s)),
            ("atomic additions", |it| Some(quantity(it.peaks.atomics_per_s, "op/s"))),
            ("32-bit arithmetic", |it| Some(quantity(it.peaks.peak_flops, "flop/s"))),
            ("empty task or kernel", |it| Some(duration(it.peaks.launch_s))),
            ("each further kernel", |it| it.link.map(|_| duration(it.peaks.next_launch_s))),
            ("upload", |it| rate(it.link?.upload_bytes_per_s)),
            ("download", |it| rate(it.link?.download_bytes_per_s)),
            ("link latency", |it| Some(duration(it.link?.link_latency_s))),
        ];
        let names = self.devices.iter().map(|it| it.link.map_or("one core", |_| &it.device));
        let mut table = Table::new([""].into_iter().chain(names));
        for (name, cell) in rows {
            if self.devices.iter().any(|speeds| cell(speeds).is_some()) {
                let cells = self.devices.iter().map(|speeds| cell(speeds).unwrap_or_default());
                table.push([name.to_owned()].into_iter().chain(cells));
            }
        }
        table.fmt(formatter)
    }
}

/// The seconds that one repeat takes, given a function that does any number of them.
fn seconds_each<E>(mut repeat: impl FnMut(u64) -> Result<(), E>) -> Result<f64, E> {
    let mut time = |times| {
        let started = Instant::now();
        repeat(times).map(|()| started.elapsed().as_secs_f64())
    };
    // The first compiles kernels and touches pages.
    time(1)?;
    let mut times = 1;
    loop {
        let mut fastest = f64::INFINITY;
        // One stall must not make a few repeats pass for enough.
        for _ in 0..TIMINGS {
            if fastest >= LEAST_SECONDS {
                fastest = fastest.min(time(times)?);
            }
        }
        if fastest >= LEAST_SECONDS {
            return Ok(fastest / times as f64);
        }
        times = (times as f64 * (1.5 * LEAST_SECONDS / fastest).min(100.0)).ceil() as u64;
    }
}
