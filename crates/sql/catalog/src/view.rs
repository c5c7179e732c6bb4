//! One connection's view of the catalog: what is committed, and its own changes on top.
//!
//! A statement locks its tables, calls [`CatalogView::refresh`], checks its plan, and only then
//! takes its snapshot. DDL publishes before it unlocks, so the statement sees every change to the
//! tables that it holds (trap 6).

use crate::cluster::NO_DATABASE;
use crate::{
    AccessChange, Actor, Catalog, Change, Index, Object, PathSetting, Schema, SearchPath,
    SharedCatalog, store,
};
use std::ops::Deref;
use std::sync::Arc;
use unlatch_base::sync::TaskGuard;
use unlatch_engine::{Blocker, Lsn, Session, TreeId, Vintage};
use unlatch_types::{Oid, Result};

pub struct CatalogView {
    shared: Arc<SharedCatalog>,
    generation: u64,
    edition: u64,
    current: Arc<Catalog>,
    /// Each with the database that it is in.
    changes: Vec<(Oid, Change)>,
    /// Names the connection's temporary schema.
    process_id: u32,
    path_setting: Arc<PathSetting>,
    path: SearchPath,
    /// Whom the connection's settings make it act as.
    actor: Actor,
    /// The role that overrides the actor's for a while.
    borrowed_role: Option<Oid>,
    /// Whether the transaction keeps one snapshot.
    keeps_snapshot: bool,
    /// The state when that snapshot was taken, once `current` has moved on.
    at_snapshot: Option<Arc<Catalog>>,
    /// Of the snapshot that a routine's statements read with, which is older than their locks.
    borrowed_snapshot: Option<Vintage>,
    /// On a replica it moves on only when told to. This is the commit that made its state.
    frozen_since: Option<Lsn>,
}

/// The outcome of asking for a name.
pub enum Claim {
    Granted,
    Taken,
    /// An open transaction has taken or freed it: wait, then ask again.
    Blocked(Blocker),
}

impl CatalogView {
    pub fn new(shared: Arc<SharedCatalog>, database: Oid, process_id: u32) -> Self {
        let mut view = Self {
            generation: shared.generation(),
            edition: 0,
            current: Arc::new(shared.committed().catalog(database)),
            shared,
            changes: Vec::new(),
            process_id,
            path_setting: Arc::default(),
            path: SearchPath::default(),
            actor: Actor::default(),
            borrowed_role: None,
            keeps_snapshot: false,
            at_snapshot: None,
            borrowed_snapshot: None,
            frozen_since: None,
        };
        view.resolve_path();
        view
    }

    /// Shows what this one shows now, to one who will neither change nor refresh it.
    pub fn copy_for_reading(&self) -> Self {
        Self {
            current: self.current.clone(),
            path: self.path.clone(),
            actor: self.actor,
            borrowed_role: self.borrowed_role,
            ..Self::new(self.shared.clone(), self.database_oid(), self.process_id)
        }
    }

    #[inline]
    pub fn shared(&self) -> &SharedCatalog {
        &self.shared
    }

    #[inline]
    pub fn search_path(&self) -> &SearchPath {
        &self.path
    }

    /// The state as it is now, whatever happens next.
    pub fn state(&self) -> Arc<Catalog> {
        self.current.clone()
    }

    /// What the system relations show: the state at the transaction's snapshot if it keeps one,
    /// unless it has made changes of its own.
    pub fn shown_state(&self) -> Arc<Catalog> {
        self.at_snapshot.as_ref().filter(|_| !self.has_changes()).unwrap_or(&self.current).clone()
    }

    pub fn path_setting(&self) -> &Arc<PathSetting> {
        &self.path_setting
    }

    /// Makes the search path that of this setting, from now on.
    #[inline]
    pub fn follow(&mut self, setting: &Arc<PathSetting>) {
        if !Arc::ptr_eq(setting, &self.path_setting) {
            self.path_setting = setting.clone();
            self.resolve_path();
        }
    }

    /// Whom statements run as from now on, unless a role is borrowed.
    #[inline]
    pub fn act_as(&mut self, actor: Actor) {
        if actor != self.actor {
            self.actor = actor;
            self.resolve_path();
        }
    }

