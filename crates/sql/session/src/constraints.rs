//! When constraints are checked: at the end of a statement, or deferred until the commit.

use crate::backend::{Backend, Core};
use crate::client::Absent;
use crate::foreign_keys::Links;
use crate::handles::Handles;
use crate::results::Shape;
use std::collections::VecDeque;
use unlatch_binder::RelationName;
use unlatch_catalog::{Object, Relation, Rule, Table, Timing};
use unlatch_executor::Event;
use unlatch_types::{Oid, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Constraints {
    /// The running statement's.
    pub due: VecDeque<Event>,
    /// Absent in the many transactions that defer nothing.
    deferral: Option<Box<Deferral>>,
}

#[derive(Default)]
struct Deferral {
    /// Each with the length of `modes` when it was checked, if it has been.
    events: Vec<(Event, Option<usize>)>,
    /// What SET CONSTRAINTS said of one constraint, or of all. The latest counts.
    modes: Vec<(Option<Object>, bool)>,
    /// Every event before this one has been checked.
    first_unchecked: usize,
}

/// How many events and modes there were at some moment.
#[derive(Clone, Copy, Default)]
pub struct Mark(usize, usize);

impl Constraints {
    #[inline]
    pub fn has_deferred(&self) -> bool {
        self.deferral.is_some()
    }

    #[inline]
    pub fn end_transaction(&mut self) {
        self.deferral = None;
    }

    pub fn mark(&self) -> Mark {
        self.deferral.as_ref().map(|it| Mark(it.events.len(), it.modes.len())).unwrap_or_default()
    }

    /// An event that was checked since is due again: what satisfied it may be undone.
    pub fn rollback_to(&mut self, Mark(events, modes): Mark) {
        let Some(deferral) = &mut self.deferral else { return };
        deferral.events.truncate(events);
        deferral.first_unchecked = deferral.first_unchecked.min(events);
        if deferral.modes.len() > modes {
            deferral.modes.truncate(modes);
            deferral.first_unchecked = 0;
            deferral
                .events
                .iter_mut()
                .for_each(|(_, checked)| _ = checked.take_if(|at| *at > modes));
        }
    }

    pub fn is_deferred(&self, constraint: Object, timing: Timing) -> bool {
        let mut modes = self.deferral.iter().flat_map(|it| &it.modes);
        let set = modes.rfind(|(named, _)| named.is_none_or(|it| it == constraint));
        timing != Timing::NotDeferrable
            && set.map_or(timing == Timing::InitiallyDeferred, |it| it.1)
    }

    /// Whether a deferred event is about this table.
    pub fn is_waiting_on(&self, oid: Oid) -> bool {
        let events = self.deferral.iter().flat_map(|it| &it.events[it.first_unchecked..]);
        events.filter(|(_, checked)| checked.is_none()).any(|(event, _)| match *event {
            Event::Refers { constraint: (table, _), .. }
            | Event::Released { parent: table, .. }
            | Event::Duplicated { table, .. } => table == oid,
        })
    }
}

impl Core {
    #[cold]
    pub fn check_deferred(&mut self) -> Result<()> {
        let handles = &Handles::default();
        Backend { core: self, client: &mut Absent, handles, shape: Shape::default() }
            .set_constraints(&[], false)
    }
}

impl Backend<'_> {
    /// Must follow every change of rows, whatever its outcome.
    #[inline]
    pub fn keep_constraints<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if self.core.constraints.due.is_empty() {
            return outcome;
        }
        let due = std::mem::take(&mut self.core.constraints.due);
        outcome.and_then(|done| self.act_on(due).map(|()| done))
    }

    /// Acts on these events and on those that they cause, in order, or defers them.
    #[cold]
    fn act_on(&mut self, mut events: VecDeque<Event>) -> Result<()> {
        let mut links = Links::default();
        while let Some(event) = events.pop_front() {
            let is_done = self.try_event(&mut links, &event);
            events.extend(self.core.constraints.due.drain(..));
            if !is_done? {
                self.core.forbid_if_restricted("fire deferred trigger")?;
                self.core.constraints.deferral.get_or_insert_default().events.push((event, None));
            }
            self.poll_interrupts()?;
        }
        Ok(())
    }

    /// False if it is deferred.
    fn try_event(&mut self, links: &mut Links, event: &Event) -> Result<bool> {
        match event {
            Event::Refers { constraint, row } => self.check_reference(links, *constraint, *row),
            Event::Released { constraint, parent, old, new } => {
                self.release(links, *constraint, *parent, old, new)
            }
            Event::Duplicated { index, key, .. } => self.check_unique(*index, key),
        }
    }

    fn check_unique(&mut self, index: Oid, key: &[u8]) -> Result<bool> {
        let Some(Relation::Index(index, table)) = self.core.catalog.relation(index) else {
            return Ok(true);
        };
        if self.core.constraints.is_deferred(Object::whole(index.oid), index.timing) {
            return Ok(false);
        }
        let (index, table) = (index.clone(), table.clone());
        let table = match index.is_computed(&table) {
            true => unlatch_planner::writable(&table, self)?,
            false => unlatch_planner::StoredTable::new(table)?,
        };
        unlatch_executor::recheck_unique(&table, &index, key, self).map(|()| true)
    }

    /// Without names, of all.
    pub fn set_constraints(&mut self, names: &[RelationName], deferred: bool) -> Result<()> {
        let mut named = Vec::from_iter(names.is_empty().then_some(None));
        for name in names {
            named.extend(self.deferrable_named(name, deferred)?.into_iter().map(Some));
        }
        let deferral = self.core.constraints.deferral.get_or_insert_default();
        deferral.modes.extend(named.into_iter().map(|it| (it, deferred)));
        if deferred {
            return Ok(());
        }
        let (mut events, now) = (std::mem::take(&mut deferral.events), deferral.modes.len());
        let (first, mut links) = (deferral.first_unchecked, Links::default());
        let mut unchecked = events[first..].iter_mut().filter(|(_, checked)| checked.is_none());
        let outcome = unchecked.try_for_each(|(event, checked)| {
            *checked = self.try_event(&mut links, event)?.then_some(now);
            self.poll_interrupts()
        });
        let deferral = self.core.constraints.deferral.get_or_insert_default();
        deferral.first_unchecked += events[first..].iter().take_while(|it| it.1.is_some()).count();
        deferral.events = events;
        outcome
    }

    /// All that have the name, in the first schema that has any.
    fn deferrable_named(&mut self, name: &RelationName, deferred: bool) -> Result<Vec<Object>> {
        self.core.refresh_catalog();
        let catalog = &self.core.catalog;
        let schemas: Vec<_> = match &name.schema {
            Some(schema) => catalog.schema_named(schema).map(|it| it.oid).into_iter().collect(),
            None => catalog.search_path().schemas().collect(),
        };
        let within = |schema| {
            Vec::from_iter(catalog.tables_in(schema).filter_map(|it| timing_of(it, &name.name)))
        };
        let (state, problem) = match schemas.into_iter().map(within).find(|found| !found.is_empty())
        {
            None => (SqlState::UNDEFINED_OBJECT, "does not exist"),
            Some(found) if deferred && found.iter().any(|it| it.1 == Timing::NotDeferrable) => {
                (SqlState::WRONG_OBJECT_TYPE, "is not deferrable")
            }
            Some(found) => {
                return Ok(found
                    .into_iter()
                    .flat_map(|it| catalog.with_partitions(it.0))
                    .collect());
            }
        };
        Err(SqlError::new(state, format!("constraint \"{}\" {problem}", name.name)))
    }
}

fn timing_of(table: &Table, name: &str) -> Option<(Object, Timing)> {
    let key = table.indexes.iter().find(|index| index.kind.is_constraint() && index.name == name);
    let other = table.constraint_named(name).map(|constraint| match &constraint.rule {
        Rule::ForeignKey(key) => (constraint.object(table.oid), key.behavior.timing),
        Rule::Check(_) | Rule::NotNull(_) => (constraint.object(table.oid), Timing::NotDeferrable),
    });
    key.map(|index| (Object::whole(index.oid), index.timing)).or(other)
}
