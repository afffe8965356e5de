//! Rules that turn evidence into advice.

use std::fmt;

use hetra_charts::{duration, figure, percent, quantity};
use serde::Serialize;

use crate::{DeviceUse, Evidence, Timing};

/// A task is too small if starting it is at least this share of all that it costs.
const OVERHEAD: f64 = 0.25;
/// Less time than this on a core means waiting.
const ON_CORE: f64 = 0.7;
/// About what a mispredicted branch costs a current core, and the share of cycles that matters.
const CYCLES_A_MISPREDICTION: f64 = 15.0;
const MISPREDICTED_CYCLES: f64 = 0.2;
/// Cache misses for each thousand instructions, and the instructions a cycle that show a stall.
const CACHE_MISSES: f64 = 10.0;
const STALLED: f64 = 1.0;
/// From this share of the memory's peak, memory explains the time. The peak is a copy
/// whose stores bypass the cache, of which ordinary stores reach two thirds at best.
const NEAR_THE_ROOF: f64 = 0.35;
/// Past this share of the memory's bandwidth, the bytes cannot have come from memory.
const FROM_CACHE: f64 = 1.5;
const LOW_OCCUPANCY: f64 = 0.25;
/// Advice must be able to win this share of the run.
const WORTH_SAYING: f64 = 0.02;

/// What holds an operation or a run back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Diagnosis {
    /// Its time goes to moving bytes.
    MemoryBound,
    /// Arithmetic sets its roof.
    ComputeBound,
    /// Its time goes to mispredicted branches.
    BranchBound,
    /// Its time goes to starting tasks and kernels.
    TasksTooSmall,
    /// Its thread is often not running.
    OffCore,
    /// A kernel leaves room for few threads.
    LowOccupancy,
    /// It is far slower than its declared work explains.
    UnderTheRoof,
    /// It declares no work, and no counter explains its time.
    Unexplained,
    /// A device compiles or loads kernels.
    WarmUp,
    /// A device waits for its link.
    TransferBound,
    /// Workers wait while a stream holds items back.
    WindowTooNarrow,
    /// The runtime waits for the program.
    Serial,
}

/// One thing to try.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// What is wrong.
    pub diagnosis: Diagnosis,
    /// The operation or device that it concerns.
    pub subject: String,
    /// The most wall time that curing it could win.
    pub seconds_to_win: f64,
    /// The evidence, and what to try.
    pub text: String,
}

/// A diagnosis, the share of the time that curing it could save, and the words for it.
type Finding = (Diagnosis, f64, String);

impl Evidence {
    /// What limits an operation on one device, if a task that compiled nothing was timed there.
    pub fn diagnose(&self, timing: &Timing) -> Option<Diagnosis> {
        self.examine(timing).map(|(diagnosis, ..)| diagnosis)
    }

    /// What to try, from what could win most.
    pub fn advice(&self) -> Vec<Advice> {
        let of_operations = self.operations.iter().flat_map(|operation| {
            operation.devices.iter().filter_map(move |timing| {
                let (diagnosis, share, text) = self.examine(timing)?;
                let device = &self.devices[timing.device];
                let seconds_to_win = if diagnosis == Diagnosis::TasksTooSmall && timing.device == 0
                {
                    // This time lies between the tasks, and cores take turns at it.
                    (timing.tasks as f64 * device.peaks.launch_s).min(self.seconds)
                } else {
                    let if_free = self.seconds * (1.0 - operation.amdahl_limit?.recip());
                    if_free * share.max(0.0) * timing.seconds / operation.seconds()
                };
                let subject = format!("{} on {}", operation.operation, device.device);
                Some(Advice { diagnosis, subject, seconds_to_win, text })
            })
        });
        let of_devices = (1..self.devices.len())
            .flat_map(|device| [self.transfers(&self.devices[device]), self.warm_up(device)]);
        let all = of_operations.chain(of_devices).chain([self.window(), self.serial()]);
        let mut advice: Vec<_> =
            all.filter(|it| it.seconds_to_win > WORTH_SAYING * self.seconds).collect();
        advice.sort_by(|a, b| b.seconds_to_win.total_cmp(&a.seconds_to_win));
        advice
    }

