//! The entries of an inverted index: one for each term of each column of a row.
//!
//! An entry's key is the column's number in a byte, the term's key as a `bytea`, and the row's id.
//! So the rows that have a term are adjacent, in the order of their ids.

use super::index::ROW_ID_BYTES;
use crate::{Host, Pooled};
use smallvec::SmallVec;
use unlatch_catalog::Index;
use unlatch_engine::RowId;
use unlatch_planner::class_of;
use unlatch_types::{Datum, Result, SortOrder, Type, key};

pub(super) fn prefix(column: usize, term: &[u8]) -> Vec<u8> {
    let mut key = Vec::with_capacity(term.len() + 16);
    append_prefix(column, term, &mut key);
    key
}

fn append_prefix(column: usize, term: &[u8], out: &mut Vec<u8>) {
    out.push(column as u8);
    key::encode(Type::Bytea, Datum::Bytes(term), SortOrder::ASCENDING, out);
}

/// Appends the keys of a row's entries in ascending order, each after its length in two bytes.
#[inline(never)]
pub(super) fn list(index: &Index, values: &[(Type, Datum<'_>)], id: RowId, out: &mut Vec<u8>) {
    let (mut bytes, mut places) = (Pooled::<Vec<u8>>::default(), SmallVec::<[_; 32]>::new());
    for (column, &(ty, value)) in values.iter().enumerate().filter(|(_, it)| !it.1.is_null()) {
        class_of(&index.columns[column], ty).terms(ty, value, &mut |term| {
            let start = bytes.len();
            append_prefix(column, term, &mut bytes);
            places.push(start..bytes.len());
        });
    }
    let mut keys: SmallVec<[_; 32]> = places.into_iter().map(|place| &bytes[place]).collect();
    keys.sort_unstable();
    keys.dedup();
    for key in keys {
        out.extend_from_slice(&((key.len() + ROW_ID_BYTES) as u16).to_le_bytes());
        out.extend_from_slice(key);
        out.extend_from_slice(&id.to_key());
    }
}

/// The keys that [`Row::index_key`](super::index::Row::index_key) has left in a buffer.
pub(super) fn keys<'k>(
    index: &Index,
    mut buffer: &'k [u8],
) -> impl Iterator<Item = &'k [u8]> + use<'k> {
    let is_list = index.is_inverted();
    std::iter::from_fn(move || {
        let length = if is_list {
            u16::from_le_bytes(*buffer.split_off(..2)?.first_chunk()?).into()
        } else {
            buffer.len()
        };
        buffer.split_off(..length).filter(|key| !key.is_empty())
    })
}

/// Goes from one list of a row's entries to another, and leaves those alone that are in both.
#[cold]
pub(super) fn replace(index: &Index, old: &[u8], new: &[u8], host: &mut dyn Host) -> Result<()> {
    let mut old = keys(index, old).peekable();
    for key in keys(index, new) {
        while let Some(gone) = old.next_if(|&it| it < key) {
            host.storage().remove(index.tree, gone)?;
        }
        if old.next_if_eq(&key).is_none() {
            host.storage().put(index.tree, key, &[])?;
        }
    }
    old.try_for_each(|gone| Ok(host.storage().remove(index.tree, gone)?))
}
