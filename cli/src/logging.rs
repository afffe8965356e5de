//! Warnings and errors, on standard error.

use std::io::{IsTerminal, Write};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::progress;

/// Shows warnings and a node's news, or whatever `HETRA_LOG` asks for, such as `debug` or `hetra=trace`.
pub(crate) fn start() {
    let asked = std::env::var("HETRA_LOG").ok().and_then(|filter| filter.parse().ok());
    let usual =
        Targets::new().with_default(Level::WARN).with_target("hetra_cluster::node", Level::INFO);
    let filter = asked.unwrap_or(usual);
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_ansi(std::io::stderr().is_terminal())
        .with_writer(|| AboveProgress);
    tracing_subscriber::registry().with(lines).with(filter).init();
}

pub(crate) fn error(message: &str) {
    note(&format!("error: {message}"));
}

pub(crate) fn note(message: &str) {
    // With standard error gone there is nobody left to tell.
    let _ = AboveProgress.write_all(format!("{message}\n").as_bytes());
}

struct AboveProgress;

impl Write for AboveProgress {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        progress::BARS.suspend(|| std::io::stderr().write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
