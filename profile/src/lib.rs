//! Measures devices, and explains where the time of a task graph goes.
//!
//! A [`Profiler`] is a runtime that records. A [`Profile`] sets a recording beside a
//! [`Calibration`] of the devices, replays it in the simulator, and gives advice.
//!
//! ```
//! use hetra::{Operation, Runtime, Work};
//! use hetra_profile::{Calibration, Profile, Profiler};
//!
//! let sum = Operation::new("sum", |values: &Vec<f32>| values.iter().sum::<f32>());
//! let sum = sum.work(Work::streaming(4.0).arithmetic(1.0));
//!
//! let mut profiler = Profiler::start(Runtime::builder())?;
//! let calibration = Calibration::measure(profiler.runtime())?;
//! let values = profiler.runtime().value(vec![1.0; 1 << 20]);
//! let (total, recording) = profiler.record(|runtime| runtime.submit(&sum, &values).wait());
//! assert_eq!(*total?, 1_048_576.0);
//!
//! let profile = Profile::new(&recording, &[], &calibration)?;
//! println!("{profile}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod calibrate;
mod evidence;
mod profile;
mod record;
mod report;
mod what_if;

pub use advice::{Advice, Diagnosis};
pub use calibrate::{Calibration, CalibrationError, DeviceSpeeds, LinkSpeeds};
pub use evidence::{DeviceUse, Evidence, Kernel, OperationUse, Timing, WorkerTime};
pub use profile::{Profile, ProfileError};
pub use record::{Counters, HardwareCounts, Profiler, Recording};
pub use what_if::{Scaling, ScalingPoint};
