//! Serializable snapshot isolation: a kept snapshot, and a failure wherever a cycle could form.
//!
//! This module begins and ends such transactions. `access` finds the edges between them, `marks`
//! remembers their reads, and `graph` decides who must fail. The other levels pay one branch.
//!
//! Lock order: a bucket or a shelf of marks, or a lane and a latch; then the graph; then the lock
//! table.

mod access;
mod graph;
mod marks;

use crate::undo::Position;
use crate::{LockMode, Session, SharedSnapshot, Snapshot, WaitLimits};
pub use graph::Id;
use graph::{Graph, NEVER};
use marks::{Footprint, Marks};
use std::sync::Arc;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicBool, CachePadded, SpinGuard, SpinLock};
use unlatch_base::{Error, Result};
use unlatch_locks::{Owner, Resource};
use unlatch_wal::Lsn;

/// What all serializable transactions share. The first makes it.
#[derive(Default)]
pub struct Tracker {
    graph: CachePadded<SpinLock<Graph>>,
    marks: Marks,
}

/// What one of them keeps for itself.
pub struct Serial {
    pub id: Id,
    is_doomed: Arc<AtomicBool>,
    footprint: Footprint,
    has_written: bool,
    /// No bound up to this would tell the graph anything new.
    known_bound: Lsn,
    /// The authors of the versions that the latest read passed over.
    unseen: Vec<Position>,
}

impl Serial {
    fn join(graph: &mut Graph, owner: Owner, snapshot: Lsn, is_read_only: bool) -> Box<Self> {
        let id = graph.join(owner, snapshot, is_read_only);
        Box::new(Self {
            id,
            is_doomed: Arc::clone(&graph.node(id).is_doomed),
            footprint: Footprint::new(id),
            has_written: false,
            known_bound: snapshot,
            unseen: Vec::new(),
        })
    }

    /// For a rollback to a savepoint. Its reads and its edges stay.
    pub fn roll_back_some(&mut self) {
        self.footprint.forget_overwrites();
    }

    fn check(&self) -> Result<()> {
        if self.is_doomed.load(SeqCst) { Err(Error::NotSerializable) } else { Ok(()) }
    }
}

/// Keeps the graph as the last check found it, until the commit has its stamp (trap 15).
pub struct Turn<'a>(SpinGuard<'a, Graph>, Id);

impl Turn<'_> {
    /// Returns the first commit of those whose changes it did not see.
    pub fn commit(mut self, commit: Lsn) -> Lsn {
        self.0.commit(self.1, Some(commit))
    }
}

impl Session {
    /// The first snapshot of a serializable transaction, which it must keep. From here on any read,
    /// write or commit may fail with [`Error::NotSerializable`].
    pub fn begin_serializable(&mut self, is_read_only: bool) -> Snapshot {
        let mut snapshot = self.snapshot();
        let shared = &*self.engine.0;
        let mut graph = shared.tracker().graph.lock();
        // Under the lock, so that nobody is told that its snapshot is safe from an older one.
        let visible = shared.log.visible();
        snapshot.commits_up_to = snapshot.commits_up_to.max(visible);
        if !(is_read_only && graph.is_quiet(visible)) {
            self.serial =
                Some(Serial::join(&mut graph, self.id, snapshot.commits_up_to, is_read_only));
        }
        snapshot
    }

    /// Likewise with another's snapshot. A writer needs the other to be a serializable writer that
    /// is still running, or a reader might have been promised too much.
    pub fn adopt_serializable(
        &mut self,
        shared: &SharedSnapshot,
        is_read_only: bool,
    ) -> Result<Snapshot> {
        let snapshot = self.adopt(shared);
        let mut graph = self.engine.0.tracker().graph.lock();
        if !(is_read_only || shared.source.is_some_and(|source| graph.is_running(source))) {
            return Err(Error::NotSerializable);
        }
        self.serial = Some(Serial::join(&mut graph, self.id, snapshot.commits_up_to, is_read_only));
        Ok(snapshot)
    }

