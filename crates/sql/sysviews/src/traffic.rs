//! The statistics of databases and of the whole server. What Unlatch does not count is NULL.

use crate::Columns;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use std::collections::HashMap;
use unlatch_monitor::{Bucket, DatabaseFigures, Part, ServerFigures};
use unlatch_types::Type::{Float8, Int4, Int8, Name};
use unlatch_types::{Bump, Numeric, Oid, OwnedDatum, Result, Timestamp, Type};

#[rustfmt::skip]
pub(crate) const BUFFER_POOL_COLUMNS: Columns = &[
    ("frames", Int8), ("resident", Int8), ("dirty", Int8), ("reads", Int8), ("writes", Int8),
    ("from_free_list", Int8), ("from_own_sweep", Int8), ("low_mark", Int8), ("high_mark", Int8),
];
pub(crate) const SERVER_COLUMNS: Columns =
    &[("workers", Int4), ("cpu_time", Float8), ("wal_syncs", Int8), ("wal_sync_time", Float8)];
#[rustfmt::skip]
pub(crate) const LATENCY_COLUMNS: Columns = &[
    ("datid", Type::Oid), ("datname", Name), ("bucket", Int4), ("min_time", Float8),
    ("max_time", Float8), ("calls", Int8),
];

struct Database {
    oid: Oid,
    connections: usize,
    figures: DatabaseFigures,
    active_milliseconds: f64,
    reset: Option<Timestamp>,
}

/// The first stands for what PostgreSQL's databases share.
fn databases(scope: &Scope<'_>) -> Result<Vec<Database>> {
    scope.ask(|host| {
        let (totals, accounts) = (host.database_totals(), &host.monitor().databases);
        let mut connections = HashMap::<Oid, usize>::new();
        host.activities()
            .iter()
            .for_each(|it| *connections.entry(it.login.database).or_default() += 1);
        let seconds_per_tick = accounts.rate.seconds_per_tick();
        let describe = |oid: Oid| {
            let (baseline, reset) = accounts.baseline(oid).unzip();
            let figures =
                totals.get(&oid).copied().unwrap_or_default() - baseline.unwrap_or_default();
            let active_milliseconds = figures.active_ticks as f64 * seconds_per_tick * 1e3;
            let connections = connections.get(&oid).copied().unwrap_or(0);
            Database { oid, connections, figures, active_milliseconds, reset }
        };
        [Oid::INVALID].into_iter().chain(scope.databases().map(|it| it.oid)).map(describe).collect()
    })
}

fn latencies(scope: &Scope<'_>) -> Result<Vec<(Oid, Bucket)>> {
    scope.ask(|host| {
        let of = |oid| host.monitor().databases.latencies(oid).into_iter().map(move |it| (oid, it));
        scope.databases().map(|it| it.oid).flat_map(of).collect()
    })
}

fn since_reset(scope: &Scope<'_>, part: Part) -> Result<[(ServerFigures, Timestamp); 1]> {
    scope.ask(|host| [host.monitor().server.since_reset(part, host.server_totals())])
}

fn milliseconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1e3
}

