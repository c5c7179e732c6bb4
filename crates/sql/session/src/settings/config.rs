//! The settings of the server as a whole.

use super::Values;
use std::sync::Arc;
use std::time::Duration;
use unlatch_engine::Options;

/// The server's settings, each of which is a field. The default sizes itself from the machine or its container.
#[derive(Clone)]
pub struct Config(pub(crate) Arc<Values>);

impl Default for Config {
    fn default() -> Self {
        let worker_threads = std::thread::available_parallelism().map_or(1, usize::from) as i64;
        let shared_buffers = super::memory::usual_cache_bytes();
        Self(Arc::new(Values { worker_threads, shared_buffers, ..Values::default() }))
    }
}

impl std::ops::Deref for Config {
    type Target = Values;

    fn deref(&self) -> &Values {
        &self.0
    }
}

impl Config {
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

    pub(crate) fn most_kept_log_bytes(&self) -> u64 {
        u64::try_from(self.0.max_slot_wal_keep_size).unwrap_or(u64::MAX)
    }

    pub(crate) fn engine_options(&self) -> Options {
        Options {
            workers: self.workers(),
            cache_bytes: self.0.shared_buffers as usize,
            log_buffer_bytes: usize::try_from(self.0.wal_buffers)
                .map_or(16 << 20, |it| it.max(32 << 10)),
            max_log_bytes: self.0.max_wal_size as u64,
            checkpoint_interval: Duration::from_micros(self.0.checkpoint_timeout as u64),
            fsync: self.0.fsync,
            most_kept_log_bytes: self.most_kept_log_bytes(),
            follows: self.0.in_hot_standby,
            ..Options::default()
        }
    }
}
