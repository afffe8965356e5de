//! Which devices to run on.

use std::num::NonZeroUsize;
use std::str::FromStr;

use hetra_devices::DeviceId;

/// A choice of devices, written as in `cpu:2,cuda:0,opencl:1`.
///
/// The number after `cpu` counts workers, and the others are indices. With no `cpu` entry, one host
/// worker runs only what the devices cannot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceList {
    pub(crate) cpu_workers: Option<NonZeroUsize>,
    pub(crate) accelerators: Vec<DeviceId>,
}

impl DeviceList {
    /// The most CPU workers that a list may ask for.
    pub const MOST_CPU_WORKERS: usize = 4096;

    /// Whether it names anything but the CPU.
    pub fn has_accelerator(&self) -> bool {
        !self.accelerators.is_empty()
    }
}

/// Text that is not a [`DeviceList`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceListError {
    /// An entry names nothing.
    #[error("`{0}` is not a device; write a list such as cpu:2,cuda:0,opencl:1")]
    Unknown(String),
    /// The number of CPU workers is out of range.
    #[error("`{0}`: `cpu` takes a number of workers, from 1 to {most}", most = DeviceList::MOST_CPU_WORKERS)]
    WorkerCount(String),
    /// An entry repeats an earlier one.
    #[error("`{0}` names a device for the second time")]
    Repeated(String),
}

impl FromStr for DeviceList {
    type Err = DeviceListError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut list = Self { cpu_workers: None, accelerators: Vec::new() };
        for entry in text.split(',').map(|entry| entry.trim().to_ascii_lowercase()) {
            let (kind, number) = entry.split_once(':').unwrap_or((&entry, ""));
            let repeated = if kind == "cpu" {
                let count = number.parse().ok();
                let count =
                    count.filter(|count: &NonZeroUsize| count.get() <= Self::MOST_CPU_WORKERS);
                let count = count.ok_or_else(|| DeviceListError::WorkerCount(entry.clone()))?;
                list.cpu_workers.replace(count).is_some()
            } else {
                let device = entry.parse().map_err(|_| DeviceListError::Unknown(entry.clone()))?;
                let repeated = list.accelerators.contains(&device);
                list.accelerators.push(device);
                repeated
            };
            if repeated {
                return Err(DeviceListError::Repeated(entry));
            }
        }
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_holds_a_worker_count_and_indices() {
        let list: DeviceList = "CPU:2, cuda:0,opencl:1".parse().unwrap();
        assert_eq!(list.cpu_workers, NonZeroUsize::new(2));
        assert_eq!(list.accelerators, ["cuda:0", "opencl:1"].map(|id| id.parse().unwrap()));
    }

    #[test]
    fn a_wrong_entry_is_named() {
        for (text, expected) in [
            ("", DeviceListError::Unknown(String::new())),
            ("cpu:1,tpu:0", DeviceListError::Unknown("tpu:0".into())),
            ("cpu", DeviceListError::WorkerCount("cpu".into())),
            ("cpu:0", DeviceListError::WorkerCount("cpu:0".into())),
            ("cpu:5000", DeviceListError::WorkerCount("cpu:5000".into())),
            ("cpu:1,cpu:2", DeviceListError::Repeated("cpu:2".into())),
            ("cuda:0,cuda:0", DeviceListError::Repeated("cuda:0".into())),
        ] {
            assert_eq!(text.parse::<DeviceList>(), Err(expected));
        }
    }
}
