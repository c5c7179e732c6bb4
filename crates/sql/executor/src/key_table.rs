//! A hash table that numbers different keys, in the order in which it meets them.
//!
//! A key is a row of values that are equal only if their representations are. A value of any other
//! type is first replaced by the bytes of its [sort key](key).

use crate::Batch;
use crate::batch::{Column, value_at};
use crate::rows::Rows;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use unlatch_base::sync::prefetch;
use unlatch_types::{Bump, Datum, Result, SortOrder, SqlError, SqlState, Type, key};

/// Stands for a key that is not there.
pub const NO_KEY: u32 = u32::MAX;

const VACANT: u64 = u64::MAX;
const FIRST_HASH: u64 = 0x243F_6A88_85A3_08D3;
/// A table of fewer slots is in the processor's cache anyway.
const SLOTS_WORTH_PREFETCHING: usize = 1 << 14;

#[inline(always)]
fn mix(hash: u64, value: Datum<'_>) -> u64 {
    let word = match value {
        Datum::Int(value) => value as u64,
        Datum::Bytes(bytes) | Datum::OutOfLine(bytes) => FxBuildHasher.hash_one(bytes),
        Datum::Bool(value) => value.into(),
        Datum::Null | Datum::Float(_) => 1 << 63,
    };
    let product = u128::from(hash ^ word) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ product as u64
}

/// The keys of a batch's rows.
#[derive(Clone, Copy)]
pub struct HashKeys<'a> {
    pub columns: &'a [Column<'a>],
    pub hashes: &'a [u64],
}

impl<'a> HashKeys<'a> {
    /// Of the first columns, which have these types.
    pub fn of(types: &[Type], batch: Batch<'a>, arena: &'a Bump) -> Self {
        let mut bytes = crate::Pooled::<Vec<u8>>::default();
        let mut normalize = |ty, value: Datum<'a>| {
            bytes.clear();
            key::encode(ty, value, SortOrder::ASCENDING, &mut bytes);
            if value.is_null() { value } else { Datum::Bytes(arena.alloc_slice_copy(&bytes)) }
        };
        let columns = types.iter().zip(batch.columns).map(|(&ty, &column)| match is_own_key(ty) {
            true => column,
            false => &*arena.alloc_slice_fill_iter(column.iter().map(|&it| normalize(ty, it))),
        });
        Self::of_normalized(arena.alloc_slice_fill_iter(columns), batch.rows, arena)
    }

    /// Of columns that have been keys before.
    pub fn of_normalized(columns: &'a [Column<'a>], rows: usize, arena: &'a Bump) -> Self {
        let hashes = arena.alloc_slice_fill_copy(rows, FIRST_HASH);
        for &column in columns {
            match column {
                &[only] => hashes.iter_mut().for_each(|hash| *hash = mix(*hash, only)),
                _ => hashes.iter_mut().zip(column).for_each(|(hash, &it)| *hash = mix(*hash, it)),
            }
        }
        Self { columns, hashes }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> Key<'a> {
        Key { hash: self.hashes[row], values: Values::InBatch(self.columns, row) }
    }

    #[inline]
    pub fn values(self, row: usize) -> impl Iterator<Item = Datum<'a>> {
        self.columns.iter().map(move |column| value_at(column, row))
    }

    #[inline]
    pub fn has_null(self, row: usize) -> bool {
        self.values(row).any(Datum::is_null)
    }
}

/// Whether a key holds the very value.
#[inline]
pub fn is_own_key(ty: Type) -> bool {
    key::is_reversible(ty)
}

#[derive(Clone, Copy)]
pub struct Key<'k> {
    pub hash: u64,
    values: Values<'k>,
}

