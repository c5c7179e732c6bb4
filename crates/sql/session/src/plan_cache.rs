//! Prepared statements, shared between connections by their text, parameter types and search path.
//!
//! Each worker has a cache of its own, so that finding a plan writes nothing that another worker
//! reads (R1). A cache has two generations. When the young one is full it becomes the old one, and
//! what was not used since the last such turn is dropped. Nothing is invalidated: whoever finds a
//! statement checks it against the catalog.

use crate::prepared::Prepared;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::Arc;
use unlatch_base::sync::{PerWorker, SpinLock};
use unlatch_catalog::SearchPath;
use unlatch_types::Type;

/// A statement weighs about the bytes that it holds: by its text, or as measured if that is more,
/// since a short text may yield large constants.
const LEAST_WEIGHT: usize = 4 << 10;
const WEIGHT_PER_TEXT_BYTE: usize = 32;
const GENERATION_WEIGHT: usize = 8 << 20;
pub const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Key<'a> {
    pub text: &'a str,
    pub declared: &'a [Type],
    pub search_path: &'a SearchPath,
}

/// By the hash of their keys. Of two statements that collide, the later stays.
type Generation = FxHashMap<u64, Arc<Prepared>>;

#[derive(Default)]
struct Generations {
    young: Generation,
    young_weight: usize,
    old: Generation,
}

pub struct PlanCache(PerWorker<SpinLock<Generations>>);

impl PlanCache {
    pub fn new(workers: usize) -> Self {
        Self(PerWorker::new(workers, |_| SpinLock::new(Generations::default())))
    }

    pub fn get(&self, key: Key) -> Option<Arc<Prepared>> {
        let hash = FxBuildHasher.hash_one(key);
        let mut cache = self.0.own().lock();
        if let Some(found) = cache.young.get(&hash) {
            return (found.key() == key).then(|| found.clone());
        }
        let found = cache.old.remove(&hash).filter(|found| found.key() == key)?;
        cache.insert(hash, found.clone());
        Some(found)
    }

    pub fn insert(&self, prepared: &Arc<Prepared>) {
        if prepared.text.len() <= MAX_TEXT_BYTES && weight(prepared) <= GENERATION_WEIGHT / 2 {
            let hash = FxBuildHasher.hash_one(prepared.key());
            self.0.own().lock().insert(hash, prepared.clone());
        }
    }
}

fn weight(prepared: &Prepared) -> usize {
    (LEAST_WEIGHT + WEIGHT_PER_TEXT_BYTE * prepared.text.len()).max(prepared.held_bytes)
}

impl Generations {
    fn insert(&mut self, hash: u64, prepared: Arc<Prepared>) {
        if self.young_weight >= GENERATION_WEIGHT {
            self.old = std::mem::take(&mut self.young);
            self.young_weight = 0;
        }
        self.young_weight += weight(&prepared);
        self.young.insert(hash, prepared);
    }
}
