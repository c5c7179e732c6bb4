//! The metrics. No reset in SQL affects them, and none holds the text of a statement.

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use std::fmt;
use std::sync::Arc;
use unlatch_base::{Event, memory};
use unlatch_monitor::{DatabaseFigures, State};
use unlatch_session::Database;

/// In seconds.
const LATENCY_BOUNDS: [f64; 17] = [
    1e-6,
    3e-6,
    1e-5,
    3e-5,
    1e-4,
    3e-4,
    1e-3,
    3e-3,
    0.01,
    0.03,
    0.1,
    0.3,
    1.0,
    3.0,
    10.0,
    100.0,
    f64::INFINITY,
];

type Figure = fn(&DatabaseFigures) -> u64;

const OF_DATABASES: [(&str, &str, Figure); 10] = [
    ("commits", "Transactions that committed.", |it| it.commits),
    ("rollbacks", "Transactions that rolled back.", |it| it.rollbacks),
    ("deadlocks", "Transactions that failed in a deadlock.", |it| it.deadlocks),
    ("sessions", "Connections that logged in.", |it| it.sessions),
    ("rows_read", "Rows and index entries that scans read.", |it| it.rows_read),
    ("rows_inserted", "Rows inserted.", |it| it.rows_inserted),
    ("rows_updated", "Rows updated.", |it| it.rows_updated),
    ("rows_deleted", "Rows deleted.", |it| it.rows_deleted),
    ("page_reads", "Pages that statements did not find in the cache.", |it| it.page_reads),
    ("temp_file_bytes", "Bytes spilled to temporary files.", |it| it.temporary_bytes),
];

pub struct Families(pub Arc<Database>);

impl fmt::Debug for Families {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Families")
    }
}

impl Collector for Families {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let out = &mut Page(encoder);
        self.databases(out)?;
        self.connections(out)?;
        self.replication(out)?;
        self.storage(out)
    }
}

struct Page<'e>(DescriptorEncoder<'e>);

impl Page<'_> {
    fn family<'l, const N: usize>(
        &mut self,
        (kind, name, help): (MetricType, &str, &str),
        values: impl IntoIterator<Item = ([(&'l str, &'l str); N], f64)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        let encode = |metric: &mut prometheus_client::encoding::MetricEncoder, value| match kind {
            Counter => metric.encode_counter::<NoLabelSet, f64, u64>(&value, None),
            _ => metric.encode_gauge(&value),
        };
        values.into_iter().try_for_each(|(labels, value)| match N {
            0 => encode(&mut family, value),
            _ => encode(&mut family.encode_family(&labels)?, value),
        })
    }

    fn single(&mut self, kind: MetricType, name: &str, help: &str, value: f64) -> fmt::Result {
        self.family((kind, name, help), [([], value)])
    }
}

impl Families {
    fn databases(&self, out: &mut Page<'_>) -> fmt::Result {
        let (names, totals) = (self.0.database_names(), self.0.database_totals());
        let used =
            || names.iter().filter_map(|(oid, name)| Some((*oid, &**name, totals.get(oid)?)));
        for (name, help, figure) in OF_DATABASES {
            let values = used().map(|(_, name, it)| ([("database", name)], figure(it) as f64));
            out.family((Counter, name, help), values)?;
        }
        let databases = &self.0.monitor().databases;
        let help = "How long statements took to run, without planning and commit.";
        let mut family = out.0.encode_descriptor("statement_seconds", help, None, Histogram)?;
        for (oid, name, figures) in used() {
            let mut buckets = LATENCY_BOUNDS.map(|bound| (bound, 0));
            for bucket in databases.latencies(oid) {
                let middle = bucket.least.midpoint(bucket.most);
                buckets[LATENCY_BOUNDS.partition_point(|&bound| bound < middle)].1 += bucket.count;
            }
            let sum = figures.active_ticks as f64 * databases.rate.seconds_per_tick();
            let count = buckets.iter().map(|it| it.1).sum();
            let labels = [("database", name)];
            family
                .encode_family(&labels)?
                .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
        }
        Ok(())
    }

