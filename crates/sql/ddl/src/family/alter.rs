//! ALTER TABLE on a table that has a parent, children or a partition key.

use super::{columns, constraints, indexes, invalid, key, lock_descendants, refuse};
use crate::alter::apply;
use crate::lock::{Locked, as_owner};
use crate::{Host, constraint};
use unlatch_binder::{
    Alteration, ColumnChange, ConstraintChange, ConstraintDefinition, NotNullDefinition,
};
use unlatch_catalog::{Constraint, Table};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlState};

/// Applies an action to a relation that is locked in this mode, and to its descendants.
pub(crate) fn alter(
    host: &mut dyn Host,
    (locked, mode): (&Locked, LockMode),
    action: &Alteration,
    is_only: bool,
) -> Result<()> {
    let table = &*host.current(locked.table.oid)?;
    if locked.index.is_some() || !table.has_family() {
        return apply(host, locked, action);
    }
    match action {
        Alteration::AddColumn { .. }
        | Alteration::DropColumn { .. }
        | Alteration::Column(..)
        | Alteration::Constraint(_) => {
            let descendants = lock_descendants(host, table.oid, mode)?;
            for &oid in &descendants {
                let descendant = host.current(oid)?;
                if !is_only {
                    as_owner(host, oid)?;
                }
                unlatch_binder::check_own_if_temporary(host, &descendant)?;
                host.check_not_in_use(&descendant, "ALTER TABLE")?;
            }
            let is_only = is_only && !descendants.is_empty();
            Recursion { table, descendants, action, is_only }.run(host)
        }
        Alteration::Triggers { .. } => {
            crate::program::trigger::set_firing(host, table, action, !is_only)
        }
        Alteration::SetPersistence(_) if table.is_partitioned() => refuse(
            SqlState::WRONG_OBJECT_TYPE,
            format!("cannot change logged status of partitioned table \"{}\"", table.name),
        ),
        Alteration::Options { .. } if table.is_partitioned() => {
            apply(host, locked, action)?;
            key::check_no_options(&*host.current(table.oid)?)
        }
        _ => apply(host, locked, action),
    }
}

struct Recursion<'a> {
    /// As it was before the action.
    table: &'a Table,
    descendants: Vec<Oid>,
    action: &'a Alteration,
    /// Whether the statement leaves out descendants that there are.
    is_only: bool,
}

fn apply_to(host: &mut dyn Host, table: Oid, action: &Alteration) -> Result<()> {
    let locked = Locked { table: host.current(table)?, index: None };
    apply(host, &locked, action)
}

