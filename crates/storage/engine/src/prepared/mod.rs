//! Two-phase commit. The log and recovery know nothing of it.
//!
//! A prepared transaction stays open, in a session of its own, and a second transaction commits an
//! *image* of it. Recovery undoes the first like any other, and it is then made again from the image.
//!
//! Invariants:
//! 1. An image exists exactly while its transaction is prepared: the commit itself removes it.
//! 2. A rollback begins only when the image's removal is durable. Otherwise a restart would make
//!    its changes again, over those of the transactions that it let go on.
//! 3. After a start, nothing creates a tree or changes an entry until all have been made again.

mod capture;
mod image;

use crate::redo::Operation;
use crate::undo::Kind;
use crate::{Cursor, Durability, Engine, LockMode, Newest, RowLock, Session, TreeId, WaitLimits};
use image::{Head, Lock, Section, Stream, malformed};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::Result;
use unlatch_locks::{Owner, Resource};
use unlatch_pages::Purpose;

/// Dropping it undoes it only until the next start.
pub struct PreparedTransaction {
    session: Session,
    /// Its locks besides those on tables and rows.
    resources: Vec<(Resource, LockMode)>,
    /// See [`Section::Changes`].
    unlogged: Option<TreeId>,
}

impl Session {
    /// Ends this connection's part in its transaction, which goes on under the unused id `owner`.
    /// `note` comes back after a restart. The transaction gets these `resources` too, which the
    /// connection must release afterwards. It returns once that is durable, or rolled back.
    pub fn prepare(
        &mut self,
        owner: Owner,
        resources: Vec<(Resource, LockMode)>,
        note: &[u8],
    ) -> Result<PreparedTransaction> {
        if let Err(error) = self.take_turn().map(drop) {
            self.rollback();
            return Err(error);
        }
        resources.iter().for_each(|&(it, mode)| self.shared().locks.record(it, owner, mode));
        let mut prepared =
            PreparedTransaction { session: self.detach(owner), resources, unlogged: None };
        prepared.write_image(self, note).inspect_err(|_| self.rollback())?;
        self.commit(Durability::Synchronous, || {})?;
        self.await_floor();
        prepared.session.depend_on(self.floor);
        prepared.session.release_snapshots();
        Ok(prepared)
    }

    /// Waits for a lock that a transaction had when it was prepared. Only the readers of a replica
    /// that has just been promoted can be in its way.
    fn lock_after_readers(&mut self, (resource, mode): (Resource, LockMode)) -> Result<()> {
        if !self.engine.was_just_promoted() {
            return Err(malformed());
        }
        let limits = WaitLimits { lock_timeout: None, deadlock_timeout: Duration::from_secs(3600) };
        match resource {
            Resource::Table(table) => self.lock_table(table, mode, limits),
            _ => self.lock_resource(resource, mode, limits),
        }
    }

    /// Moves the open transaction to a new session.
    fn detach(&mut self, owner: Owner) -> Session {
        let mut heir = self.engine.session(owner, Arc::default());
        self.leave_all_row_queues();
        self.release_snapshots();
        self.locker.hand_over(&mut heir.locker);
        (heir.writing, heir.serial) = (self.writing.take(), self.serial.take());
        std::mem::swap(&mut heir.redo, &mut self.redo);
        std::mem::swap(&mut heir.row_locker, &mut self.row_locker);
        heir.claim_node();
        if let Some(writing) = heir.writing {
            let mut lane = self.shared().lanes[writing.lane].lock();
            let open = lane.open.own(writing.seat);
            open.owner = owner;
            if open.awaited {
                let transaction = Resource::Transaction(open.id.0);
                self.shared().locks.hand_over(transaction, self.id, owner, LockMode::Exclusive);
            }
        }
        heir
    }

    fn remove_image(&mut self, owner: Owner, unlogged: Option<TreeId>) -> Result<()> {
        // Until it ends, nothing can be purged to empty a full disk.
        let purpose = std::mem::replace(&mut self.purpose, Purpose::Finishing);
        let mut streams = Section::ALL.into_iter().map(|it| Stream::new(TreeId::ROOT, it, owner));
        let removed = streams.try_for_each(|stream| stream.remove(self));
        self.purpose = purpose;
        removed?;
        unlogged.map_or(Ok(()), |tree| self.change_forest(Kind::DropTree, |_, _| tree).map(drop))
    }
}

impl Engine {
    /// The transactions that were prepared when the last run ended, with their notes. Call it once,
    /// before any other session writes (3).
    pub fn resume_prepared(&self) -> Result<Vec<(PreparedTransaction, Vec<u8>)>> {
        let owners = image::owners(&mut self.session(0, Arc::default()))?;
        let heads = owners.into_iter().map(|owner| PreparedTransaction::read_head(self, owner));
        let mut all = heads.collect::<Result<Vec<_>>>()?;
        // The first row lock creates a tree, and a change would clear a row's flag.
        for section in [Section::Trees, Section::Changes, Section::RowLocks] {
            all.iter_mut().try_for_each(|(prepared, ..)| prepared.replay(section))?;
        }
        let finish = |(mut prepared, head, note): (PreparedTransaction, Head, _)| {
            if head.is_serializable != 0 {
                prepared.session.resume_serializable();
            }
            prepared.session.release_snapshots();
            (prepared, note)
        };
        Ok(all.into_iter().map(finish).collect())
    }
}

