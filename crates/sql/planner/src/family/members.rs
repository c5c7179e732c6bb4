//! The descendants that a plan has met so far.
//!
//! Members are only added, never changed or removed, so finding one writes nothing (R1). One whose
//! table has changed is replaced in its slot, and the plan is then made anew for the next statement.

use super::{KeyExprs, Outdated, Pruning};
use crate::{Expr, Host, Planner};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use unlatch_base::sync::GrowingArray;
use unlatch_catalog::{Catalog, Directory, Reach, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError};

/// `T` is the plan for one member.
pub struct Members<T> {
    pub table: Arc<Table>,
    pub root: Branch,
    lock: LockMode,
    /// What rows must meet to be of interest, in the root's columns.
    pub(super) conditions: Vec<Expr>,
    /// By id, from 1.
    known: GrowingArray<OnceLock<Box<Member<T>>>>,
    last_id: AtomicU32,
    outdated: Outdated,
}

pub struct Member<T> {
    pub id: u32,
    pub table: Arc<Table>,
    /// Where each of the root's columns is here, the system's too.
    pub columns: Vec<usize>,
    /// Whether its rows are laid out as the root's are.
    pub has_same_columns: bool,
    /// Only if it is partitioned.
    pub branch: Option<Branch>,
    /// For each index, whether its plan may read that (trap 10).
    readable: Vec<bool>,
    plan: OnceLock<T>,
}

/// The partitions of one table, or an inheritance parent and all its descendants.
pub struct Branch {
    pub table: Arc<Table>,
    pub directory: Arc<Directory>,
    /// In the root's columns.
    pub key: Option<KeyExprs>,
    /// By the values that are known before the statement has its snapshot.
    pub early: Option<Pruning>,
    /// By all values, if some are known only when the scan starts.
    pub late: Option<Pruning>,
    /// A member's id for each slot of the directory, or zero.
    slots: Box<[AtomicU32]>,
}

impl Planner<'_> {
    pub(super) fn members<T>(
        &mut self,
        table: &Arc<Table>,
        conditions: Vec<Expr>,
    ) -> Result<Members<T>> {
        let root = Branch::new(table, table, &conditions, self.host)?;
        let lock = match table.family.reach {
            Reach::Descendants(lock) => lock,
            // MERGE INTO ONLY still routes the rows that it inserts.
            Reach::Own | Reach::Only => LockMode::RowExclusive,
        };
        Ok(Members {
            table: table.clone(),
            known: GrowingArray::with_capacity(root.slots.len() + 1),
            root,
            lock,
            conditions,
            last_id: AtomicU32::new(0),
            outdated: self.families.get_or_insert_default().outdated.clone(),
        })
    }
}

impl Branch {
    fn new(
        table: &Arc<Table>,
        root: &Table,
        conditions: &[Expr],
        host: &mut dyn Host,
    ) -> Result<Self> {
        let key = KeyExprs::of(table.oid, root, host)?;
        let directory = match &table.family.children {
            _ if key.is_none() => {
                let descendants = host.environment().catalog().descendants(table.oid);
                Arc::new(Directory::of([table.oid].into_iter().chain(descendants).collect()))
            }
            Some(children) => children.directory().clone(),
            None => Arc::default(),
        };
        let (early, late) = key.as_ref().map(|key| key.prunings(conditions)).unwrap_or_default();
        let slots = directory.tables.iter().map(|_| AtomicU32::new(0)).collect();
        Ok(Self { table: table.clone(), directory, key, early, late, slots })
    }
}

impl<T> Members<T> {
    #[inline]
    pub fn get(&self, id: u32) -> Option<&Member<T>> {
        self.known.get(id)?.get().map(|member| &**member)
    }

    /// Locks the table in a slot. `None` if it has left the family since the plan was made, as an
    /// inheritance child can.
    #[inline]
    pub fn enter(
        &self,
        branch: &Branch,
        slot: usize,
        host: &mut dyn Host,
    ) -> Result<Option<&Member<T>>> {
        let oid = branch.directory.tables[slot];
        host.environment().lock_table(oid, self.lock)?;
        // Acquire: pairs with the store in `add`.
        let known = self.get(branch.slots[slot].load(Ordering::Acquire));
        if let Some(member) = known {
            let Member { table, readable, .. } = member;
            if host.environment().catalog().is_current(oid, table.version)
                && table.indexes.iter().zip(readable).all(|(it, &was)| host.can_read(it) == was)
            {
                return Ok(known);
            }
            self.mark_outdated();
        }
        self.add(oid, &branch.slots[slot], host)
    }

