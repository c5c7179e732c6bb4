//! What is counted for each shape of statement: `pg_stat_statements`.
//!
//! A shape is *listed* from the first time that a worker counts it, until it is reset or evicted.
//! Plans may hold it for longer, and list it again when they next run.

use crate::Databases;
use crate::latency::Latencies;
use crate::tally::{Count, Counts, Tally};
use std::collections::BTreeMap;
use std::sync::Arc;
use unlatch_base::sync::SpinLock;
use unlatch_types::{Oid, Timestamp};

/// An eviction takes one in so many.
const EVICTED_SHARE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StatementKey {
    pub query_id: i64,
    pub database: Oid,
    pub role: Oid,
}

struct StatementCounts {
    calls: Count,
    rows: Count,
    ticks: Count,
    /// The bits of a float.
    squared_ticks: Count,
    least: Count,
    most: Count,
    latencies: Arc<Latencies>,
}

impl Counts for StatementCounts {
    fn clear(&self) {
        [&self.calls, &self.rows, &self.ticks, &self.squared_ticks].iter().for_each(|it| it.set(0));
        self.clear_extremes();
    }
}

impl StatementCounts {
    /// Others may call it: the worker only ever stores a duration that it has just measured.
    fn clear_extremes(&self) {
        self.least.set(u64::MAX);
        self.most.set(0);
    }
}

pub struct StatementTally {
    tally: Tally<StatementCounts>,
    pub key: StatementKey,
    pub text: Arc<str>,
}

/// Times are in milliseconds.
pub struct StatementFigures {
    pub key: StatementKey,
    pub text: Arc<str>,
    pub calls: u64,
    pub rows: u64,
    pub total: f64,
    pub least: f64,
    pub most: f64,
    pub deviation: f64,
    pub since: Timestamp,
    pub extremes_since: Timestamp,
}

#[derive(Clone, Copy)]
struct Listing {
    since: Timestamp,
    extremes_since: Timestamp,
    /// Its calls, with those before each eviction counting for less.
    usage: f64,
    calls_at_eviction: u64,
}

struct Entry {
    tally: Arc<StatementTally>,
    listing: Option<Listing>,
}

struct Known {
    entries: BTreeMap<StatementKey, Entry>,
    listed: usize,
    /// How many entries there may be before those that nothing needs are dropped.
    sweep_at: usize,
    evictions: u64,
    reset: Timestamp,
}

pub struct Statements {
    workers: usize,
    most_listed: usize,
    databases: Arc<Databases>,
    known: SpinLock<Known>,
}

impl StatementTally {
    /// One that is never listed, for a statement that no client sent.
    pub fn unlisted() -> Arc<Self> {
        let key = StatementKey { query_id: 0, database: Oid::INVALID, role: Oid::INVALID };
        Arc::new(Self { tally: Tally::new(0), key, text: Arc::default() })
    }

    /// Counts a call. `statements` is only asked for the first time.
    #[inline(always)]
    pub fn count<'a>(&self, ticks: u64, rows: u64, statements: impl FnOnce() -> &'a Statements) {
        let Some(counts) = self.tally.own().or_else(|| statements().list(self)) else { return };
        let as_float = ticks as i64 as f64;
        counts.calls.add(1);
        counts.rows.add(rows);
        counts.ticks.add(ticks);
        let squares = f64::from_bits(counts.squared_ticks.get()) + as_float * as_float;
        counts.squared_ticks.set(squares.to_bits());
        if ticks < counts.least.get() {
            std::hint::cold_path();
            counts.least.set(ticks);
        }
        if ticks > counts.most.get() {
            std::hint::cold_path();
            counts.most.set(ticks);
        }
        counts.latencies.count(ticks, as_float);
    }

    /// Adds a further part of a call that has been counted.
    pub fn count_more(&self, ticks: u64, rows: u64, statements: &Statements) {
        if let Some(counts) = self.tally.own().or_else(|| statements.list(self)) {
            counts.rows.add(rows);
            counts.ticks.add(ticks);
            counts.latencies.ticks.add(ticks);
        }
    }

    fn sum(&self, count: fn(&StatementCounts) -> &Count) -> u64 {
        self.tally.shares().map(|counts| count(counts).get()).sum()
    }

    fn figures(&self, listing: Listing, milliseconds: f64) -> StatementFigures {
        let (calls, ticks) = (self.sum(|it| &it.calls), self.sum(|it| &it.ticks) as f64);
        let shares = || self.tally.shares();
        let squares: f64 = shares().map(|it| f64::from_bits(it.squared_ticks.get())).sum();
        let least = shares().map(|it| it.least.get()).min().filter(|&it| it != u64::MAX);
        let (mean, mean_square) = (ticks / calls as f64, squares / calls as f64);
        StatementFigures {
            key: self.key,
            text: self.text.clone(),
            calls,
            rows: self.sum(|it| &it.rows),
            total: ticks * milliseconds,
            least: least.unwrap_or(0) as f64 * milliseconds,
            most: shares().map(|it| it.most.get()).max().unwrap_or(0) as f64 * milliseconds,
            deviation: (mean_square - mean * mean).max(0.0).sqrt() * milliseconds,
            since: listing.since,
            extremes_since: listing.extremes_since,
        }
    }
}

