//! `hetra node`, `submit`, `status` and `cancel`

pub(crate) mod cancel;
pub(crate) mod node;
pub(crate) mod status;
pub(crate) mod submit;

use std::path::PathBuf;

use anyhow::Result;
use hetra_cluster::{Access, Cluster};

use crate::wrong_usage;

/// How to reach the broker.
#[derive(clap::Args)]
#[command(next_help_heading = "Broker")]
struct BrokerOptions {
    /// nats://HOST:PORT or tls://HOST:PORT, with any USER:PASSWORD@ or TOKEN@ before the host
    // It stays text here, since the argument parser would quote a URL that it refused.
    #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true)]
    nats: String,
    /// A NATS credentials file
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    creds: Option<PathBuf>,
    /// Insist on TLS, and trust the authorities in this PEM file in place of the system's
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    tls_ca: Option<PathBuf>,
    /// A client certificate to show the broker
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl BrokerOptions {
    fn connect(&self) -> Result<Cluster> {
        let mut access = Access::new(&self.nats).map_err(wrong_usage)?;
        access = self.creds.iter().fold(access, Access::credentials);
        access = self.tls_ca.iter().fold(access, Access::authority);
        if let Some((certificate, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            access = access.certificate(certificate, key);
        }
        Ok(Cluster::connect(&access)?)
    }
}
