//! The statements that a routine runs. They take the steps of a client's, and their rows are kept.

use crate::backend::{Backend, Outcome, tag};
use crate::prepared::{Command, Prepared, ROUTINE_PARAMETERS};
use crate::results::Shape;
use crate::transaction::{Block, Transaction};
use std::any::Any;
use std::sync::Arc;
use unlatch_binder::{
    CursorOptions, Destination, Movement, OutputColumn, Parameters, Utility, Variable, Variables,
};
use unlatch_engine::LockMode;
use unlatch_executor::{Due, Execution, Formula, Pooled, Progress, RowSpool};
use unlatch_planner::{Action, Body};
use unlatch_plpgsql::{Effect, Host, Runtime, Statement};
use unlatch_types::{Datum, Result, SqlError, SqlState, Timestamp};

impl Statement for Prepared {
    fn columns(&self) -> Option<&[OutputColumn]> {
        self.columns.as_deref()
    }

    fn variables(&self) -> &[Variable] {
        self.variables.as_ref().map_or(&[], |it| &it.parameters)
    }

    fn formula(&self) -> Option<Formula> {
        let Command::Plan(plan) = &self.command else { return None };
        Formula::of(plan, self.parameters.len())
    }

    fn effect(&self) -> Effect<'_> {
        match &self.command {
            Command::Plan(plan) if plan.explain.is_none() => Effect::Rows,
            Command::Redirected(it) if let Destination::Call(call) = &it.destination => {
                Effect::Call(&call.receivers)
            }
            _ => Effect::Other,
        }
    }
}

fn prepared(statement: &dyn Statement) -> Result<&Prepared> {
    (statement as &dyn Any)
        .downcast_ref()
        .ok_or_else(|| SqlError::internal("the statement is not a session's"))
}

fn not_allowed(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
}

/// The name of a statement that does more than read.
fn changing_command(prepared: &Prepared) -> Option<&'static str> {
    match &prepared.command {
        Command::Utility(utility) => Some(utility.tag()),
        Command::Redirected(it) if let Destination::Call(_) = it.destination => Some("CALL"),
        command => match command.plan()? {
            plan if !matches!(plan.body, Body::Query(_)) => tag(plan).split(' ').next(),
            _ => prepared
                .dependencies
                .iter()
                .any(|it| it.lock > LockMode::AccessShare)
                .then_some("SELECT FOR UPDATE"),
        },
    }
}

