//! The settings that the server starts with.

use super::{Scope, Values};
use std::sync::Arc;
use std::time::Duration;
use unlatch_engine::Options;
use unlatch_types::Result;

/// The server's settings. The default sizes itself from the machine or its container.
#[derive(Clone)]
pub struct Config(pub(crate) Arc<Values>);

impl Default for Config {
    fn default() -> Self {
        let worker_threads = std::thread::available_parallelism().map_or(1, usize::from) as i64;
        let mut values = Values { worker_threads, ..Values::default() };
        if let Some(bytes) = memory_bytes() {
            values.shared_buffers = (bytes >> 22).max(16) << 20;
        }
        Self(Arc::new(values))
    }
}

/// The machine's memory, or the container's limit if that is less.
fn memory_bytes() -> Option<i64> {
    let first_number = |path: &str| {
        std::fs::read_to_string(path).ok()?.split_whitespace().find_map(|word| word.parse().ok())
    };
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let machine = first_number("/proc/meminfo").map(|kilobytes: i64| kilobytes << 10);
    limits.into_iter().filter_map(first_number).chain(machine).min()
}

impl Config {
    /// One `-c name=value`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        Arc::make_mut(&mut self.0).set(&name.replace('-', "_"), value, Scope::Server)
    }

    pub fn port(&self) -> u16 {
        self.0.port as u16
    }

    /// Between commas.
    pub fn listen_addresses(&self) -> &str {
        &self.0.listen_addresses
    }

    pub fn max_connections(&self) -> usize {
        self.0.max_connections as usize
    }

    pub fn workers(&self) -> usize {
        self.0.worker_threads as usize
    }

    pub fn authentication_timeout(&self) -> Duration {
        Duration::from_micros(self.0.authentication_timeout as u64)
    }

    pub(crate) fn engine_options(&self) -> Options {
        Options {
            workers: self.workers(),
            cache_bytes: self.0.shared_buffers as usize,
            log_buffer_bytes: self.0.wal_buffers as usize,
            max_log_bytes: self.0.max_wal_size as u64,
            checkpoint_interval: Duration::from_micros(self.0.checkpoint_timeout as u64),
            fsync: self.0.fsync,
            ..Options::default()
        }
    }
}
