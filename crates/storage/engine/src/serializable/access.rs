//! Finds the edges that a serializable transaction's reads and writes make.
//!
//! A reader marks, and then reads. A writer writes, and then looks for marks. So either the writer
//! finds the mark, or the reader passes over the version. What the reader must then know of a
//! writer that has committed is in that writer's first undo record, which its snapshot keeps.

use super::marks::{Point, Reader, Span};
use super::{Serial, Tracker};
use crate::undo::Position;
use crate::{Cursor, Direction, Session, Snapshot, TreeId, TreeKind};
use unlatch_base::Result;
use unlatch_wal::Lsn;

const ROW_ID_BYTES: usize = 6;

/// The root is a directory, and a temporary tree is one connection's or holds locks.
fn is_tracked(tree: TreeId) -> bool {
    tree != TreeId::ROOT && tree.kind() != TreeKind::Temporary
}

impl Serial {
    /// Notes the author of a version that the snapshot does not see.
    pub fn pass_over(&mut self, author: Position) {
        if self.unseen.last() != Some(&author) {
            self.unseen.push(author);
        }
    }

    /// Takes in a reader of what this transaction has written.
    fn follow(&mut self, reader: Reader, tracker: &Tracker) {
        match reader {
            Reader::Open(id) if id != self.id => tracker.graph.lock().link(id, self.id),
            Reader::Committed(bound) if bound > self.known_bound => {
                self.known_bound = bound;
                tracker.graph.lock().link_committed_reader(bound, self.id);
            }
            _ => {}
        }
    }
}

impl Session {
    fn tracking(&mut self, tree: TreeId) -> Option<(&mut Serial, &Tracker)> {
        Some((self.serial.as_deref_mut().filter(|_| is_tracked(tree))?, self.engine.0.tracker()))
    }

    /// Precedes the read of one key, or of the entries that add only a row id to it.
    #[inline(never)]
    pub(crate) fn mark_key(&mut self, tree: TreeId, key: &[u8]) -> Result<()> {
        let Some((serial, tracker)) = self.tracking(tree) else { return Ok(()) };
        tracker.marks.add_point(&mut serial.footprint, Point::new(tree, key));
        serial.check()
    }

    #[inline(never)]
    pub(crate) fn read_key_marking(
        &mut self,
        tree: TreeId,
        key: &[u8],
        value_limit: usize,
        snapshot: &Snapshot,
        cursor: &mut Cursor,
    ) -> Result<()> {
        self.mark_key(tree, key)?;
        self.read_key(tree, key, value_limit, snapshot, cursor)?;
        self.precede_unseen(tree)
    }

    /// A step of a cursor, which leaves no more marked than it has read.
    #[inline(never)]
    pub(crate) fn read_on_marking(
        &mut self,
        cursor: &mut Cursor,
        snapshot: &Snapshot,
        limit: usize,
    ) -> Result<()> {
        let (tree, (from, below)) = (cursor.tree, cursor.scan.remainder());
        let ahead = Span::new(from, below);
        if let Some((serial, tracker)) = self.tracking(tree) {
            tracker.marks.look_ahead(&mut serial.footprint, tree, ahead);
        }
        self.read_on(cursor, snapshot, limit)?;
        let read = match (cursor.scan.direction(), cursor.scan.remainder()) {
            _ if cursor.is_finished() => ahead,
            (Direction::Forward, (from, _)) => ahead.ending_at(from),
            (Direction::Backward, (_, below)) => below.map_or(ahead, |it| ahead.starting_at(it)),
        };
        if let Some((serial, tracker)) = self.tracking(tree) {
            tracker.marks.add_span(&mut serial.footprint, tree, read);
        }
        self.precede_unseen(tree)
    }

