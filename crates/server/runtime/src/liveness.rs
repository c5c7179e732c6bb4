//! Finding out that a client has gone without a word.

use rustix::io::Result;
use rustix::net::{self, AddressFamily, SocketType, sockopt};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

/// The most that Linux takes.
const MAX_PAUSE: Duration = Duration::from_secs(32_767);
const MAX_PROBES: u32 = 127;

/// Zero stands for the system's default.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Liveness {
    /// The silence after which the kernel starts to probe.
    pub idle: Duration,
    pub interval: Duration,
    pub probes: u32,
    /// How long data may go unacknowledged.
    pub unacknowledged: Duration,
    /// How long a request may go on once the client has gone. Zero is for ever.
    pub grace: Duration,
}

impl Liveness {
    pub(crate) fn apply(self, socket: BorrowedFd<'_>, before: Self) {
        // It fails on a Unix socket, whose client cannot vanish.
        let _ = self.try_apply(socket, before);
    }

    fn try_apply(self, socket: BorrowedFd<'_>, before: Self) -> Result<()> {
        if self.idle != before.idle {
            let idle = or_default(self.idle, sockopt::tcp_keepidle)?;
            sockopt::set_tcp_keepidle(socket, idle.min(MAX_PAUSE))?;
        }
        if self.interval != before.interval {
            let interval = or_default(self.interval, sockopt::tcp_keepintvl)?;
            sockopt::set_tcp_keepintvl(socket, interval.min(MAX_PAUSE))?;
        }
        if self.probes != before.probes {
            let probes = or_default(self.probes, sockopt::tcp_keepcnt)?;
            sockopt::set_tcp_keepcnt(socket, probes.min(MAX_PROBES))?;
        }
        if self.unacknowledged != before.unacknowledged {
            sockopt::set_tcp_user_timeout(socket, self.unacknowledged.as_millis() as u32)?;
        }
        Ok(())
    }
}

/// The kernel takes no zero, but a new socket shows its default.
fn or_default<T: Default + PartialEq>(value: T, read: fn(OwnedFd) -> Result<T>) -> Result<T> {
    if value != T::default() {
        return Ok(value);
    }
    read(net::socket(AddressFamily::INET, SocketType::STREAM, None)?)
}
