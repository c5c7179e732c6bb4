//! Writes the image of an open transaction, from its undo and from the trees as it has left them.

use super::image::{Section, Stream};
use crate::redo::Operation;
use crate::undo::{Kind, Position, SHARING_ROWS};
use crate::{Cursor, Direction, RowId, Session, TreeId, TreeKind, row_lock};
use rustc_hash::FxHashSet;
use unlatch_base::{Result, wait};
use unlatch_locks::Owner;

const RECORDS_PER_TURN: u64 = 2048;

/// The streams of changes.
struct Changes<'a> {
    writer: &'a mut Session,
    owner: Owner,
    logged: Stream,
    unlogged: Option<(TreeId, Stream)>,
}

impl Changes<'_> {
    fn push(&mut self, operation: Operation) -> Result<()> {
        if operation.is_logged() {
            return self.logged.push(self.writer, operation);
        }
        let (_, stream) = match &mut self.unlogged {
            Some(unlogged) => unlogged,
            None => {
                let tree = self.writer.create_tree_of(TreeKind::Unlogged)?;
                self.unlogged.insert((tree, Stream::new(tree, Section::Changes, self.owner)))
            }
        };
        stream.push(self.writer, operation)
    }

    /// Nobody else has written to the tree, and its loaded entries have no undo.
    fn push_whole(&mut self, tree: TreeId) -> Result<()> {
        let mut cursor = Cursor::default();
        cursor.seek(tree, &[], None, Direction::Forward);
        while !cursor.is_finished() {
            self.writer.fetch_unjudged(&mut cursor, usize::MAX)?;
            for entry in cursor.entries().filter(|entry| !entry.version.is_deleted()) {
                self.push(Operation::Put(tree, entry.key, entry.value))?;
            }
            wait::yield_now();
        }
        Ok(())
    }
}

impl Session {
    /// Writes all but the head, in the transaction of `writer`. Returns the unlogged stream's tree.
    pub(super) fn capture(&mut self, writer: &mut Session) -> Result<Option<TreeId>> {
        let [mut trees, logged, mut row_locks] =
            [Section::Trees, Section::Changes, Section::RowLocks]
                .map(|section| Stream::new(TreeId::ROOT, section, self.id));
        let mut changes = Changes { writer, owner: self.id, logged, unlogged: None };
        let (mut created, mut dropped) = (FxHashSet::default(), FxHashSet::default());
        self.for_each_record(|_, _, kind, tree, _| {
            if tree.kind() != TreeKind::Temporary {
                created.extend((kind == Kind::NewTree).then_some(tree));
                dropped.extend((kind == Kind::DropTree).then_some(tree));
            }
            Ok(())
        })?;
        for &tree in created.difference(&dropped) {
            trees.push(changes.writer, Operation::CreateTree(tree))?;
            changes.push_whole(tree)?;
        }
        let (snapshot, mut cursor) = (self.snapshot(), Cursor::default());
        let is_kept = |tree: TreeId| !(created.contains(&tree) || dropped.contains(&tree));
        self.for_each_record(|own, position, kind, tree, key| {
            if own.shared().lock_tree.get() == Some(&tree) {
                let (tree, row, mode) = row_lock::read_key(key);
                if is_kept(tree) && tree.kind() != TreeKind::Temporary {
                    row_locks.push(changes.writer, Operation::Put(tree, row, &[mode]))?;
                }
            } else if matches!(kind, Kind::Put | Kind::Delete)
                && is_kept(tree)
                && tree.kind() != TreeKind::Temporary
                // Only the last change of an entry counts.
                && own.examine(tree, key, &snapshot, &mut cursor)?.0.position() == position
            {
                changes.push(match kind {
                    Kind::Put => Operation::Put(tree, key, cursor.entry(0).value),
                    _ => Operation::Delete(tree, key),
                })?;
            }
            Ok(())
        })?;
        dropped.difference(&created).try_for_each(|&it| changes.push(Operation::DropTree(it)))?;
        let Changes { writer, logged, unlogged, .. } = changes;
        let (unlogged, stream) = unlogged.unzip();
        let mut streams = [trees, logged, row_locks].into_iter().chain(stream);
        streams.try_for_each(|stream| stream.finish(writer, &[])).map(|()| unlogged)
    }

    /// From the latest change to the first.
    fn for_each_record(
        &mut self,
        mut visit: impl FnMut(&mut Self, Position, Kind, TreeId, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let Some(writing) = self.writing else { return Ok(()) };
        let (mut position, mut count) = (writing.last_undo, 0u64);
        while position > writing.id {
            let versions = &self.shared().versions;
            let (kind, tree, key, previous) = versions.pool.retry(|_| {
                let (read, record) = versions.undo.read(&versions.pool, position)?;
                read.read(false, || (record.kind(), record.tree(), record.key(), record.previous()))
            })?;
            if kind == Kind::Rows {
                for row in (RowId::from_key(&key).0..).take(SHARING_ROWS as usize).map(RowId) {
                    visit(self, position, Kind::Put, tree, &row.to_key())?;
                }
                count += SHARING_ROWS;
            } else {
                visit(self, position, kind, tree, &key)?;
                count += 1;
            }
            position = previous;
            if count >= RECORDS_PER_TURN {
                count = 0;
                wait::yield_now();
            }
        }
        Ok(())
    }
}
