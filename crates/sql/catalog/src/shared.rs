//! The committed catalog, which all connections share.

use crate::cluster::NO_DATABASE;
use crate::{AccessChange, store};
use crate::{
    BUILT_IN_SCHEMAS, Catalog, Change, Cluster, Counter, Database, Pending, Role, Rows, Schema,
    Table,
};
use std::sync::Arc;
use unlatch_base::sync::{AtomicU64, CachePadded, Ordering, SpinLock, TaskGuard, TaskLock};
use unlatch_engine::{Durability, Engine, Lsn, Session, Vintage};
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// The two after an object's own are for its row type and its array type.
pub(crate) const OIDS_PER_OBJECT: u64 = 3;
const OID_BATCH: u64 = 4096 * OIDS_PER_OBJECT;

pub struct SharedCatalog {
    /// Counts publications. Statements only ever load it (R1).
    generation: CachePadded<AtomicU64>,
    committed: SpinLock<Arc<Cluster>>,
    /// Logs the counters of sequences and of OIDs, in the order in which they move.
    counter_writer: TaskLock<Session>,
    publication: TaskLock<()>,
    next_oid: AtomicU64,
    /// The logged high-water mark: no OID from here on has been used.
    oid_limit: AtomicU64,
    secret: [u8; 32],
    engine: Engine,
}

impl SharedCatalog {
    /// Loads the catalog. Only for a new data directory, it asks for the superuser's verifier.
    pub fn open(
        engine: &Engine,
        system_views: impl IntoIterator<Item = Table>,
        pending: &mut [Pending],
        verifier: impl FnOnce() -> Result<String>,
    ) -> Result<Self> {
        let mut storage = engine.session(0, Arc::default());
        let mut changes = store::load(&mut storage, None)?;
        if changes.is_empty() {
            let roles = Role::initial(verifier()?).map(AccessChange::PutRole);
            changes.extend(roles.map(|role| (NO_DATABASE, role.into())));
            changes.extend(Database::initial());
            for (database, change) in &changes {
                store::write(&mut storage, *database, change)?;
            }
        }
        let secret = match store::secret(&mut storage)? {
            Some(secret) => secret,
            None if engine.is_replica() => return Err(store::damaged()),
            None => store::create_secret(&mut storage)?,
        };
        let mut cluster = Cluster::default();
        let schemas = BUILT_IN_SCHEMAS
            .map(|(oid, name)| Change::PutSchema(Schema { oid, name: name.into() }));
        for change in schemas.into_iter().chain(system_views.into_iter().map(Change::PutTable)) {
            cluster.built_in.apply(&change);
        }
        changes.iter().for_each(|(database, change)| cluster.apply(*database, change));
        let catalog = Self {
            generation: CachePadded::new(AtomicU64::new(0)),
            committed: SpinLock::new(Arc::new(cluster)),
            counter_writer: TaskLock::new(storage),
            publication: TaskLock::new(()),
            next_oid: AtomicU64::new(0),
            oid_limit: AtomicU64::new(0),
            secret,
            engine: engine.clone(),
        };
        if !engine.is_replica() {
            catalog.take_over(pending)?;
        }
        let mut storage = catalog.counter_writer();
        storage.commit(Durability::Synchronous, || {})?;
        storage.await_floor();
        drop(storage);
        Ok(catalog)
    }

    /// Has the sequences and the OIDs go on from where the store says. A primary does so when it
    /// starts, and a replica when it is promoted.
    pub fn take_over(&self, pending: &mut [Pending]) -> Result<()> {
        let (cluster, mut storage) = (self.committed(), self.counter_writer());
        pending.iter_mut().for_each(|it| it.share_counters(&cluster));
        let counters = counters(&cluster).chain(pending.iter().flat_map(Pending::counters));
        store::restore_counters(&mut storage, counters)?;
        let next_oid = store::oid_mark(&mut storage)?;
        let next_oid = next_oid.unwrap_or(unlatch_types::Extension::END_OF_OIDS.0.into());
        self.next_oid.store(next_oid, Ordering::SeqCst);
        self.oid_limit.store(next_oid, Ordering::SeqCst);
        Ok(storage.commit(Durability::Synchronous, || {})?)
    }

