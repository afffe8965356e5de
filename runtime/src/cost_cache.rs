//! Measured costs, kept on disk between runs.
//!
//! There is a file for each machine, device and version of the operations. One that is damaged or
//! is another's counts as missing, and a folder that cannot be written only costs the next run its
//! head start.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use hetra_devices::DeviceInfo;
use hetra_scheduler::{Link, Measurement};
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::Peaks;

/// A file keeps at most this many operations, and a longer file than this is not read.
const MOST_OPERATIONS: usize = 4096;
const MOST_BYTES: u64 = 32 << 20;

/// Where a runtime finds what earlier runs measured, and leaves what it measures when it is
/// dropped. See [`Builder::cost_cache`](crate::Builder::cost_cache).
#[derive(Clone, Debug)]
pub struct CostCache {
    folder: PathBuf,
    version: String,
}

impl CostCache {
    /// The cache under `root` for one `version` of a program's operations, such as `viewer 1.2`.
    /// Change the version when their code changes: measurements of another are not used.
    pub fn new(root: impl Into<PathBuf>, version: &str) -> Self {
        // The name carries the version of the file format.
        Self { folder: root.into().join("hetra/costs-1"), version: version.to_owned() }
    }

    /// The cache in the user's cache folder (`XDG_CACHE_HOME`), if there is such a folder.
    pub fn of_user(version: &str) -> Option<Self> {
        Some(Self::new(dirs::cache_dir()?, version))
    }

    /// Saves the peaks of a device or, with `None`, of a core, and the device's link. Runtimes that
    /// start later take their first estimates from them.
    pub fn save_peaks(
        &self,
        device: Option<&DeviceInfo>,
        peaks: Peaks,
        link: Option<Link>,
    ) -> io::Result<()> {
        let mut file = self.open(device.cloned().as_slice()).pop().expect("the CPU has a file");
        (file.costs.peaks, file.costs.link) = (Some(peaks), link);
        let blame = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.folder.display()))
        };
        file.write().map_err(blame)
    }

    /// Reads the files of the CPU and then of each device.
    pub(crate) fn open(&self, devices: &[DeviceInfo]) -> Vec<CostFile> {
        let cpus = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
        let system = System::new_with_specifics(cpus);
        let cpus = system.as_ref().map_or(&[][..], System::cpus);
        let brand = cpus.first().map_or("", |cpu| cpu.brand());
        let machine = format!("{} x {brand}", cpus.len());
        let devices = devices.iter().map(|device| format!("{} {}", device.id, device.name));
        let file = |device| {
            let owner = Owner { version: self.version.clone(), machine: machine.clone(), device };
            // The hash may change with Rust's version, which at worst has costs learned again.
            let mut hasher = DefaultHasher::new();
            owner.hash(&mut hasher);
            let (folder, name) = (self.folder.clone(), format!("{:016x}.json", hasher.finish()));
            let costs = Costs { owner, peaks: None, link: None, operations: BTreeMap::new() };
            CostFile { folder, name, costs }.reread()
        };
        std::iter::once("cpu".to_owned()).chain(devices).map(file).collect()
    }
}

#[derive(Clone, Hash, PartialEq, Serialize, Deserialize)]
struct Owner {
    version: String,
    machine: String,
    device: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Costs {
    owner: Owner,
    peaks: Option<Peaks>,
    link: Option<Link>,
    operations: BTreeMap<String, Vec<Measurement>>,
}

/// The saved costs of one device.
pub(crate) struct CostFile {
    folder: PathBuf,
    name: String,
    costs: Costs,
}

/// What one run measured on one device.
pub(crate) struct Measured {
    pub(crate) link: Option<Link>,
    pub(crate) operations: BTreeMap<String, Vec<Measurement>>,
}

impl CostFile {
    pub(crate) fn operation(&self, key: &str) -> Option<&[Measurement]> {
        self.costs.operations.get(key).map(Vec::as_slice)
    }

    /// The peaks, unless they are beyond belief.
    pub(crate) fn peaks(&self) -> Option<Peaks> {
        self.costs.peaks.filter(Peaks::is_credible)
    }

    /// The link, unless it is beyond belief.
    pub(crate) fn link(&self) -> Option<Link> {
        let credible = |link: &Link| {
            (1..1_000_000_000).contains(&link.latency)
                && (1e3..1e15).contains(&link.bytes_per_second)
        };
        self.costs.link.filter(credible)
    }

    /// Adds a run's measurements to what the file holds now, which other runs may have added to.
    /// Of two runs that save at the same instant, one's file stands whole.
    pub(crate) fn save(self, measured: Measured) {
        if measured.operations.is_empty() {
            return;
        }
        let mut file = self.reread();
        let costs = &mut file.costs;
        costs.link = measured.link.or(costs.link);
        let newest_first =
            measured.operations.into_iter().chain(std::mem::take(&mut costs.operations));
        for (key, measurements) in newest_first {
            if costs.operations.len() < MOST_OPERATIONS {
                costs.operations.entry(key).or_insert(measurements);
            }
        }
        if let Err(error) = file.write() {
            tracing::debug!(%error, folder = %file.folder.display(), "cannot save measured costs");
        }
    }

    fn write(&self) -> io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(&self.costs)?)?;
        file.persist(self.folder.join(&self.name))?;
        Ok(())
    }

    fn reread(self) -> Self {
        let read = || {
            let (file, mut text) = (File::open(self.folder.join(&self.name)).ok()?, Vec::new());
            file.take(MOST_BYTES).read_to_end(&mut text).ok()?;
            serde_json::from_slice::<Costs>(&text).ok().filter(|it| it.owner == self.costs.owner)
        };
        Self { costs: read().unwrap_or(self.costs), ..self }
    }
}
