//! `pg_locks`.

use crate::owners::SERVER;
use crate::source::Sources;
use unlatch_catalog::{Catalog, Rows};
use unlatch_engine::{Engine, LockInfo, LockMode, Resource};
use unlatch_types::Oid;

struct Lock {
    info: LockInfo,
    kind: &'static str,
    relation: Option<Oid>,
    database: Oid,
}

impl Lock {
    fn all(catalog: &Catalog, engine: &Engine) -> Vec<Self> {
        let describe = |info: LockInfo| {
            let mut database = catalog.database_oid();
            let relation = match info.resource {
                Resource::Table(id) => {
                    let oid = Oid(id as u32);
                    database = Oid((id >> 32) as u32);
                    let is_other = database == Oid::INVALID || catalog.schema(oid).is_some();
                    (!is_other).then_some(oid)
                }
                Resource::Row(tree, _) => table_with_tree(catalog, tree),
                _ => None,
            };
            let kind = match info.resource {
                Resource::Table(_) if relation.is_none() => "object",
                _ => kind(&info),
            };
            Self { info, kind, relation, database }
        };
        engine.locks().into_iter().map(describe).collect()
    }

    /// The database of an advisory lock, the two halves of its key, and how many numbers that was.
    fn advisory(&self, part: usize) -> Option<u32> {
        let Resource::Advisory { space, key, is_pair } = self.info.resource else {
            return None;
        };
        Some([space, (key >> 32) as u32, key as u32, 1 + u32::from(is_pair)][part])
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

fn kind(lock: &LockInfo) -> &'static str {
    match lock.resource {
        Resource::Table(_) => "relation",
        Resource::Row(..) => "tuple",
        Resource::Transaction(_) => "transactionid",
        Resource::Serializable(_) => "virtualxid",
        Resource::Advisory { .. } => "advisory",
    }
}

fn table_with_tree(catalog: &Catalog, bits: u64) -> Option<Oid> {
    let holds = |rows: &Rows| matches!(*rows, Rows::Stored { tree, .. } if tree.to_bits() == bits);
    catalog.tables().find(|table| holds(&table.rows)).map(|table| table.oid)
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_locks" of SERVER by []
    |scope, _| for lock in scope.ask(|host| Lock::all(scope, host.engine()))? => {
        locktype: lock.kind,
        database: lock.relation.map_or(lock.advisory(0), |_| Some(lock.database.0)),
        relation: lock.relation,
        classid: lock.advisory(1),
        objid: lock.advisory(2),
        objsubid: lock.advisory(3),
        virtualtransaction: format!("{}/0", lock.info.session),
        // The id of a prepared transaction is beyond those of connections.
        pid: i32::try_from(lock.info.session).is_ok().then_some(lock.info.session),
        mode: lock.mode(),
        granted: lock.info.granted,
        fastpath: lock.info.local,
    }
};
