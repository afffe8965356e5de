//! Hetra beside the fastest of several libraries, on one file after another.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Spread;
use crate::script::Script;

/// A script that answers each path with the seconds that each of its libraries took.
pub struct Peers(Script);

impl Peers {
    /// Starts a script of `benches/peers`, and prints the head of the table.
    pub fn start(script: &str) -> Result<Self> {
        let one_thread = ["OMP_NUM_THREADS", "POLARS_MAX_THREADS"].map(|key| (key, "1"));
        let script = Script::start(script, |command| command.envs(one_thread))?;
        println!("{:<20}{:>9}  {:<16}{:>9}  Peer over Hetra", "", "Hetra ms", "Fastest peer", "ms");
        Ok(Self(script))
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
            let times: BTreeMap<String, f64> = serde_json::from_value(self.0.ask(file.display())?)?;
            for (library, seconds) in times {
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
}
