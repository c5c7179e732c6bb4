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
//! | 5 | the content: the log's incarnation and segment size, the cut's position in the log, the pages' epoch, the number of the first undo page |
//! | 1 | 1 if nothing ran after the cut, so that unlogged trees are whole |
//! | 4 × (1 + n) | then four lists, each after its length: the page table's parts, the trees, the undo pages, and the last undo record of each open transaction |

use crate::forest::Tenancy;
use crate::undo::{Kept, Position};
use bytemuck::{Pod, cast_slice};
use unlatch_base::fs::{FileSystem, Open};
use unlatch_base::{Error, Result, checksum};
use unlatch_pages::Manifest;
use unlatch_wal::{Identity, Lsn};

/// Covers every file in the directory.
const FORMAT_VERSION: u32 = 2;

const FILE: &str = "checkpoint";
/// Kept ready with space allocated, so that a checkpoint can finish on a full disk.
const NEXT_FILE: &str = "checkpoint.next";
const MAGIC: u64 = u64::from_le_bytes(*b"Unlatch\0");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control {
    pub log: Identity,
    pub cut: Lsn,
    pub pages: Manifest,
    pub trees: Vec<Tenancy>,
    pub first_undo: u64,
    pub is_final: bool,
    pub undo: Vec<Kept>,
    pub open: Vec<Position>,
}

/// For content that passes its checksum, but makes no sense.
pub fn malformed() -> Error {
    Error::damaged(FILE, 0, "its content is malformed")
}

fn take_list<T: Pod>(words: &mut &[u64]) -> Option<Vec<T>> {
    let length = usize::try_from(*words.split_off_first()?).ok()?;
    Some(cast_slice(words.split_off(..length)?).to_vec())
}

impl Control {
    fn encode(&self) -> Vec<u64> {
        let Self { log, cut, pages, first_undo, .. } = self;
        let mut content = vec![log.incarnation, log.segment_bytes, cut.0, pages.epoch, *first_undo];
        content.push(self.is_final.into());
        let lists: [&[u64]; 4] = [
            cast_slice(&pages.table),
            cast_slice(&self.trees),
            cast_slice(&self.undo),
            cast_slice(&self.open),
        ];
        for list in lists {
            content.push(list.len() as u64);
            content.extend(list);
        }
        let seal = u64::from(checksum(cast_slice(&content))) << 32 | u64::from(FORMAT_VERSION);
        [&[MAGIC, seal, content.len() as u64], &content[..]].concat()
    }

    fn decode(words: &[u64]) -> Result<Self> {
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
        let Self { log, cut, pages, first_undo, .. } = self;
        log.segment_bytes.is_power_of_two()
            && (64 << 10..=1 << 40).contains(&log.segment_bytes)
            && *cut < Lsn::LIMIT
            && log.incarnation.max(pages.epoch) < 1 << 63
            && *first_undo < 1 << 52
    }

    fn decode_content(content: &[u64]) -> Option<Self> {
        let (&[incarnation, segment_bytes, cut, epoch, first_undo, is_final], mut lists) =
            content.split_first_chunk()?;
        Some(Self {
            log: Identity { incarnation, segment_bytes },
            cut: Lsn(cut),
            pages: Manifest { epoch, table: take_list(&mut lists)? },
            trees: take_list(&mut lists)?,
            first_undo,
            is_final: is_final != 0,
            undo: take_list(&mut lists)?,
            open: take_list(&mut lists)?,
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
