//! Telling a service manager how far the server is, by systemd's `sd_notify` protocol.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Does nothing unless a manager has asked for it.
pub fn notify(state: &str) {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let send = || -> io::Result<usize> {
        let address = match socket.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name),
            None => SocketAddr::from_pathname(&socket),
        };
        UnixDatagram::unbound()?.send_to_addr(state.as_bytes(), &address?)
    };
    if let Err(error) = send() {
        tracing::warn!("could not tell the service manager {state}: {error}");
    }
}
