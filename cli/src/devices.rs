//! `hetra devices`

use std::process::ExitCode;

use anyhow::Result;
use bytesize::ByteSize;
use hetra::devices::{DeviceKind, Topology, discover};
use serde::Serialize;

use crate::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    devices: Vec<Found>,
    missing: Vec<Missing>,
}

#[derive(Serialize)]
struct Found {
    device: String,
    kind: String,
    name: String,
    compute_units: usize,
    memory_bytes: Option<u64>,
    /// Whether `hetra run` uses it without being told to.
    default: bool,
}

#[derive(Serialize)]
struct Missing {
    backend: String,
    reason: String,
}

pub(crate) fn main(args: &Args) -> Result<ExitCode> {
    let listing = survey();
    print(&if args.json { serde_json::to_string_pretty(&listing)? } else { text(&listing) })?;
    Ok(ExitCode::SUCCESS)
}

fn survey() -> Listing {
    let (topology, discovery) = (Topology::detect(), discover());
    let defaults = discovery.default_devices();
    let host = Found {
        device: "cpu".into(),
        kind: DeviceKind::Cpu.to_string(),
        name: "this machine's cores".into(),
        compute_units: topology.usable_cores(),
        memory_bytes: topology.usable_memory(),
        default: true,
    };
    let accelerators = discovery.devices.iter().map(|info| Found {
        device: info.id.to_string(),
        kind: info.kind.to_string(),
        name: info.name.clone(),
        compute_units: info.compute_units as usize,
        memory_bytes: Some(info.memory_bytes),
        default: defaults.contains(info),
    });
    let problems = discovery.problems.iter().cloned();
    let missing =
        problems.map(|(backend, reason)| Missing { backend: backend.to_string(), reason });
    Listing {
        devices: [host].into_iter().chain(accelerators).collect(),
        missing: missing.collect(),
    }
}

fn text(listing: &Listing) -> String {
    let found = listing.devices.iter().map(|found| {
        let Found { device, kind, name, compute_units, .. } = found;
        let memory = found.memory_bytes.map(|bytes| format!(", {}", ByteSize(bytes)));
        let note = if found.default { "" } else { "; used only if named in --devices" };
        let memory = memory.unwrap_or_default();
        format!("{device:<10}{name} ({kind}, {compute_units} compute units{memory}){note}")
    });
    let missing = listing
        .missing
        .iter()
        .map(|missing| format!("{:<10}not available: {}", missing.backend, missing.reason));
    found.chain(missing).collect::<Vec<_>>().join("\n")
}