    /// Runs as this role, whatever the actor, as a SECURITY DEFINER function does. Returns what to
    /// pass in again when that ends.
    pub fn borrow_role(&mut self, role: Option<Oid>) -> Option<Oid> {
        let before = std::mem::replace(&mut self.borrowed_role, role);
        if role.unwrap_or(self.actor.role) != self.current_role() {
            self.resolve_path();
        }
        before
    }

    /// Whether statements are bound with no regard to privileges and policies, as those that keep
    /// a foreign key are. Returns what to pass in again afterwards.
    pub fn trust(&mut self, is_trusted: bool) -> bool {
        std::mem::replace(&mut self.path.standing.is_trusted, is_trusted)
    }

    pub fn has_borrowed_role(&self) -> bool {
        self.borrowed_role.is_some()
    }

    /// `current_user`.
    #[inline]
    pub fn current_role(&self) -> Oid {
        self.path.actor().role
    }

    pub fn own_rights(&self) -> crate::Rights<'_> {
        self.rights(self.current_role())
    }

    #[cold]
    fn resolve_path(&mut self) {
        self.edition += 1;
        let temporary = self.schema_named(&self.temporary_schema_name()).map(|schema| schema.oid);
        let actor = Actor { role: self.borrowed_role.unwrap_or(self.actor.role), ..self.actor };
        let is_trusted = self.path.is_trusted();
        self.path = SearchPath::resolve(&self.path_setting, self, temporary, actor);
        self.trust(is_trusted);
    }

    /// Grows with every change to what this connection sees: the schema, its path or its role.
    #[inline]
    pub fn edition(&self) -> u64 {
        self.edition
    }

    pub fn temporary_schema_name(&self) -> String {
        Schema::temporary_name(self.process_id)
    }

    /// Takes in what others have committed. It is one load if they have committed nothing.
    #[inline]
    pub fn refresh(&mut self) {
        if !self.is_latest() && self.frozen_since.is_none() {
            self.reload();
        }
    }

    #[inline]
    pub fn is_latest(&self) -> bool {
        self.shared.generation() == self.generation
    }

    /// Takes in what has been committed, and no more until it is called again or [thawed](Self::thaw).
    /// Returns the commit that made this state.
    pub fn freeze_at_latest(&mut self) -> Lsn {
        let since = self.frozen_since.filter(|_| self.is_latest()).unwrap_or_else(|| self.reload());
        *self.frozen_since.insert(since)
    }

    pub fn thaw(&mut self) {
        self.frozen_since = None;
    }

    #[cold]
    fn reload(&mut self) -> Lsn {
        self.remember_snapshot_state();
        self.generation = self.shared.generation();
        let database = self.database_oid();
        let committed = self.shared.committed();
        let mut current = committed.catalog(database);
        for (_, change) in
            self.changes.iter().filter(|(it, _)| [database, NO_DATABASE].contains(it))
        {
            current.apply(change);
        }
        self.current = Arc::new(current);
        self.resolve_path();
        committed.since
    }

    /// To be called when the transaction takes a snapshot that later statements will use too.
    #[inline]
    pub fn keep_snapshot(&mut self) {
        self.keeps_snapshot = true;
    }

    /// Likewise for a snapshot that another transaction took, in this state.
    pub fn keep_snapshot_of(&mut self, state: Arc<Catalog>) {
        if self.frozen_since.is_some() {
            (self.current, self.generation) = (state.clone(), u64::MAX);
            self.resolve_path();
        }
        (self.keeps_snapshot, self.at_snapshot) = (true, Some(state));
    }

    /// From now on statements read with this snapshot, as a STABLE routine's do with their caller's.
    /// Returns what to pass in again when that ends.
    #[inline]
    pub fn borrow_snapshot(&mut self, snapshot: Option<Vintage>) -> Option<Vintage> {
        std::mem::replace(&mut self.borrowed_snapshot, snapshot)
    }

    #[inline]
    fn has_borrowed_before(&self, build: &Vintage) -> bool {
        self.borrowed_snapshot.is_some_and(|it| !it.includes(*build))
    }

    /// A state without this transaction's changes, and no later than the snapshot that its next
    /// statement would have.
    pub fn snapshot_state(&self) -> Arc<Catalog> {
        match &self.at_snapshot {
            Some(state) => state.clone(),
            None if self.changes.is_empty() => self.current.clone(),
            None => Arc::new(self.shared.committed().catalog(self.database_oid())),
        }
    }

    /// Whether [`Self::can_read`] might refuse an index, in which case a plan that others made
    /// must not be used unchecked.
    #[inline]
    pub fn may_hide_indexes(&self) -> bool {
        self.at_snapshot.is_some() || self.has_borrowed_before(&self.last_build)
    }

    /// Whether the transaction may find rows through this index. One that was built after its
    /// snapshot lacks the row versions that the snapshot sees (trap 10). Writers keep up every
    /// index regardless.
    #[inline]
    pub fn can_read(&self, index: &Index) -> bool {
        let was_there = |then: &Arc<Catalog>| match then.relation(index.oid) {
            Some(crate::Relation::Index(it, _)) => it.tree == index.tree && it.is_valid(),
            _ => false,
        };
        index.is_valid()
            && !self.has_borrowed_before(&index.built)
            && self.at_snapshot.as_ref().is_none_or(was_there)
    }

    fn remember_snapshot_state(&mut self) {
        if self.keeps_snapshot && self.at_snapshot.is_none() {
            self.at_snapshot = Some(self.current.clone());
        }
    }

    /// Whether this transaction made the tree of a table's rows, by CREATE TABLE or TRUNCATE, after
    /// its first `earlier` changes.
    pub fn created_tree(&self, rows: TreeId, earlier: usize) -> bool {
        let committed = self.shared.committed().catalog(self.database_oid());
        let has_tree = |table: &crate::Table| matches!(table.rows, crate::Rows::Stored { tree, .. } if tree == rows);
        let first = self.changes.iter().position(|(_, change)| match change {
            Change::PutTable(table) => {
                has_tree(table) && !committed.table(table.oid).is_some_and(|old| has_tree(old))
            }
            _ => false,
        });
        first >= Some(earlier)
    }

    pub fn allocate_oid(&self) -> Result<Oid> {
        self.shared.allocate_oid()
    }

    /// Reserves a name in a schema, before the [`Change`] that takes it. A schema's own name is in
    /// [`Oid::INVALID`].
    pub fn claim_name(&self, storage: &mut Session, schema: Oid, name: &str) -> Result<Claim> {
        if self.is_temporary(schema) {
            return Ok(Claim::Granted);
        }
        store::claim_name(storage, self.database_oid(), schema, name)
    }

    /// Reserves a role's name, as [`Self::claim_name`] does an object's.
    pub fn claim_role_name(storage: &mut Session, name: &str) -> Result<Claim> {
        store::claim_name(storage, NO_DATABASE, Oid::INVALID, name)
    }

    pub fn release_role_name(storage: &mut Session, name: &str) -> Result<()> {
        store::release_name(storage, NO_DATABASE, Oid::INVALID, name)
    }

    /// Frees a name that its object gives up by other means than [`Change::Remove`].
    pub fn release_name(&self, storage: &mut Session, schema: Oid, name: &str) -> Result<()> {
        if self.is_temporary(schema) {
            return Ok(());
        }
        store::release_name(storage, self.database_oid(), schema, name)
    }

    fn is_temporary(&self, object: Oid) -> bool {
        self.schema_of(object).is_some_and(Schema::is_temporary)
    }

    /// Makes a change in this transaction, which must hold the lock of the object concerned.
    pub fn change(&mut self, storage: &mut Session, mut change: Change) -> Result<()> {
        self.check_types(&change)?;
        self.number_members(&mut change, || self.allocate_oid())?;
        if let Change::PutIndex(index) = &mut change {
            index.date(self, storage.snapshot().vintage());
        }
        if let Change::Remove(oid) = change {
            self.forget(storage, oid)?;
        }
        let is_global = match &change {
            Change::Access(change) => change.is_global(),
            _ => matches!(change, Change::PutDatabase(_) | Change::RemoveDatabase(_)),
        };
        let database = if is_global { NO_DATABASE } else { self.database_oid() };
        let object = change.object().oid;
        let was_temporary = self.is_temporary(object);
        let has_consequences = !is_global && !matches!(change, Change::Access(_));
        let creator = (!self.exists(Object::whole(object))).then(|| self.current_role());
        self.remember_snapshot_state();
        Arc::make_mut(&mut self.current).apply(&change);
        self.resolve_path();
        let is_stored = is_global || !(was_temporary || self.is_temporary(object));
        let stored = if is_stored { store::write(storage, database, &change) } else { Ok(()) };
        // Even after a failure, so that the rollback knows to reload.
        self.changes.push((database, change));
        stored?;
        if has_consequences {
            let changes = self.consequences(object, creator);
            changes.into_iter().try_for_each(|it| self.change(storage, it.into()))?;
        }
        Ok(())
    }

    /// Removes an object's name, comments and protections.
    fn forget(&mut self, storage: &mut Session, oid: Oid) -> Result<()> {
        match (self.relation(oid), self.schema(oid)) {
            (Some(it), _) => self.release_name(storage, it.table().schema, it.name())?,
            _ if let Some(it) = self.auxiliary(oid) => {
                self.release_name(storage, it.schema, &it.kind().unique_name(&it.name))?
            }
            _ if let Some(it) = self.program(oid) => {
                self.release_name(storage, it.container(), &it.unique_name())?
            }
            _ if let Some(it) = self.user_type(oid) => {
                self.release_name(storage, it.definition.schema, &it.definition.name)?
            }
            (_, Some(it)) if !it.is_temporary() => {
                self.release_name(storage, Oid::INVALID, &it.name)?;
            }
            _ => {}
        }
        let protected = self.protected(oid).map(|(it, _)| it).chain(self.protected_members(oid));
        let protected: Vec<_> = protected.map(AccessChange::Forget).collect();
        protected.into_iter().try_for_each(|it| self.change(storage, it.into()))?;
        let commented: Vec<_> = self.commented(Object::whole(oid)).collect();
        commented
            .into_iter()
            .try_for_each(|it| self.change(storage, Change::Comment(it, "".into())))
    }

    /// Fills a new database with the objects of another, once they have trees of their own.
    pub fn copy_database(
        &mut self,
        storage: &mut Session,
        (from, to): (Oid, Oid),
        objects: Vec<Change>,
    ) -> Result<()> {
        store::copy_names(storage, from, to)?;
        for change in objects {
            store::write(storage, to, &change)?;
            self.changes.push((to, change));
        }
        Ok(())
    }

    /// The changes that would rebuild a database's committed objects.
    pub fn objects_of(&self, storage: &mut Session, database: Oid) -> Result<Vec<Change>> {
        Ok(store::load(storage, Some(database))?.into_iter().map(|(_, change)| change).collect())
    }

    #[inline]
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The catalog without this transaction's changes.
    pub fn committed(&self) -> Catalog {
        self.shared.committed().catalog(self.database_oid())
    }

    /// Each with the database that it is in.
    pub fn changes(&self) -> &[(Oid, Change)] {
        &self.changes
    }

    /// Whether the transaction has changed a temporary object, or has one of these locks on one.
    pub fn involves_temporary(&self, locks: impl Iterator<Item = u64>) -> bool {
        let locked =
            locks.map(|id| (id, Oid(id as u32))).filter(|&(id, it)| self.lock_id(it) == id);
        let changed = self.changes.iter().map(|(_, change)| change.object().oid);
        let committed = self.committed();
        locked.map(|(_, oid)| oid).chain(changed).any(|oid| {
            self.is_temporary(oid) || committed.schema_of(oid).is_some_and(Schema::is_temporary)
        })
    }

    pub fn count_changes(&self) -> usize {
        self.changes.len()
    }

    /// Forgets all but the first changes, once storage has undone the others.
    pub fn rollback_to(&mut self, changes: usize) {
        if self.changes.len() > changes {
            self.changes.truncate(changes);
            self.reload();
        }
    }

    /// Shows this transaction's changes to all. It is the `publish` step of the storage commit.
    pub fn publish(&self, turn: &TaskGuard<'_, ()>) {
        self.shared.publish(turn, &self.changes);
    }

    /// To be called after every commit and rollback.
    #[inline]
    pub fn end_transaction(&mut self) {
        self.keeps_snapshot = false;
        self.at_snapshot = None;
        if self.has_changes() {
            self.changes = Vec::new();
            self.reload();
        }
    }
}

impl Deref for CatalogView {
    type Target = Catalog;

    #[inline]
    fn deref(&self) -> &Catalog {
        &self.current
    }
}
