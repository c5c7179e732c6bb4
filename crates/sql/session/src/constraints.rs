//! When constraints are checked and AFTER triggers fire: at the end of a statement, or at the commit.

use crate::backend::{Backend, Core};
use crate::client::Client;
use crate::foreign_keys::Links;
use crate::handles::Handles;
use crate::results::Shape;
use rustc_hash::FxHashMap;
use std::ops::Range;
use unlatch_binder::RelationName;
use unlatch_catalog::{Object, Relation, Rule, Table, Timing};
use unlatch_executor::{Due, Event, Events, Pooled};
use unlatch_types::{Bump, Oid, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Constraints {
    /// The running statement's.
    pub due: Option<Pooled<Due>>,
    /// Absent in the many transactions that defer nothing.
    deferral: Option<Box<Deferral>>,
    pub links: Links,
}

#[derive(Default)]
struct Deferral {
    /// The tag of each is its group's place in its span.
    events: Events,
    /// In order. The events that no span has were rolled back.
    spans: Vec<Span>,
    /// What SET CONSTRAINTS said of one constraint, or of all. The latest counts.
    modes: Vec<(Option<Object>, bool)>,
    /// Every span before this one has been checked.
    first_unchecked: usize,
}

/// The events that were deferred between two checks.
struct Span {
    positions: Range<usize>,
    groups: Vec<Group>,
    /// The place of each group, until a check has met the span.
    open: Option<FxHashMap<(Object, Oid), u32>>,
}

/// A span's events of one constraint on one table.
struct Group {
    constraint: Deferred,
    table: Oid,
    first: usize,
    /// The length of `modes` when they were checked, if they have been.
    checked: Option<usize>,
}

/// A constraint that is not to be checked yet.
pub type Deferred = (Object, Timing);

/// Where the events and the modes ended at some moment.
#[derive(Clone, Copy, Default)]
pub struct Mark(usize, usize);

impl Deferral {
    fn push(&mut self, event: &Event, constraint: Deferred, host: &mut Backend) -> Result<()> {
        let first = self.events.end();
        let mut span = self
            .spans
            .pop_if(|it| it.open.is_some() && it.positions.end == first)
            .unwrap_or_else(|| Span { positions: first..first, groups: Vec::new(), open: None });
        let table = match event {
            Event::Refers { constraint: (table, _), .. }
            | Event::Released { parent: table, .. }
            | Event::Duplicated { table, .. } => *table,
            Event::Fired { occasion, .. } => occasion.trigger.table.oid,
        };
        let group =
            *span.open.get_or_insert_default().entry((constraint.0, table)).or_insert_with(|| {
                span.groups.push(Group { constraint, table, first, checked: None });
                span.groups.len() as u32 - 1
            });
        let outcome = self.events.push(event, group, host);
        span.positions.end = self.events.end();
        self.spans.push(span);
        outcome
    }

    fn defers(modes: &[(Option<Object>, bool)], (constraint, timing): Deferred) -> bool {
        let set = modes.iter().rfind(|(named, _)| named.is_none_or(|it| it == constraint));
        timing != Timing::NotDeferrable
            && set.map_or(timing == Timing::InitiallyDeferred, |it| it.1)
    }

    /// Counts the groups of a span that are no longer deferred as checked, and tells which they are.
    fn claim(&mut self, span: usize) -> Option<(Range<usize>, Vec<bool>)> {
        let (is_first, Span { positions, groups, open }) =
            (span == self.first_unchecked, self.spans.get_mut(span)?);
        *open = None;
        let claimed = Vec::from_iter(groups.iter_mut().map(|group| {
            let is_due = group.checked.is_none() && !Self::defers(&self.modes, group.constraint);
            group.checked = group.checked.or(is_due.then_some(self.modes.len()));
            is_due
        }));
        self.first_unchecked +=
            usize::from(is_first && groups.iter().all(|it| it.checked.is_some()));
        Some((if claimed.contains(&true) { positions.clone() } else { 0..0 }, claimed))
    }
}

impl Constraints {
    #[inline]
    pub fn has_deferred(&self) -> bool {
        self.deferral.is_some()
    }

    #[inline]
    pub fn end_transaction(&mut self) {
        // Saves a call that would find nothing to drop.
        if self.has_deferred() {
            self.deferral = None;
        }
    }

    pub fn mark(&self) -> Mark {
        self.deferral.as_ref().map(|it| Mark(it.events.end(), it.modes.len())).unwrap_or_default()
    }

    /// An event that was checked since is due again: what satisfied it may be undone.
    pub fn rollback_to(&mut self, Mark(end, modes): Mark) {
        let Some(deferral) = &mut self.deferral else { return };
        while deferral.spans.pop_if(|it| it.positions.start >= end).is_some() {}
        if let Some(span) = deferral.spans.last_mut().filter(|it| it.positions.end > end) {
            span.positions.end = end;
            span.groups.retain(|it| it.first < end);
        }
        deferral.first_unchecked = deferral.first_unchecked.min(deferral.spans.len());
        if deferral.modes.len() > modes {
            deferral.modes.truncate(modes);
            deferral.first_unchecked = 0;
            let groups = deferral.spans.iter_mut().flat_map(|it| &mut it.groups);
            groups.for_each(|it| _ = it.checked.take_if(|at| *at > modes));
        }
    }

    /// The constraint, if it is deferred now.
    pub fn deferred(&self, constraint: Object, timing: Timing) -> Option<Deferred> {
        let modes = self.deferral.as_ref().map_or(&[][..], |it| &it.modes);
        Some((constraint, timing)).filter(|&it| Deferral::defers(modes, it))
    }

    /// Whether a deferred event is about this table.
    pub fn is_waiting_on(&self, oid: Oid) -> bool {
        let spans = self.deferral.iter().flat_map(|it| &it.spans[it.first_unchecked..]);
        spans.flat_map(|it| &it.groups).any(|it| it.checked.is_none() && it.table == oid)
    }
}

impl Core {
    /// A trigger may defer constraints again, but not past the commit.
    #[cold]
    pub fn check_deferred(&mut self, client: &mut dyn Client) -> Result<()> {
        let mut backend =
            Backend { core: self, client, handles: &Handles::default(), shape: Shape::default() };
        while backend
            .core
            .constraints
            .deferral
            .as_ref()
            .is_some_and(|it| it.first_unchecked < it.spans.len())
        {
            backend.set_constraints(&[], false)?;
        }
        Ok(())
    }
}

impl Backend<'_> {
    /// Must follow every change of rows, whatever its outcome.
    #[inline]
    pub fn keep_constraints<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if self.core.constraints.due.is_none() {
            return outcome;
        }
        let outcome = outcome.and_then(|done| self.with_links(Self::act_on_due).map(|()| done));
        self.core.constraints.due = None;
        outcome
    }

    /// Acts on the statement's events and on those that they cause, in order, or defers them.
    #[cold]
    fn act_on_due(&mut self, links: &mut Links) -> Result<()> {
        let (mut arena, mut next) = (Pooled::<Bump>::default(), 0);
        while let Some(due) = self.core.constraints.due.as_mut().filter(|it| next < it.events.end())
        {
            let position = next;
            let (event, _) = due.events.read(&mut next, &arena)?;
            let is_replaced = matches!(&event, Event::Fired { occasion, statement, .. }
                if !occasion.trigger.trigger.is_for_each_row && position < due.statements[*statement].last_end);
            if !is_replaced {
                self.act_on(&event, links, &arena)?;
            }
            drop(event);
            arena.reset();
        }
        Ok(())
    }

    fn act_on(&mut self, event: &Event, links: &mut Links, arena: &Bump) -> Result<()> {
        let deferred = match event {
            Event::Refers { constraint, row } => self.check_reference(links, *constraint, *row),
            Event::Released { constraint, parent, old, new } => {
                self.release(links, *constraint, *parent, old, new)
            }
            Event::Duplicated { index, key, .. } => self.check_unique(*index, key),
            Event::Fired { occasion, role, statement } => {
                self.fire_after(occasion, (*role, *statement), arena)
            }
        }?;
        if let Some(constraint) = deferred {
            self.core.forbid_if_restricted("fire deferred trigger")?;
            let mut deferral = self.core.constraints.deferral.take().unwrap_or_default();
            let outcome = deferral.push(event, constraint, self);
            self.core.constraints.deferral = Some(deferral);
            outcome?;
        } else if let Event::Fired { .. } = event {
            // The trigger may have changed rows, or tables.
            self.refresh_links(links);
        }
        self.poll_interrupts()
    }

    fn check_unique(&mut self, index: Oid, key: &[u8]) -> Result<Option<Deferred>> {
        let Some(Relation::Index(index, table)) = self.core.catalog.relation(index) else {
            return Ok(None);
        };
        if let Some(it) = self.core.constraints.deferred(Object::whole(index.oid), index.timing) {
            return Ok(Some(it));
        }
        let (index, table) = (index.clone(), table.clone());
        let table = match index.is_computed(&table) {
            true => unlatch_planner::writable(&table, self)?,
            false => unlatch_planner::StoredTable::new(table)?,
        };
        unlatch_executor::recheck_unique(&table, &index, key, self).map(|()| None)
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
        let first = deferral.first_unchecked;
        self.with_links(|backend, links| backend.act_on_deferred(first, links))
    }

    /// Acts on the events that are no longer deferred, from this span on.
    fn act_on_deferred(&mut self, mut span: usize, links: &mut Links) -> Result<()> {
        let mut arena = Pooled::<Bump>::default();
        while let Some((mut positions, claimed)) =
            self.core.constraints.deferral.as_mut().and_then(|it| it.claim(span))
        {
            while let Some(deferral) =
                self.core.constraints.deferral.as_mut().filter(|_| !positions.is_empty())
            {
                let (event, group) = deferral.events.read(&mut positions.start, &arena)?;
                if claimed[group as usize] {
                    self.act_on(&event, links, &arena)?;
                }
                drop(event);
                arena.reset();
            }
            span += 1;
        }
        Ok(())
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
            let triggers = catalog.tables_in(schema).flat_map(|it| catalog.triggers_of(it.oid));
            let triggers = triggers.filter(|it| it.name == name.name);
            let triggers = triggers.filter_map(|it| Some((Object::whole(it.oid), it.timing?)));
            let others = catalog.tables_in(schema).filter_map(|it| timing_of(it, &name.name));
            Vec::from_iter(others.chain(triggers))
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
