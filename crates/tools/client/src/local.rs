//! Finding the server that runs in a data directory.
//!
//! The server writes its addresses there and keeps that file locked, so that one left by a crash
//! never leads to whatever has taken the port since.

use crate::{Endpoint, syntax};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const ADDRESS_FILE: &str = "address";

/// Tells tools where the server listens, for as long as it lives.
pub struct Advertisement {
    path: PathBuf,
    _locked: File,
}

impl Advertisement {
    pub fn publish(
        directory: &Path,
        port: u16,
        ip: Option<IpAddr>,
        socket: Option<&Path>,
    ) -> io::Result<Self> {
        let ip = ip.map(|ip| match ip {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.to_string(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.to_string(),
            ip => ip.to_string(),
        });
        let port = port.to_string();
        let facts = [
            ("port", Some(&*port)),
            ("ip", ip.as_deref()),
            ("socket", socket.and_then(Path::to_str)),
        ];
        let text = syntax::print(facts.into_iter().filter_map(|(key, value)| Some((key, value?))));
        let path = directory.join(ADDRESS_FILE);
        let draft = path.with_extension("new");
        let mut options = File::options();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.lock()?;
        writeln!(file, "{text}")?;
        fs::rename(draft, &path)?;
        Ok(Self { path, _locked: file })
    }
}

impl Drop for Advertisement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn advertised(directory: &Path) -> Result<Option<HashMap<String, String>>> {
    let file = match File::open(directory.join(ADDRESS_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    match file.try_lock_shared() {
        Ok(()) => return Ok(None),
        Err(TryLockError::WouldBlock) => {}
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    let owner = file.metadata()?.uid();
    let mut facts: HashMap<_, _> = syntax::parse(&io::read_to_string(file)?)?.into_iter().collect();
    // A service may have a /tmp of its own, and then anyone could have made the socket seen here.
    let is_its_own = |socket: &str| fs::symlink_metadata(socket).is_ok_and(|it| it.uid() == owner);
    facts.retain(|key, value| key != "socket" || is_its_own(value));
    Ok(Some(facts))
}

impl Endpoint {
    /// The superuser at the server that runs in a data directory, if one does.
    ///
    /// The password is `UNLATCH_PASSWORD` or the generated one. Without those it first tries the
    /// Unix socket, which admits the directory's owner, and has `PGPASSWORD` or the password file.
    pub fn local(directory: &Path) -> Result<Option<Self>> {
        let unreadable = || format!("could not look for a server in \"{}\"", directory.display());
        let Some(facts) = advertised(directory).with_context(unreadable)? else { return Ok(None) };
        let variable = |name| std::env::var(name).unwrap_or_default();
        let generated = fs::read_to_string(directory.join("password")).unwrap_or_default();
        let login =
            Self::default().with("user", "postgres").with("passfile", variable("PGPASSFILE"));
        let login =
            login.or("password", variable("UNLATCH_PASSWORD")).or("password", generated.trim_end());

        let ip = facts.get("ip").map(String::as_str);
        let socket = facts.get("socket").and_then(|it| Path::new(it).parent()?.to_str());
        let socket = socket.filter(|_| ip.is_none() || login.get("password").is_none());
        let hosts: Vec<_> = socket.into_iter().chain(ip).collect();
        let port = facts.get("port").filter(|_| !hosts.is_empty());
        let port =
            port.context("it has no address that can be reached").with_context(unreadable)?;
        let login = login.or("password", variable("PGPASSWORD"));
        Ok(Some(login.with("host", hosts.join(",")).with("port", port)))
    }
}