    #[cold]
    fn add(&self, oid: Oid, slot: &AtomicU32, host: &mut dyn Host) -> Result<Option<&Member<T>>> {
        let (root, catalog) = (&self.table, host.environment().catalog());
        let is_related = oid == root.oid || catalog.ancestors(oid).contains(&root.oid);
        let is_foreign = |table: &Table| {
            table.is_temporary() && !root.is_temporary() && catalog.schema(table.schema).is_some()
        };
        let Some(table) = catalog.table(oid).filter(|_| is_related).cloned() else {
            return Ok(None);
        };
        let (mut columns, is_temporary) = (positions(root, &table, catalog)?, is_foreign(&table));
        if is_temporary {
            // Other connections skip it, so no plan that has met it may be used again.
            self.mark_outdated();
            if host.environment().search_path().temporary_schema() != Some(table.schema) {
                return Ok(None);
            }
        }
        let has_same_columns = columns.iter().copied().eq(0..table.columns.len());
        columns.extend(table.columns.len()..table.with_system_columns().columns.len());
        let branch =
            table.is_partitioned().then(|| Branch::new(&table, root, &self.conditions, host));
        let member = Member {
            branch: branch.transpose()?,
            id: self.last_id.fetch_add(1, Ordering::SeqCst) + 1,
            readable: table.indexes.iter().map(|index| host.can_read(index)).collect(),
            table,
            columns,
            has_same_columns,
            plan: OnceLock::new(),
        };
        let member = self.known.get_or_grow(member.id).get_or_init(|| Box::new(member));
        if !is_temporary {
            slot.store(member.id, Ordering::Release);
        }
        Ok(Some(member))
    }

    /// The member that a scan has found a row in.
    pub fn find(&self, oid: Oid, host: &mut dyn Host) -> Result<&Member<T>> {
        SqlError::check_stack()?;
        let parent = host.environment().catalog().table(oid).and_then(|it| it.partition_parent());
        let branch = match parent.filter(|&parent| parent != self.table.oid) {
            Some(parent) => self.find(parent, host)?.branch.as_ref(),
            None => Some(&self.root),
        };
        let place = branch.and_then(|branch| Some((branch, branch.directory.slot_of(oid)?)));
        let member = place.map(|(branch, slot)| self.enter(branch, slot, host)).transpose()?;
        member.flatten().ok_or_else(|| SqlError::internal("a row is in no member of the family"))
    }

    pub fn mark_outdated(&self) {
        self.outdated.0.store(true, Ordering::Relaxed);
    }
}

impl<T> Member<T> {
    /// Its plan, if an execution has needed that.
    #[inline]
    pub fn planned(&self) -> Option<&T> {
        self.plan.get()
    }

    #[inline]
    pub(super) fn plan_with(&self, plan: impl FnOnce() -> Result<T>) -> Result<&T> {
        // Planning may wait, so it is not done inside the cell.
        match self.plan.get() {
            Some(known) => Ok(known),
            None => plan().map(|made| self.plan.get_or_init(|| made)),
        }
    }

    /// An expression over the root's row, as one over this member's.
    pub(super) fn translate(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.replace_columns(|column| Expr::Column(self.columns[column]));
        expr
    }
}

/// Where a column of one table is in a relative. Either may be a view's copy, with older names.
pub(super) fn position(from: &Table, number: i16, to: &Table, catalog: &Catalog) -> Result<usize> {
    let find = || {
        let number = catalog.table(to.oid)?.counterpart(catalog.table(from.oid)?, number)?;
        to.position_of_number(number)
    };
    let ty = from.position_of_number(number).map(|at| from.columns[at].ty.oid());
    find().filter(|&at| Some(to.columns[at].ty.oid()) == ty).ok_or_else(|| {
        SqlError::unsupported(format!("reading \"{}\" while its columns change", from.name))
    })
}

fn positions(from: &Table, to: &Table, catalog: &Catalog) -> Result<Vec<usize>> {
    from.own_columns().iter().map(|column| position(from, column.number, to, catalog)).collect()
}
