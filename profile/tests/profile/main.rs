//! Calibration and profiles, through the public API.

mod advice;
mod calibration;
mod recording;
