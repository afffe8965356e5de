//! The Python process that runs other libraries' operations.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use hetra_benches::peer_script;
use serde_json::Value;

/// It inherits the caller's core, and is idle between requests.
pub(crate) struct Peer {
    process: Child,
    requests: Option<ChildStdin>,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Starts a peer on the square images in `folder`.
    pub(crate) fn start(folder: &Path, side: usize) -> Result<Self> {
        let [python, script] = peer_script("peer_operations.py")?;
        let mut command = Command::new(python);
        command.arg(script).arg(folder).arg(side.to_string());
        // Like Hetra's pool, this spares it a page fault for each page of each result.
        command.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", u32::MAX.to_string());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().context("the peer has no output")?);
        Ok(Self { requests: process.stdin.take(), answers, process })
    }

    /// The fastest library for a step, and whether the results were checked against Hetra's.
    pub(crate) fn choose(&mut self, step: &str) -> Result<(String, bool)> {
        Ok(serde_json::from_value(self.ask(&format!("choose {step}"))?)?)
    }

    /// The seconds that the chosen library takes.
    pub(crate) fn time(&mut self) -> Result<f64> {
        Ok(serde_json::from_value(self.ask("time")?)?)
    }

    fn ask(&mut self, request: &str) -> Result<Value> {
        writeln!(self.requests.as_mut().context("the peer has no input")?, "{request}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        serde_json::from_str(&answer).with_context(|| format!("the peer failed to {request}"))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // The end of its input ends it.
        self.requests = None;
        let _ = self.process.wait();
    }
}