impl PreparedTransaction {
    pub fn owner(&self) -> Owner {
        self.session.id
    }

    /// For one that was resumed, whose image does not have [notes](Session::note_for_replicas).
    pub fn note_for_replicas(&mut self, note: &[u8]) -> Result<()> {
        self.session.note_for_replicas(note)
    }

    /// Returns once the commit is durable. On failure it is still prepared.
    pub fn commit(&mut self, publish: impl FnOnce()) -> Result<()> {
        let (savepoint, session) = (self.session.savepoint(), &mut self.session);
        session
            .remove_image(session.id, self.unlogged)
            .and_then(|()| session.commit_or_stay_open(Durability::Synchronous, publish))
            .inspect_err(|_| session.rollback_to(&savepoint))?;
        session.await_floor();
        Ok(())
    }

    /// `other` has no changes, and commits. On failure this is still prepared.
    pub fn rollback(&mut self, other: &mut Session) -> Result<()> {
        other.remove_image(self.owner(), self.unlogged).inspect_err(|_| other.rollback())?;
        other.commit(Durability::Synchronous, || {})?;
        other.await_floor();
        self.session.rollback();
        Ok(())
    }

    fn write_image(&mut self, writer: &mut Session, note: &[u8]) -> Result<()> {
        self.unlogged = self.session.capture(writer)?;
        let tables = self.session.locked_tables().iter();
        let tables = tables.map(|&(table, mode)| (Resource::Table(table), mode));
        let locks: Vec<_> =
            tables.chain(self.resources.iter().copied()).filter_map(Lock::new).collect();
        let head = Head {
            unlogged: self.unlogged.map_or(0, TreeId::to_bits),
            locks: locks.len() as u32,
            is_serializable: self.session.serial.is_some().into(),
        };
        let bytes = [bytemuck::bytes_of(&head), bytemuck::cast_slice(&locks), note].concat();
        Stream::new(TreeId::ROOT, Section::Head, self.owner()).finish(writer, &bytes)
    }

    /// One that holds its locks again, but for those on rows.
    fn read_head(engine: &Engine, owner: Owner) -> Result<(Self, Head, Vec<u8>)> {
        let mut session = engine.session(owner, Arc::default());
        session.purpose = Purpose::Finishing;
        let bytes = Stream::new(TreeId::ROOT, Section::Head, owner).read(&mut session)?;
        let (head, rest) = bytes.split_at_checked(size_of::<Head>()).ok_or_else(malformed)?;
        let head: Head = bytemuck::pod_read_unaligned(head);
        let (locks, note) =
            rest.split_at_checked(head.locks as usize * size_of::<Lock>()).ok_or_else(malformed)?;
        let unlogged = (head.unlogged != 0).then(|| TreeId::from_bits(head.unlogged));
        let mut prepared = Self { session, resources: Vec::new(), unlogged };
        for lock in locks.chunks(size_of::<Lock>()) {
            let is_locked = match Lock::read(lock)? {
                (Resource::Table(table), mode) => prepared.session.try_lock_table(table, mode),
                (resource, mode) => {
                    prepared.resources.push((resource, mode));
                    prepared.session.try_lock_resource(resource, mode)
                }
            };
            if !is_locked {
                prepared.session.lock_after_readers(Lock::read(lock)?)?;
            }
        }
        Ok((prepared, head, note.to_vec()))
    }

    fn replay(&mut self, section: Section) -> Result<()> {
        let unlogged = self.unlogged.filter(|_| matches!(section, Section::Changes));
        for tree in unlogged.into_iter().chain([TreeId::ROOT]) {
            let stream = Stream::new(tree, section, self.owner());
            stream.replay(&mut self.session, |session, operation| match (section, operation) {
                (Section::Trees, Operation::CreateTree(tree)) => {
                    session.create_tree_as(tree)?.then_some(()).ok_or_else(malformed)
                }
                (Section::Changes, Operation::Put(tree, key, value)) => {
                    session.put(tree, key, value)
                }
                (Section::Changes, Operation::Delete(tree, key)) => session.remove(tree, key),
                (Section::Changes, Operation::DropTree(tree)) => session.drop_tree(tree),
                (Section::RowLocks, Operation::Put(tree, row, &[mode])) => {
                    lock_again(session, tree, row, mode)
                }
                _ => Err(malformed()),
            })?;
        }
        Ok(())
    }
}

fn lock_again(session: &mut Session, tree: TreeId, row: &[u8], mode: u8) -> Result<()> {
    let mode = RowLock::ALL.get(usize::from(mode));
    let (row, &mode) = row.try_into().ok().zip(mode).ok_or_else(malformed)?;
    let snapshot = session.snapshot();
    match session.lock_row(tree, row, mode, &snapshot, &mut Cursor::default())? {
        Newest::Blocked(_) => Err(malformed()),
        _ => Ok(()),
    }
}

impl Drop for PreparedTransaction {
    fn drop(&mut self) {
        self.session.rollback();
        for &(resource, mode) in &self.resources {
            self.session.shared().locks.release(resource, self.session.id, mode);
        }
    }
}
