//! Hetra beside the fastest of several libraries, on one file after another.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

use crate::{Spread, peer_script};

/// A script that answers each path with the seconds that each of its libraries took.
pub struct Peers {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Peers {
    /// Starts a script of `benches/peers`, and prints the head of the table.
    pub fn start(script: &str) -> Result<Self> {
        let [python, script] = peer_script(script)?;
        let mut command = Command::new(python);
        command.arg(script).envs(["OMP_NUM_THREADS", "POLARS_MAX_THREADS"].map(|key| (key, "1")));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("it has no output")?);
        println!("{:<20}{:>9}  {:<16}{:>9}  Peer over Hetra", "", "Hetra ms", "Fastest peer", "ms");
        Ok(Self { child, answers })
    }

    /// Prints a row. `hetra` times Hetra's side, and runs in turn with the peers on `file`.
    pub fn compare(
        &mut self,
        name: &str,
        file: &Path,
        rounds: u32,
        mut hetra: impl FnMut() -> Result<f64>,
    ) -> Result<()> {
        let (mut own, mut peers) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for _ in 0..rounds {
            own.push(hetra()?);
            for (library, seconds) in self.time(file)? {
                peers.entry(library).or_default().push(seconds);
            }
        }
        let ms = |seconds: &[f64]| Spread::from_iter(seconds.iter().copied()).median * 1e3;
        let (library, best) =
            peers.iter().min_by(|a, b| ms(a.1).total_cmp(&ms(b.1))).context("there is no peer")?;
        let ratio: Spread = best.iter().zip(&own).map(|(peer, own)| peer / own).collect();
        println!("{name:<20}{:>9.1}  {library:<16}{:>9.1}  {ratio}", ms(&own), ms(best));
        Ok(())
    }

    fn time(&mut self, file: &Path) -> Result<BTreeMap<String, f64>> {
        writeln!(self.child.stdin.as_ref().context("it has no input")?, "{}", file.display())?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        serde_json::from_str(&answer).context("the peers gave no times")
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        let _ = self.child.wait();
    }
}
