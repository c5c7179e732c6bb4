//! The file `checkpoint`: all that recovery needs to find everything else.
//!
//! It is a series of little-endian 64-bit words, written to `checkpoint.next`, which then
//! changes names with it. Words after the content mean nothing.
//!
//! | Words | Field |
//! |---|---|
//! | 1 | `Unlatch\0` |
//! | 1 | the format's version (low half); the checksum of the content (high half) |
//! | 1 | the content's length in words |
//! | 2 | the content: the cluster's id, and the log's segment size |
//! | 3 | the cut's position in the log, how far back recovery needs the log, and the cut's time |
//! | 2 | the pages' epoch, and the number of the first undo page |
//! | 1 | 1 if nothing ran after the cut, so that unlogged trees are whole |
//! | 4 | the [`Role`], the node's id, 1 if the required replicas had every commit at a clean stop, and where the kept log begins |
//! | 7 × (1 + n) | then lists, each after its length: the page table's parts, the trees, the displaced trees, the undo pages, the last undo record of each open transaction, the followers' slots, and the log's eras |

use crate::Target;
use crate::forest::{Displaced, Tenancy};
use crate::replication::Slot;
use crate::undo::{Kept, Position};
use bytemuck::{Pod, cast_slice, try_cast_slice};
use unlatch_base::fs::{FileSystem, Open};
use unlatch_base::{Error, Result, checksum};
use unlatch_pages::Manifest;
use unlatch_wal::{History, Lsn};

/// Covers every file in the directory.
pub const FORMAT_VERSION: u32 = 3;

/// The names that a database has in its directory.
pub const FILES: [&str; 4] = [FILE, NEXT_FILE, unlatch_pages::FILE, unlatch_wal::DIRECTORY];

const FILE: &str = "checkpoint";
/// Kept ready with space allocated, so that a checkpoint can finish on a full disk.
const NEXT_FILE: &str = "checkpoint.next";
const MAGIC: u64 = u64::from_le_bytes(*b"Unlatch\0");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control {
    pub segment_bytes: u64,
    pub cut: Lsn,
    /// No later commit has a chunk before this.
    pub needed: Lsn,
    /// In microseconds since 1970.
    pub time: i64,
    pub pages: Manifest,
    pub trees: Vec<Tenancy>,
    pub displaced: Vec<Displaced>,
    pub first_undo: u64,
    pub is_final: bool,
    pub undo: Vec<Kept>,
    pub open: Vec<Position>,
    pub lineage: Lineage,
}

/// Where the data comes from, and who copies it. This may change between checkpoints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lineage {
    pub cluster: u64,
    pub role: Role,
    /// Names a replica's slot on its primary.
    pub node: u64,
    pub is_replicated: bool,
    pub kept: Lsn,
    pub slots: Vec<Slot>,
    pub history: History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Primary,
    Replica,
    /// A primary that was a replica.
    Promoted,
}

/// For content that passes its checksum, but makes no sense.
pub fn malformed() -> Error {
    Error::damaged(FILE, 0, "its content is malformed")
}

fn take_list<T: Pod>(words: &mut &[u64]) -> Option<Vec<T>> {
    let length = usize::try_from(*words.split_off_first()?).ok()?;
    Some(try_cast_slice(words.split_off(..length)?).ok()?.to_vec())
}

impl Control {
    /// False if the checkpoint may have commits from after the target.
    pub fn precedes(&self, target: Target) -> bool {
        match target {
            Target::Time(time) => self.time <= time,
            Target::Position(position) => self.cut <= position,
        }
    }

    pub fn encode(&self) -> Vec<u64> {
        let Self { segment_bytes, cut, needed, time, ref pages, first_undo, is_final, .. } = *self;
        let Lineage { cluster, role, node, is_replicated, kept, .. } = self.lineage;
        let mut content = vec![cluster, segment_bytes, cut.0, needed.0, time as u64];
        content.extend([pages.epoch, first_undo, is_final.into()]);
        content.extend([role as u64, node, is_replicated.into(), kept.0]);
        let lists: [&[u64]; 7] = [
            cast_slice(&pages.table),
            cast_slice(&self.trees),
            cast_slice(&self.displaced),
            cast_slice(&self.undo),
            cast_slice(&self.open),
            cast_slice(&self.lineage.slots),
            cast_slice(self.lineage.history.eras()),
        ];
        for list in lists {
            content.push(list.len() as u64);
            content.extend(list);
        }
        let seal = u64::from(checksum(cast_slice(&content))) << 32 | u64::from(FORMAT_VERSION);
        [&[MAGIC, seal, content.len() as u64], &content[..]].concat()
    }

