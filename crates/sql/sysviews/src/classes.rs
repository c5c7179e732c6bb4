//! Relations: tables, views, sequences, indexes, and composite types.

use crate::facts;
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use crate::types::{collation_of, composite};
use crate::value::Value;
use std::sync::Arc;
use unlatch_catalog::{
    Class, Index, IndexColumn, IndexKind, IndexState, Persistence, Rows, Rule, relation_of,
};
use unlatch_catalog::{Object, Part, Sequence, Table, Timing, TreeOf};
use unlatch_types::{Oid, Privileges, Result, Type};

const HEAP: Oid = Oid(2);
const GLOBAL_TABLESPACE: Oid = Oid(1664);

/// The table with this OID, if its `relkind` is among these.
pub(crate) fn table_of_kind<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
    kinds: &[u8],
) -> impl Iterator<Item = &'a Arc<Table>> + use<'a> {
    scope.table(oid).filter(|it| kinds.contains(&it.kind())).into_iter()
}

pub(crate) fn indexes<'a>(
    scope: &'a Scope<'_>,
    table: Oid,
) -> impl Iterator<Item = (&'a Arc<Table>, &'a Arc<Index>)> {
    scope.table(table).into_iter().flat_map(|it| it.indexes.iter().map(move |index| (it, index)))
}

pub(crate) fn sequence<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
) -> impl Iterator<Item = (&'a Arc<Table>, &'a Sequence)> {
    scope.table(oid).into_iter().filter_map(|table| match &table.rows {
        Rows::Sequence(sequence) => Some((table, sequence)),
        _ => None,
    })
}

/// The number of the table's column, or zero for an expression.
pub(crate) fn key_number(table: &Table, key: &IndexColumn) -> i16 {
    if key.expression.is_some() { 0 } else { table.columns[key.column].number }
}

pub(crate) fn key_type(scope: &Scope<'_>, table: &Table, key: &IndexColumn) -> Type {
    let ty = match key.expression {
        Some(_) => scope.type_with_oid(key.ty).unwrap_or(Type::Unknown),
        None => table.columns[key.column].ty,
    };
    key.collation.map_or(ty, |collation| ty.collated(collation, false))
}

pub(crate) fn options(pairs: &[(String, String)]) -> Value {
    Value::nonempty(pairs.iter().map(|(name, value)| format!("{name}={value}")))
}

fn persistence(table: &Table) -> u8 {
    match table.persistence {
        Persistence::Permanent => b'p',
        Persistence::Unlogged => b'u',
        Persistence::Temporary(_) => b't',
    }
}

/// No relation has a file. Like a file's number, this changes when the rows are written anew.
fn file_number(tree: unlatch_engine::TreeId) -> u32 {
    let bits = tree.to_bits();
    (bits as u32 ^ ((bits >> 32) as u32).reverse_bits()).max(1)
}

fn is_shared(table: &Table) -> bool {
    table.oid < Oid::FIRST_USER
        && facts::RELATIONS.with_oid(table.oid).is_some_and(|it| it.text("relisshared") == "t")
}

/// PostgreSQL enforces foreign keys with triggers, and psql looks for them only if there are any.
fn has_triggers(scope: &Scope<'_>, table: &Table) -> bool {
    scope.triggers_of(table.oid).next().is_some()
        || table.constraints.iter().any(|it| matches!(it.rule, Rule::ForeignKey(_)))
        || scope.references_to(table.oid).chain(scope.references_above(table)).next().is_some()
}

pub(crate) fn view_definition(scope: &Scope<'_>, view: &Table) -> Result<Value> {
    view.query()
        .map(|_| scope.call("pg_get_viewdef", &[view.oid.into()]))
        .transpose()
        .map(Into::into)
}

