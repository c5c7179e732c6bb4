//! A client's socket, with what its worker knows of its readiness.

use crate::Liveness;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags, Shutdown};
use std::cell::{Cell, OnceCell};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

pub(crate) const ENDED: EventFlags =
    EventFlags::RDHUP.union(EventFlags::HUP).union(EventFlags::ERR);
const READABLE: EventFlags = EventFlags::IN.union(ENDED);
const WRITABLE: EventFlags = EventFlags::OUT.union(EventFlags::HUP).union(EventFlags::ERR);

/// Never blocks. After a call that returns `None`, the task is woken when a retry can succeed.
pub struct Socket {
    fd: Arc<OwnedFd>,
    /// Events are edge-triggered, so they are remembered until a read uses them up.
    seen: Cell<EventFlags>,
    awaited: Cell<EventFlags>,
    liveness: Cell<Liveness>,
    on_hangup: OnceCell<Waker>,
}

impl Socket {
    pub(crate) fn new(fd: OwnedFd) -> Self {
        Self {
            fd: Arc::new(fd),
            seen: Cell::new(EventFlags::IN),
            awaited: Cell::new(EventFlags::empty()),
            liveness: Cell::default(),
            on_hangup: OnceCell::new(),
        }
    }

    /// The client's end and the server's, if they have IP addresses.
    pub fn addresses(&self) -> Option<[SocketAddr; 2]> {
        let (client, server) =
            (net::getpeername(&self.fd).ok()??, net::getsockname(&self.fd).ok()?);
        Some([client.try_into().ok()?, server.try_into().ok()?])
    }

    /// The user that a Unix socket's client runs as.
    pub fn client_user(&self) -> io::Result<u32> {
        Ok(net::sockopt::socket_peercred(&self.fd)?.uid.as_raw())
    }

    /// Costs system calls only for what has changed.
    pub fn set_liveness(&self, liveness: Liveness) {
        liveness.apply(self.as_fd(), self.liveness.replace(liveness));
    }

    /// Has the waker woken if the connection outlasts its client by [`Liveness::grace`].
    pub fn on_hangup(&self, waker: Waker) {
        self.on_hangup.get_or_init(|| waker);
    }

    pub(crate) fn grace(&self) -> Option<Duration> {
        Some(self.liveness.get().grace).filter(|grace| !grace.is_zero())
    }

    pub(crate) fn report_hangup(&self) {
        self.on_hangup.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// Fills the buffer's spare capacity, which must not be empty. Zero means end of input.
    #[inline]
    pub fn receive(&self, buffer: &mut Vec<u8>) -> io::Result<Option<usize>> {
        let room = buffer.capacity() - buffer.len();
        while self.is_readable() {
            match net::recv(&self.fd, spare_capacity(buffer), RecvFlags::empty()) {
                Ok((length, _)) => {
                    // A short read has drained the socket, and more data makes a new edge. The
                    // end of input may have made its edge already, so `ENDED` is never forgotten.
                    if length < room {
                        self.seen.update(|seen| seen.difference(EventFlags::IN));
                    }
                    return Ok(Some(length));
                }
                Err(Errno::AGAIN) => self.seen.set(EventFlags::empty()),
                Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.awaited.set(READABLE);
        Ok(None)
    }

    /// Sends as many of the bytes as the kernel has room for.
    #[inline]
    pub fn send(&self, bytes: &[u8]) -> io::Result<Option<usize>> {
        match rustix::io::retry_on_intr(|| net::send(&self.fd, bytes, SendFlags::NOSIGNAL)) {
            Ok(length) => Ok(Some(length)),
            Err(Errno::AGAIN) => {
                self.awaited.set(WRITABLE);
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// False if [`receive`](Self::receive) would find nothing. Costs no system call.
    #[inline]
    pub fn is_readable(&self) -> bool {
        self.seen.get().intersects(READABLE)
    }

    /// A waker that ends the socket's input. That rouses its connection even if it is idle, on
    /// whichever worker it is by then.
    pub fn input_ender(&self) -> Waker {
        Arc::new(InputEnder(Arc::downgrade(&self.fd))).into()
    }

    /// The core on which the kernel handled the latest packet.
    pub(crate) fn arrival_core(&self) -> Option<usize> {
        net::sockopt::socket_incoming_cpu(&self.fd).ok().map(|core| core as usize)
    }

    /// Makes input the event that is awaited, and says whether there is some already.
    pub(crate) fn await_input(&self) -> bool {
        let is_readable = self.is_readable();
        self.awaited.set(if is_readable { EventFlags::empty() } else { READABLE });
        is_readable
    }

    /// Notes an event, and says whether it was awaited.
    pub(crate) fn notice(&self, event: EventFlags) -> bool {
        self.seen.update(|seen| seen | event);
        let is_awaited = self.awaited.get().intersects(event);
        if is_awaited {
            self.awaited.set(EventFlags::empty());
        }
        is_awaited
    }
}

struct InputEnder(Weak<OwnedFd>);

impl Wake for InputEnder {
    fn wake(self: Arc<Self>) {
        if let Some(fd) = self.0.upgrade() {
            let _ = net::shutdown(fd, Shutdown::Read);
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