    fn connections(&self, out: &mut Page<'_>) -> fmt::Result {
        let activities = self.0.activities();
        let states =
            [State::Active, State::Idle, State::InTransaction, State::Failed].map(|state| {
                (
                    [("state", state.name())],
                    activities.iter().filter(|it| it.state == state).count() as f64,
                )
            });
        out.family((Gauge, "connections", "Open connections."), states)?;
        let limit = self.0.config().max_connections() as f64;
        out.single(Gauge, "max_connections", "The setting.", limit)?;
        let oldest = activities.iter().filter_map(|it| it.transaction_started).min();
        let age = oldest.map_or(0, |it| unlatch_types::Timestamp::now().0 - it.0).max(0);
        let help = "The age of the oldest open transaction.";
        out.single(Gauge, "oldest_transaction_seconds", help, age as f64 / 1e6)?;
        let waits = self.0.monitor().history.totals().map(|(event, seconds)| {
            (
                [
                    ("type", event.map_or("CPU", Event::kind)),
                    ("event", event.map_or("CPU", Event::name)),
                ],
                seconds,
            )
        });
        let help = "The time of connections that were active or in a transaction, as sampled.";
        out.family((Counter, "wait_seconds", help), waits)
    }

    fn replication(&self, out: &mut Page<'_>) -> fmt::Result {
        let engine = self.0.engine();
        let is_replica = f64::from(u8::from(engine.is_replica()));
        out.single(Gauge, "replica", "1 on a replica, and 0 on a primary.", is_replica)?;
        let (followers, end) = (engine.followers(), engine.log_flushed().0);
        let pids: Vec<_> = followers.iter().map(|it| it.connection.to_string()).collect();
        let lags = followers.iter().zip(&pids).map(|(it, pid)| {
            let lag = end.saturating_sub(it.applied.unwrap_or(it.stored).0);
            ([("follower", &*it.name), ("pid", &**pid)], lag as f64)
        });
        let help = "Log that a replica has yet to apply, or an archive to store.";
        out.family((Gauge, "follower_lag_bytes", help), lags)?;
        let lag = self.0.upstream().map(|it| it.end.0.saturating_sub(engine.log_visible().0));
        let help =
            "Log of the primary that this replica has yet to apply. Absent while it is cut off.";
        out.family((Gauge, "replica_lag_bytes", help), lag.map(|lag| ([], lag as f64)))
    }

    fn storage(&self, out: &mut Page<'_>) -> fmt::Result {
        let (it, cache) = (self.0.server_totals(), self.0.engine().pool_statistics());
        let seconds = |microseconds: u64| microseconds as f64 / 1e6;
        let checkpoints = it.timed_checkpoints + it.requested_checkpoints;
        let writes = it.cleaner_writes + it.checkpoint_writes;
        [
            (
                Counter,
                "cpu_seconds",
                "The process's time on cores.",
                seconds(it.processor_microseconds),
            ),
            (Gauge, "workers", "Threads that run statements.", self.0.config().workers() as f64),
            (Counter, "log_bytes", "Bytes written to the log.", it.log_bytes as f64),
            (Counter, "log_syncs", "Writes of the log, each with its sync.", it.log_syncs as f64),
            (
                Counter,
                "log_sync_seconds",
                "The time that those took.",
                seconds(it.log_sync_microseconds),
            ),
            (Counter, "checkpoints", "Checkpoints that have ended.", checkpoints as f64),
            (
                Counter,
                "checkpoint_seconds",
                "The time that those took.",
                seconds(it.checkpoint_microseconds),
            ),
            (Counter, "page_writes", "Pages written to the data file.", writes as f64),
            (Gauge, "cache_frames", "How many pages the cache can hold.", cache.frames as f64),
            (Gauge, "cache_pages", "Pages in the cache.", cache.resident as f64),
            (Gauge, "cache_dirty_pages", "Those that have yet to be written.", cache.dirty as f64),
            (
                Gauge,
                "memory_bytes",
                "Memory in use, other than the cache.",
                memory::in_use() as f64,
            ),
            (Gauge, "memory_limit_bytes", "The limit of that.", memory::total_limit() as f64),
        ]
        .into_iter()
        .try_for_each(|(kind, name, help, value)| out.single(kind, name, help, value))
    }
}
