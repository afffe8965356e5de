//! A `nats-server` of one's own, on loopback.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io};

/// A child process, which is killed when dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Starts a server whose store is in `folder`, on `port` or any that is free. Returns the port too.
pub(crate) fn start(
    folder: &Path,
    port: Option<u16>,
    settings: &str,
) -> io::Result<(Process, u16)> {
    let port = port.map_or(-1, i32::from);
    let basics = format!(
        "host: 127.0.0.1\nport: {port}\nports_file_dir: \".\"\njetstream {{ store_dir: \".\" }}"
    );
    fs::write(folder.join("nats.conf"), format!("{basics}\n{settings}"))?;
    // Debian puts it where only root's PATH leads.
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
    let mut command = Command::new("nats-server");
    command.args(["-c", "nats.conf"]).env("PATH", path).current_dir(folder);
    let mut server = Process(
        command.stdout(Stdio::null()).stderr(fs::File::create(folder.join("nats.log"))?).spawn()?,
    );
    let ports = ports_file(folder, &server);
    while server.0.try_wait()?.is_none() {
        let text = fs::read_to_string(&ports).unwrap_or_default();
        let port = text
            .split_once("127.0.0.1:")
            .and_then(|(_, rest)| rest.split('"').next()?.parse().ok());
        if let Some(port) = port {
            return Ok((server, port));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::other(fs::read_to_string(folder.join("nats.log"))?))
}

/// Where a server lists its addresses once it is listening.
pub(crate) fn ports_file(folder: &Path, server: &Process) -> PathBuf {
    folder.join(format!("nats-server_{}.ports", server.0.id()))
}
