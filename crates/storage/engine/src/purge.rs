//! The background pass that moves the horizon, and frees the undo that no snapshot needs.

use crate::engine::Shared;
use crate::undo::Position;
use std::collections::VecDeque;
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

/// A snapshot that has lasted so many rounds no longer keeps deleted entries in their trees.
const ROUNDS_UNTIL_OLD: usize = 10;

#[derive(Default)]
struct Clearing {
    /// Those of the last rounds, the oldest first.
    horizons: VecDeque<Position>,
    next_page: u64,
}

impl Shared {
    pub(crate) fn start_purge(self: &Arc<Self>) -> Result<()> {
        let (shared, mut stale_below) = (Arc::clone(self), 0);
        let mut clearing = Clearing::default();
        self.purge_task.start("purge", move || {
            let kept = shared.versions.undo.numbers();
            if kept.is_empty() {
                return IDLE_ROUND;
            }
            shared.advance_horizon(kept.end, std::mem::replace(&mut stale_below, kept.end));
            let limit = shared.horizon.oldest_in_use().number();
            let purged = shared.versions.purge_below(limit.min(kept.start + PAGES_PER_ROUND));
            match purged
                .and_then(|freed| shared.clear_the_way(limit, &mut clearing).map(|()| freed))
            {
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

    /// Moves aside the deletions that only old snapshots need. They need undo from page `needed` on.
    fn clear_the_way(&self, needed: u64, progress: &mut Clearing) -> Result<()> {
        progress.horizons.push_back(self.horizon.latest());
        if progress.horizons.len() > ROUNDS_UNTIL_OLD {
            progress.horizons.pop_front();
        }
        let old = progress.horizons[0];
        if needed < old.number() {
            // A snapshot may announce a horizon that purge has passed, and then uses a later one.
            let first = needed.max(progress.next_page).max(self.versions.undo.numbers().start);
            let pages = first..self.horizon.oldest_since(old).number();
            for page in pages.take(PAGES_PER_ROUND as usize) {
                self.versions.move_aside(page)?;
                progress.next_page = page + 1;
            }
        }
        Ok(())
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
