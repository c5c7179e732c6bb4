//! The background pass that moves the horizon, and frees the undo that no snapshot needs.

use crate::engine::Shared;
use crate::undo::Position;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::{Error, Result};
use unlatch_wal::Lsn;

const BUSY_ROUND: Duration = Duration::from_millis(10);
const IDLE_ROUND: Duration = Duration::from_millis(100);

/// Freed pages go back to the operating system at a checkpoint; so many are worth one.
const LARGE_DROP_PAGES: usize = 8192;

/// A round's share, so that stopping does not wait for a long backlog.
const PAGES_PER_ROUND: u64 = 1024;

impl Shared {
    pub(crate) fn start_purge(self: &Arc<Self>) -> Result<()> {
        let (shared, mut stale_below) = (Arc::clone(self), 0);
        self.purge_task.start("purge", move || {
            let kept = shared.versions.undo.numbers();
            if kept.is_empty() {
                return IDLE_ROUND;
            }
            shared.advance_horizon(kept.end, std::mem::replace(&mut stale_below, kept.end));
            let limit = shared.horizon.oldest_in_use().number();
            match shared.versions.purge_below(limit.min(kept.start + PAGES_PER_ROUND)) {
                Ok(LARGE_DROP_PAGES..) | Err(Error::DiskFull) => shared.checkpoints.request(),
                Ok(_) if limit > kept.start + PAGES_PER_ROUND => return Duration::ZERO,
                Ok(_) => {}
                Err(error) => {
                    tracing::error!("could not remove old versions: {error}");
                    return Duration::from_secs(60);
                }
            }
            BUSY_ROUND
        })
    }

    /// Publishes the first page, up to `next`, that an open transaction or a lane still uses. A
    /// lane that has been on its page since the last round loses it, or it would hold all back.
    fn advance_horizon(&self, next: u64, stale_below: u64) {
        let (mut first_in_use, mut last_commit) = (next, Lsn(0));
        for lane in self.lanes.iter() {
            let mut lane = lane.lock();
            lane.tail.take_if(|tail| tail.number < stale_below);
            let in_use = lane.open.iter().map(|open| open.id.number());
            first_in_use =
                in_use.chain(lane.tail.map(|tail| tail.number)).fold(first_in_use, u64::min);
            last_commit = last_commit.max(lane.last_commit);
        }
        self.log.wait_visible(last_commit);
        self.horizon.publish(Position::start_of(first_in_use));
    }
}
