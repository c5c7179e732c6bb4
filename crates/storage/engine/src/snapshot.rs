//! Snapshots: two numbers, read from shared memory that readers never write.
//!
//! Commit order is log order, so a snapshot is a log position. It also copies the *horizon*: all
//! undo below that belongs to transactions which it sees or which rolled back, so it accepts
//! nearly every version at a glance.
//!
//! Invariants:
//! 1. A horizon is published only once the commits below it are visible.
//! 2. A connection announces a horizon, fences, and only then loads the one that it uses. Purge
//!    loads the horizon, fences, reads the announcements, and frees what is below them all. So no
//!    snapshot ever follows a position into freed undo, not even an aborted transaction's (trap 5).

use crate::serializable;
use crate::undo::{Position, Version};
use unlatch_base::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use unlatch_base::sync::{AtomicU64, CachePadded, Member, Registry, fence};
use unlatch_wal::Lsn;

const NONE: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    pub(crate) horizon: Position,
    pub(crate) commits_up_to: Lsn,
    /// The last of its own transaction's changes that it sees.
    pub(crate) own_up_to: Position,
}

/// A snapshot that other connections may use for as long as this lives.
pub struct SharedSnapshot {
    pub(crate) snapshot: Snapshot,
    /// The serializable transaction that it comes from.
    pub(crate) source: Option<serializable::Id>,
    _hold: Member<AtomicU64>,
}

/// How recent a snapshot is, or must be. Unlike the snapshot, it may be kept for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vintage {
    commits_up_to: Lsn,
    own_up_to: Position,
}

impl Vintage {
    pub fn of_commit(commit: Lsn) -> Self {
        Self { commits_up_to: commit, ..Self::default() }
    }

    /// The earliest that includes both.
    pub fn joined(self, other: Self) -> Self {
        Self {
            commits_up_to: self.commits_up_to.max(other.commits_up_to),
            own_up_to: self.own_up_to.max(other.own_up_to),
        }
    }

    pub fn includes(self, other: Self) -> bool {
        self.joined(other) == self
    }
}

impl Snapshot {
    pub fn vintage(self) -> Vintage {
        Vintage { commits_up_to: self.commits_up_to, own_up_to: self.own_up_to }
    }

    /// One that also sees the commits up to a position, all of which are stamped.
    pub fn including(self, commit: Lsn) -> Self {
        Self { commits_up_to: self.commits_up_to.max(commit), ..self }
    }

    /// A deletion's tag is above every horizon.
    #[inline(always)]
    pub(crate) fn accepts_at_once(&self, tag: u64) -> bool {
        tag < Version::new(self.horizon, false).0
    }
}

pub struct Horizon {
    published: CachePadded<AtomicU64>,
    announcements: Registry<AtomicU64>,
}

/// One connection's hold on undo.
pub struct Announcement {
    cell: Member<AtomicU64>,
    active: bool,
}

impl Horizon {
    pub fn new(start: Position) -> Self {
        Self {
            published: CachePadded::new(AtomicU64::new(start.0)),
            announcements: Registry::default(),
        }
    }

    pub fn join(&self) -> Announcement {
        Announcement { cell: self.announcements.join(AtomicU64::new(NONE)), active: false }
    }

    /// The horizon, which stays safe to use until `announcement` is withdrawn.
    #[inline]
    pub fn pin(&self, announcement: &mut Announcement) -> Position {
        if !announcement.active {
            announcement.active = true;
            // Release: as in `withdraw`, for a purge that misses the withdrawal.
            announcement.cell.store(self.published.load(Relaxed), Release);
            fence(SeqCst);
        }
        // Acquire pairs with `publish`: `visible`, read next, has passed these commits (1).
        Position(self.published.load(Acquire))
    }

    /// The snapshot must be announced still. Purge reads the announcements under the lock that
    /// joining takes, so it finds the old one or the new (2).
    pub fn share(&self, snapshot: Snapshot, source: Option<serializable::Id>) -> SharedSnapshot {
        let hold = self.announcements.join(AtomicU64::new(snapshot.horizon.0));
        SharedSnapshot { snapshot, source, _hold: hold }
    }

    pub fn latest(&self) -> Position {
        Position(self.published.load(Relaxed))
    }

    pub fn publish(&self, horizon: Position) {
        if horizon.0 > self.published.load(Relaxed) {
            self.published.store(horizon.0, Release);
        }
    }

    /// No snapshot, present or future, needs the undo below this.
    pub fn oldest_in_use(&self) -> Position {
        let mut oldest = self.published.load(Relaxed);
        fence(SeqCst);
        // Acquire pairs with `withdraw`.
        self.announcements.for_each(|announced| oldest = oldest.min(announced.load(Acquire)));
        Position(oldest)
    }

    /// Like [`oldest_in_use`](Self::oldest_in_use), but for the snapshots below `since`.
    pub fn oldest_since(&self, since: Position) -> Position {
        let mut oldest = self.published.load(Relaxed);
        // Relaxed: a snapshot that is missed only has to read the side tree.
        self.announcements.for_each(|announced| match announced.load(Relaxed) {
            announced if announced >= since.0 => oldest = oldest.min(announced),
            _ => {}
        });
        Position(oldest)
    }
}

impl Announcement {
    #[inline]
    pub fn withdraw(&mut self) {
        if std::mem::take(&mut self.active) {
            // Release: the reads of undo are over before purge frees it.
            self.cell.store(NONE, Release);
        }
    }
}
