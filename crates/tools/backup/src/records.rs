//! What manifests and segments hold. Every number is a little-endian 64-bit word.
//!
//! | Object | Words | Then |
//! |---|---|---|
//! | manifest | line, first segment, parts with log, all parts, bytes, the end of its log (2) | the base copy |
//! | segment | the moment that it is complete to, its end, the count of eras, the eras (2 each) | pieces |
//! | part | | pieces, or pages |
//!
//! Each piece of the log follows its length.

use crate::moment::Moment;
use crate::store::Store;
use anyhow::{Context, Result};
use bytemuck::{Pod, cast_slice};
use unlatch_engine::replication::BaseCopy;
use unlatch_engine::{Era, History, Lsn, Piece, Point};

/// An object is closed once it has this much.
pub const OBJECT_BYTES: usize = 8 << 20;
pub const MANIFESTS: &str = "backups";
pub const PARTS: &str = "parts";

pub fn parts_folder(backup: &str) -> String {
    format!("{PARTS}/{backup}")
}

pub fn line_folder(line: u64) -> String {
    format!("log/{line:016x}")
}

pub fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:012}")
}

fn take<T: Pod>(bytes: &mut &[u8]) -> Result<T> {
    bytes
        .split_off(..size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
        .context("a record ends too soon")
}

pub fn push_piece(out: &mut Vec<u8>, piece: &Piece) {
    let mut bytes = Vec::new();
    piece.encode(&mut bytes);
    out.extend((bytes.len() as u64).to_le_bytes());
    out.extend(bytes);
}

pub fn visit_pieces(mut bytes: &[u8], mut visit: impl FnMut(&Piece) -> Result<()>) -> Result<()> {
    while !bytes.is_empty() {
        let length = take::<u64>(&mut bytes)? as usize;
        visit(&Piece::decode(bytes.split_off(..length).context("a piece ends too soon")?)?)?;
    }
    Ok(())
}

pub struct Manifest {
    pub id: String,
    pub line: u64,
    /// The line's last segment before the backup began. Earlier ones are of no use to it.
    pub first_segment: u64,
    /// These come first.
    pub log_parts: u64,
    pub parts: u64,
    pub bytes: u64,
    /// Of the log in its own parts.
    pub end: Point,
    pub copy: BaseCopy,
}

impl Manifest {
    pub fn moment(&self) -> Moment {
        Moment(self.copy.time())
    }

    pub fn name(&self) -> String {
        format!("{MANIFESTS}/{}", self.id)
    }

    pub fn encode(&self) -> Vec<u8> {
        let Self { line, first_segment, log_parts, parts, bytes, end, .. } = *self;
        let words = [line, first_segment, log_parts, parts, bytes, end.position.0, end.incarnation];
        [cast_slice(&words), &self.copy.encode()[..]].concat()
    }

    pub fn read(store: &Store, id: &str) -> Result<Self> {
        let mut rest = &store.read(&format!("{MANIFESTS}/{id}"))?[..];
        let [line, first_segment, log_parts, parts, bytes] = take::<[u64; 5]>(&mut rest)?;
        let (id, end, copy) = (id.to_owned(), take(&mut rest)?, BaseCopy::decode(rest)?);
        store.require_cluster(copy.cluster())?;
        Ok(Self { id, line, first_segment, log_parts, parts, bytes, end, copy })
    }
}

/// A line of the archive, up to and with one of its segments.
#[derive(Clone)]
pub struct Tip {
    pub line: u64,
    pub number: u64,
    /// It has every commit that was acknowledged before this.
    pub complete_to: Moment,
    end: Lsn,
    history: History,
}

impl Tip {
    /// The empty segment that a line begins with.
    pub fn first(line: u64, Point { position, incarnation }: Point, complete_to: Moment) -> Self {
        let history = History::new(Era { start: Lsn(0), incarnation });
        Self { line, number: 0, complete_to, end: position, history }
    }

    pub fn name(&self) -> String {
        numbered(&line_folder(self.line), self.number)
    }

    pub fn end(&self) -> Point {
        self.history.point(self.end)
    }

    /// Whether the line's log begins with the one that ends at `point`.
    pub fn passes(&self, point: Point) -> bool {
        point.position <= self.end && self.history.passes(point)
    }

    /// Moves the end past a piece that follows it, and is not empty.
    pub fn extend(&mut self, piece: &Piece) {
        self.history.continue_at(self.end, piece.end().incarnation);
        self.history.forget_before(self.end);
        self.end = piece.end().position;
    }

    /// Stores the segment. False if another process has stored one with its number.
    pub fn write(&self, store: &Store, pieces: &[u8]) -> Result<bool> {
        let eras = self.history.eras();
        let words = [self.complete_to.0 as u64, self.end.0, eras.len() as u64];
        store.create(&self.name(), [cast_slice(&words), cast_slice(eras), pieces].concat())
    }

    /// Also gives the segment's pieces.
    pub fn read(store: &Store, line: u64, number: u64) -> Result<(Self, Vec<u8>)> {
        let mut rest = &store.read(&numbered(&line_folder(line), number))?[..];
        let (complete_to, end) = (Moment(take(&mut rest)?), take(&mut rest)?);
        let eras = (0..take::<u64>(&mut rest)?).map(|_| take(&mut rest)).collect::<Result<_>>()?;
        let history = History::from_eras(eras).context("a segment's history is malformed")?;
        Ok((Self { line, number, complete_to, end, history }, rest.to_vec()))
    }
}
