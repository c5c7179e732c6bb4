//! Log records other than commits: chunks sent ahead, messages and padding.

use crate::engine::Shared;
use crate::redo::{self, Chunk, Head, Operation};
use crate::session::Writing;
use crate::{Engine, MAX_ENTRY_BYTES, Session};
use std::ops::Range;
use unlatch_base::{Error, Result, wait};
use unlatch_wal::{Draft, Lsn, Urgency};

impl Shared {
    fn send(
        &self,
        owner: Option<Writing>,
        head: Head,
        body: &[u8],
        urgency: Urgency,
    ) -> Result<Range<Lsn>> {
        if self.versions.forest.is_replica() {
            return Err(Error::ReadOnly);
        }
        let draft = Draft::new(bytemuck::bytes_of(&head), body);
        let index = owner.map_or_else(|| self.lanes.own_index(), |writing| writing.lane);
        let attempt = || {
            let lane = &mut *self.lanes[index].lock();
            self.log.has_room(&mut lane.appender, &draft).then(|| {
                let place = self.log.reserve(&mut lane.appender, &draft, urgency);
                let range = place.start()..place.end();
                place.fill();
                if let Some(writing) = owner {
                    // A checkpoint keeps the log from here (trap 1).
                    lane.open.own(writing.seat).first_chunk.get_or_insert(range.start);
                }
                range
            })
        };
        loop {
            match wait::halt_on_panic(attempt) {
                Some(range) => return Ok(range),
                None => self.wait_for_log_room()?,
            }
        }
    }

    /// Logs a record that the required replicas must have, and returns its end.
    pub(crate) fn send_barrier(&self) -> Result<Lsn> {
        Ok(self.send(None, Head::new(redo::PADDING, None), &[], Urgency::Durable)?.end)
    }

    pub(crate) fn wait_for_log_room(&self) -> Result<()> {
        self.making_log_room(|| self.log.wait_for_room())
    }

    pub(crate) fn making_log_room(&self, wait_for_room: impl Fn() -> Result<()>) -> Result<()> {
        // A checkpoint frees old segments, at the worst also those that followers still want.
        // Without it, not even a drop could commit.
        let mut outcome = wait_for_room();
        for spares_followers in [true, false] {
            if let Err(Error::DiskFull) = outcome {
                if !spares_followers {
                    self.checkpoints.note_full_disk();
                }
                outcome = wait::offload(|| self.checkpoint()).and_then(|()| wait_for_room());
            }
        }
        outcome
    }
}

impl Engine {
    /// Fills the log's current segment, unless it is empty, and returns where its records ended.
    pub fn switch_log(&self) -> Result<Lsn> {
        let (log, head) = (&self.0.log, Head::new(redo::PADDING, None));
        let (start, zeros) = (log.inserted(), vec![0; log.chunk_bytes()]);
        let boundary = start.0.next_multiple_of(log.segment_bytes());
        let overhead = Draft::new(bytemuck::bytes_of(&head), &[]).record_bytes();
        while let Some(gap @ 1..) = boundary.checked_sub(log.inserted().0) {
            let body = gap.saturating_sub(overhead) as usize;
            // Halving, so that the last gap is not too small for a record.
            let body = if body > zeros.len() { zeros.len().min(body / 2) } else { body };
            self.0.send(None, head, &zeros[..body], Urgency::Buffered)?;
        }
        log.wait_durable(Lsn(boundary));
        Ok(start)
    }
}

impl Session {
    /// Puts a message in the log, whole, and returns where its text ends. One that is not
    /// `transactional` stays there whatever becomes of the transaction.
    pub fn log_message(
        &mut self,
        transactional: bool,
        flush: bool,
        prefix: &[u8],
        content: &[u8],
    ) -> Result<Lsn> {
        let (mut previous, mut end) = (None, self.floor);
        if transactional {
            self.begin_writing()?;
            self.send_buffer()?;
            previous = self.redo.chunks.last().copied();
        }
        let piece_bytes = self.shared().log.chunk_bytes();
        for piece in prefix.chunks(piece_bytes).chain(content.chunks(piece_bytes)) {
            let urgency =
                if flush && !transactional { Urgency::Durable } else { Urgency::Buffered };
            let owner = self.writing.filter(|_| transactional);
            let range =
                self.shared().send(owner, Head::new(redo::MESSAGE, previous), piece, urgency)?;
            (previous, end) =
                (Some(Chunk { start: range.start, bytes: piece.len() as u32 }), range.end);
            self.redo.chunks.extend(previous.filter(|_| transactional));
        }
        if transactional {
            self.redo.push(Operation::Message { prefix_bytes: prefix.len() as u64 });
        } else if flush {
            self.floor = end;
        }
        Ok(end.max(self.shared().log.visible()))
    }

    /// Adds bytes to what a replica's [applier](crate::replication::Applier) hands over when it has
    /// applied this transaction.
    pub fn note_for_replicas(&mut self, note: &[u8]) -> Result<()> {
        for part in note.chunks(MAX_ENTRY_BYTES) {
            self.begin_writing()?;
            self.redo.push(Operation::Note(part));
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn send_buffer(&mut self) -> Result<()> {
        if !self.redo.buffer.is_empty() {
            let head = self.redo.head(redo::CHUNK);
            let range =
                self.shared().send(self.writing, head, &self.redo.buffer, Urgency::Buffered)?;
            self.redo
                .chunks
                .push(Chunk { start: range.start, bytes: self.redo.buffer.len() as u32 });
            self.redo.buffer.clear();
        }
        Ok(())
    }
}