fn last_value(scope: &Scope<'_>, oid: Oid, sequence: &Sequence) -> Result<Option<i64>> {
    if !scope.own_rights().has(Class::Sequence, oid, Privileges::SELECT | Privileges::USAGE) {
        return Ok(None);
    }
    let (position, _) = scope.ask(|host| sequence.counter.read(host.storage()))?;
    Ok(position.is_called.then_some(position.value))
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_class" of TABLES by [oid | reltype: OBJECT, relname: NAME, relnamespace: IN_SCHEMA]
    |scope, oid| for table in scope.table(oid).into_iter() => {
        oid: oid,
        relname: &table.name,
        relnamespace: table.schema,
        reltype: if table.has_row_type() { Oid(oid.0 + 1) } else { Oid::INVALID },
        reloftype: table.of_type.unwrap_or_default(),
        relowner: scope.owner_of(oid),
        relam: if b"rm".contains(&table.kind()) { HEAP } else { Oid::INVALID },
        reltablespace: if is_shared(table) { GLOBAL_TABLESPACE } else { Oid::INVALID },
        relfilenode: match table.rows {
            Rows::Stored { tree, .. } if !table.is_partitioned() => file_number(tree),
            Rows::Sequence(ref sequence) => sequence.counter.id.0,
            _ => 0,
        },
        relpages: scope.ask(|host| host.estimate(oid))??.map_or(0, |it| it.pages.min(i32::MAX as u64)),
        reltuples: scope.ask(|host| host.estimate(oid))??.map_or(-1.0, |it| f64::from(it.rows as f32)),
        relhasindex: !table.indexes.is_empty(),
        relisshared: is_shared(table),
        relpersistence: persistence(table),
        relkind: table.kind(),
        relnatts: table.columns.len() + table.dropped.len(),
        relchecks: table.constraints.iter().filter(|it| matches!(it.rule, Rule::Check(_))).count(),
        relhasrules: table.query().is_some(),
        relhastriggers: has_triggers(scope, table),
        relispopulated: table.materialized.as_ref().is_none_or(|it| it.is_populated),
        relreplident: match table.rows {
            Rows::Stored { .. } => table.replica_identity,
            _ => b'n',
        },
        relrowsecurity: scope.row_security(oid).is_enabled,
        relforcerowsecurity: scope.row_security(oid).is_forced,
        relacl: scope.acl(oid),
        reloptions: options(&table.options),
        relhassubclass: table.family.children.is_some(),
        relispartition: table.is_partition(),
        relpartbound: table.is_partition().then(|| TreeOf::PartitionBound.tree(oid, 0)),
    }

    "pg_class" of TABLES by [oid | reltype: OBJECT, relname: NAME, relnamespace: IN_SCHEMA]
    |scope, owner| for (table, index) in indexes(scope, owner) => {
        oid: index.oid,
        relname: &index.name,
        relnamespace: table.schema,
        relowner: scope.owner_of(owner),
        relam: index.method.oid(),
        relfilenode: if table.is_partitioned() { 0 } else { file_number(index.tree) },
        reltuples: -1.0,
        relpersistence: persistence(table),
        relkind: if table.is_partitioned() { b'I' } else { b'i' },
        relhassubclass: table.is_partitioned() && scope.dependents(Object::whole(index.oid))
            .any(|(it, _)| it.part == Part::Whole),
        relispartition: index.parent.is_some(),
        relnatts: index.columns.len() + index.included.len(),
        relispopulated: true,
        relreplident: b'n',
        reloptions: options(&index.options),
    }

    "pg_class" of TYPES by [oid | reltype: OBJECT, relname: NAME, relnamespace: IN_SCHEMA]
    |scope, oid| for (ty, fields) in composite(scope, oid) => {
        oid: relation_of(oid),
        relname: &ty.name,
        relnamespace: ty.schema,
        reltype: oid,
        relowner: scope.owner_of(oid),
        reltuples: -1.0,
        relpersistence: b'p',
        relkind: b'c',
        relnatts: fields.all().len(),
        relispopulated: true,
        relreplident: b'n',
    }

    "pg_index" of TABLES by [indexrelid: OBJECT, indrelid: OBJECT.several()]
    |scope, owner| for (table, index) in indexes(scope, owner) => {
        indexrelid: index.oid,
        indrelid: owner,
        indnatts: index.columns.len() + index.included.len(),
        indnkeyatts: index.columns.len(),
        indisunique: index.is_unique(),
        indnullsnotdistinct: index.nulls_are_equal,
        indisprimary: index.kind == IndexKind::PrimaryKey,
        indisexclusion: index.kind == IndexKind::Exclusion,
        indimmediate: index.timing == Timing::NotDeferrable,
        indisclustered: index.is_clustered,
        indisvalid: index.is_valid(),
        indisready: index.state != IndexState::Unready,
        indislive: true,
        indisreplident: index.is_replica_identity,
        indkey: Value::list(
            index.columns.iter().map(|key| key_number(table, key)).chain(index.included.clone())
        ),
        indcollation: Value::list(
            index.columns.iter().map(|key| collation_of(key_type(scope, table, key)))
        ),
        indclass: Value::list(index.columns.iter().map(|key| {
            let class = key.class.or(index.method.default_class(key_type(scope, table, key)));
            class.map_or(Oid::INVALID, |it| it.oid)
        })),
        indoption: Value::list(index.columns.iter().map(|key| {
            i16::from(key.order.descending) | i16::from(key.order.nulls_first) << 1
        })),
        indexprs: index.columns.iter().any(|key| key.expression.is_some())
            .then(|| TreeOf::IndexKeys.tree(index.oid, 0)),
        indpred: index.predicate.as_ref().map(|_| TreeOf::IndexPredicate.tree(index.oid, 0)),
    }

    "pg_indexes" of TABLES by [tablename | indexname: NAME, schemaname: IN_SCHEMA_NAMED]
    |scope, owner| for (table, index) in indexes(scope, owner) => {
        schemaname: &table.schema_name,
        tablename: &table.name,
        indexname: &index.name,
        indexdef: scope.call("pg_get_indexdef", &[index.oid.into()])?,
    }

    "pg_sequence" of TABLES by [seqrelid: OBJECT]
    |scope, oid| for (_, it) in sequence(scope, oid) => {
        seqrelid: oid,
        seqtypid: it.ty,
        seqstart: it.start,
        seqincrement: it.increment,
        seqmax: it.max,
        seqmin: it.min,
        seqcache: it.cache,
        seqcycle: it.cycles,
    }

    "pg_sequences" of TABLES by [sequencename: NAME, schemaname: IN_SCHEMA_NAMED]
    |scope, oid| for (table, it) in
        sequence(scope, oid).filter(|it| !scope.is_foreign(it.0.schema)) => {
        schemaname: &table.schema_name,
        sequencename: &table.name,
        sequenceowner: scope.owner_name(oid),
        data_type: it.ty,
        start_value: it.start,
        min_value: it.min,
        max_value: it.max,
        increment_by: it.increment,
        cycle: it.cycles,
        cache_size: it.cache,
        last_value: last_value(scope, oid, it)?,
    }

    // A view's rule has the view's OID.
    "pg_rewrite" of TABLES by [oid | ev_class: OBJECT]
    |scope, oid| for _ in scope.table(oid).and_then(|it| it.query()).into_iter() => {
        oid | ev_class: oid,
        rulename: "_RETURN",
        ev_type: b'1',
        ev_enabled: b'O',
        is_instead: true,
        ev_qual: "<>",
        ev_action: TreeOf::Query.tree(oid, 0),
    }

    "pg_tables" of TABLES by [tablename: NAME, schemaname: IN_SCHEMA_NAMED]
    |scope, oid| for table in table_of_kind(scope, oid, b"rp") => {
        schemaname: &table.schema_name,
        tablename: &table.name,
        tableowner: scope.owner_name(oid),
        tablespace: is_shared(table).then_some("pg_global"),
        hasindexes: !table.indexes.is_empty(),
        hasrules: false,
        rowsecurity: scope.row_security(oid).is_enabled,
        hastriggers: has_triggers(scope, table),
    }

    "pg_views" of TABLES by [viewname: NAME, schemaname: IN_SCHEMA_NAMED]
    |scope, oid| for view in table_of_kind(scope, oid, b"v") => {
        schemaname: &view.schema_name,
        viewname: &view.name,
        viewowner: scope.owner_name(oid),
        definition: view_definition(scope, view)?,
    }

    "pg_matviews" of TABLES by [matviewname: NAME, schemaname: IN_SCHEMA_NAMED]
    |scope, oid| for view in table_of_kind(scope, oid, b"m") => {
        schemaname: &view.schema_name,
        matviewname: &view.name,
        matviewowner: scope.owner_name(oid),
        hasindexes: !view.indexes.is_empty(),
        ispopulated: view.materialized.as_ref().map(|it| it.is_populated),
        definition: view_definition(scope, view)?,
    }
};
