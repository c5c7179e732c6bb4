//! Keeps foreign keys, by statements that go through the plan cache like a client's.
//!
//! A row that refers to a key locks that key's row FOR KEY SHARE. Whoever deletes or changes the
//! key has therefore waited for it, and then looks for such rows with a fresh snapshot, whatever
//! the isolation level.

use crate::backend::Backend;
use crate::constraints::Deferred;
use crate::prepared::{Command, Prepared};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use unlatch_catalog::{ForeignKey, Object, Reaction};
use unlatch_ddl::KeyNames;
use unlatch_engine::{LockMode, RowId, Snapshot};
use unlatch_executor::{Execution, Pooled, current_values, serialization_failure};
use unlatch_planner::StoredTable;
use unlatch_types::{Oid, OwnedDatum, Result, SqlError, SqlState};

/// A connection keeps no more than this many between rounds.
const MOST_KEPT_LINKS: usize = 64;

/// The foreign keys that rounds of events have met.
pub type Links = FxHashMap<(Oid, i16), Link>;

pub struct Link {
    object: Object,
    /// Of the catalog, when it was made.
    edition: u64,
    /// Whether this round has locked its tables.
    is_held: bool,
    name: String,
    key: ForeignKey,
    child: KeyNames,
    parent: KeyNames,
    child_rows: StoredTable,
    prepared: Vec<Statement>,
    /// The values that were last found and locked, while no statement has changed rows since.
    last_found: Option<Box<[OwnedDatum]>>,
}

struct Statement {
    query: Query,
    prepared: Arc<Prepared>,
    /// In this round.
    is_acquired: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Query {
    /// By the child's values.
    Referenced,
    /// The rest go by the parent's old values, after which come any new.
    Replacement,
    Referring,
    OnDelete,
    OnUpdate,
}

impl Link {
    fn text(&self, query: Query) -> String {
        let side = if let Query::Referenced | Query::Replacement = query {
            &self.parent
        } else {
            &self.child
        };
        let (table, width) = (side.rows(), side.positions.len());
        let filter = side.each(" AND ", |place, name| format!("{name} = ${}", place + 1));
        let (reaction, columns) = match query {
            Query::OnDelete => (self.key.behavior.on_delete, &self.key.cleared),
            Query::OnUpdate => (self.key.behavior.on_update, &self.key.columns),
            _ => return format!("SELECT 1 FROM {table} WHERE {filter} FOR KEY SHARE"),
        };
        if (query, reaction) == (Query::OnDelete, Reaction::Cascade) {
            return format!("DELETE FROM {table} WHERE {filter}");
        }
        let assignments =
            KeyNames::new(&side.table, columns).each(", ", |place, name| match reaction {
                Reaction::Cascade => format!("{name} = ${}", width + place + 1),
                Reaction::SetDefault => format!("{name} = DEFAULT"),
                _ => format!("{name} = NULL"),
            });
        format!("UPDATE {table} SET {assignments} WHERE {filter}")
    }

    fn still_referenced(&self, reaction: Reaction, key: String) -> SqlError {
        let (name, parent, child) = (&self.name, &self.parent.table.name, &self.child.table);
        let (state, setting, still) = match reaction {
            Reaction::Restrict => (SqlState::RESTRICT_VIOLATION, "RESTRICT setting of ", ""),
            _ => (SqlState::FOREIGN_KEY_VIOLATION, "", "still "),
        };
        let message = format!(
            "update or delete on table \"{parent}\" violates {setting}foreign key constraint \"{name}\" on table \"{}\"",
            child.name
        );
        SqlError::new(state, message)
            .with_detail(format!("{key} is {still}referenced from table \"{}\".", child.name))
            .with_table(&*child.schema_name, &child.name)
            .with_constraint(name)
    }
}

impl Backend<'_> {
    /// Runs a round of events, with what earlier ones found out.
    pub fn with_links(
        &mut self,
        round: impl FnOnce(&mut Self, &mut Links) -> Result<()>,
    ) -> Result<()> {
        let mut links = std::mem::take(&mut self.core.constraints.links);
        round(self, &mut links)?;
        if links.len() <= MOST_KEPT_LINKS {
            links.values_mut().for_each(|link| (link.is_held, link.last_found) = (false, None));
            self.core.constraints.links = links;
        }
        Ok(())
    }

