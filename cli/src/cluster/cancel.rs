//! `hetra cancel`

use std::process::ExitCode;

use anyhow::Result;
use hetra_cluster::{Cluster, JobId};

use super::BrokerOptions;
use crate::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// As `hetra submit` and `hetra status` name them
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<JobId>,
    /// Also remove them from `hetra status`, and from the broker's disk
    #[arg(long)]
    forget: bool,
    #[command(flatten)]
    broker: BrokerOptions,
}

pub(crate) fn main(args: &Args) -> Result<ExitCode> {
    let cluster = args.broker.connect()?;
    let cancel = if args.forget { Cluster::forget } else { Cluster::cancel };
    for &job in &args.jobs {
        print(&format!("{job}: {} slides cancelled", cancel(&cluster, job)?))?;
    }
    Ok(ExitCode::SUCCESS)
}
