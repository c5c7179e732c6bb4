//! A replica: its log is its primary's, byte for byte, and it writes none of its own.
//!
//! Commits are applied as ordinary transactions, with undo, and stamped with their places in that
//! log. So snapshots work as on a primary, and no reader is in the way of a change.
//!
//! Invariants:
//! 1. Only durable log is applied, and a checkpoint cuts where the applying is.
//! 2. The control record names an incarnation before any of its log is written (trap 8).
//! 3. It keeps at least the log that its primary keeps, for only the primary knows which chunks
//!    belong to transactions that may yet commit (trap 1).

use super::{Delivery, Poll, random_id};
use crate::control::{Control, Role};
use crate::engine::Shared;
use crate::recovery::Recovered;
use crate::redo::Operation;
use crate::replay::{self, Records};
use crate::{Engine, Lsn, Piece, Session};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicU64, CachePadded, SpinLock};
use unlatch_base::{Error, Result, wait};
use unlatch_wal::{PIECE_BYTES, Record};

pub struct Replay {
    /// It changes under a lane's lock, together with the stamp, if there is one (1).
    applied: CachePadded<AtomicU64>,
    /// Of the last commit applied, in microseconds since 1970. Zero if there has been none.
    time: CachePadded<AtomicU64>,
    /// The furthest that a server has called settled during this run.
    settled: AtomicU64,
    /// Positions, the lowest first, each with how far back the commits after it need the log (3).
    needs: SpinLock<VecDeque<(Lsn, Lsn)>>,
}

impl Replay {
    pub fn new(control: &Control, recovered: &Recovered) -> Self {
        let time = recovered.last_commit_time.unwrap_or(0) as u64;
        Self {
            applied: CachePadded::new(AtomicU64::new(recovered.end.0)),
            time: CachePadded::new(AtomicU64::new(time)),
            settled: AtomicU64::new(0),
            needs: SpinLock::new([(control.cut, control.needed)].into()),
        }
    }

    /// For a checkpoint: where it cuts, and how far back it needs the log.
    pub fn cut(&self) -> (Lsn, Lsn) {
        let (applied, needs) = (self.applied(), &mut *self.needs.lock());
        while needs.get(1).is_some_and(|&(from, _)| from <= applied) {
            needs.pop_front();
        }
        (applied, needs[0].1)
    }

    pub fn applied(&self) -> Lsn {
        Lsn(self.applied.load(SeqCst))
    }

    pub fn time(&self) -> i64 {
        self.time.load(SeqCst) as i64
    }

    pub(super) fn settled(&self) -> Lsn {
        Lsn(self.settled.load(SeqCst))
    }

    fn advance(&self, applied: Lsn, time: Option<i64>) {
        self.applied.store(applied.0, SeqCst);
        time.inspect(|&time| self.time.store(time as u64, SeqCst));
    }

    fn note_need(&self, (from, needed): (Lsn, Lsn)) {
        let needs = &mut *self.needs.lock();
        if needs.back().is_some_and(|last| last.0 < from && last.1 < needed && needed <= from) {
            needs.push_back((from, needed));
        }
    }
}

/// Writes what one connection to a server delivers. A replica has one at a time.
pub struct Receiver {
    engine: Engine,
    slot: u64,
    /// It holds only once the log has come that far from this server.
    need: Option<(Lsn, Lsn)>,
}

impl Receiver {
    /// The next request. It acknowledges all that has been received.
    pub fn poll(&self, wait: Duration) -> Poll {
        let (stored, applied) = (self.engine.0.log.durable(), Some(self.engine.log_visible()));
        Poll { after: self.engine.0.point(stored), stored, applied, slot: self.slot, wait }
    }

    pub fn slot(&self) -> u64 {
        self.slot
    }

    /// Returns once the delivery is durable.
    pub fn receive(&mut self, Delivery { piece, settled, cut, kept, .. }: &Delivery) -> Result<()> {
        let shared = &*self.engine.0;
        let is_next = piece.start() == shared.point(shared.log.inserted());
        if !is_next || piece.bytes().len() as u64 > PIECE_BYTES || !self.engine.is_replica() {
            return Err(Error::refused("the server sent log that was not asked for"));
        }
        if !piece.is_empty() {
            shared.append_received(piece)?;
        }
        shared.replication.replay.settled.fetch_max(settled.0.min(piece.end().position.0), SeqCst);
        let need = *self.need.get_or_insert((*cut, *kept));
        if need.0 <= piece.end().position {
            shared.replication.replay.note_need(need);
            self.need = None;
        }
        Ok(())
    }
}

impl Shared {
    fn append_received(&self, piece: &Piece) -> Result<()> {
        let (start, incarnation) = (piece.start().position, piece.end().incarnation);
        if self.replication.history.lock().latest().incarnation != incarnation {
            self.continue_history(start, incarnation, Role::Replica)?;
        }
        // The applier has the first lane.
        let lane = &self.lanes[self.options.workers - 1];
        while !self.log.try_receive(&mut lane.lock().appender, piece) {
            self.making_log_room(|| self.log.wait_for_piece())?;
        }
        wait::halt_on_panic(|| self.log.flush_here());
        Ok(())
    }
}

