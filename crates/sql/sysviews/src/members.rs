//! `pg_database` and `pg_attribute`.

use crate::view::View;
use std::sync::Arc;
use unlatch_catalog::{Catalog, Column, Database, Identity, SUPERUSER, Table};
use unlatch_engine::Engine;
use unlatch_types::{Datum, Oid, OwnedDatum, Type};

const UTF8: i64 = 6;

pub(crate) const PG_DATABASE: View<Database> = View {
    oid: Oid(1262),
    name: "pg_database",
    kind: b'r',
    items: |catalog, _| catalog.databases().cloned().collect(),
    fields: &[
        ("oid", Type::Oid, |database| database.oid.into()),
        ("datname", Type::Name, |database| Datum::text(&database.name)),
        ("datdba", Type::Oid, |_| SUPERUSER.into()),
        ("encoding", Type::Int4, |_| Datum::Int(UTF8)),
        ("datlocprovider", Type::Char, |_| Datum::Int(b'c'.into())),
        ("datistemplate", Type::Bool, |database| Datum::Bool(database.is_template)),
        ("datallowconn", Type::Bool, |database| Datum::Bool(database.allows_connections)),
        ("datconnlimit", Type::Int4, |_| Datum::Int(-1)),
        ("datcollate", Type::Text, |_| Datum::text("C")),
        ("datctype", Type::Text, |_| Datum::text("C")),
    ],
};

/// A column of a table, a view or a sequence. System and dropped columns have no rows.
pub(crate) struct Attribute(Arc<Table>, usize);

impl Attribute {
    fn all(catalog: &Catalog, _: &Engine) -> Vec<Self> {
        let tables = catalog.tables();
        tables.flat_map(|it| (0..it.columns.len()).map(|at| Self(it.clone(), at))).collect()
    }

    fn column(&self) -> &Column {
        &self.0.columns[self.1]
    }
}

pub(crate) const PG_ATTRIBUTE: View<Attribute> = View {
    oid: Oid(1249),
    name: "pg_attribute",
    kind: b'r',
    items: Attribute::all,
    fields: &[
        ("attrelid", Type::Oid, |it| it.0.oid.into()),
        ("attname", Type::Name, |it| Datum::text(&it.column().name)),
        ("atttypid", Type::Oid, |it| it.column().ty.oid().into()),
        ("attlen", Type::Int2, |it| Datum::Int(it.column().ty.length().into())),
        ("attnum", Type::Int2, |it| Datum::Int(it.column().number.into())),
        ("atttypmod", Type::Int4, |it| Datum::Int(it.column().typmod.0.into())),
        ("attnotnull", Type::Bool, |it| Datum::Bool(it.column().not_null)),
        ("atthasdef", Type::Bool, |it| {
            Datum::Bool(it.column().default.is_some() && it.column().identity.is_none())
        }),
        ("atthasmissing", Type::Bool, |it| Datum::Bool(it.column().missing != OwnedDatum::Null)),
        ("attidentity", Type::Char, |it| match it.column().identity {
            Some(Identity::Always) => Datum::Int(b'a'.into()),
            Some(Identity::ByDefault) => Datum::Int(b'd'.into()),
            None => Datum::Int(0),
        }),
        ("attgenerated", Type::Char, |it| {
            Datum::Int(if it.column().is_generated { b's'.into() } else { 0 })
        }),
        ("attisdropped", Type::Bool, |_| Datum::Bool(false)),
    ],
};