    /// Takes up a link of an earlier round, unless the schema has changed since.
    fn resume(&mut self, link: &mut Link) -> Result<bool> {
        for table in [link.child.table.oid, link.key.parent] {
            if link.edition == self.core.catalog.edition() {
                self.lock(table, LockMode::RowShare)?;
            }
        }
        link.is_held = link.edition == self.core.catalog.edition();
        link.prepared.iter_mut().for_each(|it| it.is_acquired = false);
        Ok(link.is_held)
    }

    /// One of the link's statements, with its tables locked.
    fn statement<'l>(
        &mut self,
        link: &'l mut Link,
        query: Query,
        values: usize,
    ) -> Result<&'l Prepared> {
        let known = link.prepared.iter().position(|it| it.query == query);
        if let Some(at) = known.filter(|&at| link.prepared[at].is_acquired) {
            return Ok(&link.prepared[at].prepared);
        }
        let earlier = known.map(|at| link.prepared.swap_remove(at).prepared);
        let before = self.core.catalog.trust(true);
        let prepared =
            earlier.as_ref().map_or(Ok(false), |it| self.acquire(it)).and_then(|holds| {
                let side = if query == Query::Referenced { &link.child } else { &link.parent };
                let types = || side.types().repeat(values / side.positions.len());
                earlier
                    .filter(|_| holds)
                    .map_or_else(|| self.prepare(&link.text(query), &types()), Ok)
            });
        self.core.catalog.trust(before);
        link.prepared.push(Statement { query, prepared: prepared?, is_acquired: true });
        Ok(&link.prepared[link.prepared.len() - 1].prepared)
    }

    /// With both its tables locked. `None` if it has been dropped.
    fn link<'l>(
        &mut self,
        links: &'l mut Links,
        id @ (child, number): (Oid, i16),
    ) -> Result<Option<&'l mut Link>> {
        if let Some(link) = links.get_mut(&id).filter(|it| !it.is_held)
            && !self.resume(link)?
        {
            links.remove(&id);
        }
        if let Entry::Vacant(place) = links.entry(id) {
            self.lock(child, LockMode::RowShare)?;
            let Some(child) = self.core.catalog.table(child).cloned() else { return Ok(None) };
            let Some(constraint) = child.constraint(number) else { return Ok(None) };
            let Some(key) = constraint.enforced_key() else { return Ok(None) };
            self.lock(key.parent, LockMode::RowShare)?;
            let Some(parent) = self.core.catalog.table(key.parent) else { return Ok(None) };
            let link = Link {
                object: constraint.object(child.oid),
                edition: self.core.catalog.edition(),
                is_held: true,
                name: constraint.name.clone(),
                key: key.clone(),
                child: KeyNames::new(&child, &key.columns),
                parent: KeyNames::new(parent, &key.parent_columns),
                child_rows: StoredTable::new(child.clone())?,
                prepared: Vec::new(),
                last_found: None,
            };
            place.insert(link);
        }
        Ok(links.get_mut(&id))
    }

    /// Runs one of the link's statements, and tells whether it met a row.
    fn ask(
        &mut self,
        link: &mut Link,
        query: Query,
        values: &[OwnedDatum],
        snapshot: Option<Snapshot>,
    ) -> Result<bool> {
        let child = link.child.table.oid;
        let Command::Plan(plan) = &self.statement(link, query, values.len())?.command else {
            return Err(SqlError::internal("a foreign key's statement has no plan"));
        };
        let mut execution = Pooled::<Execution>::default();
        values.iter().for_each(|value| execution.push_parameter(value.as_datum()));
        execution.prepare(plan, self)?;
        execution.ensure_snapshot(|| snapshot.unwrap_or_else(|| self.core.snapshot()));
        // The triggers that a cascade fires act for their table's owner.
        let catalog = &mut self.core.catalog;
        let may_fire =
            plan.change().is_some_and(|it| it.triggers.is_some() || it.members.is_some());
        let owner = may_fire.then(|| catalog.owner_of(child));
        let caller = owner.map(|owner| catalog.borrow_role(Some(owner)));
        let rows = execution.divert(plan, 1, self, &mut |_, _| Ok(()));
        caller.into_iter().for_each(|caller| _ = self.core.catalog.borrow_role(caller));
        Ok(rows? > 0)
    }

    /// Forgets what may no longer hold after a trigger has run.
    pub fn refresh_links(&self, links: &mut Links) {
        links.retain(|_, link| link.edition == self.core.catalog.edition());
        links.values_mut().for_each(|link| link.last_found = None);
    }

    /// Checks that a row refers to a key. Gives the key if that is deferred.
    pub fn check_reference(
        &mut self,
        links: &mut Links,
        constraint: (Oid, i16),
        row: RowId,
    ) -> Result<Option<Deferred>> {
        let Some(link) = self.link(links, constraint)? else { return Ok(None) };
        if let Some(it) = self.core.constraints.deferred(link.object, link.key.behavior.timing) {
            return Ok(Some(it));
        }
        let Some(values) = current_values(&link.child_rows, row, &link.child.positions, self)?
        else {
            return Ok(None);
        };
        let is_met = match values.iter().filter(|&value| *value == OwnedDatum::Null).count() {
            0 => {
                link.last_found.as_ref() == Some(&values)
                    || self.ask(link, Query::Referenced, &values, None)?
            }
            nulls => nulls == values.len() || !link.key.behavior.is_full,
        };
        if !is_met {
            return Err(link.child.orphaned(&link.name, &link.parent.table, &values, self));
        }
        link.last_found = Some(values);
        Ok(None)
    }

    /// Deals with the rows that refer to a key which is gone. Gives the key if that is deferred.
    pub fn release(
        &mut self,
        links: &mut Links,
        constraint: (Oid, i16),
        parent: Oid,
        old: &[OwnedDatum],
        new: &[OwnedDatum],
    ) -> Result<Option<Deferred>> {
        links.values_mut().for_each(|link| link.last_found = None);
        let link = self.link(links, constraint)?;
        let Some(link) =
            link.filter(|it| it.key.parent == parent && it.key.columns.len() == old.len())
        else {
            return Ok(None);
        };
        let (query, reaction) = match new {
            [] => (Query::OnDelete, link.key.behavior.on_delete),
            _ => (Query::OnUpdate, link.key.behavior.on_update),
        };
        let may_leave_rows =
            matches!(reaction, Reaction::NoAction | Reaction::Restrict | Reaction::SetDefault);
        match reaction {
            Reaction::NoAction
                if let Some(it) =
                    self.core.constraints.deferred(link.object, link.key.behavior.timing) =>
            {
                return Ok(Some(it));
            }
            Reaction::NoAction | Reaction::Restrict => {}
            _ => {
                let (child, values) = (link.child.table.oid, [old, new].concat());
                self.as_owner_of(child, |backend| backend.ask(link, query, &values, None))?;
            }
        }
        // A snapshot that is kept may have hidden a row from the change above.
        if !may_leave_rows && !self.core.transaction.keeps_snapshot() {
            return Ok(None);
        }
        let fresh = Some(self.core.storage.snapshot());
        let is_replaced =
            reaction != Reaction::Restrict && self.ask(link, Query::Replacement, old, fresh)?;
        if is_replaced || !self.ask(link, Query::Referring, old, fresh)? {
            return Ok(None);
        }
        Err(match may_leave_rows {
            true => link.still_referenced(reaction, link.parent.describe(old, self)),
            false => serialization_failure("update"),
        })
    }
}
