//! The committed catalog, which all connections share.

use crate::{Catalog, Change, Role, SUPERUSER, SUPERUSER_NAME, Table, store};
use std::sync::Arc;
use unlatch_base::sync::{AtomicU64, CachePadded, Ordering, SpinLock};
use unlatch_engine::{Durability, Engine, LockMode, Session, WaitLimits};
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// The two after an object's own are for its row type and its array type.
pub(crate) const OIDS_PER_OBJECT: u64 = 3;
const OID_BATCH: u64 = 4096 * OIDS_PER_OBJECT;
/// Orders the writers of the high-water mark. No table has this id.
const MARK_LOCK: u64 = 1 << 32;

pub struct SharedCatalog {
    /// Counts publications. Statements only ever load it (R1).
    generation: CachePadded<AtomicU64>,
    committed: SpinLock<Arc<Catalog>>,
    engine: Engine,
    next_oid: AtomicU64,
    /// The logged high-water mark: no OID from here on has been used.
    oid_limit: AtomicU64,
}

impl SharedCatalog {
    /// Loads the catalog. Only for a new data directory, it asks for the superuser's verifier.
    pub fn open(
        engine: &Engine,
        system_views: impl IntoIterator<Item = Table>,
        verifier: impl FnOnce() -> Result<String>,
    ) -> Result<Self> {
        let mut storage = own_session(engine);
        let (mut changes, mark) = store::load(&mut storage)?;
        if changes.is_empty() {
            let name = SUPERUSER_NAME.to_owned();
            changes.push(Change::PutRole(Role { oid: SUPERUSER, name, verifier: verifier()? }));
            store::write(&mut storage, &changes[0])?;
        }
        storage.commit(Durability::Synchronous, || {})?;
        storage.await_floor();

        let mut catalog = Catalog::default();
        for change in system_views.into_iter().map(Change::PutTable).chain(changes) {
            catalog.apply(&change);
        }
        let next_oid = mark.unwrap_or(Oid::FIRST_USER.0.into());
        Ok(Self {
            generation: CachePadded::new(AtomicU64::new(0)),
            committed: SpinLock::new(Arc::new(catalog)),
            engine: engine.clone(),
            next_oid: AtomicU64::new(next_oid),
            oid_limit: AtomicU64::new(next_oid),
        })
    }

    /// The latest state. A statement uses its connection's [`crate::CatalogView`] instead.
    pub fn committed(&self) -> Arc<Catalog> {
        self.committed.lock().clone()
    }

    /// An OID that is never given out again, whatever rolls back or crashes (trap 7).
    pub fn allocate_oid(&self) -> Result<Oid> {
        let next = self.next_oid.fetch_add(OIDS_PER_OBJECT, Ordering::SeqCst);
        let oid = u32::try_from(next)
            .map_err(|_| SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "out of object IDs"))?;
        if next >= self.oid_limit.load(Ordering::SeqCst) {
            self.raise_oid_limit(next + OID_BATCH)?;
        }
        Ok(Oid(oid))
    }

    fn raise_oid_limit(&self, wanted: u64) -> Result<()> {
        let mut storage = own_session(&self.engine);
        let limits = WaitLimits { lock_timeout: None, deadlock_timeout: NEVER_DEADLOCKS };
        storage.lock_table(MARK_LOCK, LockMode::AccessExclusive, limits)?;
        let limit = wanted.max(self.oid_limit.load(Ordering::SeqCst));
        store::write_oid_mark(&mut storage, limit)?;
        storage
            .commit(Durability::Synchronous, || self.oid_limit.store(limit, Ordering::SeqCst))?;
        Ok(())
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        // Acquire: pairs with the increment in `publish`.
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn publish(&self, changes: &[Change]) {
        loop {
            // The new state is built outside the lock, which is only for exchanging a pointer.
            let base = self.committed();
            let mut next = Catalog::clone(&base);
            changes.iter().for_each(|change| next.apply(change));
            let next = Arc::new(next);
            let mut committed = self.committed.lock();
            if Arc::ptr_eq(&committed, &base) {
                *committed = next;
                self.generation.fetch_add(1, Ordering::SeqCst);
                return;
            }
        }
    }
}

/// The holder of [`MARK_LOCK`] waits for no other lock, so there is no hurry to check.
const NEVER_DEADLOCKS: std::time::Duration = std::time::Duration::from_secs(60);

/// For work that belongs to no client's transaction.
fn own_session(engine: &Engine) -> Session {
    engine.session(0, Arc::default())
}
