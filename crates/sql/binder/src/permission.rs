//! Whether the role may do what a statement does to its tables.
//!
//! Opening a table starts a [`TableUse`], which then learns of the columns that are read and
//! written. All are judged once the statement is bound, so that its other errors come first.
//! A use that learns nothing is taken to read every column, or if it writes, to need the owner.

use crate::binder::Binder;
use crate::{Expr, ExprKind};
use pg_raw_parse::nodes::RangeVar;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use unlatch_catalog::{Catalog, Class, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Privileges, Result};

#[derive(Default)]
pub(crate) struct Permissions {
    /// Within a view, its owner: whose privileges count in place of the current role's.
    pub definer: Option<Oid>,
    /// A superuser's plain reads are not among them.
    pub uses: Vec<Rc<TableUse>>,
    /// What the statement that is being bound changes, and then what that passes its changes to.
    pub targets: Vec<Rc<TableUse>>,
    /// Those whose conditions enclose what is being bound.
    pub policies: Vec<Oid>,
    /// What is being bound will not be run.
    pub is_waived: bool,
}

/// Columns go by their numbers.
pub(crate) struct TableUse {
    pub role: Oid,
    pub table: Oid,
    lock: LockMode,
    /// `None` while no [`Watch`] reports to it.
    reads: RefCell<Option<BTreeSet<i16>>>,
    writes: RefCell<Vec<(Privileges, Vec<i16>)>>,
    /// For a target: its columns by their positions in the table that takes the changes.
    places: RefCell<BTreeMap<usize, i16>>,
    /// For a target behind a view: the one that the statement names.
    named: Option<Rc<TableUse>>,
}

/// Reports the references to a table's columns in a row of FROM.
#[derive(Clone)]
pub(crate) struct Watch {
    /// Where they start in that row.
    pub start: usize,
    table: Arc<Table>,
    usage: Rc<TableUse>,
}

impl Permissions {
    pub fn waived() -> Self {
        Self { is_waived: true, ..Self::default() }
    }
}

impl Watch {
    /// `position` is in the row of FROM.
    pub fn note(&self, position: usize) {
        let column = position.checked_sub(self.start).and_then(|at| self.table.columns.get(at));
        self.usage.reads.borrow_mut().get_or_insert_default().extend(column.map(|it| it.number));
    }

    /// For a value that has no subquery.
    pub fn note_value(&self, value: &Expr) {
        value.walk(0, &mut |expr, _| {
            if let ExprKind::Column { index, .. } = expr.kind {
                self.note(index);
            }
        });
    }
}

impl TableUse {
    pub fn reads_columns(&self) -> bool {
        let named = self.named.as_deref().unwrap_or(self);
        named.reads.borrow().as_ref().is_some_and(|numbers| !numbers.is_empty())
    }

    pub fn locks_rows(&self) -> bool {
        self.lock == LockMode::RowShare
    }

    fn numbers_at(&self, positions: &[usize]) -> Vec<i16> {
        positions.iter().filter_map(|at| self.places.borrow().get(at).copied()).collect()
    }

    fn is_allowed(&self, catalog: &Catalog) -> bool {
        let (rights, table, writes) = (catalog.rights(self.role), self.table, self.writes.borrow());
        let has = |privilege, numbers: &[i16]| rights.has_on_columns(table, numbers, privilege);
        let is_target = self.lock == LockMode::RowExclusive;
        let may_read = match &*self.reads.borrow() {
            _ if is_target && !self.reads_columns() => true,
            Some(numbers) => has(Privileges::SELECT, &Vec::from_iter(numbers.iter().copied())),
            None => rights.has(Class::Table, table, Privileges::SELECT),
        };
        may_read
            && writes.iter().all(|(privilege, numbers)| has(*privilege, numbers))
            && (!self.locks_rows() || has(Privileges::UPDATE, &[]))
            && (!is_target || !writes.is_empty() || rights.owns(table))
    }
}

impl<'a> Binder<'a> {
    /// For looking into a stored text, which is not going to be run.
    pub(crate) fn inspecting(environment: &'a mut dyn crate::Environment, text: &'a str) -> Self {
        let mut binder = Self::new(environment, crate::Parameters::None, text);
        binder.permissions = Permissions::waived();
        binder
    }

