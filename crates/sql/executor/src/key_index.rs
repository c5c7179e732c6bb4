//! Finds the rows that have a key.

use crate::Batch;
use crate::key_table::{HashKeys, Key, KeyTable, NO_KEY, too_many_to_hash};
use unlatch_types::{Datum, Result, SortOrder, Type, key};

/// Ends a chain of rows.
pub const NO_ROW: u32 = NO_KEY;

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
    table: KeyTable,
    /// For each key, its first row and its last. While each row has a key of its own, it has that
    /// key's number too, and these are left empty.
    ends: Vec<[u32; 2]>,
    /// For each row, the next with the same key.
    next: Vec<u32>,
    has_duplicates: bool,
}

impl KeyIndex {
    /// Empties it, for keys of so many values.
    pub fn reset(&mut self, width: usize) {
        self.table.reset(width);
        self.ends.clear();
        self.next.clear();
        self.has_duplicates = false;
    }

    pub fn held_bytes(&self) -> usize {
        self.table.held_bytes() + size_of_val(&self.ends[..]) + size_of_val(&self.next[..])
    }

    pub fn has_duplicates(&self) -> bool {
        self.has_duplicates
    }

    /// Adds the next row. Without a key, no search finds it.
    #[inline]
    pub fn push(&mut self, key: Option<Key<'_>>) -> Result<()> {
        let keys = self.table.len() as u32;
        let number = key.map_or(Ok(NO_KEY), |key| self.table.insert(key))?;
        if self.next.is_empty() {
            if number == keys {
                return Ok(());
            }
            self.ends.extend((0..keys).map(|row| [row; 2]));
            self.next.resize(keys as usize, NO_ROW);
        }
        let row = self.next.len() as u32;
        if row == NO_ROW - 1 {
            return Err(too_many_to_hash());
        }
        self.next.push(NO_ROW);
        if number == keys {
            self.ends.push([row; 2]);
        } else if let Some([_, last]) = self.ends.get_mut(number as usize) {
            self.next[std::mem::replace(last, row) as usize] = row;
            self.has_duplicates = true;
        }
        Ok(())
    }

    #[inline]
    pub fn prefetch(&self, keys: HashKeys<'_>) {
        self.table.prefetch(keys);
    }

    /// The first row with this key.
    #[inline(always)]
    pub fn find(&self, key: Key<'_>) -> u32 {
        self.first_row(self.table.find(key))
    }

    #[inline(always)]
    fn first_row(&self, number: u32) -> u32 {
        self.ends.get(number as usize).map_or(number, |ends| ends[0])
    }

    #[inline]
    pub fn next(&self, row: u32) -> u32 {
        self.next.get(row as usize).copied().unwrap_or(NO_ROW)
    }

    /// Every key, with its first row.
    pub fn chains(&self) -> impl Iterator<Item = (Key<'_>, u32)> {
        (0..self.table.len() as u32).map(|number| (self.table.key(number), self.first_row(number)))
    }
}
