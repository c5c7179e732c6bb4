//! What happened between two readings.
//!
//! A *load* is a number of connections, on average over the period.

use crate::reading::{Bucket, Reading, STATEMENTS_PER_READING, Statement, Totals, Wait};
use std::collections::BTreeMap;

/// Samples cannot miss a run of this length.
const LONG_RUN_MILLISECONDS: f64 = 200.0;

/// What a connection's time goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Processor,
    RowLock,
    TableLock,
    OtherLock,
    LogSync,
    Replica,
    PageRead,
    PageWrite,
    Spill,
    SlowClient,
    IdleInTransaction,
    Sleep,
    Other,
}

impl Cause {
    pub fn of(wait: &Wait) -> Self {
        match &*wait.event {
            _ if !wait.is_active => Self::IdleInTransaction,
            "" | "ParallelFinish" => Self::Processor,
            "tuple" | "transactionid" => Self::RowLock,
            "relation" => Self::TableLock,
            "advisory" | "SafeSnapshot" => Self::OtherLock,
            "WalSync" | "WalWrite" | "WalInitWrite" => Self::LogSync,
            "SyncRep" => Self::Replica,
            "DataFileRead" => Self::PageRead,
            "DataFileWrite" | "DataFileExtend" | "CheckpointDone" => Self::PageWrite,
            "BuffileRead" | "BuffileWrite" => Self::Spill,
            "ClientRead" | "ClientWrite" => Self::SlowClient,
            "PgSleep" => Self::Sleep,
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Processor => "CPU",
            Self::RowLock => "row locks",
            Self::TableLock => "table locks",
            Self::OtherLock => "other locks",
            Self::LogSync => "log syncs",
            Self::Replica => "replica",
            Self::PageRead => "page reads",
            Self::PageWrite => "page writes",
            Self::Spill => "temporary files",
            Self::SlowClient => "slow clients",
            Self::IdleInTransaction => "idle in transaction",
            Self::Sleep => "pg_sleep",
            Self::Other => "other",
        }
    }
}

/// A statement's part of the period.
#[derive(Default)]
pub struct Query {
    /// Of the runs that ended.
    pub runs: Statement,
    pub load: f64,
}

pub struct Period {
    pub seconds: f64,
    pub latest: Reading,
    earlier: Totals,
    /// The tool's own transactions.
    readings: f64,
    latencies: Vec<Bucket>,
    /// From the greatest load.
    pub queries: Vec<Query>,
}

impl Period {
    pub fn between(earlier: &Reading, latest: Reading) -> Self {
        let seconds = (latest.totals.time - earlier.totals.time).max(1e-3);
        let latencies = latest.latencies.iter().map(|(number, &bucket)| Bucket {
            calls: bucket.calls - earlier.latencies.get(number).map_or(0.0, |it| it.calls),
            ..bucket
        });
        Self {
            seconds,
            earlier: earlier.totals,
            readings: (latest.number - earlier.number) as f64,
            latencies: latencies.collect(),
            queries: queries(earlier, &latest, seconds),
            latest,
        }
    }

    /// For each second. A total that was reset meanwhile gives zero.
    pub fn rate(&self, total: fn(&Totals) -> f64) -> f64 {
        (total(&self.latest.totals) - total(&self.earlier)).max(0.0) / self.seconds
    }

    pub fn commit_rate(&self) -> f64 {
        (self.rate(|it| it.commits) - self.readings / self.seconds).max(0.0)
    }

    pub fn statement_rate(&self) -> f64 {
        let own = self.readings * STATEMENTS_PER_READING as f64;
        (self.latencies.iter().map(|it| it.calls).sum::<f64>() - own).max(0.0) / self.seconds
    }

    /// As a share of what the workers could use.
    pub fn processor_share(&self) -> f64 {
        self.rate(|it| it.processor_milliseconds) / 1e3 / self.latest.totals.workers.max(1.0)
    }

    pub fn processor_use(&self) -> String {
        let workers = self.latest.totals.workers;
        let plural = if workers > 1.0 { "s" } else { "" };
        format!("{} of {workers} core{plural}", crate::text::percent(self.processor_share()))
    }

    pub fn seconds_per_sync(&self) -> Option<f64> {
        let syncs = self.rate(|it| it.syncs);
        (syncs > 0.0).then(|| self.rate(|it| it.sync_milliseconds) / syncs / 1e3)
    }

    /// The seconds within which this share of the statements ran.
    pub fn percentile(&self, share: f64) -> Option<f64> {
        let mut rank = share * self.latencies.iter().map(|it| it.calls).sum::<f64>();
        let found = self.latencies.iter().filter(|it| it.calls > 0.0).find(|bucket| {
            rank -= bucket.calls;
            rank <= 0.0
        });
        let bucket = found.filter(|_| self.statement_rate() > 0.0)?;
        Some((bucket.most + (bucket.most - bucket.least) * rank / bucket.calls) / 1e3)
    }

    /// The waits that have a key, by that, from the greatest load.
    pub fn loads_by<'p, K: Ord>(&'p self, key: impl Fn(&'p Wait) -> Option<K>) -> Vec<(K, f64)> {
        let mut loads = BTreeMap::<K, f64>::new();
        for (key, wait) in self.latest.waits.iter().filter_map(|it| Some((key(it)?, it))) {
            *loads.entry(key).or_default() += wait.seconds / self.seconds;
        }
        let mut loads: Vec<_> = loads.into_iter().collect();
        loads.sort_by(|one, other| other.1.total_cmp(&one.1));
        loads
    }

    pub fn causes(&self) -> Vec<(Cause, f64)> {
        self.loads_by(|wait| Some(Cause::of(wait)))
    }

    /// The tables, and the rows in them, that were waited for.
    pub fn targets(&self) -> Vec<((&str, &str), f64)> {
        self.loads_by(|wait| (!wait.table.is_empty()).then_some((&*wait.table, &*wait.row)))
    }

    /// The statement that had most of some waits.
    pub fn chief_query(&self, is_wanted: impl Fn(&Wait) -> bool) -> Option<&str> {
        self.loads_by(|wait| is_wanted(wait).then_some(&*wait.query)).first().map(|it| it.0)
    }
}

/// Counters time short runs exactly, and samples see those that wait or have not ended. Each
/// statement's load is the greater of the two.
fn queries(earlier: &Reading, latest: &Reading, seconds: f64) -> Vec<Query> {
    let (mut all, unknown) = (BTreeMap::<i64, Query>::new(), Statement::default());
    for wait in latest.waits.iter().filter(|it| it.is_active) {
        let query = all.entry(wait.query_id).or_default();
        query.load += wait.seconds / seconds;
        query.runs.text.clone_from(&wait.query);
    }
    for (id, now) in &latest.statements {
        // One that has fewer calls than before was reset meanwhile.
        let before =
            earlier.statements.get(id).filter(|it| it.calls <= now.calls).unwrap_or(&unknown);
        if now.calls > before.calls {
            let query = all.entry(*id).or_default();
            query.runs = Statement {
                text: now.text.clone(),
                calls: now.calls - before.calls,
                milliseconds: now.milliseconds - before.milliseconds,
                rows: now.rows - before.rows,
            };
            // A long run may have begun before the period, and brings all of its time along.
            if query.runs.milliseconds / query.runs.calls < LONG_RUN_MILLISECONDS {
                query.load = query.load.max(query.runs.milliseconds / 1e3 / seconds);
            }
        }
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by(|one, other| other.load.total_cmp(&one.load));
    all
}
