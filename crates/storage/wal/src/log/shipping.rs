//! What replication asks of a running log: reading it, receiving another's, and holding back
//! `visible`.

use super::{Appender, Log};
use crate::record::FRAME_BYTES;
use crate::{Lease, Lsn, PIECE_BYTES, Piece, Point, segments};
use unlatch_base::sync::Ordering::Acquire;
use unlatch_base::{Error, Result};

impl Log {
    /// The durable records that follow `after`, which `incarnation` wrote: those that end within
    /// [`PIECE_BYTES`], and by `until`, which is the end of a record.
    pub fn read(&self, after: Point, incarnation: u64, until: Lsn) -> Result<Piece> {
        let start = after.position.0;
        let end = until.min(self.durable()).0.min(start + PIECE_BYTES);
        if end <= start {
            return Ok(Piece::empty(after));
        }
        let piece = Piece::of_valid(after, incarnation, self.tail.read(start..end)?);
        if piece.is_empty() {
            let (file, offset) =
                (segments::name(start / self.segment_bytes), start % self.segment_bytes);
            return Err(Error::damaged(&file, offset, "there is no valid record"));
        }
        Ok(piece)
    }

    /// Like [`read`](Self::read), for one record.
    pub fn read_one(&self, after: Point, incarnation: u64) -> Result<Piece> {
        let start = after.position.0;
        let frame = self.tail.read(start..start + FRAME_BYTES as u64)?;
        let frame: crate::record::Frame = bytemuck::pod_read_unaligned(&frame);
        self.read(after, incarnation, Lsn(start + frame.record_bytes()))
    }

    /// Stops keeping the latest records in memory, until the next [`read`](Self::read).
    pub fn forget_tail(&self) {
        self.tail.forget();
    }

    /// Waits until the log is durable beyond `position`, or `park` returns false.
    pub fn wait_beyond(&self, position: Lsn, park: impl FnMut() -> bool) {
        self.durable.wait_with(position.0 + 1, park);
    }

    /// Appends another log's records as they are. The ring must hold several pieces. False if it
    /// must [wait for room](Self::wait_for_piece) first.
    pub fn try_receive(&self, appender: &mut Appender, piece: &Piece) -> bool {
        let bytes = piece.bytes().len() as u64;
        let has_room = appender.0.can_reserve(bytes) || self.buy_credit(appender, bytes);
        if has_room {
            let mut reservation = self.ring.reserve(&mut appender.0, bytes);
            assert_eq!(reservation.start, piece.start().position.0, "the log has one writer");
            reservation.push(piece.bytes());
        }
        has_room
    }

    /// It blocks, and fails if the disk is full.
    pub fn wait_for_piece(&self) -> Result<()> {
        self.flush_here();
        self.allocate_to(self.ring.granted() + 2 * PIECE_BYTES, false)
    }

    /// Makes all that is filled durable, on this thread.
    pub fn flush_here(&self) {
        self.flush(&mut self.flusher.lock());
    }

    /// Makes the log visible whatever it waits for, as a replica does with what it has applied.
    pub fn show(&self, position: Lsn) {
        self.visible.advance(position.0);
    }

    /// Says how far the replicas that are required have the log. None if none is.
    pub fn set_replicated(&self, position: Option<Lsn>) {
        self.gate.change(Some(position.map_or(u64::MAX, |it| it.0)), None);
        self.publish_what_was_held();
    }

    pub fn set_lease(&self, lease: Lease) {
        self.gate.change(None, Some(lease));
        self.publish_what_was_held();
    }

    pub fn is_leased(&self) -> bool {
        self.gate.is_leased()
    }

    pub fn has_lease(&self) -> bool {
        self.gate.has_lease()
    }

    /// How far the log is durable, and no failover can take it back.
    pub fn settled(&self) -> Lsn {
        let durable = self.durable();
        if self.gate.is_in_use() { durable.min(self.visible()) } else { durable }
    }

    /// Whether the required replicas have every record that asked for them.
    pub fn is_replicated(&self) -> bool {
        self.is_replicated_by(self.gate.replicated())
    }

    fn is_replicated_by(&self, replicated: u64) -> bool {
        // What is visible has had all that was required at its time.
        let replicated = replicated.max(self.visible.get());
        // Acquire pairs with `reserve`.
        self.demands.iter().all(|demands| demands.everywhere.load(Acquire) <= replicated)
    }

    /// The flusher advances `durable` and then looks at the gate, and this is called the other way
    /// round, so one of them publishes. Records that are not durable yet follow with the next flush.
    fn publish_what_was_held(&self) {
        let durable = self.durable.get();
        if self.visible.get() < durable {
            self.publish(durable);
        }
    }

    pub(super) fn publish_through_gate(&self, end: u64) {
        let replicated = self.gate.replicated();
        let end = if self.is_replicated_by(replicated) { end } else { end.min(replicated) };
        if self.gate.has_lease() {
            self.visible.advance(end);
        }
    }
}