    fn checked_role(&self) -> Oid {
        self.permissions.definer.unwrap_or(self.environment.search_path().actor().role)
    }

    pub(crate) fn note_use(&mut self, table: Oid, lock: LockMode) {
        let (role, is_target) = (self.checked_role(), lock == LockMode::RowExclusive);
        let is_exempt =
            lock == LockMode::AccessShare && self.environment.catalog().is_superuser(role);
        if is_exempt || self.permissions.is_waived || self.environment.search_path().is_trusted() {
            return;
        }
        let Permissions { uses, targets, .. } = &mut self.permissions;
        let named = targets.first().filter(|_| is_target).cloned();
        let (reads, writes, places) = Default::default();
        let usage = Rc::new(TableUse { role, table, lock, reads, writes, places, named });
        targets.extend(is_target.then(|| usage.clone()));
        uses.push(usage);
    }

    /// Opens what a statement changes.
    pub(crate) fn open_target(&mut self, name: &RangeVar) -> Result<Arc<Table>> {
        self.permissions.targets.clear();
        let table = self.open_table(name, LockMode::RowExclusive)?;
        self.note_places(&table, Some);
        Ok(table)
    }

    /// Notes where each column of a target is in the table that takes the changes.
    pub(crate) fn note_places(&self, target: &Table, place: impl Fn(usize) -> Option<usize>) {
        if let Some(usage) = self.use_of(target, true) {
            let columns = target.columns.iter().enumerate().rev();
            usage
                .places
                .replace(columns.filter_map(|(at, it)| Some((place(at)?, it.number))).collect());
        }
    }

    /// The latest use of a table: as a target, or as anything else.
    pub(crate) fn use_of(&self, table: &Table, is_target: bool) -> Option<&Rc<TableUse>> {
        let (role, mut uses) = (self.checked_role(), self.permissions.uses.iter().rev());
        uses.find(|it| {
            (it.table, it.role, it.lock == LockMode::RowExclusive) == (table.oid, role, is_target)
        })
    }

    /// For the range of a table that has been opened.
    pub(crate) fn watch(&self, table: &Arc<Table>, is_target: bool) -> Option<Watch> {
        let usage = self.use_of(table, is_target)?.clone();
        usage.reads.borrow_mut().get_or_insert_default();
        Some(Watch { start: 0, table: table.clone(), usage })
    }

    /// Notes what is done to the table that takes the changes, and to which of its columns.
    pub(crate) fn note_write(
        &self,
        privilege: Privileges,
        positions: impl IntoIterator<Item = usize>,
    ) {
        let positions = Vec::from_iter(positions);
        for usage in &self.permissions.targets {
            usage.writes.borrow_mut().push((privilege, usage.numbers_at(&positions)));
        }
    }

    /// Notes columns of that table which are read without being named.
    pub(crate) fn note_target_read(&self, positions: impl IntoIterator<Item = usize>) {
        if let Some(usage) = self.permissions.targets.first() {
            let numbers = usage.numbers_at(&Vec::from_iter(positions));
            usage.reads.borrow_mut().get_or_insert_default().extend(numbers);
        }
    }

    /// Binds what a view reads, which is its owner's affair unless it is `security_invoker`.
    pub(crate) fn behind_view<T>(&mut self, view: &Table, bind: impl FnOnce(&mut Self) -> T) -> T {
        let definer = self.environment.catalog().definer_of(view);
        let around = std::mem::replace(&mut self.permissions.definer, definer);
        let bound = bind(self);
        self.permissions.definer = around;
        bound
    }

    /// Binds what is only being defined, and not run.
    pub(crate) fn unchecked<T>(&mut self, bind: impl FnOnce(&mut Self) -> T) -> T {
        let around = std::mem::replace(&mut self.permissions, Permissions::waived());
        let bound = bind(self);
        self.permissions = around;
        bound
    }

    pub(crate) fn check_permissions(&self) -> Result<()> {
        let catalog = self.environment.catalog();
        let denied = self.permissions.uses.iter().find(|it| !it.is_allowed(catalog));
        denied.map_or(Ok(()), |it| Err(catalog.denial(it.table)))
    }
}
