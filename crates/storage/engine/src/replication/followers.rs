//! Who follows this server: the log that is kept for them, and the commits that wait for them.

use super::{Poll, Quorum, Vote};
use crate::control::Control;
use crate::{Engine, Lease, Lsn, Session};
use bytemuck::{Pod, Zeroable};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use unlatch_base::sync::{Progress, SpinLock};
use unlatch_base::{Result, clock, wait};
use unlatch_wal::Log;

/// A replica that has been silent so long gives way to a spare one.
const SILENCE: Duration = Duration::from_secs(10);

/// Keeps the log from a position on, for a follower that may be away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Slot {
    pub id: u64,
    pub position: Lsn,
}

#[derive(Clone, Debug)]
pub struct Follower {
    pub connection: u32,
    pub name: String,
    pub slot: u64,
    pub sent: Lsn,
    /// How far it has acknowledged the log as durable. Zero until it has asked for any.
    pub stored: Lsn,
    /// None unless it is a replica that has its base copy.
    pub applied: Option<Lsn>,
    /// Whether it has once been sent all there was.
    pub has_caught_up: bool,
    pub vote: Vote,
    /// Of its latest request, in microseconds since 1970.
    pub heard_at: i64,
    heard: Option<Instant>,
}

impl Follower {
    /// Where the first ones count, one that would hold up the others does not.
    pub(super) fn may_vote(&self, is_by_priority: bool) -> bool {
        let is_lively = || self.heard.is_some_and(|heard| wait::now() - heard < SILENCE);
        self.applied.is_some() && (!is_by_priority || self.has_caught_up && is_lively())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Kept,
    /// It survives a crash only once the control record has been written.
    InNewSlot,
    TooLate,
}

pub struct Followers {
    state: SpinLock<State>,
    /// How far the required replicas have applied the log.
    applied: Progress,
}

struct State {
    /// The newest first.
    connected: Vec<Follower>,
    slots: BTreeMap<u64, Lsn>,
    /// Of the latest checkpoint.
    cut: Lsn,
    /// Where the log that can be read begins.
    kept: Lsn,
    most_kept_bytes: u64,
    /// The setting's, and a failover manager's. Commits wait for both.
    quorums: [Option<Quorum>; 2],
    /// It takes effect once the server is a primary.
    lease: Lease,
}

impl Followers {
    pub fn new(Control { cut, lineage, .. }: &Control, most_kept_bytes: u64) -> Self {
        let state = State {
            connected: Vec::new(),
            slots: lineage.slots.iter().map(|slot| (slot.id, slot.position)).collect(),
            cut: *cut,
            kept: lineage.kept,
            most_kept_bytes,
            quorums: [None, None],
            lease: Lease::Unlimited,
        };
        Self { state: SpinLock::new(state), applied: Progress::default() }
    }

    pub(super) fn join(&self, connection: u32, name: &str) {
        let follower = Follower {
            connection,
            name: name.to_owned(),
            slot: 0,
            sent: Lsn(0),
            stored: Lsn(0),
            applied: None,
            has_caught_up: false,
            vote: Vote::None,
            heard_at: clock::microseconds(),
            heard: None,
        };
        self.state.lock().connected.insert(0, follower);
    }

    pub(super) fn leave(&self, connection: u32, log: &Log) {
        let mut state = self.state.lock();
        let left = state.connected.extract_if(.., |it| it.connection == connection).last();
        self.count_votes(&state, log);
        let (is_last, mut quorums) = (state.connected.is_empty(), state.quorums.iter().flatten());
        let is_short = quorums.any(|it| it.votes(&state.connected).len() < it.count);
        drop(state);
        if is_last {
            log.forget_tail();
        }
        match left.filter(|it| it.applied.is_some()).map(|it| it.name) {
            Some(name) if is_short => {
                tracing::warn!("replica \"{name}\" has gone, and commits wait")
            }
            Some(name) => tracing::info!("replica \"{name}\" has gone"),
            None => {}
        }
    }

    /// The poll's place must be one of this log.
    pub(super) fn hear(&self, connection: u32, poll: &Poll, log: &Log) -> Hold {
        let (stored, now) = (poll.stored.min(poll.after.position), wait::now());
        let state = &mut *self.state.lock();
        if poll.after.position < state.kept {
            return Hold::TooLate;
        }
        if let Some(it) = state.connected.iter_mut().find(|it| it.connection == connection) {
            (it.slot, it.stored, it.applied) = (poll.slot, stored, poll.applied);
            (it.heard, it.heard_at) = (Some(now), clock::microseconds());
            it.has_caught_up |= stored >= log.durable();
        }
        if state.quorums.iter().any(Option::is_some) {
            self.count_votes(state, log);
        }
        let earlier = (poll.slot != 0).then(|| state.slots.insert(poll.slot, stored));
        match earlier {
            Some(earlier) if earlier.is_none_or(|earlier| earlier > stored) => Hold::InNewSlot,
            _ => Hold::Kept,
        }
    }

    pub(super) fn note_sent(&self, connection: u32, sent: Lsn, end: Lsn) {
        let state = &mut *self.state.lock();
        if let Some(it) = state.connected.iter_mut().find(|it| it.connection == connection) {
            it.sent = sent;
            it.has_caught_up |= sent.0 + unlatch_wal::PIECE_BYTES >= end.0;
        }
    }

