//! Naming and finding devices.

use std::fmt;
use std::str::FromStr;

use crate::{cuda, opencl};

/// A way to reach devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Backend {
    /// NVIDIA's driver, with kernels compiled by NVRTC.
    Cuda,
    /// Any OpenCL 1.2 platform.
    OpenCl,
}

impl Backend {
    /// Every back end, the preferred one first.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    /// Finds this back end's devices without loading the other's libraries.
    pub fn discover(self) -> Discovery {
        let found = match self {
            Self::Cuda => cuda::discover(),
            Self::OpenCl => opencl::discover(),
        };
        let mut discovery = Discovery::default();
        for outcome in found.unwrap_or_else(|problem| vec![Err(problem)]) {
            match outcome {
                Ok(device) => discovery.devices.push(device),
                Err(problem) => discovery.problems.push((self, problem)),
            }
        }
        discovery
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// Each device of a back end or why it is unusable; or why the whole back end is.
pub(crate) type Found = Result<Vec<Result<DeviceInfo, String>>, String>;

/// A device's name on this machine, written `cuda:0` or `opencl:1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceId {
    /// How the device is reached.
    pub backend: Backend,
    /// Its place in the back end's own order. OpenCL's devices are counted across platforms.
    pub index: usize,
}

impl fmt::Display for DeviceId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{}:{}", self.backend, self.index))
    }
}

/// Text that is not a [`DeviceId`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a device; write it as in cuda:0 or opencl:1")]
pub struct ParseDeviceIdError(String);

impl FromStr for DeviceId {
    type Err = ParseDeviceIdError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once(':').and_then(|(name, index)| {
            let backend = Backend::ALL.into_iter().find(|backend| backend.name() == name)?;
            Some(Self { backend, index: index.parse().ok()? })
        });
        parsed.ok_or_else(|| ParseDeviceIdError(text.to_owned()))
    }
}

/// What sort of hardware a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// Any other coprocessor.
    Accelerator,
    /// The host's own cores, behind OpenCL.
    Cpu,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Gpu => "GPU",
            Self::Accelerator => "accelerator",
            Self::Cpu => "CPU",
        })
    }
}

/// Where a card is plugged in, written `0000:3b:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    /// The PCI domain.
    pub domain: u32,
    /// The bus within the domain.
    pub bus: u8,
    /// The device on the bus.
    pub device: u8,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{:04x}:{:02x}:{:02x}", self.domain, self.bus, self.device))
    }
}

/// A device that can be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Its name on this machine.
    pub id: DeviceId,
    /// The model, as the driver gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// All of its memory, some of which the driver and other processes use.
    pub memory_bytes: u64,
    /// How many multiprocessors or cores run its blocks.
    pub compute_units: u32,
    /// Where it is plugged in, if the driver says.
    pub pci_address: Option<PciAddress>,
}

impl DeviceInfo {
    /// Whether both are one card, seen through two drivers.
    fn is_same_card(&self, other: &Self) -> bool {
        match (self.pci_address, other.pci_address) {
            // Partitions of a card share its address.
            _ if self.id.backend == Backend::Cuda && other.id.backend == Backend::Cuda => false,
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.id.backend != other.id.backend && self.name == other.name,
        }
    }
}

/// What a search for devices found.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// The usable devices, in order of their ids.
    pub devices: Vec<DeviceInfo>,
    /// Why a back end or one of its devices is unusable, and what to do about it.
    pub problems: Vec<(Backend, String)>,
}

impl Discovery {
    /// Every GPU and accelerator, each card once and through CUDA where that works.
    pub fn default_devices(&self) -> Vec<DeviceInfo> {
        let mut chosen: Vec<DeviceInfo> = Vec::new();
        for device in self.devices.iter().filter(|device| device.kind != DeviceKind::Cpu) {
            if !chosen.iter().any(|earlier| earlier.is_same_card(device)) {
                chosen.push(device.clone());
            }
        }
        chosen
    }
}

/// Finds the devices of every back end.
pub fn discover() -> Discovery {
    let mut all = Discovery::default();
    for found in Backend::ALL.map(Backend::discover) {
        all.devices.extend(found.devices);
        all.problems.extend(found.problems);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_as_they_are_written() {
        for text in ["cuda:0", "opencl:12"] {
            assert_eq!(text.parse::<DeviceId>().unwrap().to_string(), text);
        }
        for text in ["", "cuda", "cuda:", "cuda:-1", "cpu:2", "opencl:1:2"] {
            assert_eq!(text.parse::<DeviceId>(), Err(ParseDeviceIdError(text.to_owned())));
        }
    }

    #[test]
    fn each_card_is_a_default_once_and_no_cpu_is() {
        let device = |id: &str, name: &str, kind, bus: Option<u8>| DeviceInfo {
            id: id.parse().unwrap(),
            name: name.to_owned(),
            kind,
            memory_bytes: 1,
            compute_units: 1,
            pci_address: bus.map(|bus| PciAddress { domain: 0, bus, device: 0 }),
        };
        let devices = vec![
            device("cuda:0", "half of a card", DeviceKind::Gpu, Some(1)),
            device("cuda:1", "half of a card", DeviceKind::Gpu, Some(1)),
            device("cuda:2", "twin", DeviceKind::Gpu, Some(2)),
            device("opencl:0", "the whole card", DeviceKind::Gpu, Some(1)),
            device("opencl:1", "twin", DeviceKind::Gpu, None),
            device("opencl:2", "twin", DeviceKind::Gpu, Some(3)),
            device("opencl:3", "host", DeviceKind::Cpu, None),
            device("opencl:4", "board", DeviceKind::Accelerator, None),
            device("opencl:5", "board", DeviceKind::Accelerator, None),
        ];
        let defaults = Discovery { devices, problems: Vec::new() }.default_devices();
        let ids: Vec<_> = defaults.iter().map(|device| device.id.to_string()).collect();
        assert_eq!(ids, ["cuda:0", "cuda:1", "cuda:2", "opencl:2", "opencl:4", "opencl:5"]);
    }
}