    fn examine(&self, timing: &Timing) -> Option<Finding> {
        let (each, peaks) = (timing.each_s?, &self.devices[timing.device].peaks);
        let starting =
            peaks.launch_s + timing.kernels.len().saturating_sub(1) as f64 * peaks.next_launch_s;
        // A core's scheduling lies outside the task's time, and a device's launches inside.
        let overhead =
            starting / if timing.device == 0 { each + starting } else { each.max(starting) };
        if overhead >= OVERHEAD {
            let (each, starting) = (duration(each), duration(starting));
            let text = format!(
                "A task takes {each}, and starting an empty one {starting}. Give each task more data, or join it with its neighbours."
            );
            return Some((Diagnosis::TasksTooSmall, overhead, text));
        }
        by_counters(timing).or_else(|| Some(self.by_roofline(timing, each)))
    }

    fn by_roofline(&self, timing: &Timing, each: f64) -> Finding {
        let Some(work) = &timing.work else {
            let text =
                "Only its time is known: it declares no work, so it has no place on the roofline.";
            return (Diagnosis::Unexplained, 1.0, text.into());
        };
        let (peaks, units) = (&self.devices[timing.device].peaks, timing.size / each);
        let (memory, arithmetic) =
            (peaks.memory_seconds(work) * units, peaks.arithmetic_seconds(work) * units);
        let headroom = 1.0 - memory.max(arithmetic);
        let occupancies =
            timing.kernels.iter().filter_map(|kernel| Some((kernel.occupancy?, kernel)));
        let lowest = occupancies.min_by(|a, b| a.0.total_cmp(&b.0));
        if memory > FROM_CACHE {
            let text = "It is faster than the memory, so caches serve it and the roofline does not say what limits it.";
            (Diagnosis::Unexplained, 1.0, text.into())
        } else if memory >= arithmetic.max(NEAR_THE_ROOF) {
            let (rate, share) = (
                quantity((work.streamed_bytes + work.scattered_bytes) * units, "B/s"),
                percent(memory),
            );
            let text = format!(
                "It moves {rate}, {share} of what the memory allows. Move fewer bytes: fuse it with its neighbours, or use narrower types."
            );
            (Diagnosis::MemoryBound, 1.0 - arithmetic, text)
        } else if let Some((occupancy, kernel)) =
            lowest.filter(|it| it.0 <= LOW_OCCUPANCY && arithmetic < NEAR_THE_ROOF)
        {
            let text = format!(
                "Its kernel `{}` leaves room for {} of the threads. Use fewer registers or less shared memory.",
                kernel.name,
                percent(occupancy)
            );
            (Diagnosis::LowOccupancy, headroom, text)
        } else if arithmetic > memory {
            let (rate, share) = (quantity(work.arithmetic * units, "op/s"), percent(arithmetic));
            let cure = match arithmetic < NEAR_THE_ROOF {
                true => "Look for scalar code, divisions and chains of dependent operations.",
                false => "Little is left but less arithmetic or a faster device.",
            };
            (
                Diagnosis::ComputeBound,
                headroom,
                format!("It does {rate}, {share} of the peak. {cure}"),
            )
        } else {
            let text = format!(
                "Its declared work explains {} of its time. Look for branches, scattered accesses and passes that it does not declare.",
                percent(memory)
            );
            (Diagnosis::UnderTheRoof, headroom, text)
        }
    }

    fn transfers(&self, device: &DeviceUse) -> Advice {
        let (waited, bytes) = (device.time.transfers_s, quantity(device.copied_bytes as f64, "B"));
        // Time that the device saves is won only as far as the device does the run's work.
        let power = |it: &DeviceUse| it.time.busy_s + it.time.transfers_s;
        let share =
            power(device) / self.devices.iter().map(power).fold(f64::MIN_POSITIVE, f64::max);
        Advice {
            diagnosis: Diagnosis::TransferBound,
            subject: device.device.clone(),
            seconds_to_win: waited * share,
            text: format!(
                "It was idle for {} while {bytes} crossed its link. Give neighbouring operations device forms, so that values stay there.",
                duration(waited)
            ),
        }
    }