impl Backend<'_> {
    fn admit_nested(&mut self, prepared: &Prepared) -> Result<()> {
        use Utility::{
            Begin, Commit, Deallocate, FinishPrepared, Prepare, PrepareTransaction, Release,
            Rollback, RollbackTo, Savepoint,
        };
        if let Some(command) = changing_command(prepared).filter(|_| self.core.nesting.is_read_only)
        {
            return Err(not_allowed(format!(
                "{command} is not allowed in a non-volatile function"
            )));
        }
        let copy = match &prepared.command {
            Command::Plan(plan) => match plan.change().map(|it| &it.action) {
                Some(Action::Copy(copy)) => Some(&copy.options),
                _ => return Ok(()),
            },
            Command::Redirected(it) if let Destination::Copy(options) = &it.destination => {
                Some(options)
            }
            Command::Utility(
                it @ (Begin { .. }
                | Commit { .. }
                | Rollback { .. }
                | PrepareTransaction(_)
                | FinishPrepared { .. }
                | Savepoint(_)
                | Release(_)
                | RollbackTo(_)),
            ) => {
                return Err(not_allowed(format!("{} is not allowed in a function", it.tag())));
            }
            // The client's statements change only once its own has ended.
            Command::Utility(Prepare { .. } | Deallocate(_)) if self.core.request.is_some() => {
                return Err(SqlError::unsupported(
                    "a second PREPARE or DEALLOCATE within one statement",
                ));
            }
            _ => None,
        };
        if copy.is_some_and(|options| options.file.is_none()) {
            return Err(not_allowed("cannot COPY to/from client in a function"));
        }
        self.core.transaction.continue_implicitly();
        Ok(())
    }

    fn use_tables_of(&mut self, prepared: Option<&Prepared>) {
        let nesting = &mut self.core.nesting;
        nesting.starts.push(nesting.tables_in_use.len());
        let planned = prepared.filter(|it| it.command.plan().is_some());
        nesting
            .tables_in_use
            .extend(planned.iter().flat_map(|it| &it.dependencies).map(|it| it.table));
    }

    /// Does `work` with events and a place for rows of its own, while this statement waits.
    fn nested<'n, T>(
        &'n mut self,
        rows: &mut Pooled<RowSpool>,
        work: impl FnOnce(&mut Backend<'n>) -> Result<T>,
    ) -> Result<T> {
        self.use_tables_of(self.shape.statement);
        let plan = self.shape.statement.and_then(|it| it.command.plan());
        let is_change = plan.is_some_and(|it| !matches!(it.body, Body::Query(_)));
        let before = self.core.storage.changes_so_far();
        let Self { core, client, handles, .. } = self;
        let outer_rows = core.nesting.captured.replace(std::mem::take(rows));
        let outer_events = std::mem::take(&mut core.constraints.due);
        let mut backend = Backend { core, client: *client, handles, shape: Shape::default() };
        let outcome = work(&mut backend);
        backend.core.constraints.due = outer_events;
        *rows =
            std::mem::replace(&mut backend.core.nesting.captured, outer_rows).unwrap_or_default();
        backend.finish();
        let changes = before..backend.core.storage.changes_so_far();
        if is_change && !changes.is_empty() && outcome.is_ok() {
            Due::with(&mut backend, |due, host| due.note_nested(changes, host))?;
        }
        outcome
    }

    #[cold]
    pub fn capture_row<'v>(&mut self, value: impl Fn(usize) -> Datum<'v>) -> Result<()> {
        let mut rows = self.core.nesting.captured.take().unwrap_or_default();
        let outcome = rows.push(self.shape.width(), value, self);
        self.core.nesting.captured = Some(rows);
        outcome
    }
}

