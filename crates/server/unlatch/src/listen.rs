//! From the setting `listen_addresses` to listening sockets.

use anyhow::{Context, Result, anyhow, bail};
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use unlatch_runtime::Listener;

/// Listens on every host of the comma-separated list. Also returns the first address.
pub fn bind(hosts: &str, mut port: u16) -> Result<(Vec<Listener>, SocketAddr)> {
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
    let first = *bound.first().context("listen_addresses names no address to listen on")?;
    Ok((listeners, first))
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