impl Recursion<'_> {
    fn run(&self, host: &mut dyn Host) -> Result<()> {
        use ColumnChange::*;
        match self.action {
            Alteration::AddColumn { definition, .. } => {
                self.add_column(host, &definition.column.name, definition.column.identity.is_some())
            }
            Alteration::DropColumn { name, cascade, .. } => self.drop_column(host, name, *cascade),
            Alteration::Column(name, Rename(_)) => self.redefine_column(host, name, "rename"),
            Alteration::Column(name, Type { .. }) => self.redefine_column(host, name, "alter"),
            Alteration::Column(name, AddIdentity(..) | SetIdentity(..) | DropIdentity { .. }) => {
                self.change_identity(host, name)
            }
            Alteration::Column(name, NotNull(true)) => self.require(host, name),
            Alteration::Constraint(ConstraintChange::Add(it))
                if let ConstraintDefinition::NotNull(it) = &**it =>
            {
                self.change_constraints(host, self.action, false)?;
                self.own_not_null(host, &it.column)
            }
            Alteration::Constraint(ConstraintChange::Drop { cascade, .. }) => {
                self.change_constraints(host, self.action, *cascade)
            }
            Alteration::Constraint(_) | Alteration::Column(_, NotNull(false)) => {
                self.change_constraints(host, self.action, false)
            }
            _ => self.all().into_iter().try_for_each(|table| apply_to(host, table, self.action)),
        }
    }

    /// The tables that the statement means.
    fn all(&self) -> Vec<Oid> {
        let descendants = self.descendants.iter().filter(|_| !self.is_only);
        [&self.table.oid].into_iter().chain(descendants).copied().collect()
    }

    fn add_column(&self, host: &mut dyn Host, name: &str, is_identity: bool) -> Result<()> {
        let table = self.table;
        if table.is_partition() {
            return refuse(SqlState::WRONG_OBJECT_TYPE, "cannot add column to a partition");
        }
        apply_to(host, table.oid, self.action)?;
        if table.column_position(name).is_some() {
            return Ok(());
        }
        if self.is_only {
            return invalid("column must be added to child tables too");
        }
        if is_identity && !self.descendants.is_empty() && !table.is_partitioned() {
            return invalid(
                "cannot recursively add identity column to table that has child tables",
            );
        }
        columns::hand_down(host, table.oid, name)?;
        self.follow_constraints(host, false)
    }

    fn drop_column(&self, host: &mut dyn Host, name: &str, cascade: bool) -> Result<()> {
        let table = self.table;
        if table.column_position(name).is_none() {
            return apply_to(host, table.oid, self.action);
        }
        columns::check_not_inherited(host, &[table.oid], name, "drop")?;
        key::check_not_in_key(table, name, "drop")?;
        if self.is_only && table.is_partitioned() {
            return invalid(
                "cannot drop column from only the partitioned table when partitions exist",
            );
        }
        apply_to(host, table.oid, self.action)?;
        columns::withdraw(host, table.oid, name, self.is_only, cascade)
    }

    /// A new name or a new type, which the whole family must share.
    fn redefine_column(&self, host: &mut dyn Host, name: &str, verb: &str) -> Result<()> {
        if self.is_only && self.table.column_position(name).is_some() {
            return invalid(format!(
                "inherited column \"{name}\" must be changed in child tables too"
            ));
        }
        let (all, is_retyped) =
            (self.all(), matches!(self.action, Alteration::Column(_, ColumnChange::Type { .. })));
        columns::check_not_inherited(host, &all, name, verb)?;
        for &table in all.iter().filter(|_| is_retyped) {
            key::check_not_in_key(&*host.current(table)?, name, verb)?;
        }
        all.iter().try_for_each(|&table| apply_to(host, table, self.action))?;
        match is_retyped && self.table.is_partitioned() {
            true => constraint::revalidate_references(host, self.table.oid),
            false => Ok(()),
        }
    }

    fn change_identity(&self, host: &mut dyn Host, name: &str) -> Result<()> {
        let table = self.table;
        if table.is_partition() {
            return invalid("cannot change the identity of a column of a partition");
        }
        if self.is_only && table.is_partitioned() {
            return invalid("cannot change the identity of a column of only the partitioned table");
        }
        let partitions = if table.is_partitioned() { &self.descendants[..] } else { &[] };
        // The sequence cannot be dropped while a partition draws from it.
        if table.column_named(name).is_some_and(|column| column.identity.is_some()) {
            partitions.iter().try_for_each(|&it| columns::share_identity(host, it, name, None))?;
        }
        apply_to(host, table.oid, self.action)?;
        let table = host.current(table.oid)?;
        let Some(column) = table.column_named(name).filter(|it| it.identity.is_some()) else {
            return Ok(());
        };
        partitions.iter().try_for_each(|&it| columns::share_identity(host, it, name, Some(column)))
    }

    /// SET NOT NULL. With ONLY, an inheritance parent gets a constraint that is not inherited.
    fn require(&self, host: &mut dyn Host, name: &str) -> Result<()> {
        let known =
            self.table.column_named(name).and_then(|it| self.table.not_null_constraint(it.number));
        match known {
            Some(known) if self.is_only && known.no_inherit => Ok(()),
            None if self.is_only && !self.table.is_partitioned() => {
                let definition =
                    NotNullDefinition { no_inherit: true, ..NotNullDefinition::implied(name) };
                constraint::add(
                    host,
                    self.table.oid,
                    &ConstraintDefinition::NotNull(definition),
                    false,
                )
            }
            _ => {
                self.change_constraints(host, self.action, false)?;
                self.own_not_null(host, name)
            }
        }
    }

    /// A constraint that a table has inherited and now declares is its own too.
    fn own_not_null(&self, host: &mut dyn Host, name: &str) -> Result<()> {
        let table = host.current(self.table.oid)?;
        let known = table.column_named(name).and_then(|it| table.not_null_constraint(it.number));
        let Some(known) = known.filter(|it| it.descent.is_only_inherited) else { return Ok(()) };
        host.edit(table.oid, |it| {
            it.put_constraint(Constraint { descent: Default::default(), ..known.clone() })
        })
    }

    fn change_constraints(
        &self,
        host: &mut dyn Host,
        action: &Alteration,
        cascade: bool,
    ) -> Result<()> {
        let table = self.table;
        if let Alteration::Constraint(ConstraintChange::Add(it)) = action
            && matches!(**it, ConstraintDefinition::ForeignKey(_))
            && self.is_only
            && table.is_partitioned()
        {
            let message =
                format!("cannot use ONLY for foreign key on partitioned table \"{}\"", table.name);
            return refuse(SqlState::WRONG_OBJECT_TYPE, message);
        }
        apply_to(host, table.oid, action)?;
        constraints::check_inherited_are_kept(host, table)?;
        let now = host.current(table.oid)?;
        let is_gone = |oid| now.indexes.iter().all(|index| index.oid != oid);
        if let Some(index) = table.indexes.iter().find(|it| it.parent.is_some() && is_gone(it.oid))
        {
            return invalid(format!(
                "cannot drop inherited constraint \"{}\" of relation \"{}\"",
                index.name, table.name
            ));
        }
        self.follow_constraints(host, cascade)
    }

    fn follow_constraints(&self, host: &mut dyn Host, cascade: bool) -> Result<()> {
        let (before, now) = (self.table, host.current(self.table.oid)?);
        constraints::check_inheritable(&now)?;
        let is_new = |oid| before.indexes.iter().all(|index| index.oid != oid);
        let added: Vec<_> =
            now.indexes.iter().map(|index| index.oid).filter(|&it| is_new(it)).collect();

        constraints::follow_changes(host, before, self.is_only, cascade)?;
        added.into_iter().try_for_each(|index| indexes::hand_down(host, index, self.is_only))
    }
}