    pub fn decode(words: &[u64]) -> Result<Self> {
        let damaged = |problem| Error::damaged(FILE, 0, problem);
        let [MAGIC, seal, length, rest @ ..] = words else {
            return Err(damaged("it is not an Unlatch checkpoint"));
        };
        if *seal as u32 != FORMAT_VERSION {
            return Err(Error::UnknownFormat { found: *seal as u32, known: FORMAT_VERSION });
        }
        let content =
            rest.get(..*length as usize).ok_or_else(|| damaged("the file ends too soon"))?;
        if u64::from(checksum(cast_slice(content))) != seal >> 32 {
            return Err(damaged("it fails its checksum"));
        }
        Self::decode_content(content).filter(Self::is_in_range).ok_or_else(malformed)
    }

    /// No arithmetic on such numbers overflows.
    fn is_in_range(&self) -> bool {
        let Self { segment_bytes, cut, needed, pages, first_undo, lineage, .. } = self;
        segment_bytes.is_power_of_two()
            && (64 << 10..=1 << 40).contains(segment_bytes)
            && [lineage.kept, *needed, *cut, Lsn(Lsn::LIMIT.0 - 1)].is_sorted()
            && cut.0.is_multiple_of(8)
            && pages.epoch < 1 << 63
            && *first_undo < 1 << 52
    }

    fn decode_content(content: &[u64]) -> Option<Self> {
        let (&[cluster, segment_bytes, cut, needed, time], rest) = content.split_first_chunk()?;
        let (&[epoch, first_undo, is_final], rest) = rest.split_first_chunk()?;
        let (&[role, node, is_replicated, kept], mut lists) = rest.split_first_chunk()?;
        Some(Self {
            segment_bytes,
            cut: Lsn(cut),
            needed: Lsn(needed),
            time: time as i64,
            pages: Manifest { epoch, table: take_list(&mut lists)? },
            trees: take_list(&mut lists)?,
            displaced: take_list(&mut lists)?,
            first_undo,
            is_final: is_final != 0,
            undo: take_list(&mut lists)?,
            open: take_list(&mut lists)?,
            lineage: Lineage {
                cluster,
                role: *[Role::Primary, Role::Replica, Role::Promoted].get(role as usize)?,
                node,
                is_replicated: is_replicated != 0,
                kept: Lsn(kept),
                slots: take_list(&mut lists)?,
                history: History::from_eras(take_list(&mut lists)?)?,
            },
        })
    }

    /// None for a directory that holds no database.
    pub fn read(files: &dyn FileSystem) -> Result<Option<Self>> {
        let names = files.list("")?;
        if !names.iter().any(|name| name == FILE) {
            // It is the first file that a new database gets.
            let has_data = names.iter().any(|name| name == unlatch_pages::FILE);
            return if has_data {
                Err(Error::damaged(FILE, 0, "the file is missing"))
            } else {
                Ok(None)
            };
        }
        let file = files.open(FILE, Open::Existing)?;
        let mut words = vec![0u64; file.size()? as usize / 8];
        file.read_at(bytemuck::cast_slice_mut(&mut words), 0)?;
        Self::decode(&words).map(Some)
    }

    pub fn write(&self, files: &dyn FileSystem, sync: bool) -> Result<()> {
        let words = self.encode();
        let room = (2 * size_of_val(&*words) as u64).max(16 << 10);
        // Without the room, a later checkpoint looks for space itself.
        let open_next = || {
            let exists = files.list("")?.iter().any(|name| name == NEXT_FILE);
            let file = files.open(NEXT_FILE, if exists { Open::Existing } else { Open::Create });
            file.inspect(|file| _ = file.allocate(0, room))
        };
        let file = open_next()?;
        file.write_at(cast_slice(&words), 0)?;
        if sync {
            file.sync();
        }
        // Space that a rename freed could be taken by another writer before it was claimed again.
        files.exchange(NEXT_FILE, FILE)?;
        if sync {
            files.sync_directory("");
        }
        let _ = open_next();
        Ok(())
    }
}
