//! The catalog's tree, which is the engine's root tree.
//!
//! | Key                                    | Value                                              |
//! |----------------------------------------|----------------------------------------------------|
//! | `c`, counter                           | the position that a sequence resumes from          |
//! | `m`                                    | the OID high-water mark                            |
//! | `n`, database, schema, name, zero byte | nothing: the key makes the name unique             |
//! | `o`, database, OID, slot, part         | one part of an object, as `encoding.rs` lays it out |
//! | `p`, and more                          | the engine's images of prepared transactions       |
//! | `s`                                    | the cluster's secret                               |
//!
//! Numbers are big-endian `u32`s. Slot 0 holds the object, slot 1 its comment, and the further
//! ones its parts' comments, and from 2^31 on their protections.
//! An object is cut into parts because a wide table outgrows one entry.
//! The lock on its table keeps an object's writers apart, so they write blindly.

use crate::{Change, Claim, Counter, Object, Part, Position, encoding};
use std::collections::HashMap;
use unlatch_engine::{Cursor, Direction, Durability, Lsn, Newest, Session, TreeId, Unique};
use unlatch_types::{Oid, Result, SqlError};

const COUNTER: u8 = b'c';
const MARK: &[u8] = b"m";
const NAME: u8 = b'n';
const OBJECT: u8 = b'o';
const SECRET: &[u8] = b"s";
const PART_BYTES: usize = 2000;

fn key(kind: u8, numbers: &[u32]) -> Vec<u8> {
    [kind].into_iter().chain(numbers.iter().flat_map(|number| number.to_be_bytes())).collect()
}

fn numbers<const N: usize>(key: &[u8]) -> Result<[u32; N]> {
    let (words, _) = key.get(1..).unwrap_or_default().as_chunks();
    Ok(words.first_chunk().ok_or_else(damaged)?.map(u32::from_be_bytes))
}

