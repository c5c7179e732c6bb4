//! `pg_locks`.

use crate::view::View;
use unlatch_catalog::{Catalog, Rows};
use unlatch_engine::{Engine, LockInfo, LockMode, Resource};
use unlatch_types::{Datum, Oid, Type};

pub(crate) struct Lock {
    info: LockInfo,
    kind: &'static str,
    relation: Option<Oid>,
    database: Oid,
}

impl Lock {
    fn all(catalog: &Catalog, engine: &Engine) -> Vec<Self> {
        let describe = |info: LockInfo| {
            let mut database = catalog.database_oid();
            let (kind, relation) = match info.resource {
                Resource::Table(id) => {
                    let oid = Oid(id as u32);
                    database = Oid((id >> 32) as u32);
                    let is_other = database == Oid::INVALID || catalog.schema(oid).is_some();
                    if is_other { ("object", None) } else { ("relation", Some(oid)) }
                }
                Resource::Row(tree, _) => ("tuple", table_with_tree(catalog, tree)),
                Resource::Transaction(_) => ("transactionid", None),
                Resource::Advisory { .. } => ("advisory", None),
            };
            Self { info, kind, relation, database }
        };
        engine.locks().into_iter().map(describe).collect()
    }

    /// The database of an advisory lock, the two halves of its key, and how many numbers that was.
    fn advisory(&self, part: usize) -> Datum<'static> {
        let Resource::Advisory { space, key, is_pair } = self.info.resource else {
            return Datum::Null;
        };
        Datum::Int([space, (key >> 32) as u32, key as u32, 1 + u32::from(is_pair)][part].into())
    }

    fn mode(&self) -> &'static str {
        match self.info.mode {
            LockMode::AccessShare => "AccessShareLock",
            LockMode::RowShare => "RowShareLock",
            LockMode::RowExclusive => "RowExclusiveLock",
            LockMode::ShareUpdateExclusive => "ShareUpdateExclusiveLock",
            LockMode::Share => "ShareLock",
            LockMode::ShareRowExclusive => "ShareRowExclusiveLock",
            LockMode::Exclusive => "ExclusiveLock",
            LockMode::AccessExclusive => "AccessExclusiveLock",
        }
    }
}

fn table_with_tree(catalog: &Catalog, bits: u64) -> Option<Oid> {
    let holds = |rows: &Rows| matches!(*rows, Rows::Stored { tree, .. } if tree.to_bits() == bits);
    catalog.tables().find(|table| holds(&table.rows)).map(|table| table.oid)
}

pub(crate) const PG_LOCKS: View<Lock> = View {
    oid: Oid(12073),
    name: "pg_locks",
    kind: b'v',
    items: Lock::all,
    fields: &[
        ("locktype", Type::Text, |lock| Datum::text(lock.kind)),
        ("database", Type::Oid, |lock| {
            lock.relation.map_or(lock.advisory(0), |_| lock.database.into())
        }),
        ("relation", Type::Oid, |lock| lock.relation.map_or(Datum::Null, Datum::from)),
        ("page", Type::Int4, |_| Datum::Null),
        ("tuple", Type::Int2, |_| Datum::Null),
        ("virtualxid", Type::Text, |_| Datum::Null),
        ("classid", Type::Oid, |lock| lock.advisory(1)),
        ("objid", Type::Oid, |lock| lock.advisory(2)),
        ("objsubid", Type::Int2, |lock| lock.advisory(3)),
        ("virtualtransaction", Type::Text, |_| Datum::Null),
        ("pid", Type::Int4, |lock| Datum::Int(lock.info.session.into())),
        ("mode", Type::Text, |lock| Datum::text(lock.mode())),
        ("granted", Type::Bool, |lock| Datum::Bool(lock.info.granted)),
        ("fastpath", Type::Bool, |lock| Datum::Bool(lock.info.local)),
        ("waitstart", Type::TimestampTz, |_| Datum::Null),
    ],
};
