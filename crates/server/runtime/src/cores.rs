//! Which core a worker runs on.
//!
//! A busy worker that has a core to itself stays there. A connection can then be served on the core
//! where its packets arrive, whose cache already holds them. A quiet worker is left to the kernel:
//! pinned, it would draw the local clients that it wakes onto its own core.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The cores that the process was given.
pub struct Cores(CpuSet);

impl Default for Cores {
    fn default() -> Self {
        Self(sched_getaffinity(None).unwrap_or_default())
    }
}

impl Cores {
    /// A core for each worker, or none unless there are exactly as many cores as workers.
    pub fn assign(&self, workers: usize) -> impl Iterator<Item = Option<usize>> {
        let fits = self.0.count() as usize == workers;
        let cores = (0..CpuSet::MAX_CPU).filter(move |&core| fits && self.0.is_set(core));
        cores.map(Some).chain(std::iter::repeat(None)).take(workers)
    }

    /// Lets the calling thread use them all. One that a worker starts inherits its cores.
    pub fn roam(&self) {
        run_on(&self.0);
    }
}

pub fn pin_to(core: usize) {
    let mut only = CpuSet::new();
    only.set(core);
    run_on(&only);
}

fn run_on(cores: &CpuSet) {
    if let Err(error) = sched_setaffinity(None, cores) {
        tracing::debug!("could not choose a thread's cores: {error}");
    }
}
