//! Reads the log back, and tells its torn tail from damage in the middle.

use crate::record::{ALIGNMENT, FRAME_BYTES, Frame};
use crate::{Era, History, Identity, Lsn, PIECE_BYTES, segments};
use std::ops::Range;
use std::sync::Arc;
use unlatch_base::fs::{File, FileSystem, Open};
use unlatch_base::{Error, Result};

const READ_AHEAD_BYTES: u64 = 256 << 10;

/// How far past an invalid record every position is searched for a later one.
const SEARCH_BYTES: u64 = 4 << 20;

pub struct Reader {
    files: Arc<dyn FileSystem>,
    segment_bytes: u64,
    history: History,
    /// By how much a record may overstate how far these files were durable.
    slack: u64,
    existing: Vec<u64>,
    open: Option<(u64, Box<dyn File>)>,
    window: Vec<u8>,
    window_start: u64,
}

pub struct Record<'a> {
    pub head: &'a [u8],
    pub body: &'a [u8],
    pub end: Lsn,
}

impl Reader {
    pub fn new(files: Arc<dyn FileSystem>, identity: Identity) -> Result<Self> {
        let history = History::new(Era { start: Lsn(0), incarnation: identity.incarnation });
        Self::spanning(files, identity.segment_bytes, history, false)
    }

    /// A log that `is_received` tells how far its primary's was durable, not its own.
    pub fn spanning(
        files: Arc<dyn FileSystem>,
        segment_bytes: u64,
        history: History,
        is_received: bool,
    ) -> Result<Self> {
        files.create_directory(segments::DIRECTORY)?;
        let existing = segments::list(&*files)?;
        let (slack, window) = (if is_received { PIECE_BYTES } else { 0 }, Vec::new());
        Ok(Self {
            files,
            segment_bytes,
            history,
            slack,
            existing,
            open: None,
            window,
            window_start: 0,
        })
    }

    /// Syncs records that have been read, which a killed process may have left in the OS cache.
    pub fn secure(&self, read: Range<Lsn>) -> Result<()> {
        let numbers = read.start.0 / self.segment_bytes..read.end.0.div_ceil(self.segment_bytes);
        for number in numbers.filter(|_| !read.is_empty()) {
            self.files.open(&segments::name(number), Open::Existing)?.sync();
        }
        Ok(())
    }

    /// The record at `position`, or none if the log ends there.
    pub fn next(&mut self, position: Lsn) -> Result<Option<Record<'_>>> {
        match self.valid_frame(position.0)? {
            Some(frame) => Ok(Some(self.record(position.0, &frame))),
            None if self.is_end(position.0)? => Ok(None),
            None => Err(self.damaged(position, "later records show that this one was durable")),
        }
    }

    /// A record that another one refers to.
    pub fn expect(&mut self, position: Lsn) -> Result<Record<'_>> {
        match self.valid_frame(position.0)? {
            Some(frame) => Ok(self.record(position.0, &frame)),
            None => Err(self.damaged(position, "a committed transaction needs this record")),
        }
    }

    pub fn damaged(&self, position: Lsn, evidence: &str) -> Error {
        let size = self.segment_bytes;
        let problem = format!(
            "{evidence}. Starting would lose committed transactions: restore the file, or the \
             whole directory from a backup"
        );
        Error::damaged(&segments::name(position.0 / size), position.0 % size, problem)
    }

    fn record(&self, position: u64, frame: &Frame) -> Record<'_> {
        let content = &self.window[(position - self.window_start) as usize + FRAME_BYTES..];
        let (head, rest) = content.split_at(frame.head_bytes as usize);
        Record {
            head,
            body: &rest[..frame.body_bytes as usize],
            end: Lsn(position + frame.record_bytes()),
        }
    }

    fn frame(&mut self, position: u64) -> Result<Option<Frame>> {
        Ok(self.bytes(position, FRAME_BYTES as u64)?.map(bytemuck::pod_read_unaligned))
    }

    fn valid_frame(&mut self, position: u64) -> Result<Option<Frame>> {
        let frame: Frame = bytemuck::pod_read_unaligned(self.needed(position, FRAME_BYTES as u64)?);
        if !frame.belongs_at(position, self.history.at(Lsn(position)).0) {
            return Ok(None);
        }
        self.needed(position, frame.record_bytes())?;
        let record = self.record(position, &frame);
        Ok(frame.covers(record.head, record.body).then_some(frame))
    }

    /// True unless a later record was made when the log was durable beyond `position`.
    fn is_end(&mut self, position: u64) -> Result<bool> {
        let Era { start, incarnation } = self.history.latest();
        if position < start.0 {
            return Ok(false);
        }
        let size = self.segment_bytes;
        let starts = self.existing.iter().map(|number| number.saturating_mul(size));
        let mut later = starts.filter(|&at| position < at && at < Lsn::LIMIT.0);
        for start in [Some(position + ALIGNMENT), later.next()].into_iter().flatten() {
            let (mut at, mut limit) = (start, start + SEARCH_BYTES);
            while at < limit
                && let Some(frame) = self.frame(at)?
            {
                if frame.belongs_at(at, incarnation) {
                    if frame.durable > position + self.slack {
                        return Ok(false);
                    }
                    at += frame.record_bytes();
                    limit = at + SEARCH_BYTES;
                } else {
                    at += ALIGNMENT;
                }
            }
        }
        Ok(true)
    }

    /// Files are made ahead of the log, so their end is never its own.
    #[inline]
    fn needed(&mut self, position: u64, length: u64) -> Result<&[u8]> {
        if self.bytes(position, length)?.is_none() {
            let end = self.window_start + self.window.len() as u64;
            return Err(self.damaged(Lsn(end), "the file is missing"));
        }
        Ok(&self.window[(position - self.window_start) as usize..][..length as usize])
    }

    /// The bytes at `position`, unless the files end first.
    #[inline]
    fn bytes(&mut self, position: u64, length: u64) -> Result<Option<&[u8]>> {
        if position < self.window_start
            || position + length > self.window_start + self.window.len() as u64
        {
            self.move_window(position, length)?;
        }
        Ok(self.window[(position - self.window_start) as usize..].get(..length as usize))
    }

    fn move_window(&mut self, position: u64, length: u64) -> Result<()> {
        let size = self.segment_bytes;
        self.window.clear();
        self.window_start = position;
        let mut at = position;
        while at < position + length && self.existing.binary_search(&(at / size)).is_ok() {
            let file = match self.open.take() {
                Some((number, file)) if number == at / size => file,
                _ => self.files.open(&segments::name(at / size), Open::Existing)?,
            };
            let (filled, wanted) = (self.window.len(), READ_AHEAD_BYTES.min(size - at % size));
            self.window.resize(filled + wanted as usize, 0);
            file.read_at(&mut self.window[filled..], at % size)?;
            self.open = Some((at / size, file));
            at += wanted;
        }
        Ok(())
    }
}
