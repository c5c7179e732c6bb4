//! Row-level security.
//!
//! A table under policies is read through a subquery that is a barrier, so that nothing in the
//! statement sees a row which they hide. A statement that changes or locks rows has them in its
//! own condition too, in front, for when it meets a newer version of a row.

use crate::binder::Binder;
use crate::error::required;
use crate::permission::TableUse;
use crate::{
    CheckReason, Delete, Expr, ExprKind, Insert, Merge, MergeAction, Output, OutputColumn,
};
use crate::{Purpose, RowCheck, Select, Source, Update};
use std::rc::Rc;
use std::sync::Arc;
use unlatch_catalog::{Policy, Table};
use unlatch_functions::REFUSE;
use unlatch_types::{OwnedDatum, Privileges, Result, SqlError, SqlState, Type};

const SELECT: Privileges = Privileges::SELECT;
const INSERT: Privileges = Privileges::INSERT;
const UPDATE: Privileges = Privileges::UPDATE;
const DELETE: Privileges = Privileges::DELETE;

/// A table whose policies apply to one use of it.
pub(super) struct Governed {
    /// As it is now. The policies' conditions are over its row.
    table: Arc<Table>,
    usage: Rc<TableUse>,
}

/// A condition on a row. That of all permissive policies together has no name.
type Test = (Option<String>, Expr);

impl Governed {
    /// Whoever reads a changed row's columns is subject to the policies for SELECT as well.
    fn commands(&self, own: Privileges) -> Vec<Privileges> {
        [own].into_iter().chain(self.usage.reads_columns().then_some(SELECT)).collect()
    }

    fn violation(&self, row: &str, policy: Option<&String>, part: &str) -> String {
        let (name, table) =
            (policy.map_or(String::new(), |it| format!(" \"{it}\"")), &self.table.name);
        format!("{row} row violates row-level security policy{name}{part} for table \"{table}\"")
    }

    /// The rows that meet the condition, in the columns that the statement knows the table to have.
    fn rows(&self, shown: &Table, condition: Expr) -> Result<Source> {
        let mut table = Table::clone(&self.table);
        table.family.reach = shown.family.reach;
        let has_system_columns = shown.own_columns().len() < shown.columns.len();
        let table = Arc::new(table);
        let table = if has_system_columns { table.with_system_columns() } else { table };
        let mut output = Output::default();
        for column in &shown.columns {
            let position =
                required(table.columns.iter().position(|it| it.number == column.number))?;
            let value = Expr::of_column(&table, position);
            output.columns.push(OutputColumn::computed(&column.name, &value));
            output.values.push(value);
        }
        let rows = Select::plain(Some(Source::Table(table)), output);
        Ok(Source::Subquery(Select { filter: Some(condition), is_barrier: true, ..rows }.into()))
    }

    /// Puts the table behind its barrier, and the condition in front of the statement's own.
    fn guard(
        &self,
        (source, start): (&mut Source, usize),
        filter: &mut Option<Expr>,
        condition: Expr,
    ) -> Result<()> {
        let source = source.at_mut(start);
        let Source::Table(shown) = source else {
            return Err(SqlError::internal("a guarded table is none"));
        };
        if shown.own_columns().len() != self.table.columns.len() {
            return Err(SqlError::unsupported(
                "locking rows under policies through an outdated view",
            ));
        }
        *source = self.rows(shown, condition.clone())?;
        *filter =
            Some(Expr::and([condition.moved(0, start)].into_iter().chain(filter.take()).collect()));
        Ok(())
    }
}

impl Source {
    /// The item that has this column.
    fn at_mut(&mut self, column: usize) -> &mut Self {
        let Self::Join(join) = self else { return self };
        match column.checked_sub(join.left.width()) {
            None => join.left.at_mut(column),
            Some(rest) => join.right.at_mut(rest),
        }
    }
}

