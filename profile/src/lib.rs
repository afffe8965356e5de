//! Measures devices, and explains where the time of a task graph goes.

mod calibrate;

pub use calibrate::{Calibration, CalibrationError, DeviceSpeeds, LinkSpeeds};
