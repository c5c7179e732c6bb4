//! The statistics of tables and indexes. A figure that Unlatch does not count is NULL.

use crate::classes::{indexes, table_of_kind};
use crate::owners::*;
use crate::scope::Scope;
use crate::source::Sources;
use std::sync::Arc;
use unlatch_catalog::{Column, Table};
use unlatch_monitor::{RelationFigures, RelationTally, Upkeep};
use unlatch_types::{Oid, Privileges, Result, Timestamp};

/// What has been counted for a table or an index.
struct Usage(Option<Arc<RelationTally>>);

impl Usage {
    fn of(scope: &Scope<'_>, relation: Oid) -> Result<Self> {
        scope.ask(|host| Self(host.monitor().relations.find((scope.database_oid(), relation))))
    }

    fn figures(&self) -> RelationFigures {
        self.0.as_ref().map(|it| it.figures()).unwrap_or_default()
    }

    fn last_scan(&self) -> Option<Timestamp> {
        self.0.as_ref()?.last_scan()
    }

    fn upkeep(&self, is_vacuum: bool) -> Upkeep {
        self.0.as_ref().map(|it| it.upkeep(is_vacuum)).unwrap_or_default()
    }
}

struct TableUsage<'a> {
    table: &'a Table,
    own: Usage,
    figures: RelationFigures,
    indexes: Vec<Usage>,
}

impl<'a> TableUsage<'a> {
    fn of(scope: &'a Scope<'_>, oid: Oid) -> Result<Option<Self>> {
        let table = table_of_kind(scope, oid, b"rmp").find(|_| oid >= Oid::FIRST_USER);
        let Some(table) = table else { return Ok(None) };
        let indexes = table.indexes.iter().map(|it| Usage::of(scope, it.oid));
        let (own, indexes) = (Usage::of(scope, oid)?, indexes.collect::<Result<_>>()?);
        Ok(Some(Self { table, figures: own.figures(), own, indexes }))
    }

    /// `None` if it has no index.
    fn through_indexes(&self, figure: fn(RelationFigures) -> u64) -> Option<u64> {
        self.indexes.iter().map(|it| figure(it.figures())).reduce(|sum, one| sum + one)
    }

    fn changes_since_analysis(&self) -> u64 {
        let since = self.figures - self.own.upkeep(false).figures;
        since.inserted + since.updated + since.deleted
    }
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
    "pg_stat_all_tables" | "pg_stat_user_tables" | "pg_statio_all_tables" | "pg_statio_user_tables"
    of TABLES by [relid: OBJECT, relname: NAME]
    |scope, oid| for it in TableUsage::of(scope, oid)?.into_iter() => {
        relid: oid,
        schemaname: &it.table.schema_name,
        relname: &it.table.name,
        seq_scan: it.figures.scans,
        last_seq_scan: it.own.last_scan(),
        seq_tup_read: it.figures.read,
        idx_scan: it.through_indexes(|index| index.scans),
        last_idx_scan: it.indexes.iter().filter_map(Usage::last_scan).max(),
        idx_tup_fetch: it.through_indexes(|index| index.fetched),
        n_tup_ins: it.figures.inserted,
        n_tup_upd: it.figures.updated,
        n_tup_del: it.figures.deleted,
        n_tup_hot_upd: it.figures.updated.saturating_sub(it.figures.reindexed),
        n_live_tup: scope.ask(|host| host.estimate(oid))??.map(|it| it.rows),
        // Rows change in place, and no vacuum is needed (R9).
        n_tup_newpage_upd | n_dead_tup | autovacuum_count | autoanalyze_count: 0,
        total_vacuum_time | total_autovacuum_time | total_analyze_time | total_autoanalyze_time: 0.0,
        n_mod_since_analyze: it.changes_since_analysis(),
        n_ins_since_vacuum: (it.figures - it.own.upkeep(true).figures).inserted,
        last_vacuum: it.own.upkeep(true).last,
        last_analyze: it.own.upkeep(false).last,
        vacuum_count: it.own.upkeep(true).count,
        analyze_count: it.own.upkeep(false).count,
    }

    "pg_statio_all_sequences" | "pg_statio_user_sequences" of TABLES by [relid: OBJECT, relname: NAME]
    |scope, oid| for table in table_of_kind(scope, oid, b"S") => {
        relid: oid,
        schemaname: &table.schema_name,
        relname: &table.name,
    }

    "pg_stat_all_indexes" | "pg_stat_user_indexes" | "pg_statio_all_indexes" | "pg_statio_user_indexes"
    of TABLES by [relid | indexrelid: OBJECT, relname | indexrelname: NAME]
    |scope, owner| for (table, index) in indexes(scope, owner) => {
        relid: owner,
        indexrelid: index.oid,
        schemaname: &table.schema_name,
        relname: &table.name,
        indexrelname: &index.name,
        idx_scan: Usage::of(scope, index.oid)?.figures().scans,
        last_idx_scan: Usage::of(scope, index.oid)?.last_scan(),
        idx_tup_read: Usage::of(scope, index.oid)?.figures().read,
        idx_tup_fetch: Usage::of(scope, index.oid)?.figures().fetched,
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
};