fn numeric(count: u64) -> OwnedDatum {
    Numeric::from(i128::from(count)).to_datum(&Bump::new()).into()
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_database" of SERVER by []
    |scope, _| for it in databases(scope)? => {
        datid: it.oid,
        datname: scope.database(it.oid).map(|it| &it.name),
        numbackends: it.connections,
        xact_commit: it.figures.commits,
        xact_rollback: it.figures.rollbacks,
        blks_read: it.figures.page_reads,
        tup_returned: it.figures.rows_read,
        tup_fetched: it.figures.rows_fetched,
        tup_inserted: it.figures.rows_inserted,
        tup_updated: it.figures.rows_updated,
        tup_deleted: it.figures.rows_deleted,
        conflicts: 0,
        temp_files: it.figures.temporary_files,
        temp_bytes: it.figures.temporary_bytes,
        deadlocks: it.figures.deadlocks,
        blk_read_time | blk_write_time: 0.0,
        session_time: milliseconds(it.figures.session_microseconds),
        active_time: it.active_milliseconds,
        idle_in_transaction_time: milliseconds(it.figures.idle_in_transaction_microseconds),
        sessions: it.figures.sessions,
        sessions_killed: it.figures.sessions_killed,
        stats_reset: it.reset,
    }

    "pg_stat_database_conflicts" of SERVER by []
    |scope, _| for database in scope.databases() => {
        datid: database.oid,
        datname: &database.name,
        confl_tablespace | confl_lock | confl_snapshot | confl_bufferpin | confl_deadlock
            | confl_active_logicalslot: 0,
    }

    "pg_stat_latency" of SERVER by []
    |scope, _| for (oid, bucket) in latencies(scope)? => {
        datid: oid,
        datname: scope.database(oid).map(|it| &it.name),
        bucket: bucket.number,
        min_time: bucket.least * 1e3,
        max_time: bucket.most * 1e3,
        calls: bucket.count,
    }

    "pg_stat_server" of SERVER by []
    |scope, _| for totals in [scope.ask(|host| host.server_totals())?] => {
        workers: scope.ask(|host| host.monitor().databases.workers)?,
        cpu_time: milliseconds(totals.processor_microseconds),
        wal_syncs: totals.log_syncs,
        wal_sync_time: milliseconds(totals.log_sync_microseconds),
    }

    "pg_stat_wal" of SERVER by []
    |scope, _| for (it, reset) in since_reset(scope, Part::Log)? => {
        wal_records: it.log_commits,
        wal_fpi: 0,
        wal_bytes: numeric(it.log_bytes),
        wal_buffers_full: it.log_buffer_waits,
        stats_reset: reset,
    }

    "pg_stat_checkpointer" of SERVER by []
    |scope, _| for (it, reset) in since_reset(scope, Part::Checkpointer)? => {
        num_timed: it.timed_checkpoints,
        num_requested: it.requested_checkpoints,
        num_done: it.timed_checkpoints + it.requested_checkpoints,
        restartpoints_timed | restartpoints_req | restartpoints_done | slru_written: 0,
        write_time: milliseconds(it.checkpoint_microseconds),
        buffers_written: it.checkpoint_writes,
        stats_reset: reset,
    }

    "pg_stat_bgwriter" of SERVER by []
    |scope, _| for (it, reset) in since_reset(scope, Part::Cleaner)? => {
        buffers_clean: it.cleaner_writes,
        maxwritten_clean: 0,
        buffers_alloc: it.frames_taken,
        stats_reset: reset,
    }

    "pg_stat_archiver" of SERVER by []
    |scope, _| for (_, reset) in since_reset(scope, Part::Archiver)? => {
        archived_count | failed_count: 0,
        stats_reset: reset,
    }

    "pg_stat_io" of SERVER by []
    |scope, _| for row in io_rows(since_reset(scope, Part::Io)?[0]) => {
        backend_type: row.who,
        object: row.object,
        context: "normal",
        reads: row.reads,
        read_bytes: row.reads.map(|pages| numeric(pages * PAGE_BYTES)),
        writes: row.writes.map(|it| it.0),
        write_bytes: row.writes.map(|it| numeric(it.1)),
        fsyncs: row.syncs.map(|it| it.0),
        fsync_time: row.syncs.map(|it| milliseconds(it.1)),
        stats_reset: row.reset,
    }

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
};

const PAGE_BYTES: u64 = 8192;

#[derive(Clone, Copy, Default)]
struct IoRow {
    who: &'static str,
    object: &'static str,
    reads: Option<u64>,
    /// With their bytes.
    writes: Option<(u64, u64)>,
    /// With their microseconds.
    syncs: Option<(u64, u64)>,
    reset: Timestamp,
}

fn io_rows((figures, reset): (ServerFigures, Timestamp)) -> [IoRow; 4] {
    let row = IoRow { object: "relation", reset, ..IoRow::default() };
    let pages = |count: u64| Some((count, count * PAGE_BYTES));
    let writes = Some((figures.log_syncs, figures.log_bytes));
    let syncs = Some((figures.log_syncs, figures.log_sync_microseconds));
    [
        IoRow { who: "client backend", reads: Some(figures.page_reads), ..row },
        IoRow { who: "background writer", writes: pages(figures.cleaner_writes), ..row },
        IoRow { who: "checkpointer", writes: pages(figures.checkpoint_writes), ..row },
        IoRow { who: "walwriter", object: "wal", writes, syncs, ..row },
    ]
}
