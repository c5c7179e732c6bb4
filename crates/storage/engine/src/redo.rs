//! Redo: what a transaction did, collected privately and logged when it commits.
//!
//! A large transaction sends full buffers ahead as chunks, each naming the one before and how much
//! of it counts. So a rollback to a savepoint writes nothing: the next record just names less
//! (trap 2). A log record's head is a [`Head`], and its body a series of operations:
//!
//! | Bytes | Field |
//! |---|---|
//! | 1 | 1 put, 2 delete, 3 create tree, 4 drop tree, 5 message, 6 load, 7 note |
//! | 8 | the tree; for a message, the length of its prefix |
//! | 2 | length of the key |
//! | 2 | length of the value |
//! | | the key, then the value |
//!
//! A message's text travels before its operation, in records of kind [`MESSAGE`].

use crate::{TreeId, TreeKind};
use bytemuck::{Pod, Zeroable};
use unlatch_wal::Lsn;

/// Operations that count if a commit's chain leads to them.
pub const CHUNK: u32 = 1;
/// The last operations of a transaction.
pub const COMMIT: u32 = 2;
/// A piece of a message's prefix or content. Recovery has nothing to do for it.
pub const MESSAGE: u32 = 3;
/// Filling, up to a segment's end.
pub const PADDING: u32 = 4;

const OPERATION_HEAD_BYTES: usize = 13;

/// A buffer that has grown beyond this is not kept for the next transaction.
const KEPT_CAPACITY: usize = 2048;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub kind: u32,
    /// How many bytes of the previous record's body count. Zero if there is none.
    pub previous_bytes: u32,
    pub previous: u64,
    /// Of a commit, in microseconds since 1970. Later commits may have earlier times.
    pub time: i64,
}

impl Head {
    #[inline]
    pub fn new(kind: u32, previous: Option<Chunk>) -> Self {
        let (previous, previous_bytes) = previous.map_or((0, 0), |it| (it.start.0, it.bytes));
        let time = if kind == COMMIT { unlatch_base::clock::microseconds() } else { 0 };
        Self { kind, previous_bytes, previous, time }
    }

    pub fn is_commit(&self) -> bool {
        self.kind == COMMIT
    }

    pub fn previous(&self) -> Option<Chunk> {
        Some(Chunk { start: Lsn(self.previous), bytes: self.previous_bytes })
            .filter(|it| it.bytes > 0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub start: Lsn,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation<'a> {
    Put(TreeId, &'a [u8], &'a [u8]),
    /// A put that every snapshot sees.
    Load(TreeId, &'a [u8], &'a [u8]),
    Delete(TreeId, &'a [u8]),
    CreateTree(TreeId),
    DropTree(TreeId),
    /// A part of what replicas are told beside the changes.
    Note(&'a [u8]),
    /// Ends a message, whose pieces are the records just before it in the chain.
    Message {
        prefix_bytes: u64,
    },
}

impl<'a> Operation<'a> {
    #[inline]
    pub fn is_logged(self) -> bool {
        match self {
            Self::Put(tree, ..) | Self::Load(tree, ..) | Self::Delete(tree, _) => {
                tree.kind() == TreeKind::Logged
            }
            Self::CreateTree(tree) | Self::DropTree(tree) => tree.kind() != TreeKind::Temporary,
            Self::Message { .. } | Self::Note(_) => true,
        }
    }

    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        let (code, number, key, value): (u8, _, &[u8], &[u8]) = match self {
            Self::Put(tree, key, value) => (1, tree.to_bits(), key, value),
            Self::Delete(tree, key) => (2, tree.to_bits(), key, &[]),
            Self::CreateTree(tree) => (3, tree.to_bits(), &[], &[]),
            Self::DropTree(tree) => (4, tree.to_bits(), &[], &[]),
            Self::Message { prefix_bytes } => (5, prefix_bytes, &[], &[]),
            Self::Load(tree, key, value) => (6, tree.to_bits(), key, value),
            Self::Note(part) => (7, 0, &[], part),
        };
        let mut head = [code; OPERATION_HEAD_BYTES];
        head[1..9].copy_from_slice(&number.to_le_bytes());
        head[9..11].copy_from_slice(&(key.len() as u16).to_le_bytes());
        head[11..].copy_from_slice(&(value.len() as u16).to_le_bytes());
        out.extend_from_slice(&head);
        out.extend_from_slice(key);
        out.extend_from_slice(value);
    }

    /// Takes an operation off the front of `bytes`, unless they are malformed.
    pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let (&[code, number @ .., k0, k1, v0, v1], rest) =
            bytes.split_first_chunk::<OPERATION_HEAD_BYTES>()?;
        let (key, rest) = rest.split_at_checked(u16::from_le_bytes([k0, k1]).into())?;
        let (value, rest) = rest.split_at_checked(u16::from_le_bytes([v0, v1]).into())?;
        crate::write::check_size(key, value).ok()?;
        *bytes = rest;
        let (number, tree) = (u64::from_le_bytes(number), TreeId::from_bits);
        match code {
            1 => Some(Self::Put(tree(number), key, value)),
            2 => Some(Self::Delete(tree(number), key)),
            3 => Some(Self::CreateTree(tree(number))),
            4 => Some(Self::DropTree(tree(number))),
            5 => Some(Self::Message { prefix_bytes: number }),
            6 => Some(Self::Load(tree(number), key, value)),
            7 => Some(Self::Note(value)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Redo {
    pub chunks: Vec<Chunk>,
    pub buffer: Vec<u8>,
    /// Whether there are changes without redo. They still need a commit's place in the log.
    pub has_unlogged: bool,
}

/// How much redo there was at some moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    chunks: usize,
    bytes: usize,
}

impl Redo {
    #[inline]
    pub fn push(&mut self, operation: Operation) {
        operation.encode(&mut self.buffer);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.chunks.is_empty()
    }

    #[inline]
    pub fn head(&self, kind: u32) -> Head {
        Head::new(kind, self.chunks.last().copied())
    }

    pub fn mark(&self) -> Mark {
        Mark { chunks: self.chunks.len(), bytes: self.buffer.len() }
    }

    pub fn truncate(&mut self, mark: Mark) {
        match self.chunks.get_mut(mark.chunks) {
            // What was in the buffer then is the start of this chunk now.
            Some(chunk) => {
                chunk.bytes = mark.bytes as u32;
                self.chunks.truncate(mark.chunks + usize::from(mark.bytes > 0));
                self.buffer.clear();
            }
            None => self.buffer.truncate(mark.bytes),
        }
    }

    #[inline]
    pub fn reset(&mut self) {
        if self.buffer.capacity() > KEPT_CAPACITY || self.chunks.capacity() > KEPT_CAPACITY / 16 {
            *self = Self::default();
        }
        self.buffer.clear();
        self.chunks.clear();
        self.has_unlogged = false;
    }
}
