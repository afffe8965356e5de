//! How to reach a broker.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::Error;

/// A broker that has gone without closing the connection is noticed within three of these.
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// A broker's address, and the credentials for it. It cannot be printed.
#[must_use]
pub struct Access {
    /// Without credentials, so that no log or error can hold them.
    address: ServerAddr,
    secret: Option<String>,
    credentials: Option<PathBuf>,
    authority: Option<PathBuf>,
    certificate: Option<(PathBuf, PathBuf)>,
}

impl Access {
    /// Reads `nats://HOST:PORT`, or `tls://HOST:PORT` to insist on TLS. `USER:PASSWORD@` or `TOKEN@`
    /// may come before the host, with a `%` written as `%25`.
    pub fn new(url: &str) -> Result<Self, Error> {
        // A URL parser would take part of a password with a `/` or `#` in it for the host.
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("nats", url.trim()));
        let (secret, host) = rest.rsplit_once('@').unzip();
        let host = host.unwrap_or(rest).trim_end_matches('/');
        let is_plain = !host.is_empty() && !host.contains(['/', '?', '#', ',']);
        if !is_plain || !["nats", "tls"].contains(&scheme) {
            return Err(Error::Url);
        }
        let address = format!("{scheme}://{host}").parse().map_err(|_| Error::Url)?;
        let secret = secret.map(str::to_owned);
        Ok(Self { address, secret, credentials: None, authority: None, certificate: None })
    }

    /// Signs in with a NATS `.creds` file.
    pub fn credentials(self, file: impl Into<PathBuf>) -> Self {
        Self { credentials: Some(file.into()), ..self }
    }

    /// Insists on TLS, and trusts the authorities in this PEM file in place of the system's.
    pub fn authority(self, file: impl Into<PathBuf>) -> Self {
        Self { authority: Some(file.into()), ..self }
    }

    /// Insists on TLS, and shows the broker this certificate. Both files are PEM.
    pub fn certificate(self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { certificate: Some((certificate.into(), key.into())), ..self }
    }

    pub(crate) async fn connect(&self) -> Result<Client, Error> {
        let mut options = ConnectOptions::new().name("hetra").ping_interval(PING_INTERVAL);
        options = options.event_callback(async |event| match event {
            Event::Disconnected => tracing::warn!("lost the broker; reconnecting"),
            Event::Connected => tracing::info!("connected to the broker"),
            Event::ServerError(error) => tracing::warn!("the broker says: {error}"),
            _ => {}
        });
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        if let Some(secret) = &self.secret {
            options = match secret.split_once(':') {
                Some((user, password)) => options.user_and_password(decode(user), decode(password)),
                None => options.token(decode(secret)),
            };
        }
        if let Some(path) = &self.credentials {
            let read = options.credentials_file(path).await;
            options = read.map_err(|cause| Error::File { path: path.clone(), cause })?;
        }
        if let Some(path) = &self.authority {
            options = options.add_root_certificates(readable(path)?).require_tls(true);
        }
        if let Some((certificate, key)) = &self.certificate {
            let (certificate, key) = (readable(certificate)?, readable(key)?);
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        options.connect(&self.address).await.map_err(|cause| Error::Connect {
            address: self.address.as_url_str().to_owned(),
            cause: cause.to_string(),
        })
    }
}

/// The client's own error would not name the file.
fn readable(path: &Path) -> Result<PathBuf, Error> {
    let opened = std::fs::File::open(path).map(|_| path.to_owned());
    opened.map_err(|cause| Error::File { path: path.into(), cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_stays_in_the_address() {
        for secret in ["me:word", "token", "me:12/a#b?c", "me:a@b", "me:a://b"] {
            let access = Access::new(&format!("tls://{secret}@broker:4222/")).unwrap();
            assert_eq!(access.address.as_url_str(), "tls://broker:4222");
            assert_eq!(access.secret.as_deref(), Some(secret));
        }
        for url in ["", "http://broker", "nats://me:word", "nats://broker?token=word", "me:a://b@c"]
        {
            assert!(matches!(Access::new(url), Err(Error::Url)), "{url}");
        }
    }
}
