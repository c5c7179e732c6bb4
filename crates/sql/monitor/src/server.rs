//! What is counted for the whole server. Storage keeps the totals, and a reset sets a baseline.

use unlatch_base::sync::SpinLock;
use unlatch_types::Timestamp;

figures! {
    ServerFigures {
        log_bytes,
        log_commits,
        log_syncs,
        log_sync_microseconds,
        log_buffer_waits,
        timed_checkpoints,
        requested_checkpoints,
        checkpoint_microseconds,
        checkpoint_writes,
        cleaner_writes,
        frames_taken,
        page_reads,
        processor_microseconds,
    }
}

/// What can be reset by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Archiver,
    Cleaner,
    Checkpointer,
    Io,
    Log,
}

impl Part {
    pub const ALL: [Self; 5] =
        [Self::Archiver, Self::Cleaner, Self::Checkpointer, Self::Io, Self::Log];

    /// As `pg_stat_reset_shared` takes it.
    pub fn name(self) -> &'static str {
        ["archiver", "bgwriter", "checkpointer", "io", "wal"][self as usize]
    }
}

pub struct ServerBaselines(SpinLock<[(ServerFigures, Timestamp); Part::ALL.len()]>);

impl Default for ServerBaselines {
    fn default() -> Self {
        Self(SpinLock::new([(ServerFigures::default(), Timestamp::now()); Part::ALL.len()]))
    }
}

impl ServerBaselines {
    /// What has been counted since the part's reset, and the time of that.
    pub fn since_reset(&self, part: Part, totals: ServerFigures) -> (ServerFigures, Timestamp) {
        let (baseline, time) = self.0.lock()[part as usize];
        (totals - baseline, time)
    }

    pub fn reset(&self, part: Part, totals: ServerFigures) {
        self.0.lock()[part as usize] = (totals, Timestamp::now());
    }
}
