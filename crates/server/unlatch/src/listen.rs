//! From the settings `listen_addresses` and `unix_socket_directories` to listening sockets.

use crate::socket_file::SocketFile;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use unlatch_runtime::Listener;
use unlatch_session::Config;

/// Listens on every host of the comma-separated list. Also returns the first address.
pub fn bind(hosts: &str, mut port: u16) -> Result<(Vec<Listener>, Option<SocketAddr>)> {
    let (mut listeners, mut bound) = (Vec::new(), Vec::<SocketAddr>::new());
    for host in hosts.split(',').map(str::trim).filter(|host| !host.is_empty()) {
        // A name may stand for addresses that this machine lacks, as it often lacks IPv6.
        let (mut is_served, mut failure) = (false, None);
        for ip in resolve(host)? {
            let address = SocketAddr::new(ip, port);
            if !bound.contains(&address) {
                match Listener::bind(address) {
                    Ok(listener) => {
                        port = listener.address()?.port();
                        bound.push(SocketAddr::new(ip, port));
                        listeners.push(listener);
                    }
                    Err(error) if error.kind() == ErrorKind::AddrInUse => {
                        bail!("port {port} is already in use on {ip}; choose another with -p")
                    }
                    Err(error) => {
                        failure.get_or_insert(anyhow!("could not listen on {address}: {error}"));
                        continue;
                    }
                }
            }
            is_served = true;
        }
        if let Some(failure) = failure.filter(|_| !is_served) {
            return Err(failure);
        }
    }
    ensure!(
        port != 0,
        "listen_addresses names no address, and a Unix socket needs a port other than 0"
    );
    Ok((listeners, bound.first().copied()))
}

/// Adds a Unix socket in each directory. A server can do without the one that nobody asked for.
pub fn bind_files(config: &Config, listeners: &mut Vec<Listener>) -> Result<Vec<SocketFile>> {
    let directories =
        config.unix_socket_directories.split(',').map(|it| it.trim().trim_matches('"'));
    let mut files = Vec::new();
    for directory in directories.filter(|it| !it.is_empty()) {
        ensure!(!directory.starts_with('@'), "abstract Unix sockets are not supported");
        match SocketFile::bind(&config.file(directory), config) {
            Ok((file, listener)) => {
                files.push(file);
                listeners.push(listener);
            }
            Err(error) if config.is_stated("unix_socket_directories") => return Err(error),
            Err(error) => tracing::warn!("{error:#}; set unix_socket_directories to have one"),
        }
    }
    ensure!(
        !listeners.is_empty(),
        "listen_addresses names no address, and there is no Unix socket"
    );
    Ok(files)
}

/// For a server whose workers have raised the limit on open files as far as they could.
pub fn warn_of_file_limit(config: &Config) {
    let capacity = config.session_capacity();
    if capacity < config.max_connections() {
        tracing::warn!("the limit on open files (ulimit -n) allows only {capacity} connections");
    }
}

fn resolve(host: &str) -> Result<Vec<IpAddr>> {
    Ok(match host {
        "*" => vec![Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()],
        "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        _ => {
            let found = (host, 0).to_socket_addrs();
            let found = found.with_context(|| format!("could not resolve host \"{host}\""))?;
            found.map(|address| address.ip()).collect()
        }
    })
}
