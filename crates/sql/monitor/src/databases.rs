//! What is counted for each database. Its totals only grow: a reset sets a baseline.

use crate::latency::{Bucket, Latencies, TickRate};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unlatch_base::sync::SpinLock;
use unlatch_base::wait;
use unlatch_types::{Oid, Timestamp};

figures! {
    DatabaseFigures {
        commits,
        rollbacks,
        page_reads,
        rows_read,
        rows_fetched,
        rows_inserted,
        rows_updated,
        rows_deleted,
        temporary_files,
        temporary_bytes,
        deadlocks,
        sessions,
        sessions_killed,
        session_microseconds,
        active_ticks,
        /// As the sampler found it.
        idle_in_transaction_microseconds,
    }
}

#[derive(Default)]
struct Account {
    /// What no open connection, table or worker keeps.
    settled: DatabaseFigures,
    baseline: Option<(DatabaseFigures, Timestamp)>,
    /// By worker.
    latencies: FxHashMap<usize, Arc<Latencies>>,
}

pub struct Databases {
    pub rate: TickRate,
    pub workers: usize,
    accounts: SpinLock<FxHashMap<Oid, Account>>,
}

impl Databases {
    pub(crate) fn new(workers: usize) -> Self {
        Self { rate: TickRate::default(), workers, accounts: SpinLock::default() }
    }

    pub fn add(&self, database: Oid, figures: DatabaseFigures) {
        self.accounts.lock().entry(database).or_default().settled += figures;
    }

    /// Lets go of the databases that have been dropped.
    pub fn retain(&self, exists: impl Fn(Oid) -> bool) {
        self.accounts.lock().retain(|&oid, _| exists(oid));
    }

    pub(crate) fn own_latencies(&self, database: Oid) -> Arc<Latencies> {
        let mut accounts = self.accounts.lock();
        let latencies = &mut accounts.entry(database).or_default().latencies;
        latencies.entry(wait::worker() % self.workers).or_default().clone()
    }

    /// Without what open connections and tables keep.
    pub fn totals(&self) -> FxHashMap<Oid, DatabaseFigures> {
        let total = |account: &Account| DatabaseFigures {
            active_ticks: account.latencies.values().map(|it| it.ticks.get()).sum(),
            ..account.settled
        };
        self.accounts.lock().iter().map(|(&oid, account)| (oid, total(account))).collect()
    }

    pub fn latencies(&self, database: Oid) -> Vec<Bucket> {
        let all: Vec<_> = (self.accounts.lock().get(&database).into_iter())
            .flat_map(|account| account.latencies.values().cloned())
            .collect();
        let all: Vec<_> = all.iter().map(|it| &**it).collect();
        Latencies::buckets(&all, self.rate.seconds_per_tick())
    }

    /// The totals at the latest reset, and its time.
    pub fn baseline(&self, database: Oid) -> Option<(DatabaseFigures, Timestamp)> {
        self.accounts.lock().get(&database)?.baseline
    }

    pub fn reset(&self, database: Oid, totals: DatabaseFigures) {
        let baseline = Some((totals, Timestamp::now()));
        self.accounts.lock().entry(database).or_default().baseline = baseline;
    }
}