    /// One try at a snapshot on which a reader cannot be part of a cycle, and so needs no marks.
    /// It waits for the serializable transactions that may write.
    pub fn try_safe_snapshot(&mut self, limits: WaitLimits) -> Result<Option<Snapshot>> {
        let mut snapshot = self.snapshot();
        let mut graph = self.engine.0.tracker().graph.lock();
        self.floor = self.floor.max(graph.last_bound);
        snapshot.commits_up_to = snapshot.commits_up_to.max(self.floor);
        let serial =
            self.serial.insert(Serial::join(&mut graph, self.id, snapshot.commits_up_to, true));
        graph.deferring.push(serial.id);
        drop(graph);
        // From here on no snapshot is older, unless it is adopted.
        self.await_floor();
        let waited = self.await_possible_pivots(snapshot.commits_up_to, limits);
        let is_safe = self.serial.as_ref().is_some_and(|serial| serial.check().is_ok());
        self.leave_graph();
        waited.map(|()| is_safe.then_some(snapshot))
    }

    fn await_possible_pivots(&self, snapshot: Lsn, limits: WaitLimits) -> Result<()> {
        let (shared, mut below) = (self.shared(), NEVER);
        loop {
            let mut graph = shared.tracker().graph.lock();
            let pivots = graph.possible_pivots(std::mem::replace(&mut below, snapshot));
            for &id in &pivots {
                let node = graph.node(id);
                node.is_awaited = true;
                shared.locks.record(Resource::Serializable(id), node.owner, LockMode::Exclusive);
            }
            drop(graph);
            if pivots.is_empty() {
                return Ok(());
            }
            for resource in pivots.into_iter().map(Resource::Serializable) {
                shared.locks.acquire(
                    resource,
                    self.id,
                    LockMode::Share,
                    limits,
                    &self.interrupt,
                )?;
                shared.locks.release(resource, self.id, LockMode::Share);
            }
        }
    }

    /// The last check of a serializable transaction.
    #[inline]
    pub(crate) fn take_turn(&self) -> Result<Option<Turn<'_>>> {
        let Some(serial) = &self.serial else { return Ok(None) };
        let mut graph = self.shared().tracker().graph.lock();
        if graph.prepare(serial.id) {
            Ok(Some(Turn(graph, serial.id)))
        } else {
            Err(Error::NotSerializable)
        }
    }

    /// Commits it here, unless it has changes that the graph must order.
    #[inline(never)]
    pub(crate) fn commit_if_reader(&mut self) -> Result<()> {
        let has_changes = !self.redo.is_empty() || self.redo.has_unlogged;
        if let Some(serial) = self.serial.as_ref().filter(|it| !(it.has_written && has_changes)) {
            let mut graph = self.shared().tracker().graph.lock();
            serial.check()?;
            graph.commit(serial.id, None);
            drop(graph);
            self.leave_graph();
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn leave_graph(&mut self) {
        let Some(serial) = self.serial.take() else { return };
        let (shared, id) = (self.shared(), serial.id);
        let Tracker { graph, marks } = shared.tracker();
        let bound = graph.lock().end(id);
        marks.retire(serial.footprint, bound);
        let node = graph.lock().leave(id);
        if node.is_some_and(|node| node.is_awaited) {
            shared.locks.release(Resource::Serializable(id), self.id, LockMode::Exclusive);
        }
    }

    /// For a transaction that has come from another connection.
    pub(crate) fn claim_node(&self) {
        let Some(serial) = &self.serial else { return };
        let mut graph = self.shared().tracker().graph.lock();
        let node = graph.node(serial.id);
        let before = std::mem::replace(&mut node.owner, self.id);
        if node.is_awaited {
            let resource = Resource::Serializable(serial.id);
            self.shared().locks.hand_over(resource, before, self.id, LockMode::Exclusive);
        }
    }

    /// For one that was prepared before a restart, and has made its changes again.
    pub(crate) fn resume_serializable(&mut self) {
        let mut graph = self.engine.0.tracker().graph.lock();
        let serial = self.serial.insert(Serial::join(&mut graph, self.id, Lsn(0), false));
        serial.has_written = true;
        graph.resume(serial.id, self.writing.map(|writing| writing.id));
    }
}
