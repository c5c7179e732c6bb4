//! The columns of relations, and their defaults.

use crate::classes::{key_type, options};
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::{Physical, collation_of, composite};
use std::borrow::Cow;
use unlatch_catalog::{Column, Identity, Index, IndexMethod, Member, Table, TreeOf, relation_of};
use unlatch_types::{ArrayBuilder, Bump, Oid, OwnedDatum, Result, Type, Typmod};

const SYSTEM_COLUMNS: [(i16, &str, Type); 6] = [
    (-6, "tableoid", Type::Oid),
    (-5, "cmax", Type::Cid),
    (-4, "xmax", Type::Xid),
    (-3, "cmin", Type::Cid),
    (-2, "xmin", Type::Xid),
    (-1, "ctid", Type::Tid),
];

pub(crate) struct Attribute<'a> {
    pub relation: Oid,
    pub column: Cow<'a, Column>,
    pub is_dropped: bool,
}

impl<'a> Attribute<'a> {
    fn made(relation: Oid, number: i16, name: &str, (ty, typmod): (Type, Typmod)) -> Self {
        let column = Column { number, typmod, not_null: number < 0, ..Column::new(name, ty) };
        Self { relation, column: Cow::Owned(column), is_dropped: false }
    }

    fn dropped(relation: Oid, number: i16, ty: Type) -> Self {
        let name = format!("........pg.dropped.{number}........");
        Self { is_dropped: true, ..Self::made(relation, number, &name, (ty, Typmod::NONE)) }
    }

    fn of_table(table: &'a Table) -> Vec<Self> {
        let relation = table.oid;
        let system = SYSTEM_COLUMNS.into_iter().filter(|_| table.kind() != b'v');
        let mut all: Vec<_> = system
            .map(|(number, name, ty)| Self::made(relation, number, name, (ty, Typmod::NONE)))
            .collect();
        let live = |column| Self { relation, column: Cow::Borrowed(column), is_dropped: false };
        all.extend(table.columns.iter().map(live));
        all.extend(table.dropped.iter().map(|&(number, ty)| Self::dropped(relation, number, ty)));
        all.sort_by_key(|it| it.column.number);
        all
    }

    fn of_index(scope: &Scope<'_>, table: &Table, index: &Index) -> Vec<Self> {
        let keys = index.columns.iter().map(|key| {
            let column = key.expression.is_none().then(|| &table.columns[key.column]);
            let ty = key_type(scope, table, key);
            let stored = match index.method {
                IndexMethod::Hash => (Type::Int4, Typmod::NONE),
                IndexMethod::Gin if ty.base() == Type::Jsonb => (Type::Text, Typmod::NONE),
                IndexMethod::Gin => (ty.element().unwrap_or(Type::Text), Typmod::NONE),
                _ => (ty, column.map_or(Typmod::NONE, |it| it.typmod)),
            };
            (&key.name, stored, key.statistics)
        });
        let included = table.positions_of(&index.included).into_iter().map(|at| &table.columns[at]);
        let all = keys.chain(included.map(|it| (&it.name, (it.ty, it.typmod), None)));
        let attribute = |((name, ty, statistics), number): ((&String, _, _), _)| {
            let mut attribute = Self::made(index.oid, number, name, ty);
            attribute.column.to_mut().tuning.statistics = statistics;
            attribute
        };
        all.zip(1..).map(attribute).collect()
    }

    /// None, unless it is a composite type of its own.
    pub fn of_type(scope: &Scope<'_>, ty: Oid) -> Vec<Self> {
        let fields = composite(scope, ty).flat_map(|(_, fields)| fields.all().iter().zip(1..));
        let attributes = fields.map(|(field, number)| match field.is_dropped {
            true => Self::dropped(relation_of(ty), number, field.ty),
            false => Self::made(relation_of(ty), number, &field.name, (field.ty, field.typmod)),
        });
        attributes.collect()
    }

    fn all(scope: &'a Scope<'_>, owner: Oid) -> Vec<Self> {
        let Some(table) = scope.table(owner) else { return Self::of_type(scope, owner) };
        let of_indexes = table.indexes.iter().flat_map(|it| Self::of_index(scope, table, it));
        Self::of_table(table).into_iter().chain(of_indexes).collect()
    }
}

/// An identity column draws from its sequence without having a default to show.
pub(crate) fn has_default(column: &Column) -> bool {
    column.default.is_some() && column.identity.is_none()
}

/// As the text of an array of that one value.
fn missing_value(scope: &Scope<'_>, column: &Column) -> Result<Option<String>> {
    if column.missing == OwnedDatum::Null {
        return Ok(None);
    }
    let arena = Bump::new();
    scope.ask(|host| {
        let text = column.ty.to_text(column.missing.as_datum(), host);
        let array = ArrayBuilder::collect(Type::Text, [unlatch_types::Datum::text(&text)], &arena)?;
        Ok(Some(Type::Text.array_or_self().to_text(array, host)))
    })?
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_attribute" of OBJECTS by [attrelid: OBJECT.several()]
    |scope, owner| for Attribute { relation, column, is_dropped } in
        Attribute::all(scope, owner) => {
        attrelid: relation,
        attname: &column.name,
        atttypid: if is_dropped { Oid::INVALID } else { column.ty.oid() },
        attlen: column.ty.length(),
        attnum: column.number,
        atttypmod: column.typmod.0,
        attndims: i16::from(matches!(column.ty, Type::Array(_))),
        attbyval: Physical::of(column.ty).is_by_value,
        attalign: Physical::of(column.ty).alignment,
        attstorage: column.tuning.storage.unwrap_or_else(|| Physical::of(column.ty).storage),
        attcompression: column.tuning.compression.unwrap_or(0),
        attnotnull: column.not_null
            || scope.table(relation)
                .is_some_and(|it| it.not_null_constraint(column.number).is_some()),
        atthasdef: has_default(&column),
        atthasmissing: column.missing != OwnedDatum::Null,
        attidentity: match column.identity {
            Some(Identity::Always) => b'a',
            Some(Identity::ByDefault) => b'd',
            None => 0,
        },
        attgenerated: match (column.is_generated, column.is_virtual) {
            (true, true) => b'v',
            (true, false) => b's',
            _ => 0,
        },
        attisdropped: is_dropped,
        attislocal: !column.is_only_inherited,
        attinhcount: scope.table(relation)
            .map_or(0, |it| scope.column_inheritances(it, &column.name)),
        attcollation: collation_of(column.ty),
        attstattarget: column.tuning.statistics,
        attacl: scope.column_acl(relation, column.number),
        attoptions: options(&column.tuning.options),
        attmissingval: missing_value(scope, &column)?,
    }

    "pg_attrdef" of TABLES by [oid | adrelid: OBJECT]
    |scope, owner| for (table, column) in columns(scope, owner).filter(|it| has_default(it.1)) => {
        oid: table.members.oid(&Member::Default(column.number)),
        adrelid: owner,
        adnum: column.number,
        adbin: TreeOf::Default.tree(owner, column.number),
    }
};

pub(crate) fn columns<'a>(
    scope: &'a Scope<'_>,
    table: Oid,
) -> impl Iterator<Item = (&'a Table, &'a Column)> {
    scope.table(table).into_iter().flat_map(|it| it.columns.iter().map(|column| (&**it, column)))
}
