//! The catalog's tree, which is the engine's root tree.
//!
//! | Key                          | Value                                              |
//! |------------------------------|----------------------------------------------------|
//! | `m`                          | the OID high-water mark                            |
//! | `n`, schema, name, zero byte | nothing: the key makes the name unique             |
//! | `o`, OID, part               | one part of an object, as `encoding.rs` lays it out |
//!
//! Numbers are big-endian. An object is cut into parts because a wide table outgrows one entry.
//! The lock on its table keeps an object's writers apart, so they write blindly.

use crate::{Change, Claim, encoding};
use unlatch_engine::{Cursor, Direction, Newest, Session, TreeId, Unique};
use unlatch_types::{Oid, Result, SqlError};

const MARK: &[u8] = b"m";
const NAME: u8 = b'n';
const OBJECT: u8 = b'o';
const PART_BYTES: usize = 2000;

/// The changes that rebuild the stored catalog, and the OID high-water mark if there is one.
pub(crate) fn load(storage: &mut Session) -> Result<(Vec<Change>, Option<u64>)> {
    let snapshot = storage.snapshot();
    let mut cursor = Cursor::default();
    let mark = storage.get(TreeId::ROOT, MARK, &snapshot, &mut cursor)?;
    let mark = mark.map(|entry| entry.value.try_into().map(u64::from_be_bytes)).transpose();
    let mark = mark.map_err(|_| damaged())?;

    let mut objects: Vec<(Oid, Vec<u8>)> = Vec::new();
    cursor.seek_prefix(TreeId::ROOT, &[OBJECT], Direction::Forward);
    while storage.fetch(&mut cursor, &snapshot, usize::MAX)? {
        for entry in cursor.entries() {
            let oid = entry.key[1..].first_chunk().ok_or_else(damaged)?;
            let oid = Oid(u32::from_be_bytes(*oid));
            match objects.last_mut() {
                Some((last, bytes)) if *last == oid => bytes.extend_from_slice(entry.value),
                _ => objects.push((oid, entry.value.to_vec())),
            }
        }
    }
    // An index has a higher OID than its table, so this order can be applied as it is.
    let changes = objects.iter().map(|(oid, bytes)| encoding::decode(*oid, bytes));
    Ok((changes.collect::<Result<_>>()?, mark))
}

pub(crate) fn write(storage: &mut Session, change: &Change) -> Result<()> {
    let (oid, bytes) = encoding::encode(change);
    let key = |part: u32| [&[OBJECT][..], &oid.0.to_be_bytes(), &part.to_be_bytes()].concat();
    let mut parts = 0;
    for part in bytes.chunks(PART_BYTES) {
        storage.put(TreeId::ROOT, &key(parts), part)?;
        parts += 1;
    }
    // Removes what is left of a longer form.
    let (snapshot, mut cursor) = (storage.snapshot(), Cursor::default());
    while let Newest::Committed(_) | Newest::Own(_) =
        storage.newest(TreeId::ROOT, &key(parts), &snapshot, &mut cursor)?
    {
        storage.remove(TreeId::ROOT, &key(parts))?;
        parts += 1;
    }
    Ok(())
}

pub(crate) fn write_oid_mark(storage: &mut Session, mark: u64) -> Result<()> {
    Ok(storage.put(TreeId::ROOT, MARK, &mark.to_be_bytes())?)
}

pub(crate) fn claim_name(storage: &mut Session, schema: Oid, name: &str) -> Result<Claim> {
    let (key, snapshot) = (name_key(schema, name), storage.snapshot());
    Ok(match storage.put_unique(TreeId::ROOT, &key, key.len(), &[], &snapshot)? {
        Unique::Inserted => Claim::Granted,
        Unique::Duplicate => Claim::Taken,
        Unique::Blocked(blocker) => Claim::Blocked(blocker),
    })
}

pub(crate) fn release_name(storage: &mut Session, schema: Oid, name: &str) -> Result<()> {
    Ok(storage.remove(TreeId::ROOT, &name_key(schema, name))?)
}

fn name_key(schema: Oid, name: &str) -> Vec<u8> {
    [&[NAME][..], &schema.0.to_be_bytes(), name.as_bytes(), &[0]].concat()
}

pub(crate) fn damaged() -> SqlError {
    SqlError::corrupted("the catalog is damaged")
}