/// Applies what has been received. A replica has one.
pub struct Applier {
    session: Session,
    chunks: Chunks,
}

/// The records of a running log.
struct Chunks {
    engine: Engine,
    read: Option<Piece>,
}

impl Records for Chunks {
    fn at(&mut self, position: Lsn) -> Result<Record<'_>> {
        let shared = &*self.engine.0;
        let (incarnation, _) = shared.replication.history.lock().at(position);
        let piece = self.read.insert(shared.log.read_one(shared.point(position), incarnation)?);
        piece.records().next().map(|(_, record)| record).ok_or_else(|| malformed(position))
    }

    fn malformed(&self, position: Lsn) -> Error {
        malformed(position)
    }
}

fn malformed(position: Lsn) -> Error {
    Error::damaged(unlatch_wal::DIRECTORY, position.0, "the record is malformed")
}

impl Applier {
    /// Applies a piece of the log before `until`, and returns false if there was none. `publish`
    /// gets the [notes](Session::note_for_replicas) of each commit that has any, and the commit's
    /// position, before any snapshot sees it. After a failure it may be called again.
    pub fn step(&mut self, until: Lsn, publish: &mut dyn FnMut(&[u8], Lsn)) -> Result<bool> {
        let shared = Arc::clone(&self.session.engine.0);
        let piece = shared.read_log(shared.replication.replay.applied(), until)?;
        let outcome = wait::halt_on_panic(|| self.apply(&piece, publish));
        outcome.inspect_err(|_| self.session.rollback()).map(|()| !piece.is_empty())
    }

    /// Commits that follow one another are applied as one, since nobody would see them apart.
    fn apply(&mut self, piece: &Piece, publish: &mut dyn FnMut(&[u8], Lsn)) -> Result<()> {
        let (Self { session, chunks }, mut notes, mut time) = (self, Vec::new(), None);
        for (start, record) in piece.records() {
            let head = replay::head_of(&record, start).ok_or_else(|| malformed(start))?;
            if head.is_commit() {
                let mut apply = |operation: Operation| session.apply(operation, &mut notes);
                replay::replay(chunks, (start, head, record.body), &mut apply)?;
                time = Some(head.time);
            }
            if !notes.is_empty() || record.end == piece.end().position {
                let applied = |shared: &Shared| shared.replication.replay.advance(record.end, time);
                session.commit_as(record.end, applied)?;
                if !notes.is_empty() {
                    publish(&std::mem::take(&mut notes), record.end);
                }
                session.shared().log.show(record.end);
            }
        }
        Ok(())
    }
}

impl Session {
    fn apply(&mut self, operation: Operation, notes: &mut Vec<u8>) -> Result<()> {
        // The log has all this already.
        self.redo.buffer.clear();
        match operation {
            Operation::Put(tree, key, value) => self.put(tree, key, value),
            Operation::Load(tree, key, value) => self.load(tree, key, value),
            Operation::Delete(tree, key) => self.remove(tree, key),
            Operation::CreateTree(tree) => {
                self.create_tree_as(tree)?.then_some(()).ok_or(Error::NoSuchTree)
            }
            Operation::DropTree(tree) => self.drop_tree(tree),
            Operation::Note(part) => {
                notes.extend_from_slice(part);
                Ok(())
            }
            Operation::Message { .. } => Ok(()),
        }
    }
}

impl Engine {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.0.versions.forest.is_replica()
    }

    pub fn receiver(&self) -> Receiver {
        Receiver { engine: self.clone(), slot: self.0.control().lineage.node, need: None }
    }

    pub fn applier(&self) -> Applier {
        let mut session = self.session(0, Arc::default());
        session.is_applier = true;
        Applier { session, chunks: Chunks { engine: self.clone(), read: None } }
    }

    /// The primary's time of the last commit that was applied, in microseconds since 1970.
    pub fn last_applied_time(&self) -> Option<i64> {
        Some(self.0.replication.replay.time()).filter(|&time| time != 0)
    }

    /// Makes a replica a primary, durably. It must have applied all its log, and receive no more.
    /// What was prepared must then be [resumed](Self::resume_prepared), as after a start.
    pub fn promote(&self) -> Result<()> {
        let (shared, end) = (&*self.0, self.log_inserted());
        if !self.is_replica() || shared.replication.replay.applied() != end {
            return Err(Error::refused("only a replica that has applied its log can be promoted"));
        }
        let incarnation = random_id();
        shared.continue_history(end, incarnation, Role::Promoted)?;
        shared.lanes.iter().for_each(|lane| lane.lock().appender.begin_incarnation(incarnation));
        // Followers may be asking what is settled, and the barrier has no place yet.
        shared.replication.barrier.store(Lsn::LIMIT.0, SeqCst);
        shared.versions.forest.set_replica(false);
        shared.replication.followers.apply_lease(None, self);
        // Other replicas may lack the last commits, which no client may have heard of.
        shared.raise_barrier()
    }
}
