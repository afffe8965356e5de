//! Calibration and profiles, through the public API.

mod calibration;
mod recording;