    /// Follows a read, which may have passed over others' versions.
    fn precede_unseen(&mut self, tree: TreeId) -> Result<()> {
        let Some(serial) = &mut self.serial else { return Ok(()) };
        let (id, mut unseen) = (serial.id, std::mem::take(&mut serial.unseen));
        if !is_tracked(tree) {
            return Ok(());
        }
        unseen.sort_unstable();
        unseen.dedup();
        let graph = &self.shared().tracker().graph;
        for transaction in unseen {
            // The graph comes first: a commit is stamped by the time that the graph knows of it.
            let mut locked = graph.lock();
            if let Some(writer) = locked.open_writer(transaction) {
                locked.link(id, writer);
                continue;
            }
            drop(locked);
            if let Some((commit, overwritten_at)) = self.serializable_commit(transaction)? {
                graph.lock().link_committed_writer(id, commit, overwritten_at);
            }
        }
        self.serial.as_ref().map_or(Ok(()), |serial| serial.check())
    }

    fn serializable_commit(&self, transaction: Position) -> Result<Option<(Lsn, Lsn)>> {
        let versions = &self.shared().versions;
        versions.pool.retry(|_| {
            let (read, begin) = versions.undo.read(&versions.pool, transaction)?;
            read.read(false, || begin.commit().zip(begin.overwritten_at()))
        })
    }

    /// Follows a write, or one that a duplicate has prevented.
    #[inline(never)]
    pub(crate) fn follow_readers(&mut self, tree: TreeId, key: &[u8]) -> Result<()> {
        self.announce_writing(tree);
        let Some((serial, tracker)) = self.tracking(tree) else { return Ok(()) };
        let (marks, point) = (&tracker.marks, Point::new(tree, key));
        marks.visit_spans(tree, key, serial.known_bound, |it| serial.follow(it, tracker));
        if key.len() > ROW_ID_BYTES {
            let values = Point::new(tree, &key[..key.len() - ROW_ID_BYTES]);
            marks.visit_point(values, |it| serial.follow(it, tracker));
        }
        marks.visit_point(point, |reader| {
            serial.follow(reader, tracker);
            if let (Reader::Open(id), ROW_ID_BYTES) = (reader, key.len()) {
                serial.footprint.overwrite(point, id);
            }
        });
        serial.check()
    }

    fn announce_writing(&mut self, tree: TreeId) {
        if let Some(writing) = self.writing
            && let Some((serial, tracker)) = self.tracking(tree)
            && !std::mem::replace(&mut serial.has_written, true)
        {
            tracker.graph.lock().begin_writing(serial.id, writing.id);
        }
    }

    /// For a deletion that lets a constraint pass, though the snapshot may not see it.
    #[inline(never)]
    pub(crate) fn follow_deletion(&mut self, tree: TreeId, commit: Lsn) {
        if let Some((serial, tracker)) = self.tracking(tree) {
            serial.follow(Reader::Committed(commit), tracker);
        }
    }

    /// Likewise for those in the side tree, where a check of the newest versions does not look.
    #[inline]
    pub fn follow_moved_deletions(
        &mut self,
        tree: TreeId,
        prefix: &[u8],
        snapshot: &Snapshot,
    ) -> Result<()> {
        if self.serial.is_some()
            && self.shared().versions.has_moved(tree, prefix, snapshot.horizon)?
        {
            self.follow_deletion(tree, self.shared().log.inserted());
        }
        Ok(())
    }

    /// For a tree that is dropped. Whoever read it may have no mark left that names it.
    pub(crate) fn follow_all_readers(&mut self, tree: TreeId) -> Result<()> {
        self.announce_writing(tree);
        let Some((serial, tracker)) = self.tracking(tree) else { return Ok(()) };
        tracker.graph.lock().link_all_to(serial.id);
        serial.check()
    }

    /// Has the serializable transactions that have committed count as readers of a whole tree. It
    /// is for one whose rows they may have found by another tree, which writers no longer keep up.
    pub fn inherit_readers(&mut self, tree: TreeId) {
        if let Some(tracker) = self.shared().tracker.get().filter(|_| is_tracked(tree)) {
            let bound = tracker.graph.lock().last_bound;
            tracker.marks.cover(tree, bound);
        }
    }
}
