//! What a client refers to by name: its prepared statements and its portals.
//!
//! A portal points at its statement's slot, and takes a reference of its own only if the slot is
//! about to change. So binding and running a statement touch no reference count (R1).

use crate::Format;
use crate::kept_rows::KeptRows;
use crate::prepared::{Checked, Prepared};
use rustc_hash::FxHashMap;
use slab::Slab;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use unlatch_executor::{Execution, Pooled};
use unlatch_types::{Result, SqlError, SqlState};

const RECENT: usize = 8;

#[derive(Default)]
pub struct Handles {
    slots: FxHashMap<Box<str>, usize>,
    /// Some short names with their slots, which saves hashing and comparing them.
    recent: [Cell<(u64, usize)>; RECENT],
    statements: Slab<(Arc<Prepared>, Cell<Checked>)>,
    portals: Vec<Portal>,
    /// The text of each PREPARE, by the statement's name.
    pub declarations: std::collections::BTreeMap<String, String>,
}

/// A statement with its parameters. It lasts until it is closed or its transaction ends.
pub struct Portal {
    pub name: Box<str>,
    pub source: Source,
    /// As the client sent them: none, one for all columns, or one for each.
    pub formats: Cow<'static, [Format]>,
    /// `None` while it runs, and once it has run to its end.
    pub execution: RefCell<Option<Pooled<Execution>>>,
    /// How many rows it had sent when it was last suspended.
    pub sent: u64,
    pub has_failed: bool,
    /// The running statement has made a cursor of it.
    pub is_adopted: Cell<bool>,
    /// The latest savepoint's number when it was opened.
    pub savepoint: u64,
}

pub enum Source {
    Slot(usize),
    Detached(Arc<Prepared>),
    Kept(Box<KeptRows>),
}

impl Handles {
    #[inline(always)]
    pub fn slot(&self, name: &str) -> Result<usize> {
        if name.len() >= size_of::<u64>() {
            return self.find_slot(name);
        }
        let word = name.bytes().fold(1, |word, byte| word << 8 | u64::from(byte));
        let recent = &self.recent[word as usize % RECENT];
        if recent.get().0 != word {
            recent.set((word, self.find_slot(name)?));
        }
        Ok(recent.get().1)
    }

    #[inline(never)]
    fn find_slot(&self, name: &str) -> Result<usize> {
        self.slots.get(name).copied().ok_or_else(|| {
            let message = match name {
                "" => "unnamed prepared statement does not exist".to_owned(),
                _ => format!("prepared statement \"{name}\" does not exist"),
            };
            SqlError::new(SqlState::INVALID_SQL_STATEMENT_NAME, message)
        })
    }

    #[inline]
    pub fn statement(&self, slot: usize) -> &Prepared {
        &self.statements[slot].0
    }

    #[inline]
    pub fn statement_with_check(&self, slot: usize) -> (&Prepared, &Cell<Checked>) {
        let (prepared, checked) = &self.statements[slot];
        (prepared, checked)
    }

    pub fn check_statement_name(&self, name: &str) -> Result<()> {
        if self.slots.contains_key(name) {
            let message = format!("prepared statement \"{name}\" already exists");
            return Err(SqlError::new(SqlState::DUPLICATE_PREPARED_STATEMENT, message));
        }
        Ok(())
    }

    /// The slot that the next statement will get.
    pub fn next_slot(&self) -> usize {
        self.statements.vacant_key()
    }

    /// The name must be free.
    pub fn add_statement(&mut self, name: &str, prepared: Arc<Prepared>) {
        self.slots.insert(name.into(), self.statements.insert((prepared, Cell::default())));
    }

    pub fn replace_statement(&mut self, slot: usize, prepared: Arc<Prepared>) {
        self.detach_portals(slot);
        self.statements[slot] = (prepared, Cell::default());
    }

    #[inline]
    pub fn close_statement(&mut self, name: &str) {
        if !self.slots.is_empty()
            && let Some(slot) = self.slots.remove(name)
        {
            self.detach_portals(slot);
            self.statements.remove(slot);
            self.declarations.remove(name);
            self.recent = Default::default();
        }
    }

    pub fn named_statements(&self) -> impl Iterator<Item = (&str, &Prepared)> {
        let named = self.slots.iter().filter(|(name, _)| !name.is_empty());
        named.map(|(name, &slot)| (&**name, self.statement(slot)))
    }

    pub fn close_named_statements(&mut self) {
        let names: Vec<_> = self.slots.keys().filter(|name| !name.is_empty()).cloned().collect();
        names.iter().for_each(|name| self.close_statement(name));
    }

    fn detach_portals(&mut self, slot: usize) {
        for portal in &mut self.portals {
            if matches!(portal.source, Source::Slot(its) if its == slot) {
                portal.source = Source::Detached(self.statements[slot].0.clone());
            }
        }
    }

    #[inline]
    pub fn statement_of<'a>(&'a self, source: &'a Source) -> &'a Arc<Prepared> {
        match source {
            Source::Slot(slot) => &self.statements[*slot].0,
            Source::Detached(prepared) => prepared,
            Source::Kept(kept) => &kept.statement,
        }
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        // The usual name is empty, and `memcmp` takes hundreds of cycles over its dangling pointer.
        let is_named = |own: &str| if own.is_empty() { name.is_empty() } else { own == name };
        self.portals.iter().rposition(|portal| is_named(&portal.name))
    }

    /// Its position, which holds until a portal is closed.
    #[inline]
    pub fn find_portal(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| no_portal(name))
    }

    /// Frees the name for a new portal. Only the unnamed portal is ever replaced.
    #[inline]
    pub fn claim_portal_name(&mut self, name: &str) -> Result<()> {
        if !name.is_empty() && self.position(name).is_some() {
            return Err(crate::cursors::duplicate(name));
        }
        self.close_portal(name);
        Ok(())
    }

    #[inline(always)]
    pub fn add_portal(&mut self, portal: Portal) {
        self.portals.push(portal);
    }

    #[inline]
    pub fn close_portal(&mut self, name: &str) {
        if let Some(at) = self.position(name) {
            self.portals.swap_remove(at);
        }
    }

    #[inline(always)]
    pub fn close_portals(&mut self) {
        self.portals.clear();
    }

    pub fn forget_adopted_portals(&mut self) {
        self.portals.retain(|portal| !portal.is_adopted.get());
    }

    pub fn close_portals_since(&mut self, savepoint: u64) {
        self.portals.retain(|portal| portal.savepoint < savepoint);
    }

    /// Frees what those portals hold, but keeps their names until the client rolls back.
    pub fn stop_portals_since(&mut self, savepoint: u64) {
        let portals = self.portals.iter_mut().filter(|portal| portal.savepoint >= savepoint);
        portals.for_each(|portal| portal.execution = None.into());
    }

    /// The statements of the portals that have yet to run to their end.
    #[inline]
    pub fn unfinished(&self) -> impl Iterator<Item = &Prepared> {
        let portals = self.portals.iter().filter(|portal| portal.execution.borrow().is_some());
        portals.map(|portal| &**self.statement_of(&portal.source))
    }
}

impl Index<usize> for Handles {
    type Output = Portal;

    #[inline]
    fn index(&self, position: usize) -> &Portal {
        &self.portals[position]
    }
}

impl IndexMut<usize> for Handles {
    #[inline]
    fn index_mut(&mut self, position: usize) -> &mut Portal {
        &mut self.portals[position]
    }
}

#[cold]
fn no_portal(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_CURSOR_NAME, format!("portal \"{name}\" does not exist"))
}
