//! What a prepared transaction is called, and what it will change in the catalog.
//!
//! Its bytes are the fields in order, each as `encoding.rs` writes it. A change is its database, its
//! object and part, one of the forms below, and its stored bytes.

use crate::encoding::{self, Reader, Writer};
use crate::store::{comment_slot, commented_part, damaged};
use crate::{AccessChange, Change, Cluster, Counter, Object, Rows, SettingDefaults, Table};
use std::sync::Arc;
use unlatch_types::{Oid, Result, Timestamp};

/// What the stored bytes do not tell: there are none for a removal, and a protection reads as the first.
const STORED: u8 = 0;
const REMOVE: u8 = 1;
const REMOVE_DATABASE: u8 = 2;
const REMOVE_COMMENT: u8 = 3;
const REMOVE_ROLE: u8 = 4;
const REMOVE_SETTINGS: u8 = 5;
const FORGET: u8 = 6;
const PROTECT: u8 = 7;

#[derive(Clone)]
pub struct Pending {
    pub name: String,
    pub number: u64,
    pub prepared: Timestamp,
    pub owner: Oid,
    pub database: Oid,
    /// Each with the database that it is in.
    pub changes: Arc<[(Oid, Change)]>,
}

impl Pending {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer(Vec::new());
        out.text(&self.name).number(self.number).signed(self.prepared.0);
        out.number(self.owner.0).number(self.database.0);
        out.list(&self.changes, |out, (database, change)| write_change(out, *database, change));
        out.finish()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let read = |reader: &mut Reader| {
            Some(Self {
                name: reader.text()?,
                number: reader.number()?,
                prepared: Timestamp(reader.signed()?),
                owner: Oid(reader.number()?),
                database: Oid(reader.number()?),
                changes: reader.list(read_change)?.into(),
            })
        };
        read(&mut Reader(bytes)).ok_or_else(damaged)
    }

    /// Has the sequences that it redefines count with their committed forms again.
    pub(crate) fn share_counters(&mut self, cluster: &Cluster) {
        for (database, change) in Arc::make_mut(&mut self.changes) {
            if let Change::PutTable(Table { oid, rows: Rows::Sequence(new), .. }) = change
                && let Some(old) = cluster.catalog(*database).table(*oid)
                && let Rows::Sequence(old) = &old.rows
                && old.counter == new.counter
            {
                new.counter = old.counter.clone();
            }
        }
    }

    pub(crate) fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.changes.iter().filter_map(|(_, change)| match change {
            Change::PutTable(Table { rows: Rows::Sequence(it), .. }) => Some(&*it.counter),
            _ => None,
        })
    }
}

pub(crate) fn write_change<'w>(
    out: &'w mut Writer,
    database: Oid,
    change: &Change,
) -> &'w mut Writer {
    let (object, (_, bytes)) = (change.object(), encoding::encode(change));
    let mut part = comment_slot(object.part);
    let form = match change {
        Change::Remove(_) => REMOVE,
        Change::RemoveDatabase(_) => REMOVE_DATABASE,
        Change::Comment(..) if bytes.is_empty() => REMOVE_COMMENT,
        Change::Access(AccessChange::RemoveRole(_)) => REMOVE_ROLE,
        Change::Access(AccessChange::PutSettings(settings)) if bytes.is_empty() => {
            part = settings.database.0;
            REMOVE_SETTINGS
        }
        Change::Access(AccessChange::Forget(_)) => FORGET,
        Change::Access(AccessChange::Protect(..)) => PROTECT,
        _ => STORED,
    };
    out.number(database.0).number(object.oid.0).number(part).number(form).bytes(&bytes)
}

pub(crate) fn read_change(reader: &mut Reader) -> Option<(Oid, Change)> {
    let (database, oid, part) = (Oid(reader.number()?), Oid(reader.number()?), reader.number()?);
    let (form, bytes) = (reader.number()?, reader.bytes()?);
    let object = Object { oid, part: commented_part(part) };
    let change = match form {
        REMOVE => Change::Remove(oid),
        REMOVE_DATABASE => Change::RemoveDatabase(oid),
        REMOVE_COMMENT => Change::Comment(object, "".into()),
        REMOVE_ROLE => AccessChange::RemoveRole(oid).into(),
        REMOVE_SETTINGS => {
            let (database, values) = (Oid(part), Default::default());
            AccessChange::PutSettings(SettingDefaults { role: oid, database, values }).into()
        }
        FORGET => AccessChange::Forget(object).into(),
        _ => match encoding::decode(object, &bytes).ok()? {
            Change::Access(AccessChange::Adopt(_, protection)) if form == PROTECT => {
                AccessChange::Protect(object, protection).into()
            }
            change => change,
        },
    };
    Some((database, change))
}
