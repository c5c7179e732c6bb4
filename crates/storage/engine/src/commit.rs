//! The ends of a transaction: commit, rollback, and rollback to a savepoint.

use crate::engine::Shared;
use crate::lane::Open;
use crate::session::Writing;
use crate::undo::Position;
use crate::{LockMode, Session, redo};
use std::time::Duration;
use unlatch_base::{Error, Result, wait};
use unlatch_locks::Resource;
use unlatch_pages::Purpose;
use unlatch_wal::{Draft, Lsn, Urgency};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// On this disk, and on the replicas that are required.
    Synchronous,
    Local,
    /// Visible at once, and lost whole if a crash comes before the next flush.
    Asynchronous,
}

/// The default is the transaction's start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Savepoint {
    undo: Position,
    redo: redo::Mark,
    locks: unlatch_locks::Mark,
}

impl Session {
    /// Returns before the commit is durable: see [`await_floor`](Self::await_floor). `publish`
    /// runs while the table locks are still held (trap 6). On failure it has rolled back.
    #[inline(always)]
    pub fn commit(&mut self, durability: Durability, publish: impl FnOnce()) -> Result<()> {
        self.commit_or_stay_open(durability, publish).inspect_err(|_| self.rollback())
    }

    #[inline(always)]
    pub(crate) fn commit_or_stay_open(
        &mut self,
        durability: Durability,
        publish: impl FnOnce(),
    ) -> Result<()> {
        if self.serial.is_some() {
            self.commit_if_reader()?;
        }
        if let Some(writing) = self.writing {
            self.commit_changes(writing, durability)?;
        }
        // Such locks leave no version behind to raise the next holder's floor.
        if self.locker.excludes_others() {
            self.await_floor();
        }
        publish();
        self.release_all();
        Ok(())
    }

    fn commit_changes(&mut self, writing: Writing, durability: Durability) -> Result<()> {
        let durability = if self.redo.is_empty() { Durability::Asynchronous } else { durability };
        let open = if self.redo.is_empty() && !self.redo.has_unlogged {
            self.shared().lanes[writing.lane].lock().open.remove(writing.seat)
        } else {
            let (open, end) = self.stamp(writing, durability)?;
            self.floor = end;
            open
        };
        self.close(open);
        Ok(())
    }

    /// Reserves, stamps and copies, under one hold of the lane so that no cut falls between
    /// (trap 1). All that can fail or wait comes before the reservation (traps 3 and 13).
    fn stamp(&self, writing: Writing, durability: Durability) -> Result<(Open, Lsn)> {
        let (shared, head) = (self.shared(), self.redo.head(redo::COMMIT));
        let draft = Draft::new(bytemuck::bytes_of(&head), &self.redo.buffer);
        let urgency = match durability {
            Durability::Synchronous => Urgency::Durable,
            Durability::Local => Urgency::LocallyDurable,
            Durability::Asynchronous => Urgency::Buffered,
        };
        let pool = &*shared.versions.pool;
        loop {
            let stamped = shared.in_lane(writing.lane, Purpose::Finishing, |lane| {
                let (read, begin) = shared.versions.undo.read(pool, writing.id)?;
                let latch = pool.latch(&mut lane.supplies, read)?;
                if !shared.log.has_room(&mut lane.appender, &draft) {
                    return Ok(None);
                }
                let turn = self.take_turn()?;
                let place = shared.log.reserve(&mut lane.appender, &draft, urgency);
                lane.last_commit = place.end();
                lane.commits += 1;
                begin.stamp(place.end());
                if let Some(turn) = turn {
                    begin.set_overwritten_at(turn.commit(place.end()));
                }
                drop(latch);
                place.fill();
                Ok(Some((lane.open.remove(writing.seat), lane.last_commit)))
            })?;
            match stamped {
                Some(stamped) => return Ok(stamped),
                None => shared.wait_for_log_room()?,
            }
        }
    }

