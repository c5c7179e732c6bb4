//! Who must come before whom, among the serializable transactions that are open.
//!
//! An edge leads from a *reader* to a *writer* whose change it did not see. Every cycle of
//! dependencies has a *pivot* with an edge in and an edge out, where the edge out leads to the
//! first of the cycle to commit; if the edge in comes from one that wrote nothing, that commit is
//! also before its snapshot (Cahill et al. 2008; Ports and Grittner 2012).
//!
//! Where we depart from the papers: nothing is kept of a transaction that has committed. It turns
//! into a log position at each of its neighbours, which is all that the test above asks of it. So
//! memory does not grow with the age of the oldest transaction.
//!
//! Invariants:
//! 1. Every dangerous pivot is doomed, and one that is doomed never commits.
//! 2. One that is prepared is never doomed. Whoever would make it dangerous is doomed instead.

use crate::undo::Position;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use unlatch_base::sync::AtomicBool;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_locks::Owner;
use unlatch_wal::Lsn;

pub type Id = u64;

/// The commit of nobody.
pub const NEVER: Lsn = Lsn(u64::MAX);
/// The commit of one that is prepared.
const SOON: Lsn = Lsn(u64::MAX - 1);
/// A commit that every snapshot sees.
const LONG_AGO: Lsn = Lsn(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Prepared,
    /// With its *bound*: its commit or, if it wrote nothing, its snapshot.
    Committed(Lsn),
}

pub struct Node {
    pub owner: Owner,
    pub snapshot: Lsn,
    pub is_read_only: bool,
    /// Somebody has recorded a lock on it, as for a transaction in its lane.
    pub is_awaited: bool,
    pub is_doomed: Arc<AtomicBool>,
    stage: Stage,
    /// Once it has written.
    transaction: Option<Position>,
    readers: FxHashSet<Id>,
    writers: FxHashSet<Id>,
    /// The greatest bound of the readers that have committed.
    read_until: Lsn,
    /// The first commit of a writer.
    overwritten_at: Lsn,
}

impl Node {
    fn is_live(&self) -> bool {
        !self.is_doomed.load(SeqCst)
    }

    /// Whether it could close a cycle in which this commit is the first.
    fn may_follow(&self, commit: Lsn) -> bool {
        commit != NEVER && self.is_live() && (!self.is_read_only || commit <= self.snapshot)
    }
}

#[derive(Default)]
pub struct Graph {
    nodes: FxHashMap<Id, Node>,
    last_id: Id,
    by_transaction: FxHashMap<Position, Id>,
    /// How many nodes are not read-only.
    may_write: usize,
    /// Those that are waiting to learn whether their snapshots are safe. Doom says no.
    pub deferring: Vec<Id>,
    /// Those that were prepared before a restart, and so may have read anything.
    resumed: Vec<Id>,
    /// No bound is greater.
    pub last_bound: Lsn,
    /// Readers with bounds up to this may have read anything.
    forgotten: Lsn,
}

impl Graph {
    pub fn node(&mut self, id: Id) -> &mut Node {
        self.nodes.get_mut(&id).expect("a node stays until its edges and marks are gone")
    }

    pub fn is_running(&self, id: Id) -> bool {
        self.nodes.get(&id).is_some_and(|node| node.stage == Stage::Running)
    }

    pub fn join(&mut self, owner: Owner, snapshot: Lsn, is_read_only: bool) -> Id {
        let node = Node {
            owner,
            snapshot,
            is_read_only,
            is_awaited: false,
            is_doomed: Arc::new(AtomicBool::new(false)),
            stage: Stage::Running,
            transaction: None,
            readers: FxHashSet::default(),
            writers: FxHashSet::default(),
            read_until: Lsn(0),
            overwritten_at: NEVER,
        };
        self.last_id += 1;
        self.may_write += usize::from(!is_read_only);
        self.nodes.insert(self.last_id, node);
        self.last_id
    }

    /// Assumes the worst of one whose edges a restart has lost.
    pub fn resume(&mut self, id: Id, transaction: Option<Position>) {
        let node = self.node(id);
        (node.stage, node.transaction) = (Stage::Prepared, transaction);
        node.overwritten_at = LONG_AGO;
        self.by_transaction.extend(transaction.map(|transaction| (transaction, id)));
        self.resumed.push(id);
    }

    /// Whether no transaction, open or future, can be a pivot for a reader that begins now.
    pub fn is_quiet(&self, visible: Lsn) -> bool {
        self.may_write == 0 && self.last_bound <= visible
    }

    /// Those that may write, and have snapshots below this.
    pub fn possible_pivots(&self, below: Lsn) -> Vec<Id> {
        let all = self.nodes.iter().filter(|(_, it)| !it.is_read_only && it.snapshot < below);
        all.map(|(&id, _)| id).collect()
    }

    pub fn begin_writing(&mut self, id: Id, transaction: Position) {
        self.node(id).transaction = Some(transaction);
        self.by_transaction.insert(transaction, id);
        self.resumed.clone().into_iter().for_each(|reader| self.link(reader, id));
    }

    /// The node of a transaction that has written, and has not committed.
    pub fn open_writer(&self, transaction: Position) -> Option<Id> {
        let id = *self.by_transaction.get(&transaction)?;
        (!matches!(self.nodes[&id].stage, Stage::Committed(_))).then_some(id)
    }

