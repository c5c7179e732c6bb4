//! Finding the server that runs in a data directory.
//!
//! The server writes its address there and keeps that file locked, so that one left by a crash
//! never leads to whatever has taken the port since.

use crate::Endpoint;
use anyhow::{Context, Result};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const ADDRESS_FILE: &str = "address";

/// Tells tools where the server listens, for as long as it lives.
pub struct Advertisement {
    path: PathBuf,
    _locked: File,
}

impl Advertisement {
    pub fn publish(directory: &Path, mut address: SocketAddr) -> io::Result<Self> {
        if address.ip().is_unspecified() {
            let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
            address.set_ip(if address.is_ipv4() { v4 } else { v6 });
        }
        let path = directory.join(ADDRESS_FILE);
        let draft = path.with_extension("new");
        let mut options = File::options();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.lock()?;
        file.write_all(format!("{address}\n").as_bytes())?;
        fs::rename(draft, &path)?;
        Ok(Self { path, _locked: file })
    }
}

impl Drop for Advertisement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn advertised(directory: &Path) -> Result<Option<SocketAddr>> {
    let file = match File::open(directory.join(ADDRESS_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    match file.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::WouldBlock) => Ok(Some(io::read_to_string(file)?.trim().parse()?)),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

impl Endpoint {
    /// The superuser at the server that runs in a data directory, if one does. The password is
    /// `UNLATCH_PASSWORD`, the generated one, `PGPASSWORD` or the password file's, in that order.
    pub fn local(directory: &Path) -> Result<Option<Self>> {
        let unreadable = || format!("could not look for a server in \"{}\"", directory.display());
        let Some(address) = advertised(directory).with_context(unreadable)? else {
            return Ok(None);
        };
        let variable = |name| std::env::var(name).unwrap_or_default();
        let generated = fs::read_to_string(directory.join("password")).unwrap_or_default();
        let server = Self::default().with("host", address.ip()).with("port", address.port());
        let login = server.with("user", "postgres").with("passfile", variable("PGPASSFILE"));
        let login = login.or("password", variable("UNLATCH_PASSWORD"));
        Ok(Some(login.or("password", generated.trim_end()).or("password", variable("PGPASSWORD"))))
    }
}
