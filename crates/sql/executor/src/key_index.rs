//! Finds the rows that have a key.

use crate::Batch;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use unlatch_types::{Datum, Result, SortOrder, SqlError, SqlState, Type, key};

/// Ends a chain of rows.
pub const NO_ROW: u32 = u32::MAX;

/// Sets `key` to that of one row of keys. False if one of them is NULL, which equals nothing.
#[inline]
pub fn encode_key(types: &[Type], keys: Batch<'_>, row: usize, key: &mut Vec<u8>) -> bool {
    key.clear();
    types.iter().enumerate().all(|(column, &ty)| {
        let value = keys.value(row, column);
        key::encode(ty, value, SortOrder::ASCENDING, key);
        !value.is_null()
    })
}

/// Sets `key` to that of some values, among which NULL is one like any other.
#[inline]
pub fn encode_whole_key<'v>(values: impl Iterator<Item = (Type, Datum<'v>)>, key: &mut Vec<u8>) {
    key.clear();
    values.for_each(|(ty, value)| key::encode(ty, value, SortOrder::ASCENDING, key));
}

/// A hash table from keys to rows, which are numbered in the order of their adding.
#[derive(Default)]
pub struct KeyIndex {
    /// An open-addressed table with one entry for each different key.
    entries: Vec<Entry>,
    used: usize,
    /// Each different key, after its length.
    keys: Vec<u8>,
    /// For each row, the next with the same key.
    next: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u64,
    key_start: usize,
    first: u32,
    last: u32,
}

const VACANT: Entry = Entry { hash: 0, key_start: 0, first: NO_ROW, last: NO_ROW };

impl KeyIndex {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.keys.clear();
        self.next.clear();
        self.used = 0;
    }

    pub fn held_bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + self.keys.len() + size_of_val(&self.next[..])
    }

    /// Adds the next row. Without a key, no search finds it.
    pub fn push(&mut self, key: Option<&[u8]>) -> Result<()> {
        let row = self.next.len() as u32;
        if row == NO_ROW - 1 {
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "too many rows to hash"));
        }
        self.next.push(NO_ROW);
        let Some(key) = key else { return Ok(()) };
        if self.used * 2 >= self.entries.len() {
            self.grow();
        }
        let hash = FxBuildHasher.hash_one(key);
        let place = self.place(hash, key);
        let entry = &mut self.entries[place];
        if entry.first == NO_ROW {
            *entry = Entry { hash, key_start: self.keys.len(), first: row, last: row };
            self.keys.extend_from_slice(&(key.len() as u32).to_le_bytes());
            self.keys.extend_from_slice(key);
            self.used += 1;
        } else {
            self.next[std::mem::replace(&mut entry.last, row) as usize] = row;
        }
        Ok(())
    }

    /// The first row with this key.
    #[inline]
    pub fn find(&self, key: &[u8]) -> u32 {
        if self.used == 0 {
            return NO_ROW;
        }
        self.entries[self.place(FxBuildHasher.hash_one(key), key)].first
    }

    #[inline]
    pub fn next(&self, row: u32) -> u32 {
        self.next[row as usize]
    }

    /// Every key, with its first row.
    pub fn chains(&self) -> impl Iterator<Item = (&[u8], u32)> {
        let used = self.entries.iter().filter(|entry| entry.first != NO_ROW);
        used.map(|entry| (self.key(entry), entry.first))
    }

    #[inline]
    fn key(&self, entry: &Entry) -> &[u8] {
        let (length, rest) = self.keys[entry.key_start..].split_first_chunk().expect("a whole key");
        &rest[..u32::from_le_bytes(*length) as usize]
    }

    /// Where the key's entry is, or would go.
    #[inline]
    fn place(&self, hash: u64, key: &[u8]) -> usize {
        let mask = self.entries.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            let entry = &self.entries[place];
            if entry.first == NO_ROW || entry.hash == hash && self.key(entry) == key {
                return place;
            }
            place = (place + 1) & mask;
        }
    }

    fn grow(&mut self) {
        let larger = vec![VACANT; (self.entries.len() * 2).max(16)];
        for entry in std::mem::replace(&mut self.entries, larger) {
            if entry.first != NO_ROW {
                let place = self.place(entry.hash, self.key(&entry));
                self.entries[place] = entry;
            }
        }
    }
}