    /// For a replica: commits at a position that the log already has. No cut falls between the
    /// stamp and `noted`.
    pub(crate) fn commit_as(&mut self, end: Lsn, noted: impl Fn(&Shared)) -> Result<()> {
        let shared = self.shared();
        let Some(writing) = self.writing else {
            noted(shared);
            return Ok(());
        };
        let pool = &*shared.versions.pool;
        let open = shared.in_lane(writing.lane, Purpose::Finishing, |lane| {
            let (read, begin) = shared.versions.undo.read(pool, writing.id)?;
            let _latch = pool.latch(&mut lane.supplies, read)?;
            lane.last_commit = end;
            begin.stamp(end);
            noted(shared);
            Ok(lane.open.remove(writing.seat))
        })?;
        self.close(open);
        Ok(())
    }

    pub fn rollback(&mut self) {
        if let Some(writing) = self.writing.filter(|_| !self.shared().is_closed()) {
            self.undo_to(writing.id);
            let open = self.shared().lanes[writing.lane].lock().open.remove(writing.seat);
            self.close(open);
        }
        self.release_all();
    }

    pub fn savepoint(&self) -> Savepoint {
        Savepoint { undo: self.last_undo(), redo: self.redo.mark(), locks: self.locker.mark() }
    }

    /// Gives up the table locks taken since a savepoint, for one who has only looked.
    pub fn release_locks_to(&mut self, savepoint: &Savepoint) {
        self.locker.release_to(savepoint.locks);
    }

    /// The savepoint stays valid; later ones do not.
    pub fn rollback_to(&mut self, savepoint: &Savepoint) {
        if let Some(writing) = self.writing {
            self.undo_to(savepoint.undo.max(writing.id));
            self.redo.truncate(savepoint.redo);
            self.serial.iter_mut().for_each(|serial| serial.roll_back_some());
            let mut lane = self.shared().lanes[writing.lane].lock();
            let open = *lane.open.own(writing.seat);
            lane.open.own(writing.seat).awaited = false;
            drop(lane);
            self.wake_waiters(open);
        }
        self.leave_all_row_queues();
        self.locker.release_to(savepoint.locks);
    }

    /// Like [`rollback_to`](Self::rollback_to) for an attempt that took no table lock, but if it
    /// wrote nothing, nobody is woken and no place in a queue is lost.
    pub fn take_back(&mut self, savepoint: &Savepoint) {
        if self.last_undo() != savepoint.undo {
            self.rollback_to(savepoint);
        }
    }

    fn undo_to(&mut self, target: Position) {
        let shared = &*self.engine.0;
        let Some(writing) = &mut self.writing else { return };
        let mut progress = writing.last_undo.into();
        for step in 1u64.. {
            if writing.last_undo <= target {
                return;
            }
            let outcome = shared.in_lane(writing.lane, Purpose::Finishing, |lane| {
                let next = shared.versions.undo_one(&mut lane.supplies, progress)?;
                lane.open.own(writing.seat).last_undo = next.position;
                Ok(next)
            });
            match outcome {
                Ok(next) => (progress, writing.last_undo) = (next, next.position),
                // A checkpoint is on its way, and frees slots.
                Err(Error::DiskFull) => wait::sleep(Duration::from_millis(10)),
                Err(error) => wait::halt(format_args!("could not roll back: {error}")),
            }
            if step.is_multiple_of(2048) {
                wait::yield_now();
            }
        }
    }

    fn close(&mut self, open: Open) {
        self.writing = None;
        self.redo.reset();
        self.wake_waiters(open);
    }

    fn wake_waiters(&self, open: Open) {
        if open.awaited {
            self.shared().locks.release(
                Resource::Transaction(open.id.0),
                self.id,
                LockMode::Exclusive,
            );
        }
    }

    #[inline(always)]
    fn release_all(&mut self) {
        if self.serial.is_some() {
            self.leave_graph();
        }
        self.leave_all_row_queues();
        self.release_snapshots();
        self.locker.release_to(unlatch_locks::Mark::default());
    }
}
