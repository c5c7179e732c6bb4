//! A listening TCP socket.

#![allow(unsafe_code)]

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, Shutdown, SocketFlags, SocketType, sockopt};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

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

    pub fn address(&self) -> io::Result<SocketAddr> {
        Ok(net::getsockname(&self.0)?.try_into()?)
    }

    /// The next client, if one is waiting.
    pub(crate) fn accept(&self) -> io::Result<Option<(OwnedFd, SocketAddr)>> {
        match net::acceptfrom_with(&self.0, FLAGS) {
            Ok((socket, peer)) => Ok(Some((socket, peer.ok_or(Errno::NOTCONN)?.try_into()?))),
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
