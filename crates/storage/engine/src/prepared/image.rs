//! The durable image of a prepared transaction: streams of bytes, cut into entries of the root tree.
//!
//! | Bytes of the key | Field |
//! |---|---|
//! | 1 | `p` |
//! | 1 | the [`Section`] |
//! | 4 | the transaction's owner id |
//! | 8 | the part |

use crate::redo::Operation;
use crate::{Cursor, Direction, LockMode, Session, TreeId};
use bytemuck::{Pod, Zeroable};
use unlatch_base::{Error, Result, wait};
use unlatch_locks::{Owner, Resource};

const PREFIX: u8 = b'p';
const PART_BYTES: usize = 2000;
const PARTS_PER_TURN: u64 = 256;

#[derive(Clone, Copy)]
pub enum Section {
    /// A [`Head`], then its [`Lock`]s, then the caller's note.
    Head,
    /// The rest are operations, as in the log. These create trees.
    Trees,
    /// Puts, deletions, and drops of trees. Those of unlogged trees' entries are in a stream of
    /// their own, in an unlogged tree, so that a crash loses them with the entries.
    Changes,
    /// Puts of a row's key, with the mode for a value.
    RowLocks,
}

impl Section {
    pub const ALL: [Self; 4] = [Self::Head, Self::Trees, Self::Changes, Self::RowLocks];
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// The tree of the unlogged stream, or zero.
    pub unlogged: u64,
    pub locks: u32,
    pub is_serializable: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Lock {
    key: u64,
    space: u32,
    /// 0 for a table, 1 for an advisory number, 2 for a pair.
    kind: u16,
    mode: u16,
}

impl Lock {
    /// `None` for a place in a queue, which is not worth keeping.
    pub fn new((resource, mode): (Resource, LockMode)) -> Option<Self> {
        let (key, space, kind) = match resource {
            Resource::Table(table) => (table, 0, 0),
            Resource::Advisory { space, key, is_pair } => (key, space, 1 + u16::from(is_pair)),
            Resource::Row(..) | Resource::Transaction(_) | Resource::Serializable(_) => {
                return None;
            }
        };
        Some(Self { key, space, kind, mode: mode as u16 })
    }

    pub fn read(bytes: &[u8]) -> Result<(Resource, LockMode)> {
        let Self { key, space, kind, mode } = bytemuck::pod_read_unaligned(bytes);
        let resource = match kind {
            0 => Resource::Table(key),
            _ => Resource::Advisory { space, key, is_pair: kind == 2 },
        };
        Ok((resource, *LockMode::ALL.get(usize::from(mode)).ok_or_else(malformed)?))
    }
}

pub fn malformed() -> Error {
    Error::damaged(unlatch_pages::FILE, 0, "a prepared transaction's image is malformed")
}

pub struct Stream {
    tree: TreeId,
    prefix: Vec<u8>,
    parts: u64,
    unwritten: Vec<u8>,
}

impl Stream {
    pub fn new(tree: TreeId, section: Section, owner: Owner) -> Self {
        let prefix = [&[PREFIX, section as u8], &owner.to_be_bytes()[..]].concat();
        Self { tree, prefix, parts: 0, unwritten: Vec::new() }
    }

    pub fn push(&mut self, writer: &mut Session, operation: Operation) -> Result<()> {
        operation.encode(&mut self.unwritten);
        self.write(writer, self.unwritten.len() / PART_BYTES * PART_BYTES)
    }

    pub fn finish(mut self, writer: &mut Session, last: &[u8]) -> Result<()> {
        self.unwritten.extend_from_slice(last);
        self.write(writer, self.unwritten.len())
    }

    fn write(&mut self, writer: &mut Session, bytes: usize) -> Result<()> {
        for part in self.unwritten.drain(..bytes).as_slice().chunks(PART_BYTES) {
            writer.put(self.tree, &[&self.prefix[..], &self.parts.to_be_bytes()].concat(), part)?;
            self.parts += 1;
        }
        Ok(())
    }

    fn for_each_part(
        &self,
        reader: &mut Session,
        mut visit: impl FnMut(&mut Session, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (snapshot, mut cursor, mut parts) = (reader.snapshot(), Cursor::default(), 0u64);
        cursor.seek_prefix(self.tree, &self.prefix, Direction::Forward);
        while reader.fetch(&mut cursor, &snapshot, usize::MAX)? {
            for entry in cursor.entries() {
                visit(reader, entry.key, entry.value)?;
                parts += 1;
                if parts.is_multiple_of(PARTS_PER_TURN) {
                    wait::yield_now();
                }
            }
        }
        Ok(())
    }

    pub fn read(&self, reader: &mut Session) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.for_each_part(reader, |_, _, part| {
            bytes.extend_from_slice(part);
            Ok(())
        })?;
        Ok(bytes)
    }

    pub fn replay(
        &self,
        reader: &mut Session,
        mut apply: impl FnMut(&mut Session, Operation) -> Result<()>,
    ) -> Result<()> {
        let mut unread = Vec::new();
        self.for_each_part(reader, |reader, _, part| {
            unread.extend_from_slice(part);
            let mut rest = &unread[..];
            while let Some(operation) = Operation::decode(&mut rest) {
                apply(reader, operation)?;
            }
            unread = rest.to_vec();
            Ok(())
        })?;
        unread.is_empty().then_some(()).ok_or_else(malformed)
    }

    pub fn remove(&self, writer: &mut Session) -> Result<()> {
        self.for_each_part(writer, |writer, key, _| writer.remove(self.tree, key))
    }
}

/// The ids of all that have an image.
pub fn owners(reader: &mut Session) -> Result<Vec<Owner>> {
    let mut heads = Stream::new(TreeId::ROOT, Section::Head, 0);
    let mut owners = Vec::new();
    heads.prefix.truncate(2);
    heads.for_each_part(reader, |_, key, _| {
        owners.push(Owner::from_be_bytes(*key[2..].first_chunk().ok_or_else(malformed)?));
        Ok(())
    })?;
    owners.dedup();
    Ok(owners)
}
