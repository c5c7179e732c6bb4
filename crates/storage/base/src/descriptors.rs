//! Shares out the process's file descriptors, so that the log and checkpoints can always open a file.
//!
//! The kernel gives out the lowest number that is free. So the highest few stay free without any
//! counting, if all but those two give such a descriptor back at once. Clients are counted too,
//! which leaves room for the files that queries spill to.

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::io;
use std::os::fd::{AsFd, AsRawFd};

/// For the log and checkpoints alone.
const RESERVED: usize = 8;
/// What a server has open anyway, with a margin.
const STANDING: usize = 16;
const STANDING_PER_WORKER: usize = 3;
const MOST_FOR_SPILLING: usize = 1024;

/// Read each time, since it can be changed from outside.
fn limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// How many clients may be connected, logged in or not.
pub fn for_clients(workers: usize) -> usize {
    let limit = limit();
    let others = RESERVED + STANDING + STANDING_PER_WORKER * workers;
    limit.saturating_sub(others + (limit / 8).min(MOST_FOR_SPILLING))
}

/// Passes on a new descriptor, unless it is one of the reserve.
pub fn outside_reserve<T: AsFd>(opened: T) -> io::Result<T> {
    let is_reserved = opened.as_fd().as_raw_fd() as usize + RESERVED >= limit();
    if is_reserved { Err(Errno::MFILE.into()) } else { Ok(opened) }
}

pub fn are_exhausted(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
