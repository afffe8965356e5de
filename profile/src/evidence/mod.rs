//! What was measured, summed up by device and by operation.

mod idle;
mod operations;
mod path;

use hetra::{Peaks, Work};
use serde::{Deserialize, Serialize};

use crate::record::{Recording, seconds};
use crate::{Calibration, Counters, ProfileError};
pub(crate) use operations::Rows;

/// The figures that advice rests on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The wall time.
    pub seconds: f64,
    /// The part of it in which the runtime had no task, and waited for the program.
    pub serial_s: f64,
    /// The scheduling policy.
    pub policy: String,
    /// The most items that a stream had in flight.
    pub window: usize,
    /// The CPU, and then each accelerator.
    pub devices: Vec<DeviceUse>,
    /// The operations, from the one that took longest.
    pub operations: Vec<OperationUse>,
    /// Why there are no hardware counts, if there are none.
    pub no_hardware_counters: Option<String>,
    /// The simulator's time for the same tasks and devices, with no window.
    pub simulated_s: f64,
}

/// Where one device's time went. Its times are means over its workers, and add up to the wall time.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// `cpu`, `cuda:0` and so on.
    pub device: String,
    /// How many tasks it runs at once.
    pub workers: usize,
    /// Its peaks. A core's bandwidth is its share when all the workers copy.
    pub peaks: Peaks,
    /// How its workers spent the run.
    #[serde(flatten)]
    pub time: WorkerTime,
    /// The bytes copied to and from it.
    pub copied_bytes: u64,
}

/// A worker's seconds, by what it was doing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerTime {
    /// Running tasks.
    pub busy_s: f64,
    /// Idle while a copy to or from its memory was under way.
    pub transfers_s: f64,
    /// Otherwise idle while a stream held items back.
    pub window_s: f64,
    /// Otherwise idle while the runtime had tasks, but none for it.
    pub no_task_s: f64,
    /// Otherwise idle while the runtime had none.
    pub serial_s: f64,
}

/// One operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OperationUse {
    /// Its name and, if others have that name too, the words of its variant that set it apart.
    pub operation: String,
    /// The time of its tasks on the critical path.
    pub critical_path_s: f64,
    /// How many times faster the run would be if it took no time: its Amdahl limit, simulated. Only
    /// the 32 operations that took longest have one.
    pub amdahl_limit: Option<f64>,
    /// The devices on which it was timed.
    pub devices: Vec<Timing>,
}

/// One operation on one device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timing {
    /// The device's position in [`Evidence::devices`].
    pub device: usize,
    /// Its tasks in the run.
    pub tasks: u64,
    /// Their total time.
    pub seconds: f64,
    /// The part of that in tasks that compiled or loaded kernels.
    pub warm_up_s: f64,
    /// What the operation declares that it does there.
    pub work: Option<Work>,
    /// The mean time of a task that compiled nothing, in a comparison if there was one.
    pub each_s: Option<f64>,
    /// The mean size of those tasks.
    pub size: f64,
    /// A core's time for each unit of size over this device's.
    pub speedup: Option<f64>,
    /// On the CPU, the counts of a sample of its tasks.
    pub counters: Option<Counters>,
    /// On an accelerator, the launches of one task.
    pub kernels: Vec<Kernel>,
}

/// One launch. Only CUDA tells more than the name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The kernel's name.
    pub name: String,
    /// Registers for each thread.
    pub registers: Option<u32>,
    /// Bytes of each thread's stack, which holds spills.
    pub stack_bytes: Option<u32>,
    /// The share of a multiprocessor's threads that it leaves room for.
    pub occupancy: Option<f64>,
}

impl Evidence {
    /// All that needs no simulation.
    pub(crate) fn new(
        recording: &Recording,
        rows: &Rows,
        calibration: &Calibration,
    ) -> Result<Self, ProfileError> {
        let times = idle::worker_times(recording).into_iter().enumerate();
        let devices = recording.devices().zip(times).map(|((device, workers), (index, time))| {
            let speeds = calibration.of(device)?;
            let mut peaks = speeds.peaks;
            if let Some(together) = speeds.all_cores_copy_bytes_per_s {
                peaks.copy_bytes_per_s = peaks.copy_bytes_per_s.min(together / workers as f64);
            }
            let copies =
                recording.run.copies.iter().filter(|copy| index == 0 || copy.device == index);
            let copied_bytes = copies.map(|copy| copy.bytes).sum();
            Ok(DeviceUse { device: device.into(), workers, peaks, time, copied_bytes })
        });
        let devices = devices.collect::<Result<Vec<_>, ProfileError>>()?;
        let mut operations = rows.operations.clone();
        for task in path::critical(recording) {
            operations[rows.of(task)].critical_path_s += seconds(&task.time);
        }
        Ok(Self {
            seconds: recording.seconds(),
            serial_s: devices.iter().map(|device| device.time.serial_s).fold(f64::MAX, f64::min),
            policy: recording.policy.clone(),
            window: recording.window,
            devices,
            operations,
            no_hardware_counters: recording.no_hardware_counters.clone(),
            simulated_s: 0.0,
        })
    }

    pub(crate) fn timings(&self) -> impl Iterator<Item = &Timing> {
        self.operations.iter().flat_map(|operation| &operation.devices)
    }

    pub(crate) fn tasks(&self) -> u64 {
        self.timings().map(|timing| timing.tasks).sum()
    }

    /// The length of the longest chain of tasks, with the serial time between. No number of
    /// devices like these does better.
    pub fn critical_path_s(&self) -> f64 {
        self.serial_s + self.operations.iter().map(|it| it.critical_path_s).sum::<f64>()
    }

    /// The roofline's time for a task over its measured time.
    pub fn share_of_roof(&self, timing: &Timing) -> Option<f64> {
        let roof = self.devices[timing.device].peaks.time(&timing.work?);
        Some((roof.fixed + roof.per_unit * timing.size) / 1e9 / timing.each_s?)
    }
}

impl OperationUse {
    /// The total time of its tasks.
    pub fn seconds(&self) -> f64 {
        self.devices.iter().map(|timing| timing.seconds).sum()
    }
}

impl Timing {
    /// The seconds for each unit of size.
    pub(crate) fn rate(&self) -> Option<f64> {
        Some(self.each_s? / self.size.max(1.0))
    }
}
