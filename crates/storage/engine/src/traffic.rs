//! Counts of the work done for the disk.

use crate::Engine;
use std::time::{Duration, Instant};
use unlatch_wal::LogTraffic;

#[derive(Clone, Copy, Debug, Default)]
pub struct CheckpointCounts {
    pub timed: u64,
    pub requested: u64,
    pub time: Duration,
}

impl CheckpointCounts {
    /// Counts one that has just ended.
    pub(crate) fn note(&mut self, was_timed: bool, started: Instant) {
        *(if was_timed { &mut self.timed } else { &mut self.requested }) += 1;
        self.time += unlatch_base::wait::now() - started;
    }
}

/// Since the engine was opened.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub log: LogTraffic,
    pub log_commits: u64,
    pub checkpoints: CheckpointCounts,
    pub frames_taken: u64,
    pub page_reads: u64,
    pub page_writes: u64,
    /// Those of the writes that checkpoints made.
    pub checkpoint_writes: u64,
}

impl Engine {
    /// The number and the size of each of the log's files, spare ones included.
    pub fn log_segments(&self) -> crate::Result<Vec<(u64, u64)>> {
        let numbers = unlatch_base::wait::offload(|| unlatch_wal::list_segments(&*self.0.files))?;
        let bytes = self.0.log.segment_bytes();
        Ok(numbers.into_iter().map(|number| (number, bytes)).collect())
    }

    pub fn traffic(&self) -> Traffic {
        let pool = self.0.versions.pool.traffic();
        let checkpoints = *self.0.checkpoints.counts.lock();
        Traffic {
            log: self.0.log.traffic(),
            log_commits: self.0.lanes.iter().map(|lane| lane.lock().commits).sum(),
            checkpoints,
            frames_taken: pool.from_free_list + pool.from_own_sweep,
            page_reads: pool.reads,
            page_writes: pool.writes,
            checkpoint_writes: pool.checkpoint_writes,
        }
    }
}
