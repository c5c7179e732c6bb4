//! Adding rows to a table.
//!
//! Rows that a transaction adds one after another, with no snapshot or savepoint in between, can
//! only be seen or taken back together. So they share an undo record, and a load writes little undo.

use crate::engine::Shared;
use crate::lane::Lane;
use crate::redo::Operation;
use crate::session::Writing;
use crate::undo::{Kind, Position, SHARING_ROWS};
use crate::write::{Condition, check_size};
use crate::{RowId, Session, TreeId, Version};
use unlatch_base::{Error, Result};
use unlatch_pages::{Attempt, Purpose};

/// The last row that was added, while no snapshot or savepoint names its place in the undo.
#[derive(Clone, Copy)]
pub struct Streak {
    tree: TreeId,
    undo: Position,
    /// The first id of those that share this record, if it can be shared.
    first: Option<RowId>,
}

impl Streak {
    #[inline]
    fn covers(&self, row: RowId) -> bool {
        self.first.is_some_and(|first| (first.0..first.0 + SHARING_ROWS).contains(&row.0))
    }
}

impl Shared {
    /// Gives the lane's next row id to an attempt, and as a rule the same again to its retries.
    #[inline]
    fn row_id(&self, lane: &mut Lane, tree: TreeId, taken: &mut Option<RowId>) -> Result<RowId> {
        self.versions.tree(tree)?;
        let counter = self.versions.forest.next_row_id(tree);
        let row = *taken.insert(match *taken {
            None => lane.row_ids.take(tree, counter),
            Some(row) => lane.row_ids.retake(tree, counter, row),
        });
        if row.0 < RowId::LIMIT { Ok(row) } else { Err(Error::DiskFull) }
    }
}

impl Session {
    pub fn append(&mut self, tree: TreeId, value: &[u8]) -> Result<RowId> {
        let latest = self.writing.map(|writing| (tree, writing.last_undo));
        let streak = self.streak.take().filter(|it| Some((it.tree, it.undo)) == latest);
        // A shared record takes longer to roll back, so a row on its own does not start one.
        let kind = if streak.is_some() { Kind::Rows } else { Kind::Put };
        let (row, streak) = self.add_row(tree, value, |shared, lane, writing, row| {
            let key = &row.to_key();
            if let Some(streak) = streak.filter(|streak| streak.covers(row)) {
                shared.put_as(lane, tree, key, value, Version::new(streak.undo, false))?;
                return Ok(streak);
            }
            let undo =
                shared.write_entry(lane, writing, tree, key, (kind, value), Condition::None)?;
            let first = (kind == Kind::Rows).then_some(row);
            Ok(Streak { tree, undo: undo.expect("there was no condition"), first })
        })?;
        self.streak.set(Some(streak));
        self.note(Some(streak.undo), Operation::Put(tree, &row.to_key(), value));
        self.follow_readers_of(tree, row)
    }

    /// Like [`load`](Self::load), under a new row id.
    pub fn load_row(&mut self, tree: TreeId, value: &[u8]) -> Result<RowId> {
        let (row, ()) = self.add_row(tree, value, |shared, lane, _, row| {
            shared.put_as(lane, tree, &row.to_key(), value, Version::FROZEN)
        })?;
        self.note(None, Operation::Load(tree, &row.to_key(), value));
        self.follow_readers_of(tree, row)
    }

    #[inline(always)]
    fn add_row<T>(
        &mut self,
        tree: TreeId,
        value: &[u8],
        write: impl Fn(&Shared, &mut Lane, Writing, RowId) -> Attempt<T>,
    ) -> Result<(RowId, T)> {
        check_size(&RowId(0).to_key(), value)?;
        self.prepare_row_ids(tree)?;
        let (writing, shared, mut taken) = (self.begin_writing()?, self.shared(), None);
        let added = shared.in_lane(writing.lane, Purpose::NewWork, |lane| {
            let row = shared.row_id(lane, tree, &mut taken)?;
            Ok((row, write(shared, lane, writing, row)?))
        })?;
        self.last_appended = Some(tree);
        Ok(added)
    }

    #[inline(always)]
    fn follow_readers_of(&mut self, tree: TreeId, row: RowId) -> Result<RowId> {
        if self.serial.is_some() {
            self.follow_readers(tree, &row.to_key())?;
        }
        Ok(row)
    }
}
