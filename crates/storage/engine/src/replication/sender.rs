//! The server's side of one follower's connection. Nothing here waits for `visible`, which may be
//! waiting for this follower.

use super::followers::Hold;
use super::{BaseCopy, Delivery, Poll, Reply, Request};
use crate::{Engine, Lsn, Piece};
use std::time::Duration;
use unlatch_base::{Error, Interrupt, Result, wait};
use unlatch_pages::Pin;

const PAGES_PER_REPLY: u64 = 128;

/// Each poll counts as a sign of life.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Sender {
    engine: Engine,
    connection: u32,
    /// With how many of its pages have been sent.
    copy: Option<(Pin, u64)>,
}

impl Engine {
    /// `name` is the one by which a [`Quorum`](super::Quorum) knows the follower.
    pub fn sender(&self, connection: u32, name: &str) -> Sender {
        self.0.replication.followers.join(connection, name);
        Sender { engine: self.clone(), connection, copy: None }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.engine.0.replication.followers.leave(self.connection, &self.engine.0.log);
    }
}

impl Sender {
    /// From the bytes of a [`Request`] to those of a [`Reply`].
    pub fn answer(&mut self, request: &[u8], interrupt: &Interrupt) -> Result<Vec<u8>> {
        let reply = match Request::decode(request)? {
            Request::Describe => Reply::Description(self.engine.describe()),
            Request::BeginCopy { slot } => Reply::Copy(wait::offload(|| self.begin_copy(slot))?),
            Request::Pages => Reply::Pages(wait::offload(|| self.next_pages())?),
            Request::Log(poll) => self.poll(poll, interrupt)?,
        };
        Ok(reply.encode())
    }

    fn begin_copy(&mut self, slot: u64) -> Result<BaseCopy> {
        self.copy = None;
        let shared = &*self.engine.0;
        let (pin, control) = shared.checkpoint_and(|| {
            let (pin, control) = (shared.versions.pool.pin(), shared.control());
            let (after, stored) = (shared.point(control.needed), control.needed);
            self.hold(&Poll { after, stored, applied: None, slot, wait: Duration::ZERO })?;
            Ok((pin, control))
        })?;
        let copy = BaseCopy::new(control, pin.pages());
        self.copy = Some((pin, 0));
        Ok(copy)
    }

    fn next_pages(&mut self) -> Result<Vec<u8>> {
        let (pin, sent) =
            self.copy.take().ok_or_else(|| Error::refused("no copy has been begun"))?;
        let (wanted, mut entries) = (sent..sent + PAGES_PER_REPLY, Vec::new());
        self.engine.0.versions.pool.read_pinned(&pin, wanted.clone(), &mut entries)?;
        self.copy = (!entries.is_empty()).then_some((pin, wanted.end));
        Ok(entries)
    }

    /// False if the log after the follower's is gone.
    fn hold(&self, poll: &Poll) -> Result<bool> {
        let shared = &*self.engine.0;
        let hold = shared.replication.followers.hear(self.connection, poll, &shared.log);
        if hold == Hold::InNewSlot {
            wait::offload(|| shared.amend_control(|_| ()))?;
        }
        Ok(hold != Hold::TooLate)
    }

    fn poll(&mut self, poll: Poll, interrupt: &Interrupt) -> Result<Reply> {
        let (shared, position) = (&*self.engine.0, poll.after.position);
        let deadline = wait::now() + poll.wait.min(LONGEST_WAIT);
        let _shown = wait::show(unlatch_base::Event::LogForFollower);
        let mut park = || wait::now() < deadline && interrupt.park(Some(deadline)).is_ok();
        if self.engine.is_replica() && position > shared.log.durable() {
            // It lags, and cannot tell yet whether it will go the follower's way.
            shared.log.wait_beyond(Lsn(position.min(Lsn::LIMIT).0 - 1), &mut park);
            let (end, piece) = (shared.log.durable(), Piece::empty(poll.after));
            let [settled, cut, kept] = [Lsn(0); 3];
            return Ok(Reply::Log(Delivery { end, settled, cut, kept, piece }));
        }
        if position > shared.log.durable() || shared.point(position) != poll.after {
            return Ok(Reply::Diverged);
        }
        if !self.hold(&poll)? {
            return Ok(Reply::Gone);
        }
        shared.log.wait_beyond(position, park);
        interrupt.check()?;
        let (followers, piece) =
            (&shared.replication.followers, shared.read_log(position, Lsn::LIMIT));
        let (cut, kept) = followers.latest_checkpoint();
        if position < kept {
            return Ok(Reply::Gone);
        }
        let (piece, settled, end) = (piece?, self.engine.settled(), shared.log.durable());
        followers.note_sent(self.connection, piece.end().position, end);
        Ok(Reply::Log(Delivery { end, settled, cut, kept, piece }))
    }
}