impl Binder<'_> {
    pub(super) fn governed(&self, usage: Option<&Rc<TableUse>>) -> Result<Option<Governed>> {
        let catalog = self.environment.catalog();
        let is_governed = |it: &&Rc<TableUse>| {
            catalog.row_security(it.table).is_enabled
                && catalog.rights(it.role).is_under_policies(it.table)
        };
        let Some(usage) = usage.filter(is_governed).cloned() else { return Ok(None) };
        let table = required(catalog.table(usage.table))?.clone();
        if !self.environment.search_path().actor().row_security {
            let message = "query would be affected by row-level security policy for table";
            return Err(SqlError::denied(format!("{message} \"{}\"", table.name)));
        }
        Ok(Some(Governed { table, usage }))
    }

    /// The table that takes the statement's changes.
    pub(super) fn governed_target(&self) -> Result<Option<Governed>> {
        self.governed(self.permissions.targets.last())
    }

    /// The permissive policies' test, and then the restrictive ones' by name.
    fn tests(&mut self, on: &Governed, command: Privileges, is_new_row: bool) -> Result<Vec<Test>> {
        let (catalog, mut restrictive, mut permissive) =
            (self.environment.catalog(), Vec::new(), Vec::new());
        let rights = catalog.rights(on.usage.role);
        let applies = |it: &&Policy| {
            it.command.is_none_or(|own| own == command)
                && it.roles.iter().any(|&role| rights.is_among(role))
        };
        let mut policies: Vec<_> =
            catalog.policies_of(on.table.oid).filter(applies).cloned().collect();
        policies.sort_by(|one, other| one.name.cmp(&other.name));
        for policy in policies {
            let check = policy.check.as_ref().filter(|_| is_new_row && command != SELECT);
            let Some(sql) = check.or(policy.using.as_ref()) else { continue };
            let condition = self.within_policy(&policy, on.usage.role, |binder| {
                binder.stored_expression(sql, Purpose::Policy(&on.table))
            })?;
            match policy.is_permissive {
                true => permissive.push(condition),
                false => restrictive.push((Some(policy.name), condition)),
            }
        }
        let any = Expr::new(ExprKind::Or(permissive), Type::Bool);
        Ok(match &any.kind {
            ExprKind::Or(all) if all.is_empty() => vec![(None, Expr::boolean(false))],
            _ => [(None, any)].into_iter().chain(restrictive).collect(),
        })
    }

    /// What a policy reads, it reads as the role that it applies to.
    fn within_policy(
        &mut self,
        policy: &Policy,
        role: unlatch_types::Oid,
        bind: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        if self.permissions.policies.contains(&policy.oid) {
            let name = &required(self.environment.catalog().table(policy.table))?.name;
            let message = format!("infinite recursion detected in policy for relation \"{name}\"");
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        self.permissions.policies.push(policy.oid);
        let definer = self.permissions.definer.replace(role);
        let condition = bind(self);
        self.permissions.definer = definer;
        self.permissions.policies.pop();
        condition
    }

    /// Which rows all these commands may see.
    fn visible(&mut self, on: &Governed, commands: &[Privileges]) -> Result<Expr> {
        let mut all: Vec<Expr> = Vec::new();
        for &command in commands {
            for (_, condition) in self.tests(on, command, false)?.into_iter().rev() {
                all.extend((!all.contains(&condition)).then_some(condition));
            }
        }
        Ok(Expr::and(all))
    }

    /// For the rows that the first of the commands writes.
    fn new_row_checks(&mut self, on: &Governed, commands: &[Privileges]) -> Result<Vec<RowCheck>> {
        let (mut checks, is_update) = (Vec::new(), commands[0] == UPDATE);
        for &command in commands {
            for (name, condition) in self.tests(on, command, true)? {
                let reason = CheckReason::Policy {
                    message: on.violation("new", name.as_ref(), ""),
                    is_update,
                };
                checks.push(RowCheck { reason, condition });
            }
        }
        Ok(checks)
    }

    /// True, or else an error, for the row that starts at this column.
    fn insistence(
        &mut self,
        on: &Governed,
        commands: &[Privileges],
        (row, start): (&str, usize),
    ) -> Result<Expr> {
        let mut branches = Vec::new();
        for &command in commands {
            for (name, condition) in self.tests(on, command, false)? {
                let message =
                    OwnedDatum::text(&on.violation(row, name.as_ref(), " (USING expression)"));
                let arguments = vec![Expr::new(ExprKind::Constant(message), Type::Text)];
                let refusal =
                    Expr::new(ExprKind::Call { function: &REFUSE, arguments }, Type::Bool);
                let passed = vec![(condition.moved(0, start), Expr::boolean(true))];
                branches.push(Expr::new(
                    ExprKind::Case { branches: passed, otherwise: refusal.into() },
                    Type::Bool,
                ));
            }
        }
        Ok(Expr::and(branches))
    }

    /// The source for a table in FROM.
    pub(crate) fn permitted_rows(&mut self, table: Arc<Table>) -> Result<Source> {
        match self.governed(self.use_of(&table, false))? {
            Some(on) if on.usage.locks_rows() => self.locked_rows(table),
            Some(on) => on.rows(&table, self.visible(&on, &[SELECT])?),
            None => Ok(Source::Table(table)),
        }
    }

    /// For a table that has just been opened to lock its rows. [`Self::guard_locked`] must follow.
    pub(super) fn locked_rows(&mut self, table: Arc<Table>) -> Result<Source> {
        let mut uses = self.permissions.uses.iter().rev();
        let on = self.governed(uses.find(|it| it.table == table.oid && it.locks_rows()))?;
        let start = self.scope().columns().len();
        self.scope().governed.extend(on.map(|on| (start, on)));
        Ok(Source::Table(table))
    }

    pub(super) fn guard_locked(
        &mut self,
        from: &mut Option<Source>,
        filter: &mut Option<Expr>,
    ) -> Result<()> {
        for (start, on) in std::mem::take(&mut self.scope().governed) {
            let condition = self.visible(&on, &[UPDATE, SELECT])?;
            on.guard((required(from.as_mut())?, start), filter, condition)?;
        }
        Ok(())
    }

    pub(crate) fn govern_insert(&mut self, mut insert: Insert) -> Result<Insert> {
        let Some(on) = self.governed_target()? else { return Ok(insert) };
        insert.checks.extend(self.new_row_checks(&on, &on.commands(INSERT))?);
        if let Some(update) = insert.on_conflict.as_mut().and_then(|it| it.update.as_mut()) {
            let insistence = self.insistence(&on, &on.commands(UPDATE), ("new", 0))?;
            // What could reveal the row in the way comes after the policies.
            let stated = update.filter.iter().flat_map(Expr::conjuncts).cloned();
            let (plain, others): (Vec<_>, Vec<_>) = stated.partition(Expr::reveals_nothing);
            update.filter = Some(Expr::and([plain, vec![insistence], others].concat()));
            insert.checks.extend(self.new_row_checks(&on, &on.commands(UPDATE))?);
        }
        Ok(insert)
    }

    pub(crate) fn govern_update(&mut self, mut update: Update) -> Result<Update> {
        let Some(on) = self.governed_target()? else { return Ok(update) };
        let condition = self.visible(&on, &on.commands(UPDATE))?;
        on.guard((&mut update.from, 0), &mut update.filter, condition)?;
        update.checks.extend(self.new_row_checks(&on, &on.commands(UPDATE))?);
        Ok(update)
    }

    pub(crate) fn govern_delete(&mut self, mut delete: Delete) -> Result<Delete> {
        let Some(on) = self.governed_target()? else { return Ok(delete) };
        let condition = self.visible(&on, &on.commands(DELETE))?;
        on.guard((&mut delete.from, 0), &mut delete.filter, condition)?;
        Ok(delete)
    }

    /// It joins the rows that may be read. To change one that may not be changed is an error.
    pub(crate) fn govern_merge(&mut self, mut merge: Merge) -> Result<Merge> {
        let Some(on) = self.governed_target()? else { return Ok(merge) };
        let Source::Join(join) = &mut merge.from else {
            return Err(SqlError::internal("MERGE has no join"));
        };
        let (start, mut condition) = (join.left.width(), join.condition.take());
        let visible = self.visible(&on, &[SELECT])?;
        on.guard((&mut merge.from, start), &mut condition, visible)?;
        if let Source::Join(join) = &mut merge.from {
            join.condition = condition;
        }
        let (mut inserts, mut updates) = (false, false);
        for clause in &mut merge.clauses {
            let command = match clause.action {
                MergeAction::Update(_) => UPDATE,
                MergeAction::Delete => DELETE,
                MergeAction::Insert(_) => INSERT,
                MergeAction::Nothing => continue,
            };
            (inserts, updates) = (inserts || command == INSERT, updates || command == UPDATE);
            if command != INSERT {
                let insistence = self.insistence(&on, &[command], ("target", start))?;
                clause.condition = Some(Expr::and(
                    clause.condition.take().into_iter().chain([insistence]).collect(),
                ));
            }
        }
        if inserts {
            let commands =
                if merge.returning.is_some() { &[INSERT, SELECT][..] } else { &[INSERT] };
            merge.checks.extend(self.new_row_checks(&on, commands)?);
        }
        if updates {
            merge.checks.extend(self.new_row_checks(&on, &on.commands(UPDATE))?);
        }
        Ok(merge)
    }
}
