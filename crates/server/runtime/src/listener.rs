//! A listening socket, for TCP or in the file system.

#![allow(unsafe_code)]

use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType, sockopt,
};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);

pub struct Listener(OwnedFd);

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket = net::socket_with(family, SocketType::STREAM, FLAGS, None)?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, true)?;
        }
        // Accepted sockets inherit these, which saves two system calls for each.
        sockopt::set_tcp_nodelay(&socket, true)?;
        sockopt::set_socket_keepalive(&socket, true)?;
        defer_accept(socket.as_fd());
        net::bind(&socket, &address)?;
        // The kernel cuts the backlog down to `net.core.somaxconn`.
        net::listen(&socket, i32::MAX)?;
        Ok(Self(socket))
    }

    /// Makes a Unix socket, which nobody can reach before it has its permissions.
    pub fn bind_file(path: &Path, mode: u32) -> io::Result<Self> {
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
        net::bind(&socket, &SocketAddrUnix::new(path)?)?;
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode))?;
        net::listen(&socket, i32::MAX)?;
        Ok(Self(socket))
    }

    /// Whether the Unix socket at this path has outlived its server.
    pub fn is_abandoned(path: &Path) -> io::Result<bool> {
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
        Ok(net::connect(&socket, &SocketAddrUnix::new(path)?) == Err(Errno::CONNREFUSED))
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        Ok(net::getsockname(&self.0)?.try_into()?)
    }

    /// The next client, if one is waiting, and its IP address if it has one.
    pub(crate) fn accept(&self) -> io::Result<Option<(OwnedFd, Option<SocketAddr>)>> {
        match net::acceptfrom_with(&self.0, FLAGS) {
            Ok((socket, peer)) => Ok(Some((socket, peer.and_then(|it| it.try_into().ok())))),
            // The last means that the listener has been shut down.
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED | Errno::INVAL) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Refuses clients from now on, and frees the port.
    pub(crate) fn shut_down(&self) {
        let _ = net::shutdown(&self.0, Shutdown::Both);
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Has the kernel report a client only once its first bytes are there, or after a second. That
/// saves a wake-up; nothing else changes if the kernel declines.
fn defer_accept(socket: BorrowedFd<'_>) {
    let seconds: libc::c_int = 1;
    let (value, size) = ((&raw const seconds).cast(), size_of_val(&seconds) as libc::socklen_t);
    // SAFETY: the descriptor is open, and `value` points to `size` bytes.
    unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_DEFER_ACCEPT, value, size)
    };
}