fn scan(
    storage: &mut Session,
    prefix: &[u8],
    mut visit: impl FnMut(&mut Session, &[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let (snapshot, mut cursor) = (storage.snapshot(), Cursor::default());
    cursor.seek_prefix(TreeId::ROOT, prefix, Direction::Forward);
    while storage.fetch(&mut cursor, &snapshot, usize::MAX)? {
        cursor.entries().try_for_each(|entry| visit(storage, entry.key, entry.value))?;
    }
    Ok(())
}

/// The changes that rebuild what is stored of one database, or of all, each with its database.
pub(crate) fn load(storage: &mut Session, database: Option<Oid>) -> Result<Vec<(Oid, Change)>> {
    let mut objects: Vec<([u32; 3], Vec<u8>)> = Vec::new();
    scan(storage, &key(OBJECT, database.map(|it| it.0).as_slice()), |_, key, value| {
        let place = numbers(key)?;
        match objects.last_mut() {
            Some((last, bytes)) if *last == place => bytes.extend_from_slice(value),
            _ => objects.push((place, value.to_vec())),
        }
        Ok(())
    })?;
    // An index has a higher OID than its table, so this order can be applied as it is.
    let decode = |&([database, oid, slot], ref bytes): &([u32; 3], Vec<u8>)| {
        let part = commented_part(slot);
        Ok((Oid(database), encoding::decode(Object { oid: Oid(oid), part }, bytes)?))
    };
    objects.iter().map(decode).collect()
}

pub(crate) fn comment_slot(part: Part) -> u32 {
    let (kind, number) = match part {
        Part::Whole => (0, 1),
        Part::Column(number) => (1, number),
        Part::Default(number) => (2, number),
        Part::Constraint(number) => (3, number),
    };
    kind << 16 | u32::from(number as u16)
}

pub(crate) fn commented_part(slot: u32) -> Part {
    match slot >> 16 {
        1 => Part::Column(slot as i16),
        2 => Part::Default(slot as i16),
        3 => Part::Constraint(slot as i16),
        _ => Part::Whole,
    }
}

pub(crate) fn write(storage: &mut Session, database: Oid, change: &Change) -> Result<()> {
    storage.note_for_replicas(&crate::replica::note(database, change))?;
    let slot = match change {
        Change::Comment(object, _) => comment_slot(object.part),
        Change::Access(change) => change.slot(),
        Change::RemoveDatabase(oid) => {
            for kind in [NAME, OBJECT] {
                let remove =
                    |it: &mut Session, key: &[u8], _: &[u8]| Ok(it.remove(TreeId::ROOT, key)?);
                scan(storage, &key(kind, &[oid.0]), remove)?;
            }
            0
        }
        _ => 0,
    };
    let (oid, bytes) = encoding::encode(change);
    let key = |part: u32| key(OBJECT, &[database.0, oid.0, slot, part]);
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

pub(crate) fn oid_mark(storage: &mut Session) -> Result<Option<u64>> {
    let (snapshot, mut cursor) = (storage.snapshot(), Cursor::default());
    let mark = storage.get(TreeId::ROOT, MARK, &snapshot, &mut cursor)?;
    let mark = mark.map(|entry| entry.value.try_into().map(u64::from_be_bytes)).transpose();
    mark.map_err(|_| damaged())
}

pub(crate) fn write_oid_mark(storage: &mut Session, mark: u64) -> Result<()> {
    Ok(storage.put(TreeId::ROOT, MARK, &mark.to_be_bytes())?)
}

pub(crate) fn secret(storage: &mut Session) -> Result<Option<[u8; 32]>> {
    let (snapshot, mut cursor) = (storage.snapshot(), Cursor::default());
    let entry = storage.get(TreeId::ROOT, SECRET, &snapshot, &mut cursor)?;
    entry.map(|entry| entry.value.try_into().map_err(|_| damaged())).transpose()
}

pub(crate) fn create_secret(storage: &mut Session) -> Result<[u8; 32]> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|it| SqlError::internal(format!("no random secret: {it}")))?;
    storage.put(TreeId::ROOT, SECRET, &secret)?;
    Ok(secret)
}

/// Commits a counter's position, and returns that commit without waiting for it.
pub(crate) fn log_counter(storage: &mut Session, counter: Oid, position: Position) -> Result<Lsn> {
    let value = [&position.value.to_be_bytes()[..], &[position.is_called.into()]].concat();
    storage
        .put(TreeId::ROOT, &key(COUNTER, &[counter.0]), &value)
        .inspect_err(|_| storage.rollback())?;
    storage.commit(Durability::Synchronous, || {})?;
    Ok(storage.floor())
}

fn decode_position(bytes: &[u8]) -> Result<Position> {
    let Some((&value, &[flag])) = bytes.split_first_chunk() else { return Err(damaged()) };
    Ok(Position { value: i64::from_be_bytes(value), is_called: flag != 0 })
}

/// The position that a counter would resume from, if it has logged any.
pub(crate) fn logged_position(storage: &mut Session, counter: Oid) -> Result<Option<Position>> {
    let (snapshot, mut cursor) = (storage.snapshot(), Cursor::default());
    let entry = storage.get(TreeId::ROOT, &key(COUNTER, &[counter.0]), &snapshot, &mut cursor)?;
    entry.map(|entry| decode_position(entry.value)).transpose()
}

/// Gives the counters their positions, and removes those of counters that no longer exist.
pub(crate) fn restore_counters<'a>(
    storage: &mut Session,
    counters: impl Iterator<Item = &'a Counter>,
) -> Result<()> {
    // A prepared transaction may have several copies of one.
    let mut by_id: HashMap<u32, Vec<&Counter>> = HashMap::new();
    counters.for_each(|it| by_id.entry(it.id.0).or_default().push(it));
    scan(storage, &[COUNTER], |storage, key, value| {
        let [id] = numbers(key)?;
        let Some(copies) = by_id.get(&id) else {
            return Ok(storage.remove(TreeId::ROOT, key)?);
        };
        let position = decode_position(value)?;
        copies.iter().for_each(|counter| counter.restore(position));
        Ok(())
    })
}

pub(crate) fn claim_name(
    storage: &mut Session,
    database: Oid,
    schema: Oid,
    name: &str,
) -> Result<Claim> {
    let (key, snapshot) = (name_key(database, schema, name), storage.snapshot());
    Ok(match storage.put_unique(TreeId::ROOT, &key, key.len(), &[], &snapshot)? {
        Unique::Inserted => Claim::Granted,
        Unique::Duplicate => Claim::Taken,
        Unique::Blocked(blocker) => Claim::Blocked(blocker),
    })
}

pub(crate) fn release_name(
    storage: &mut Session,
    database: Oid,
    schema: Oid,
    name: &str,
) -> Result<()> {
    Ok(storage.remove(TreeId::ROOT, &name_key(database, schema, name))?)
}

pub(crate) fn copy_names(storage: &mut Session, from: Oid, to: Oid) -> Result<()> {
    let (from, to) = (key(NAME, &[from.0]), key(NAME, &[to.0]));
    scan(storage, &from, |storage, name, _| {
        Ok(storage.put(TreeId::ROOT, &[&to, &name[from.len()..]].concat(), &[])?)
    })
}

fn name_key(database: Oid, schema: Oid, name: &str) -> Vec<u8> {
    [&key(NAME, &[database.0, schema.0]), name.as_bytes(), &[0]].concat()
}

pub(crate) fn damaged() -> SqlError {
    SqlError::corrupted("the catalog is damaged")
}