#[derive(Clone, Copy)]
enum Values<'k> {
    InBatch(&'k [Column<'k>], usize),
    Kept(&'k Rows, usize),
    Bytes(&'k [u8]),
}

impl<'k> Key<'k> {
    /// For a table whose keys have one value.
    #[inline]
    pub fn of_bytes(bytes: &'k [u8]) -> Self {
        Self { hash: mix(FIRST_HASH, Datum::Bytes(bytes)), values: Values::Bytes(bytes) }
    }

    #[inline(always)]
    pub fn value(self, column: usize) -> Datum<'k> {
        match self.values {
            Values::InBatch(columns, row) => value_at(columns[column], row),
            Values::Kept(rows, row) => rows.value(row, column),
            Values::Bytes(bytes) => Datum::Bytes(bytes),
        }
    }
}

#[derive(Default)]
pub struct KeyTable {
    /// Open-addressed, and half full at most. A slot has the high half of a key's hash, whose first
    /// bits say where to look for it, and the key's number.
    slots: Vec<u64>,
    keys: Rows,
}

impl KeyTable {
    /// For keys of so many values.
    pub fn new(width: usize) -> Self {
        let mut table = Self::default();
        table.reset(width);
        table
    }

    pub fn reset(&mut self, width: usize) {
        self.slots.fill(VACANT);
        self.keys.reset(width);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// It leaves out the slots that only the keys before a reset needed.
    pub fn held_bytes(&self) -> usize {
        self.slots.len().min(4 * self.len()) * size_of::<u64>() + self.keys.held_bytes()
    }

    pub fn keys(&self) -> &Rows {
        &self.keys
    }

    pub fn key(&self, number: u32) -> Key<'_> {
        let values = (0..self.keys.width()).map(|at| self.keys.value(number as usize, at));
        Key {
            hash: values.fold(FIRST_HASH, mix),
            values: Values::Kept(&self.keys, number as usize),
        }
    }

    /// Starts to bring in the slots that these keys will look at.
    #[inline]
    pub fn prefetch(&self, keys: HashKeys<'_>) {
        if self.slots.len() >= SLOTS_WORTH_PREFETCHING {
            keys.hashes.iter().for_each(|&hash| prefetch(&self.slots[self.home(hash)]));
        }
    }

    #[inline(always)]
    pub fn find(&self, key: Key<'_>) -> u32 {
        if self.slots.is_empty() { NO_KEY } else { self.search(key).unwrap_or(NO_KEY) }
    }

    /// The key's number, which is the former length if it is new.
    #[inline(always)]
    pub fn insert(&mut self, key: Key<'_>) -> Result<u32> {
        if self.len() * 2 >= self.slots.len() {
            self.grow()?;
        }
        Ok(self.search(key).unwrap_or_else(|place| {
            let number = self.len() as u32;
            self.slots[place] = key.hash >> 32 << 32 | u64::from(number);
            self.keys.push_with(|column| key.value(column));
            number
        }))
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    /// The key's number, or else the slot where it would go.
    #[inline(always)]
    fn search(&self, key: Key<'_>) -> std::result::Result<u32, usize> {
        let mut place = self.home(key.hash);
        loop {
            let slot = self.slots[place];
            if slot == VACANT {
                return Err(place);
            }
            if (slot ^ key.hash) >> 32 == 0 && self.holds(slot as u32, key) {
                return Ok(slot as u32);
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn holds(&self, number: u32, key: Key<'_>) -> bool {
        for column in 0..self.keys.width() {
            if !self.keys.holds(number as usize, column, key.value(column)) {
                return false;
            }
        }
        true
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let length = (self.slots.len() * 2).max(16);
        u32::try_from(length - 1).map_err(|_| too_many_to_hash())?;
        for slot in std::mem::replace(&mut self.slots, vec![VACANT; length]) {
            if slot != VACANT {
                let mut place = self.home(slot);
                while self.slots[place] != VACANT {
                    place = (place + 1) & (length - 1);
                }
                self.slots[place] = slot;
            }
        }
        Ok(())
    }
}

pub fn too_many_to_hash() -> SqlError {
    SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "too many rows to hash")
}