impl Statements {
    pub(crate) fn new(workers: usize, most_listed: usize, databases: Arc<Databases>) -> Self {
        let known = Known {
            entries: BTreeMap::new(),
            listed: 0,
            sweep_at: most_listed,
            evictions: 0,
            reset: Timestamp::now(),
        };
        Self { workers, most_listed, databases, known: SpinLock::new(known) }
    }

    /// For a plan. The text is that of the first statement with this key.
    pub fn tally(&self, key: StatementKey, text: &str) -> Arc<StatementTally> {
        let known = &mut *self.known.lock();
        if known.entries.len() >= known.sweep_at {
            known.entries.retain(|_, it| it.listing.is_some() || Arc::strong_count(&it.tally) > 1);
            known.sweep_at = known.entries.len() + self.most_listed / 4;
        }
        let make = || {
            let tally = StatementTally { tally: Tally::new(self.workers), key, text: text.into() };
            Entry { tally: Arc::new(tally), listing: None }
        };
        known.entries.entry(key).or_insert_with(make).tally.clone()
    }

    pub fn text_of(&self, key: StatementKey) -> Option<Arc<str>> {
        Some(self.known.lock().entries.get(&key)?.tally.text.clone())
    }

    #[cold]
    #[inline(never)]
    fn list<'t>(&self, statement: &'t StatementTally) -> Option<&'t StatementCounts> {
        let known = &mut *self.known.lock();
        if known.entries.get(&statement.key)?.listing.is_none() {
            if known.listed >= self.most_listed {
                known.evict();
            }
            let now = Timestamp::now();
            let listing =
                Listing { since: now, extremes_since: now, usage: 0.0, calls_at_eviction: 0 };
            known.entries.get_mut(&statement.key)?.listing = Some(listing);
            known.listed += 1;
        }
        Some(statement.tally.open(|| {
            let (calls, rows, ticks, squared_ticks, least, most) = Default::default();
            let latencies = self.databases.own_latencies(statement.key.database);
            StatementCounts { calls, rows, ticks, squared_ticks, least, most, latencies }
        }))
    }

    pub fn figures(&self) -> Vec<StatementFigures> {
        let listed: Vec<_> = (self.known.lock().entries.values())
            .filter_map(|entry| Some((entry.listing?, entry.tally.clone())))
            .collect();
        let milliseconds = self.databases.rate.seconds_per_tick() * 1e3;
        let all = listed.iter().map(|(listing, tally)| tally.figures(*listing, milliseconds));
        all.filter(|it| it.calls > 0).collect()
    }

    /// How many evictions there have been since all was reset, and the time of that.
    pub fn evictions(&self) -> (u64, Timestamp) {
        let known = self.known.lock();
        (known.evictions, known.reset)
    }

    /// A part of `wanted` that is zero matches all. Returns the time.
    pub fn reset(&self, wanted: StatementKey, only_extremes: bool) -> Timestamp {
        let matches = |key: &StatementKey| {
            [0, key.query_id].contains(&wanted.query_id)
                && [Oid::INVALID, key.database].contains(&wanted.database)
                && [Oid::INVALID, key.role].contains(&wanted.role)
        };
        let (now, known) = (Timestamp::now(), &mut *self.known.lock());
        for (_, entry) in known.entries.iter_mut().filter(|it| matches(it.0)) {
            match &mut entry.listing {
                Some(listing) if only_extremes => {
                    listing.extremes_since = now;
                    entry.tally.tally.shares().for_each(StatementCounts::clear_extremes);
                }
                Some(_) => {
                    entry.unlist();
                    known.listed -= 1;
                }
                None => {}
            }
        }
        if known.listed == 0 && !only_extremes {
            (known.evictions, known.reset) = (0, now);
        }
        now
    }
}

impl Entry {
    fn unlist(&mut self) {
        self.listing = None;
        self.tally.tally.reset();
    }
}

impl Known {
    /// Unlists the least used. Past calls fade, so that today's statements outlast yesterday's.
    fn evict(&mut self) {
        const FADING: f64 = 0.99;
        let mut ranked = Vec::with_capacity(self.listed);
        for entry in self.entries.values_mut() {
            let Some(listing) = &mut entry.listing else { continue };
            let calls = entry.tally.sum(|it| &it.calls);
            let new_calls = calls.saturating_sub(listing.calls_at_eviction);
            listing.usage = listing.usage * FADING + new_calls as f64;
            listing.calls_at_eviction = calls;
            ranked.push((listing.usage, entry));
        }
        let count = ranked.len().div_ceil(EVICTED_SHARE);
        ranked.select_nth_unstable_by(count - 1, |one, other| one.0.total_cmp(&other.0));
        ranked[..count].iter_mut().for_each(|(_, entry)| entry.unlist());
        self.listed -= count;
        self.evictions += 1;
    }
}