    fn warm_up(&self, device: usize) -> Advice {
        let time = self.warm_up_s(device);
        Advice {
            diagnosis: Diagnosis::WarmUp,
            subject: self.devices[device].device.clone(),
            seconds_to_win: time.min(self.seconds - self.simulated_s),
            text: format!(
                "It spent {} on tasks that compiled or loaded kernels. That is paid once in a process, so give one process more work.",
                duration(time)
            ),
        }
    }

    /// For a device's mean worker.
    fn warm_up_s(&self, device: usize) -> f64 {
        let total: f64 =
            self.timings().filter(|it| it.device == device).map(|it| it.warm_up_s).sum();
        total / self.devices[device].workers as f64
    }

    fn window(&self) -> Advice {
        let warm_up =
            (0..self.devices.len()).map(|device| self.warm_up_s(device)).fold(0.0, f64::max);
        let waited =
            self.devices.iter().map(|device| device.time.window_s).fold(f64::MAX, f64::min);
        Advice {
            diagnosis: Diagnosis::WindowTooNarrow,
            subject: "the run".into(),
            // Workers may also idle because there is nothing that they do well.
            seconds_to_win: waited.min(self.seconds - self.simulated_s - warm_up),
            text: format!(
                "Workers were idle for {} while a stream held items back. Take its results sooner, allow more memory or, in the library, widen its window of {}.",
                duration(waited),
                self.window
            ),
        }
    }

    fn serial(&self) -> Advice {
        Advice {
            diagnosis: Diagnosis::Serial,
            subject: "the run".into(),
            // Submitting tasks is serial too, but comes under their size.
            seconds_to_win: self.serial_s - self.tasks() as f64 * self.devices[0].peaks.launch_s,
            text: format!(
                "For {} of the time there was no task. Move the work between tasks into tasks, or run several jobs at once.",
                percent(self.serial_s / self.seconds)
            ),
        }
    }
}

fn by_counters(timing: &Timing) -> Option<Finding> {
    let counters = timing.counters?;
    if counters.on_core_share() < ON_CORE {
        let text = format!(
            "Its thread was on a core for {} of its time. It waits for files or locks, or other programs want the core.",
            percent(counters.on_core_share())
        );
        return Some((Diagnosis::OffCore, 1.0 - counters.on_core_share(), text));
    }
    let counts = counters.hardware?;
    let mispredicted =
        CYCLES_A_MISPREDICTION * counts.branch_misses as f64 / counts.cycles.max(1) as f64;
    let (misses, speed) =
        (counts.per_thousand_instructions(counts.cache_misses), counts.instructions_per_cycle());
    if mispredicted >= MISPREDICTED_CYCLES {
        let rate = figure(counts.per_thousand_instructions(counts.branch_misses));
        let text = format!(
            "It mispredicts {rate} branches in 1,000 instructions. Replace branches on data with masks or tables, or sort the data."
        );
        Some((Diagnosis::BranchBound, mispredicted.min(1.0), text))
    } else if misses >= CACHE_MISSES && speed < STALLED {
        let text = format!(
            "It misses the cache {} times in 1,000 instructions, and does {} of them a cycle. Work in blocks that fit the cache, in the order of memory.",
            figure(misses),
            figure(speed)
        );
        Some((Diagnosis::MemoryBound, 1.0 - speed / STALLED, text))
    } else {
        None
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::MemoryBound => "memory-bound",
            Self::ComputeBound => "compute-bound",
            Self::BranchBound => "branch-bound",
            Self::TasksTooSmall => "tasks too small",
            Self::OffCore => "off the core",
            Self::LowOccupancy => "low occupancy",
            Self::UnderTheRoof => "under the roof",
            Self::Unexplained => "unexplained",
            Self::WarmUp => "warm-up",
            Self::TransferBound => "transfer-bound",
            Self::WindowTooNarrow => "window too narrow",
            Self::Serial => "serial",
        })
    }
}
