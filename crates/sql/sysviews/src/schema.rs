//! `pg_class` and `pg_namespace`.

use crate::view::View;
use std::sync::Arc;
use unlatch_catalog::{Catalog, Index, Persistence, Rows, SUPERUSER, Schema, Table};
use unlatch_engine::Engine;
use unlatch_types::{Datum, Oid, Type};

const HEAP_METHOD: Oid = Oid(2);
const BTREE_METHOD: Oid = Oid(403);

/// A table, or one of its indexes.
pub(crate) struct Class {
    table: Arc<Table>,
    index: Option<Arc<Index>>,
}

impl Class {
    fn all(catalog: &Catalog, _: &Engine) -> Vec<Self> {
        let with_indexes = |table: &Arc<Table>| {
            let indexes = [None].into_iter().chain(table.indexes.iter().cloned().map(Some));
            indexes.map(|index| Self { table: table.clone(), index }).collect::<Vec<_>>()
        };
        catalog.tables().flat_map(with_indexes).collect()
    }

    fn oid(&self) -> Oid {
        self.index.as_ref().map_or(self.table.oid, |index| index.oid)
    }

    fn name(&self) -> &str {
        self.index.as_ref().map_or(&self.table.name, |index| &index.name)
    }

    fn kind(&self) -> u8 {
        if self.index.is_some() { b'i' } else { self.table.kind() }
    }

    fn access_method(&self) -> Oid {
        match self.kind() {
            b'r' => HEAP_METHOD,
            b'i' => BTREE_METHOD,
            _ => Oid::INVALID,
        }
    }

    fn column_count(&self) -> usize {
        self.index.as_ref().map_or(self.table.columns.len(), |index| index.columns.len())
    }

    fn is_user_table(&self) -> bool {
        self.index.is_none() && matches!(self.table.rows, Rows::Stored { .. })
    }
}

fn letter(letter: u8) -> Datum<'static> {
    Datum::Int(letter.into())
}

pub(crate) const PG_CLASS: View<Class> = View {
    oid: Oid(1259),
    name: "pg_class",
    kind: b'r',
    items: Class::all,
    fields: &[
        ("oid", Type::Oid, |class| class.oid().into()),
        ("relname", Type::Name, |class| Datum::text(class.name())),
        ("relnamespace", Type::Oid, |class| class.table.schema.into()),
        ("reltype", Type::Oid, |_| Oid::INVALID.into()),
        ("reloftype", Type::Oid, |_| Oid::INVALID.into()),
        ("relowner", Type::Oid, |_| SUPERUSER.into()),
        ("relam", Type::Oid, |class| class.access_method().into()),
        // No relation has a file of its own.
        ("relfilenode", Type::Oid, |_| Oid::INVALID.into()),
        ("reltablespace", Type::Oid, |_| Oid::INVALID.into()),
        // These four say that no statistics have been gathered.
        ("relpages", Type::Int4, |_| Datum::Int(0)),
        ("reltuples", Type::Float4, |_| Datum::Float(-1.0)),
        ("relallvisible", Type::Int4, |_| Datum::Int(0)),
        ("relallfrozen", Type::Int4, |_| Datum::Int(0)),
        ("reltoastrelid", Type::Oid, |_| Oid::INVALID.into()),
        ("relhasindex", Type::Bool, |class| {
            Datum::Bool(class.index.is_none() && !class.table.indexes.is_empty())
        }),
        ("relisshared", Type::Bool, |_| Datum::Bool(false)),
        ("relpersistence", Type::Char, |class| match class.table.persistence {
            Persistence::Permanent => letter(b'p'),
            Persistence::Unlogged => letter(b'u'),
            Persistence::Temporary(_) => letter(b't'),
        }),
        ("relkind", Type::Char, |class| letter(class.kind())),
        ("relnatts", Type::Int2, |class| Datum::Int(class.column_count() as i64)),
        ("relchecks", Type::Int2, |_| Datum::Int(0)),
        ("relhasrules", Type::Bool, |class| Datum::Bool(class.kind() == b'v')),
        ("relhastriggers", Type::Bool, |_| Datum::Bool(false)),
        ("relhassubclass", Type::Bool, |_| Datum::Bool(false)),
        ("relrowsecurity", Type::Bool, |_| Datum::Bool(false)),
        ("relforcerowsecurity", Type::Bool, |_| Datum::Bool(false)),
        ("relispopulated", Type::Bool, |_| Datum::Bool(true)),
        ("relreplident", Type::Char, |class| {
            letter(if class.is_user_table() { b'd' } else { b'n' })
        }),
        ("relispartition", Type::Bool, |_| Datum::Bool(false)),
        ("relrewrite", Type::Oid, |_| Oid::INVALID.into()),
    ],
};

pub(crate) const PG_NAMESPACE: View<Schema> = View {
    oid: Oid(2615),
    name: "pg_namespace",
    kind: b'r',
    items: |catalog, _| catalog.schemas().cloned().collect(),
    fields: &[
        ("oid", Type::Oid, |schema| schema.oid.into()),
        ("nspname", Type::Name, |schema| Datum::text(&schema.name)),
        ("nspowner", Type::Oid, |_| SUPERUSER.into()),
    ],
};
