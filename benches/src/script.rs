//! A Python process that times peers on request.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::peer_script;

/// A script that answers each line with a line of JSON, and is idle in between.
pub struct Script {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Script {
    /// Starts a script of `benches/peers`, with the arguments and environment that `prepare` adds.
    pub fn start(name: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        let [python, script] = peer_script(name)?;
        let mut command = Command::new(python);
        prepare(command.arg(script)).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let answers = BufReader::new(child.stdout.take().context("it has no output")?);
        Ok(Self { child, answers })
    }

    /// Sends a line and waits for its answer.
    pub fn ask(&mut self, request: impl Display) -> Result<Value> {
        writeln!(self.child.stdin.as_ref().context("it has no input")?, "{request}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        serde_json::from_str(&answer).with_context(|| format!("the peers did not answer {request}"))
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        let _ = self.child.wait();
    }
}
