//! The statistics of tables, which are sampled when a plan first needs them.
//!
//! Each worker keeps its own, so that using them writes nothing that another worker reads (R1).

use crate::backend::Core;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicU64, CachePadded, PerWorker, SpinLock};
use unlatch_engine::TreeId;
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
    fn moment(&self) -> Moment {
        let analyses = self.database.statistics.analyses.load(SeqCst);
        Moment { time: self.statement_started, analyses }
    }

    pub fn statistics(&self, table: &StoredTable) -> Result<Arc<Statistics>> {
        let (engine, tables) = (&self.database.engine, &self.database.statistics.tables);
        let known = tables.own().lock().get(&table.tree).cloned();
        let known = known.filter(|known| known.version == table.definition.version);
        if let Some(current) = known.filter(|known| known.is_current(engine, self.moment())) {
            return Ok(current);
        }
        let fresh = Arc::new(Statistics::gather(table, engine, self.moment())?);
        let mut tables = tables.own().lock();
        if tables.len() >= MAX_TABLES {
            tables.clear();
        }
        tables.insert(table.tree, fresh.clone());
        Ok(fresh)
    }

    /// Whether the plan's tables, which must be locked, are still much as it found them.
    #[inline]
    pub fn is_well_founded(&self, plan: &Plan) -> bool {
        plan.statistics.iter().all(|it| it.is_current(&self.database.engine, self.moment()))
    }
}
