//! A list of tasks, worked off over several connections.

use anyhow::Result;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use unlatch_client::interrupt;

/// Starts the tasks in order. None starts after one has failed, and that first error is the result.
pub fn run<Task: Sync, Connections>(
    tasks: &[Task],
    jobs: usize,
    connect: impl Fn() -> Result<Connections> + Sync,
    work: impl Fn(&mut Connections, &Task) -> Result<()> + Sync,
) -> Result<()> {
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    let worker = || {
        let mut connections = connect()?;
        while failure.get().is_none()
            && let Some(task) = tasks.get(next.fetch_add(1, Ordering::SeqCst))
        {
            interrupt::check()?;
            work(&mut connections, task)?;
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        for _ in 0..jobs.min(tasks.len()) {
            scope.spawn(|| drop(worker().map_err(|error| failure.set(error))));
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}
