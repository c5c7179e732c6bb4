//! The statistics views. A figure that Unlatch does not count is NULL.

use crate::classes::{indexes, table_of_kind};
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_catalog::{Column, PG_CATALOG, Rows, Table};
use unlatch_types::{Oid, Privileges, Result, Type};

/// `pg_stat_buffer_pool`, which PostgreSQL does not have.
pub(crate) fn buffer_pool() -> Table {
    view_of_numbers(16000, &SOURCES[0])
}

/// The OID is above all that PostgreSQL 18 gives its own objects, and below those of users.
pub(crate) fn view_of_numbers(oid: u32, source: &crate::source::Source) -> Table {
    let columns = source.columns.iter().map(|name| Column::new(name, Type::Int8)).collect();
    let (oid, name) = (Oid(oid), source.relations[0].to_owned());
    Table::new(oid, PG_CATALOG, name, columns, Rows::Computed { kind: b'v' })
}

/// The share of NULLs, the average width, and the count of distinct values.
type Summary = (f64, usize, f64);

/// The columns whose values the reader may see in every row, with their statistics.
fn sampled_columns<'a>(
    scope: &'a Scope<'_>,
    oid: Oid,
) -> Result<Vec<(&'a Table, &'a Column, Summary)>> {
    let rights = scope.own_rights();
    let table = table_of_kind(scope, oid, b"rmp").find(|_| !rights.is_under_policies(oid));
    let Some(table) = table else { return Ok(Vec::new()) };
    let all = table.columns.iter().zip(scope.ask(|host| host.column_statistics(table))??);
    let shown = all.filter(|(it, _)| rights.has_on_columns(oid, &[it.number], Privileges::SELECT));
    Ok(shown.map(|(column, summary)| (&**table, column, summary)).collect())
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_buffer_pool" of SERVER by []
    |scope, _| for pool in [scope.ask(|host| host.engine().pool_statistics())?] => {
        frames: pool.frames,
        resident: pool.resident,
        dirty: pool.dirty,
        reads: pool.reads,
        writes: pool.writes,
        from_free_list: pool.from_free_list,
        from_own_sweep: pool.from_own_sweep,
        low_mark: pool.low_mark,
        high_mark: pool.high_mark,
    }

    "pg_stat_all_tables" | "pg_stat_user_tables" | "pg_statio_all_tables" | "pg_statio_user_tables"
    of TABLES by [relid: OBJECT, relname: NAME]
    |scope, oid| for table in
        table_of_kind(scope, oid, b"rmp").filter(|_| oid >= Oid::FIRST_USER) => {
        relid: oid,
        schemaname: &table.schema_name,
        relname: &table.name,
        n_live_tup: scope.ask(|host| host.estimate(oid))??.map(|it| it.rows),
    }

    "pg_stat_all_indexes" | "pg_stat_user_indexes" | "pg_statio_all_indexes" | "pg_statio_user_indexes"
    of TABLES by [relid | indexrelid: OBJECT, relname | indexrelname: NAME]
    |scope, owner| for (table, index) in indexes(scope, owner) => {
        relid: owner,
        indexrelid: index.oid,
        schemaname: &table.schema_name,
        relname: &table.name,
        indexrelname: &index.name,
    }

    "pg_stats" of TABLES by [tablename: NAME]
    |scope, oid| for (table, column, (nulls, width, distinct)) in sampled_columns(scope, oid)? => {
        schemaname: &table.schema_name,
        tablename: &table.name,
        attname: &column.name,
        inherited: table.reaches_descendants(),
        null_frac: f64::from(nulls as f32),
        avg_width: width,
        n_distinct: f64::from(distinct as f32),
    }

    "pg_stat_database" of SERVER by []
    |scope, _| for database in scope.databases() => {
        datid: database.oid,
        datname: &database.name,
        numbackends: scope.ask(|host| host.activities())?.iter()
            .filter(|it| it.login.database == database.oid).count(),
    }
};
