//! What is counted for each table and index that a plan has used.

use crate::DatabaseFigures;
use crate::tally::{Count, Counts, Tally};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::sync::Arc;
use unlatch_base::sync::SpinLock;
use unlatch_types::{Oid, Timestamp};

/// Dropped relations are looked for when so many more than twice the last survivors are known.
const PRUNING_SLACK: usize = 1024;

thread_local!(static TIME: Cell<i64> = const { Cell::new(0) });

/// Says when this worker's latest statement began, which serves as the time of its scans.
#[inline(always)]
pub fn note_time(now: Timestamp) {
    TIME.set(now.0);
}

figures! {
    /// For an index, the rows that are read are its entries.
    RelationFigures {
        scans,
        read,
        /// From the table, by way of this index.
        fetched,
        inserted,
        updated,
        /// The updates that changed an index.
        reindexed,
        deleted,
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RowChanges {
    pub inserted: u64,
    pub updated: u64,
    pub reindexed: u64,
    pub deleted: u64,
}

#[derive(Default)]
pub struct RelationCounts {
    /// Each is a scan that read one entry and fetched its row.
    lookups: Count,
    last_scan: Count,
    scans: Count,
    read: Count,
    fetched: Count,
    inserted: Count,
    updated: Count,
    reindexed: Count,
    deleted: Count,
}

impl Counts for RelationCounts {
    fn clear(&self) {
        let Self { lookups, last_scan, scans, read, fetched, .. } = self;
        let Self { inserted, updated, reindexed, deleted, .. } = self;
        let all = [lookups, last_scan, scans, read, fetched, inserted, updated, reindexed, deleted];
        all.iter().for_each(|count| count.set(0));
    }
}

impl RelationCounts {
    #[inline(always)]
    pub fn count_lookup(&self) {
        self.lookups.add(1);
        self.last_scan.set(TIME.get() as u64);
    }

    #[inline]
    pub fn count_scan(&self) {
        self.scans.add(1);
        self.last_scan.set(TIME.get() as u64);
    }

    #[inline]
    pub fn count_rows(&self, read: usize, are_fetched: bool) {
        self.read.add(read as u64);
        self.fetched.add(if are_fetched { read as u64 } else { 0 });
    }

    #[inline]
    pub fn count_changes(&self, changes: RowChanges) {
        self.inserted.add(changes.inserted);
        self.updated.add(changes.updated);
        self.reindexed.add(changes.reindexed);
        self.deleted.add(changes.deleted);
    }
}

/// The runs of VACUUM, or of ANALYZE, on a table.
#[derive(Clone, Copy, Default)]
pub struct Upkeep {
    pub count: u64,
    pub last: Option<Timestamp>,
    /// The table's, at that time.
    pub figures: RelationFigures,
}

pub struct RelationTally {
    tally: Tally<RelationCounts>,
    /// ANALYZE's, and then VACUUM's.
    upkeep: SpinLock<Option<Box<[Upkeep; 2]>>>,
    bytes: Count,
}

impl RelationTally {
    #[inline(always)]
    pub fn own(&self) -> &RelationCounts {
        self.tally.own().unwrap_or_else(|| self.open())
    }

    #[cold]
    #[inline(never)]
    fn open(&self) -> &RelationCounts {
        self.tally.open(RelationCounts::default)
    }

    pub fn figures(&self) -> RelationFigures {
        let mut sum = RelationFigures::default();
        for counts in self.tally.shares() {
            let lookups = counts.lookups.get();
            sum += RelationFigures {
                scans: lookups + counts.scans.get(),
                read: lookups + counts.read.get(),
                fetched: lookups + counts.fetched.get(),
                inserted: counts.inserted.get(),
                updated: counts.updated.get(),
                reindexed: counts.reindexed.get(),
                deleted: counts.deleted.get(),
            };
        }
        sum
    }

    pub fn last_scan(&self) -> Option<Timestamp> {
        let latest = self.tally.shares().map(|counts| counts.last_scan.get()).max();
        latest.filter(|&time| time != 0).map(|time| Timestamp(time as i64))
    }

    /// The latest size that a table and its indexes were measured at, which may be now.
    pub fn bytes(&self, measured: Option<i64>) -> i64 {
        measured.inspect(|&it| self.bytes.set(it as u64)).unwrap_or(self.bytes.get() as i64)
    }

    pub fn upkeep(&self, is_vacuum: bool) -> Upkeep {
        self.upkeep.lock().as_ref().map(|both| both[usize::from(is_vacuum)]).unwrap_or_default()
    }

    pub fn count_upkeep(&self, is_vacuum: bool) {
        let (last, figures, mut both) =
            (Some(Timestamp::now()), self.figures(), self.upkeep.lock());
        let upkeep = &mut both.get_or_insert_default()[usize::from(is_vacuum)];
        *upkeep = Upkeep { count: upkeep.count + 1, last, figures };
    }
}

impl From<RelationFigures> for DatabaseFigures {
    fn from(figures: RelationFigures) -> Self {
        Self {
            rows_read: figures.read,
            rows_fetched: figures.fetched,
            rows_inserted: figures.inserted,
            rows_updated: figures.updated,
            rows_deleted: figures.deleted,
            ..Self::default()
        }
    }
}

/// A database, and a relation in it.
type Key = (Oid, Oid);

#[derive(Default)]
struct Known {
    tallies: FxHashMap<Key, Arc<RelationTally>>,
    /// By database: what relations had counted when they were reset or dropped.
    retired: FxHashMap<Oid, RelationFigures>,
    /// How many the last pruning left.
    survivors: usize,
    /// Those that it found in no catalog. They may not have been committed yet.
    suspects: Vec<Key>,
}

pub struct Relations {
    workers: usize,
    known: SpinLock<Known>,
}

impl Relations {
    pub(crate) fn new(workers: usize) -> Self {
        Self { workers, known: SpinLock::default() }
    }

    /// For a plan. If it also gives true, the caller should [`prune`](Self::prune).
    pub fn tally(&self, key: Key) -> (Arc<RelationTally>, bool) {
        let make = || RelationTally {
            tally: Tally::new(self.workers),
            upkeep: SpinLock::new(None),
            bytes: Count::default(),
        };
        let known = &mut *self.known.lock();
        let tally = known.tallies.entry(key).or_insert_with(|| Arc::new(make())).clone();
        let is_crowded = known.tallies.len() > 2 * known.survivors + PRUNING_SLACK;
        if is_crowded {
            known.survivors = known.tallies.len();
        }
        (tally, is_crowded)
    }

    pub fn find(&self, key: Key) -> Option<Arc<RelationTally>> {
        self.known.lock().tallies.get(&key).cloned()
    }

    /// Forgets the relations that did not exist the last time either, and that no plan uses.
    pub fn prune(&self, mut exists: impl FnMut(Key) -> bool) {
        let mut absent: Vec<_> = self.known.lock().tallies.keys().copied().collect();
        absent.sort_unstable();
        absent.retain(|&key| !exists(key));
        let known = &mut *self.known.lock();
        for key in std::mem::take(&mut known.suspects) {
            let is_unused = known.tallies.get(&key).is_some_and(|it| Arc::strong_count(it) == 1);
            if is_unused
                && absent.binary_search(&key).is_ok()
                && let Some(tally) = known.tallies.remove(&key)
            {
                *known.retired.entry(key.0).or_default() += tally.figures();
            }
        }
        known.suspects = absent;
        let suspects = known.suspects.iter().filter(|it| known.tallies.contains_key(it)).count();
        // Counting half of the suspects keeps the cost of pruning constant for each relation.
        known.survivors = known.tallies.len() - suspects.div_ceil(2);
    }

    /// Resets one relation of a database, or all.
    pub fn reset(&self, database: Oid, only: Option<Oid>) {
        let Known { tallies, retired, .. } = &mut *self.known.lock();
        let mut reset = |relation: &Arc<RelationTally>| {
            *retired.entry(database).or_default() += relation.figures();
            relation.tally.reset();
            *relation.upkeep.lock() = None;
        };
        match only {
            Some(oid) => tallies.get(&(database, oid)).into_iter().for_each(reset),
            None => tallies.iter().filter(|it| it.0.0 == database).for_each(|it| reset(it.1)),
        }
    }

    /// By database, whatever was reset or dropped.
    pub fn totals(&self) -> FxHashMap<Oid, RelationFigures> {
        let known = self.known.lock();
        let mut totals = known.retired.clone();
        for (&(database, _), tally) in &known.tallies {
            *totals.entry(database).or_default() += tally.figures();
        }
        totals
    }
}