impl Host for Backend<'_> {
    fn runtime(&mut self) -> &mut Runtime {
        &mut self.core.nesting.runtime
    }

    fn edition(&self) -> u64 {
        self.core.catalog.edition()
    }

    fn prepare(&mut self, text: &str, variables: &dyn Variables) -> Result<Arc<dyn Statement>> {
        let fits =
            |it: &Prepared| it.variables.as_ref().is_some_and(|usage| usage.holds_for(variables));
        if let Some(cached) = self
            .cached(text, ROUTINE_PARAMETERS)
            .filter(|it| variables.stored().is_none() && fits(it))
            && Backend::acquire(self, &cached)?
        {
            return Ok(cached);
        }
        // The routine may be called while another statement is being planned.
        let was_asked = self.core.was_asked_about_time.get();
        let prepared =
            self.compile(text, &unlatch_binder::parse(text)?, 0, Parameters::Variables(variables));
        *self.core.was_asked_about_time.get_mut() |= was_asked;
        Ok(prepared?)
    }

    fn acquire(&mut self, statement: &dyn Statement) -> Result<bool> {
        let prepared = prepared(statement)?;
        // The cursor may be another by now.
        Ok(!matches!(prepared.command, Command::Utility(Utility::Fetch { .. }))
            && Backend::acquire(self, prepared)?)
    }

    fn start(&mut self, statement: &Arc<dyn Statement>, execution: &mut Execution) -> Result<()> {
        let prepared = prepared(&**statement);
        self.use_tables_of(prepared.as_ref().ok().copied());
        let prepared = prepared?;
        self.admit_nested(prepared)?;
        if self.core.nesting.is_read_only {
            let snapshot =
                self.core.nesting.calling_snapshot.unwrap_or_else(|| self.core.snapshot());
            execution.ensure_snapshot(|| *self.core.nesting.calling_snapshot.insert(snapshot));
            self.core.catalog.borrow_snapshot(Some(snapshot.vintage()));
        }
        self.open(prepared, execution)
    }

    fn resume(
        &mut self,
        statement: &dyn Statement,
        execution: &mut Execution,
        max_rows: u64,
        rows: &mut Pooled<RowSpool>,
    ) -> Result<Progress> {
        let (prepared, before) = (prepared(statement)?, rows.len());
        let is_query =
            matches!(&prepared.command, Command::Plan(plan) if matches!(plan.body, Body::Query(_)));
        let max_rows = if is_query { max_rows } else { u64::MAX };
        let outcome =
            self.nested(rows, |backend| backend.run(prepared, execution, &[], max_rows))?;
        let counted = if let Outcome::Complete { rows, .. } = outcome { rows } else { None };
        let is_finished = !matches!(outcome, Outcome::Suspended);
        Ok(Progress { rows: counted.unwrap_or((rows.len() - before) as u64), is_finished })
    }

    fn finish(&mut self) {
        let nesting = &mut self.core.nesting;
        nesting.tables_in_use.truncate(nesting.starts.pop().unwrap_or(0));
    }

    fn open_cursor(
        &mut self,
        name: Option<&str>,
        statement: &dyn Statement,
        execution: &mut Execution,
    ) -> Result<String> {
        let (options, query) = match &prepared(statement)?.command {
            Command::Redirected(it) if let Destination::Cursor(options) = &it.destination => {
                (options, &it.query)
            }
            _ => {
                return Err(SqlError::new(
                    SqlState::INVALID_CURSOR_DEFINITION,
                    "cannot open multi-query plan as cursor",
                ));
            }
        };
        self.core.nesting.unnamed_cursors += u64::from(name.is_none());
        let name = name.map_or_else(
            || format!("<unnamed portal {}>", self.core.nesting.unnamed_cursors),
            str::to_owned,
        );
        let options = CursorOptions { name, ..options.clone() };
        self.declare(&options, query, std::mem::take(execution)).map(|()| options.name)
    }

    fn fetch_rows(
        &mut self,
        cursor: &str,
        movement: Movement,
        rows: Option<&mut Pooled<RowSpool>>,
    ) -> Result<(u64, Arc<dyn Statement>)> {
        let query =
            self.core.cursors.get(cursor).ok_or_else(|| self.no_cursor(cursor))?.query.clone();
        let sends = rows.is_some();
        let count = self.nested(rows.unwrap_or(&mut Pooled::default()), |backend| {
            backend.shape = Shape::of(&query, &[]);
            backend.fetch(cursor, movement, sends)
        })?;
        Ok((count, query))
    }

    fn close_named_cursor(&mut self, name: &str) -> Result<()> {
        self.close_cursor(name)
    }

    fn begin_subtransaction(&mut self) {
        self.core.push_savepoint("");
    }

    fn end_subtransaction(&mut self, keeps_changes: bool) {
        if !keeps_changes {
            self.core.undo_to_innermost_savepoint();
            self.core.refresh_catalog();
        }
        self.core.pop_savepoint();
    }

    fn end_transaction(&mut self, commits: bool, chain: bool) -> Result<()> {
        let refusal =
            |message| Err(SqlError::new(SqlState::INVALID_TRANSACTION_TERMINATION, message));
        if !self.core.nesting.runtime.may_end_transaction {
            return refusal("invalid transaction termination");
        }
        if !self.core.savepoints.is_empty() {
            return refusal("cannot end the transaction while a subtransaction is active");
        }
        let outcome = self.end_open_transaction(commits);
        let (core, now) = (&mut *self.core, Timestamp::now());
        core.transaction = if chain {
            core.transaction.successor(now)
        } else {
            Transaction::new(Block::Single, now, &core.settings)
        };
        core.transaction.block = Block::Single;
        core.check_footing();
        core.refresh_catalog();
        outcome
    }
}
