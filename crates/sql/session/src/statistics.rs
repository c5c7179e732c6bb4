//! The statistics of tables, which are sampled when a plan first needs them.
//!
//! Each worker keeps its own, so that using them writes nothing that another worker reads (R1).

use crate::backend::{Backend, Core};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicU64, CachePadded, PerWorker, SpinLock};
use unlatch_engine::{LockMode, TreeId};
use unlatch_planner::{Moment, Plan, Statistics, StoredTable};
use unlatch_types::Result;

/// Dropped tables leave their entries behind, so a cache that has grown this large starts over.
const MAX_TABLES: usize = 1024;

pub struct StatisticsCache {
    tables: PerWorker<SpinLock<FxHashMap<TreeId, Arc<Statistics>>>>,
    analyses: CachePadded<AtomicU64>,
}

impl StatisticsCache {
    pub fn new(workers: usize) -> Self {
        let tables = PerWorker::new(workers, |_| SpinLock::new(FxHashMap::default()));
        Self { tables, analyses: CachePadded::new(AtomicU64::new(0)) }
    }

    /// ANALYZE: every table is sampled afresh when it is next planned for.
    pub fn expire(&self) {
        self.analyses.fetch_add(1, SeqCst);
    }
}

impl Core {
    #[inline]
    pub fn moment(&self) -> Moment {
        let analyses = self.database.statistics.analyses.load(SeqCst);
        Moment { time: self.statement_started, analyses }
    }

    fn known_statistics(&self, table: &StoredTable) -> Option<Arc<Statistics>> {
        let known =
            self.database.statistics.tables.own().lock().get(&Statistics::subject(table)).cloned();
        known.filter(|known| known.version == table.definition.version && self.is_current(known))
    }

    #[inline]
    pub fn is_current(&self, statistics: &Statistics) -> bool {
        statistics.is_current(&self.database.engine, self.moment())
    }

    /// Whether the plan's tables, which must be locked, are still much as it found them.
    #[inline]
    pub fn is_well_founded(&self, plan: &Plan) -> bool {
        plan.statistics.iter().all(|it| self.is_current(it))
            && !plan.families.as_ref().is_some_and(|it| it.is_outdated())
    }
}

impl Backend<'_> {
    pub fn sample(&mut self, table: &StoredTable) -> Result<Arc<Statistics>> {
        if let Some(known) = self.core.known_statistics(table) {
            return Ok(known);
        }
        let fresh = Arc::new(match table.definition.reaches_descendants() {
            true => self.sample_family(table)?,
            false => Statistics::gather(table, &self.core.database.engine, self.core.moment())?,
        });
        let mut tables = self.core.database.statistics.tables.own().lock();
        if tables.len() >= MAX_TABLES {
            tables.clear();
        }
        tables.insert(fresh.tree, fresh.clone());
        Ok(fresh)
    }

    /// It waits for no member and keeps none locked, as the statement may not need it.
    fn sample_family(&mut self, root: &StoredTable) -> Result<Statistics> {
        let (chosen, weight) = Statistics::representatives(&root.definition, &self.core.catalog);
        let (mut parts, before) = (Vec::new(), self.core.storage.savepoint());
        for oid in chosen {
            let id = self.core.catalog.lock_id(oid);
            if !self.core.storage.try_lock_table(id, LockMode::AccessShare) {
                continue;
            }
            self.core.catalog.refresh();
            if let Some(member) = self.core.catalog.table(oid).cloned() {
                parts.push((member.clone(), self.sample(&StoredTable::new(member)?)?));
            }
        }
        self.core.storage.release_locks_to(&before);
        Statistics::combine(root, &parts, weight, &self.core.database.engine, self.core.moment())
    }
}