    /// Under the lock, so that no count for an earlier quorum comes after one for a later.
    fn count_votes(&self, state: &State, log: &Log) {
        let each = state.quorums.iter().flatten().map(|quorum| quorum.reached(&state.connected));
        let reached = each.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]);
        log.set_replicated(reached.map(|[stored, _]| stored));
        reached.inspect(|[_, applied]| self.applied.advance(applied.0));
    }

    pub(super) fn is_any_required(&self) -> bool {
        self.state.lock().quorums.iter().any(Option::is_some)
    }

    /// Its cut, and where the log that is kept begins.
    pub(super) fn latest_checkpoint(&self) -> (Lsn, Lsn) {
        let state = self.state.lock();
        (state.cut, state.kept)
    }

    /// Gives up the log that neither a checkpoint nor a follower within the limit needs. Returns
    /// the [latest checkpoint](Self::latest_checkpoint), which this now is.
    pub fn release(&self, control: &Control, log: &Log, is_disk_full: bool) -> (Lsn, Lsn) {
        let (end, mut state) = (log.inserted().0, self.state.lock());
        let limit = if is_disk_full { log.segment_bytes() } else { state.most_kept_bytes };
        let least = Lsn(end.saturating_sub(limit)).min(control.needed);
        let slots_before = state.slots.len();
        state.slots.retain(|_, position| *position >= least);
        let connected = state.connected.iter().filter(|it| it.heard.is_some()).map(|it| it.stored);
        let held = connected.filter(|&it| it >= least).chain(state.slots.values().copied());
        let Lsn(needed) = held.fold(control.needed, Lsn::min);
        state.kept = state.kept.max(Lsn(needed - needed % log.segment_bytes()));
        state.cut = control.cut;
        let (latest, has_lost_slots) = ((state.cut, state.kept), state.slots.len() < slots_before);
        drop(state);
        if has_lost_slots {
            let cause = if is_disk_full { "the disk is full" } else { "it is too far behind" };
            tracing::warn!("no longer keeping the log for a replica or an archive: {cause}");
        }
        latest
    }

    pub fn save(&self, Control { lineage, .. }: &mut Control) {
        let state = self.state.lock();
        lineage.kept = state.kept;
        lineage.slots = state.slots.iter().map(|(&id, &position)| Slot { id, position }).collect();
    }

    /// Changes the lease, if one is given, and puts it in force unless the server is a replica.
    pub(super) fn apply_lease(&self, lease: Option<Lease>, engine: &Engine) {
        let state = &mut *self.state.lock();
        state.lease = lease.unwrap_or(state.lease);
        if !engine.is_replica() {
            engine.0.log.set_lease(state.lease);
        }
    }
}

impl Engine {
    /// Those that are connected, the newest first.
    pub fn followers(&self) -> Vec<Follower> {
        let state = self.0.replication.followers.state.lock();
        let (mut all, quorums) = (state.connected.clone(), state.quorums.clone());
        drop(state);
        for quorum in quorums.iter().flatten() {
            quorum.votes(&all).into_iter().for_each(|(index, vote)| all[index].vote = vote);
        }
        all
    }

    pub fn slots(&self) -> Vec<Slot> {
        let state = self.0.replication.followers.state.lock();
        state.slots.iter().map(|(&id, &position)| Slot { id, position }).collect()
    }

    /// A follower that is connected makes its own again.
    pub fn drop_slot(&self, id: u64) -> Result<()> {
        self.0.replication.followers.state.lock().slots.remove(&id);
        wait::offload(|| self.0.amend_control(|_| ()))
    }

    /// How far behind a follower may be before its log is given up, at the next checkpoint.
    pub fn set_most_kept_log(&self, bytes: u64) {
        self.0.replication.followers.state.lock().most_kept_bytes = bytes;
    }

    /// The replicas that commits wait for, by the server's settings.
    pub fn set_quorum(&self, quorum: Option<Quorum>) {
        self.replace_quorum(0, quorum);
    }

    /// The replicas that they wait for besides, by a failover manager's decision.
    pub fn impose_quorum(&self, quorum: Option<Quorum>) {
        self.replace_quorum(1, quorum);
    }

    fn replace_quorum(&self, which: usize, quorum: Option<Quorum>) {
        let followers = &self.0.replication.followers;
        let state = &mut *followers.state.lock();
        state.quorums[which] = quorum;
        followers.count_votes(state, &self.0.log);
    }

    /// Without a lease, no commit becomes visible, not even one that waived its durability.
    pub fn set_lease(&self, lease: Lease) {
        self.0.replication.followers.apply_lease(Some(lease), self);
    }

    /// Whether a primary needs a lease at all.
    pub fn is_leased(&self) -> bool {
        self.0.log.is_leased()
    }

    /// Without one, another server may have become the primary.
    pub fn has_lease(&self) -> bool {
        self.0.log.has_lease()
    }

    /// How far commits are visible, and so may have been acknowledged to clients.
    pub fn log_visible(&self) -> Lsn {
        self.0.log.visible()
    }
}

impl Session {
    /// After [`await_floor`](Self::await_floor), waits until the required replicas show what this
    /// connection has done. An interrupt ends only this last wait.
    pub fn await_replay(&mut self) {
        self.await_floor();
        let followers = &self.shared().replication.followers;
        let _shown = wait::show(unlatch_base::Event::Replica);
        followers.applied.wait_with(self.floor.0, || {
            let look_again = wait::now() + Duration::from_secs(1);
            followers.is_any_required() && self.interrupt.park(Some(look_again)).is_ok()
        });
    }
}
