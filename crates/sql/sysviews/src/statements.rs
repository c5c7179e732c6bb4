//! `pg_stat_statements`. What Unlatch never does is zero, and what it does not count is NULL.

use crate::Columns;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_monitor::StatementFigures;
use unlatch_types::Type::{Bool, Float8, Int8, Numeric, Oid, Text, TimestampTz};

#[rustfmt::skip]
pub(crate) const COLUMNS: Columns = &[
    ("userid", Oid), ("dbid", Oid), ("toplevel", Bool), ("queryid", Int8), ("query", Text),
    ("plans", Int8), ("total_plan_time", Float8), ("min_plan_time", Float8),
    ("max_plan_time", Float8), ("mean_plan_time", Float8), ("stddev_plan_time", Float8),
    ("calls", Int8), ("total_exec_time", Float8), ("min_exec_time", Float8),
    ("max_exec_time", Float8), ("mean_exec_time", Float8), ("stddev_exec_time", Float8),
    ("rows", Int8), ("shared_blks_hit", Int8), ("shared_blks_read", Int8),
    ("shared_blks_dirtied", Int8), ("shared_blks_written", Int8), ("local_blks_hit", Int8),
    ("local_blks_read", Int8), ("local_blks_dirtied", Int8), ("local_blks_written", Int8),
    ("temp_blks_read", Int8), ("temp_blks_written", Int8), ("shared_blk_read_time", Float8),
    ("shared_blk_write_time", Float8), ("local_blk_read_time", Float8),
    ("local_blk_write_time", Float8), ("temp_blk_read_time", Float8),
    ("temp_blk_write_time", Float8), ("wal_records", Int8), ("wal_fpi", Int8),
    ("wal_bytes", Numeric), ("wal_buffers_full", Int8), ("jit_functions", Int8),
    ("jit_generation_time", Float8), ("jit_inlining_count", Int8), ("jit_inlining_time", Float8),
    ("jit_optimization_count", Int8), ("jit_optimization_time", Float8),
    ("jit_emission_count", Int8), ("jit_emission_time", Float8), ("jit_deform_count", Int8),
    ("jit_deform_time", Float8), ("parallel_workers_to_launch", Int8),
    ("parallel_workers_launched", Int8), ("stats_since", TimestampTz),
    ("minmax_stats_since", TimestampTz),
];

pub(crate) const INFO_COLUMNS: Columns = &[("dealloc", Int8), ("stats_reset", TimestampTz)];

fn is_visible(scope: &Scope<'_>, statement: &StatementFigures) -> bool {
    [READ_ALL_STATS, statement.key.role].iter().any(|&role| scope.own_rights().acts_for(role))
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_statements" of SERVER by []
    |scope, _| for it in scope.ask(|host| host.monitor().statements.figures())? => {
        userid: it.key.role,
        dbid: it.key.database,
        toplevel: true,
        queryid: is_visible(scope, &it).then_some(it.key.query_id),
        query: if is_visible(scope, &it) { &*it.text } else { "<insufficient privilege>" },
        calls: it.calls,
        total_exec_time: it.total,
        min_exec_time: it.least,
        max_exec_time: it.most,
        mean_exec_time: it.total / it.calls as f64,
        stddev_exec_time: it.deviation,
        rows: it.rows,
        stats_since: it.since,
        minmax_stats_since: it.extremes_since,
        // As in PostgreSQL by default, planning and I/O are not timed.
        plans | local_blks_hit | local_blks_read | local_blks_dirtied | local_blks_written
            | wal_fpi | jit_functions | jit_inlining_count | jit_optimization_count
            | jit_emission_count | jit_deform_count: 0,
        total_plan_time | min_plan_time | max_plan_time | mean_plan_time | stddev_plan_time
            | shared_blk_read_time | shared_blk_write_time | local_blk_read_time
            | local_blk_write_time | temp_blk_read_time | temp_blk_write_time | jit_generation_time
            | jit_inlining_time | jit_optimization_time | jit_emission_time | jit_deform_time: 0.0,
    }

    "pg_stat_statements_info" of SERVER by []
    |scope, _| for (evictions, reset) in [scope.ask(|host| host.monitor().statements.evictions())?] => {
        dealloc: evictions,
        stats_reset: reset,
    }
};