    /// Adds an edge. The writer has not committed, and one of the two is running.
    pub fn link(&mut self, reader: Id, writer: Id) {
        if let Stage::Committed(bound) = self.nodes[&reader].stage {
            return self.link_committed_reader(bound, writer);
        }
        if reader == writer
            || !(self.nodes[&reader].is_live() && self.nodes[&writer].is_live())
            || !self.node(reader).writers.insert(writer)
        {
            return;
        }
        self.node(writer).readers.insert(reader);
        let Node { stage, overwritten_at, .. } = self.nodes[&writer];
        if stage == Stage::Prepared {
            self.link_committed_writer(reader, SOON, overwritten_at);
        } else if self.nodes[&reader].may_follow(overwritten_at) {
            self.doom(writer);
        }
    }

    pub fn link_committed_reader(&mut self, bound: Lsn, writer: Id) {
        let node = self.node(writer);
        node.read_until = node.read_until.max(bound);
        if node.overwritten_at <= node.read_until {
            self.doom(writer);
        }
    }

    /// `overwritten_at` is the writer's own.
    pub fn link_committed_writer(&mut self, reader: Id, commit: Lsn, overwritten_at: Lsn) {
        if self.nodes[&reader].may_follow(overwritten_at) || self.is_pivot_to(reader, commit) {
            self.doom(reader);
        }
        let node = self.node(reader);
        node.overwritten_at = node.overwritten_at.min(commit);
    }

    /// Whether an edge out, to one with this commit, makes it dangerous.
    fn is_pivot_to(&self, id: Id, commit: Lsn) -> bool {
        let node = &self.nodes[&id];
        commit <= node.read_until || node.readers.iter().any(|it| self.nodes[it].may_follow(commit))
    }

    fn doom(&self, id: Id) {
        self.nodes[&id].is_doomed.store(true, SeqCst);
    }

    /// For a write of every key of a tree.
    pub fn link_all_to(&mut self, writer: Id) {
        self.link_committed_reader(self.last_bound, writer);
        Vec::from_iter(self.nodes.keys().copied()).into_iter().for_each(|it| self.link(it, writer));
    }

    /// The last check. If it passes, nothing can keep the transaction from committing.
    pub fn prepare(&mut self, id: Id) -> bool {
        if self.nodes[&id].stage == Stage::Prepared {
            return true;
        }
        if self.nodes[&id].transaction.is_some() {
            self.link_committed_reader(self.forgotten, id);
        }
        let readers = Vec::from_iter(self.nodes[&id].readers.iter().copied());
        let is_endangered =
            |&it: &Id| self.nodes[&it].stage == Stage::Prepared && self.is_pivot_to(it, SOON);
        if !self.nodes[&id].is_live() || readers.iter().any(is_endangered) {
            return false;
        }
        self.node(id).stage = Stage::Prepared;
        readers.into_iter().for_each(|reader| self.link_committed_writer(reader, SOON, NEVER));
        true
    }

    /// For one that is prepared, or has no change to commit. Returns its `overwritten_at`, which
    /// later readers of its changes need.
    pub fn commit(&mut self, id: Id, commit: Option<Lsn>) -> Lsn {
        let node = self.node(id);
        let bound = commit.unwrap_or(node.snapshot);
        let overwritten_at = Some(node.overwritten_at).filter(|&it| it < bound).unwrap_or(NEVER);
        node.stage = Stage::Committed(bound);
        self.last_bound = self.last_bound.max(bound);
        self.unlink(id, bound, commit.unwrap_or(NEVER));
        if self.resumed.contains(&id) {
            self.forgotten = self.last_bound;
        }
        let is_unsafe = |it: &&Id| commit.is_some() && self.nodes[it].may_follow(overwritten_at);
        self.deferring.iter().filter(is_unsafe).for_each(|&it| self.doom(it));
        overwritten_at
    }

    /// Replaces its edges by numbers.
    fn unlink(&mut self, id: Id, bound: Lsn, commit: Lsn) {
        for writer in std::mem::take(&mut self.node(id).writers) {
            let writer = self.node(writer);
            writer.readers.remove(&id);
            writer.read_until = writer.read_until.max(bound);
        }
        for reader in std::mem::take(&mut self.node(id).readers) {
            let reader = self.node(reader);
            reader.writers.remove(&id);
            reader.overwritten_at = reader.overwritten_at.min(commit);
        }
    }

    /// Its bound, if it has committed. If not it is doomed, so that it harms nobody any more.
    pub fn end(&mut self, id: Id) -> Option<Lsn> {
        if let Stage::Committed(bound) = self.nodes[&id].stage {
            return Some(bound);
        }
        self.doom(id);
        self.unlink(id, Lsn(0), NEVER);
        None
    }

    /// After [`end`](Self::end), once no mark names it.
    pub fn leave(&mut self, id: Id) -> Option<Node> {
        let node = self.nodes.remove(&id)?;
        self.may_write -= usize::from(!node.is_read_only);
        node.transaction.and_then(|transaction| self.by_transaction.remove(&transaction));
        self.deferring.retain(|&it| it != id);
        self.resumed.retain(|&it| it != id);
        Some(node)
    }
}
