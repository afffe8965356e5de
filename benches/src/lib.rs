//! What the benchmarks share. Run them with `scripts/bench NAME`.

pub mod contest;
pub mod process;
pub mod script;
pub mod steps;
pub mod tissue;

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The median and range of repeated measurements.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The middle value.
    pub median: f64,
    least: f64,
    most: f64,
}

impl FromIterator<f64> for Spread {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self { median: values[values.len() / 2], least: values[0], most: values[values.len() - 1] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, Self { median, least, most }) = (formatter.precision().unwrap_or(2), self);
        write!(formatter, "{median:.digits$} ({least:.digits$} to {most:.digits$})")
    }
}

/// The Python interpreter that has the peers, and the path of one script in `benches/peers`.
pub fn peer_script(name: &str) -> Result<[OsString; 2]> {
    let python = std::env::var_os("HETRA_TEST_PYTHON").context("run this with scripts/bench")?;
    Ok([python, Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(name).into()])
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(output.stdout)
}