    /// The latest state. A statement uses its connection's [`crate::CatalogView`] instead.
    pub fn committed(&self) -> Arc<Cluster> {
        self.committed.lock().clone()
    }

    /// Random bytes that a cluster has from its creation, shares with its replicas, and never shows.
    pub fn secret(&self) -> &[u8] {
        &self.secret
    }

    pub(crate) fn counter_writer(&self) -> TaskGuard<'_, Session> {
        self.counter_writer.lock()
    }

    /// Stores where each sequence stands, so that a clean stop skips no value.
    pub fn close(&self) -> Result<()> {
        // A session that holds it now may be waiting for a replica that never comes.
        let Some(mut writer) = self.counter_writer.try_lock() else { return Ok(()) };
        for counter in counters(&self.committed()) {
            if let Some(position) = counter.settle() {
                store::log_counter(&mut writer, counter.id, position)?;
            }
        }
        Ok(())
    }

    /// An OID that is never given out again, whatever rolls back or crashes (trap 7).
    pub fn allocate_oid(&self) -> Result<Oid> {
        let next = self.next_oid.fetch_add(OIDS_PER_OBJECT, Ordering::SeqCst);
        let oid = (u32::try_from(next)
            .ok()
            .filter(|&it| it < unlatch_types::Extension::FUNCTION_OIDS.0))
        .ok_or_else(|| SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "out of object IDs"))?;
        if next >= self.oid_limit.load(Ordering::SeqCst) {
            self.raise_oid_limit(next + OID_BATCH)?;
        }
        Ok(Oid(oid))
    }

    fn raise_oid_limit(&self, wanted: u64) -> Result<()> {
        let mut storage = self.counter_writer();
        if wanted > self.oid_limit.load(Ordering::SeqCst) {
            store::write_oid_mark(&mut storage, wanted).inspect_err(|_| storage.rollback())?;
            storage.commit(Durability::Synchronous, || {})?;
            storage.await_floor();
            self.oid_limit.store(wanted, Ordering::SeqCst);
        }
        Ok(())
    }

    /// Held from before a commit's stamp until it has published, so that both have one order: a
    /// name that one transaction frees may be taken by the next as soon as the first is stamped.
    pub fn lock_publication(&self) -> TaskGuard<'_, ()> {
        self.publication.lock()
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        // Acquire: pairs with the increment in `publish`.
        self.generation.load(Ordering::Acquire)
    }

    /// The publication lock keeps the state from changing while the next is built from it.
    pub fn publish(&self, _turn: &TaskGuard<'_, ()>, changes: &[(Oid, Change)]) {
        // The commit is stamped, and so no later than this.
        self.publish_applied(changes, self.engine.log_inserted());
    }

    /// For a replica, whose applier alone publishes. Its commit is stamped, but not yet visible.
    pub fn publish_applied(&self, changes: &[(Oid, Change)], commit: Lsn) {
        // It outlives the spin lock, which is only for exchanging a pointer.
        let base = self.committed();
        let mut next = Cluster::clone(&base);
        next.since = commit;
        for (database, change) in changes {
            if let Change::PutIndex(index) = change {
                let mut index = index.clone();
                index.date(&next.catalog(*database), Vintage::of_commit(commit));
                next.apply(*database, &Change::PutIndex(index));
            } else {
                next.apply(*database, change);
            }
        }
        let next = Arc::new(next);
        *self.committed.lock() = next;
        self.generation.fetch_add(1, Ordering::SeqCst);
    }
}

fn counters(cluster: &Cluster) -> impl Iterator<Item = &Counter> {
    let tables = cluster.catalogs().map(|(_, catalog)| catalog).flat_map(Catalog::tables);
    tables.filter_map(|table| match &table.rows {
        Rows::Sequence(sequence) => Some(&*sequence.counter),
        _ => None,
    })
}
