//! A stretch of the log on its way to a replica or an archive, and back into segment files.
//!
//! | Bytes | Field of an encoded piece |
//! |---|---|
//! | 16 | the [`Point`] that it follows |
//! | 8 | the incarnation that wrote it |
//! | | whole records, as they are in the log |

use crate::flusher::BLOCK_BYTES;
use crate::record::{FRAME_BYTES, Frame};
use crate::{Lsn, Point, Record, segments};
use std::sync::Arc;
use unlatch_base::fs::{File, FileSystem, Open};
use unlatch_base::{Error, Result};

/// No piece from a running log is longer. Every record is shorter.
pub const PIECE_BYTES: u64 = 1 << 20;

/// Whole records of one incarnation, whose checksums have been verified. It may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    after: Point,
    incarnation: u64,
    bytes: Vec<u8>,
}

impl Piece {
    pub fn empty(after: Point) -> Self {
        Self { after, incarnation: after.incarnation, bytes: Vec::new() }
    }

    /// The records at the start of `bytes`, as far as they are whole and valid.
    pub(crate) fn of_valid(after: Point, incarnation: u64, mut bytes: Vec<u8>) -> Self {
        let mut valid = 0;
        while let Some((frame, head, body)) = split(&bytes[valid..])
            && frame.belongs_at(after.position.0 + valid as u64, incarnation)
            && frame.covers(head, body)
        {
            valid += frame.record_bytes() as usize;
        }
        bytes.truncate(valid);
        Self { after, incarnation, bytes }
    }

    /// The end of the log that it continues.
    pub fn start(&self) -> Point {
        self.after
    }

    pub fn end(&self) -> Point {
        let position = Lsn(self.after.position.0 + self.bytes.len() as u64);
        if self.is_empty() { self.after } else { Point { position, incarnation: self.incarnation } }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each with where it starts.
    pub fn records(&self) -> impl Iterator<Item = (Lsn, Record<'_>)> {
        let (first, mut offset) = (self.after.position.0, 0);
        std::iter::from_fn(move || {
            let (frame, head, body) = split(&self.bytes[offset as usize..])?;
            let start = Lsn(first + offset);
            offset += frame.record_bytes();
            Some((start, Record { head, body, end: Lsn(first + offset) }))
        })
    }

    /// Adds the piece that follows. False if it does not, or is of another incarnation.
    pub fn extend(&mut self, next: &Self) -> bool {
        let is_same_era =
            self.is_empty() || next.is_empty() || self.incarnation == next.incarnation;
        let fits = is_same_era && self.end() == next.after;
        if fits && !next.is_empty() {
            self.incarnation = next.incarnation;
            self.bytes.extend_from_slice(&next.bytes);
        }
        fits
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(bytemuck::bytes_of(&self.after));
        out.extend_from_slice(&self.incarnation.to_le_bytes());
        out.extend_from_slice(&self.bytes);
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged = |at, problem| Error::damaged("a piece of the log", at, problem);
        let (head, records) =
            bytes.split_first_chunk::<24>().ok_or_else(|| damaged(0, "it ends too soon"))?;
        let [position, before, incarnation]: [u64; 3] = bytemuck::pod_read_unaligned(head);
        let after = Point { position: Lsn(position), incarnation: before };
        if after.position >= Lsn::LIMIT {
            return Err(damaged(0, "its position is out of range"));
        }
        let piece = Self::of_valid(after, incarnation, records.to_vec());
        match piece.bytes.len() {
            valid if valid == records.len() => Ok(piece),
            valid => Err(damaged((head.len() + valid) as u64, "a record fails its checksum")),
        }
    }
}

/// The first record's frame, head and body, if all of it is there.
fn split(bytes: &[u8]) -> Option<(Frame, &[u8], &[u8])> {
    let frame: Frame = bytemuck::pod_read_unaligned(bytes.get(..FRAME_BYTES)?);
    let content = bytes.get(FRAME_BYTES..frame.record_bytes() as usize)?;
    let (head, rest) = content.split_at(frame.head_bytes as usize);
    Some((frame, head, &rest[..frame.body_bytes as usize]))
}

/// Makes the log's files in a new directory, from bytes in the order of their positions.
pub struct Restorer {
    files: Arc<dyn FileSystem>,
    segment_bytes: u64,
    open: Option<(u64, Box<dyn File>)>,
}

impl Restorer {
    pub fn new(files: Arc<dyn FileSystem>, segment_bytes: u64) -> Result<Self> {
        files.create_directory(segments::DIRECTORY)?;
        Ok(Self { files, segment_bytes, open: None })
    }

    pub fn write(&mut self, Lsn(mut position): Lsn, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let offset = position % self.segment_bytes;
            let (now, later) =
                bytes.split_at(bytes.len().min((self.segment_bytes - offset) as usize));
            self.file_at(position)?.write_at(now, offset)?;
            (position, bytes) = (position + now.len() as u64, later);
        }
        Ok(())
    }

    /// Makes all durable, with the room after its end that every log has.
    pub fn finish(mut self, end: Lsn) -> Result<()> {
        self.file_at(end.0)?;
        self.file_at(end.0 + BLOCK_BYTES)?.try_sync()?;
        self.files.try_sync_directory(segments::DIRECTORY)
    }

    fn file_at(&mut self, position: u64) -> Result<&dyn File> {
        let number = position / self.segment_bytes;
        let file = match self.open.take() {
            Some((open, file)) if open == number => file,
            earlier => {
                earlier.map(|(_, file)| file.try_sync()).transpose()?;
                let file = self.files.open(&segments::name(number), Open::Create)?;
                file.allocate(0, self.segment_bytes)?;
                file
            }
        };
        Ok(&*self.open.insert((number, file)).1)
    }
}
