//! What one worker needs for writing.
//!
//! Every change to a page is made under a lane's lock, which no other worker normally wants. A
//! checkpoint takes all of them, and so cuts between two changes (trap 1). A transaction stays
//! with the lane on which it first wrote, so its undo positions rise.

use crate::row_id::Batches;
use crate::undo::{Position, Tail};
use unlatch_locks::Owner;
use unlatch_pages::Supplies;
use unlatch_wal::{Appender, Lsn};

pub struct Lane {
    pub supplies: Supplies,
    pub tail: Option<Tail>,
    pub appender: Appender,
    pub open: OpenTransactions,
    pub last_commit: Lsn,
    pub row_ids: Batches,
    pub commits: u64,
}

impl Lane {
    pub fn new(appender: Appender) -> Self {
        let (supplies, tail, open, last_commit, row_ids) = Default::default();
        Self { supplies, tail, appender, open, last_commit, row_ids, commits: 0 }
    }
}

/// A transaction that has written, and is neither stamped nor rolled back.
#[derive(Clone, Copy)]
pub struct Open {
    pub id: Position,
    pub owner: Owner,
    pub last_undo: Position,
    pub first_chunk: Option<Lsn>,
    /// Somebody has recorded a lock on it, and may be waiting for its release.
    pub awaited: bool,
}

#[derive(Default)]
pub struct OpenTransactions {
    seats: Vec<Option<Open>>,
    vacant: Vec<usize>,
}

impl OpenTransactions {
    #[inline]
    pub fn add(
        &mut self,
        owner: Owner,
        begin: impl FnOnce(usize) -> Position,
    ) -> (Position, usize) {
        let seat = self.vacant.pop().unwrap_or_else(|| {
            self.seats.push(None);
            self.seats.len() - 1
        });
        let id = begin(seat);
        self.seats[seat] =
            Some(Open { id, owner, last_undo: id, first_chunk: None, awaited: false });
        (id, seat)
    }

    pub fn find(&mut self, seat: usize, id: Position) -> Option<&mut Open> {
        self.seats.get_mut(seat)?.as_mut().filter(|open| open.id == id)
    }

    #[inline]
    pub fn own(&mut self, seat: usize) -> &mut Open {
        self.seats[seat].as_mut().expect("a transaction keeps its seat until it ends")
    }

    #[inline]
    pub fn remove(&mut self, seat: usize) -> Open {
        let open = *self.own(seat);
        self.seats[seat] = None;
        self.vacant.push(seat);
        open
    }

    pub fn iter(&self) -> impl Iterator<Item = &Open> {
        self.seats.iter().flatten()
    }
}
