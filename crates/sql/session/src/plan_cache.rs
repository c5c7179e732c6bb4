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

/// A statement weighs its text's length, to which its plan's size is roughly proportional, plus
/// this much.
const LEAST_WEIGHT: usize = 128;
const GENERATION_WEIGHT: usize = 256 << 10;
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
        if prepared.text.len() <= MAX_TEXT_BYTES {
            let hash = FxBuildHasher.hash_one(prepared.key());
            self.0.own().lock().insert(hash, prepared.clone());
        }
    }
}

impl Generations {
    fn insert(&mut self, hash: u64, prepared: Arc<Prepared>) {
        if self.young_weight >= GENERATION_WEIGHT {
            self.old = std::mem::take(&mut self.young);
            self.young_weight = 0;
        }
        self.young_weight += LEAST_WEIGHT + prepared.text.len();
        self.young.insert(hash, prepared);
    }
}
