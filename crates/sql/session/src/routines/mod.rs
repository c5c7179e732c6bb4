//! Calling the catalog's routines: as whom, with which settings, and seeing which rows.
//!
//! Each statement of a volatile routine takes a snapshot of its own. Those of any other use the
//! snapshot of the statement that called it, and may change nothing.

mod nested;
mod triggers;

use crate::backend::{Backend, Core, Outcome};
use crate::settings::{self, Values};
use crate::transaction::Block;
use std::sync::Arc;
use unlatch_binder::{OutputColumn, ProcedureCall, dropped_function};
use unlatch_catalog::{Class, PLPGSQL_LANGUAGE, Routine};
use unlatch_engine::Snapshot;
use unlatch_executor::{Execution, Pooled, RowSpool, SharedValues};
use unlatch_functions::{Generator, Invocation, Routines, Volatility};
use unlatch_planner::Plan;
use unlatch_plpgsql::Runtime;
use unlatch_types::{Bump, Datum, Oid, Privileges, Record, Result, SqlError, SqlState, Type};

/// What the routines that are running have in common, and what is kept of those that have run.
#[derive(Default)]
pub struct Nesting {
    pub runtime: Runtime,
    /// That of the statement whose expression is calling a routine.
    pub calling_snapshot: Option<Snapshot>,
    is_read_only: bool,
    /// While an owner's expressions are evaluated for another role's sake.
    pub is_restricted: bool,
    /// Where rows go while a routine's statement is running.
    pub captured: Option<Pooled<RowSpool>>,
    /// The tables of the statements that are waiting for a routine, and where each one's start.
    pub tables_in_use: Vec<Oid>,
    starts: Vec<usize>,
    /// The running trigger's old and new rows.
    pub transitions: [Option<SharedValues>; 2],
    trigger_depth: u32,
    unnamed_cursors: u64,
}

impl Nesting {
    pub fn is_in_routine(&self) -> bool {
        !self.starts.is_empty()
    }
}

impl Core {
    /// A panic skips what routines do as they end.
    pub fn unwind_routines(&mut self) {
        let Nesting { mut runtime, unnamed_cursors, .. } = std::mem::take(&mut self.nesting);
        runtime.unwind();
        self.nesting = Nesting { runtime, unnamed_cursors, ..Nesting::default() };
        self.catalog.borrow_role(None);
        self.catalog.borrow_snapshot(None);
    }
}

impl Backend<'_> {
    pub fn routine(&self, oid: Oid) -> Result<Arc<Routine>> {
        self.core.catalog.routine(oid).cloned().ok_or_else(|| dropped_function(oid))
    }

    /// Does `work` as a routine's declaration asks.
    pub fn within_routine<T>(
        &mut self,
        routine: &Routine,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let is_plain = !routine.is_security_definer && routine.settings.is_empty();
        let nesting = &mut self.core.nesting;
        let before =
            (nesting.calling_snapshot, nesting.is_read_only, nesting.runtime.may_end_transaction);
        nesting.is_read_only = routine.volatility != Volatility::Volatile;
        nesting.calling_snapshot.take_if(|_| routine.volatility == Volatility::Volatile);
        nesting.runtime.may_end_transaction &= routine.is_procedure && is_plain;
        let lent =
            self.core.catalog.borrow_snapshot(nesting.calling_snapshot.map(Snapshot::vintage));
        // Planning a foreign key's statement may call one.
        let was_trusted = self.core.catalog.trust(false);
        let outcome = if is_plain { work(self) } else { self.as_declared(routine, work) };
        self.core.catalog.trust(was_trusted);
        self.core.catalog.borrow_snapshot(lent);
        let nesting = &mut self.core.nesting;
        (nesting.calling_snapshot, nesting.is_read_only, nesting.runtime.may_end_transaction) =
            before;
        outcome
    }

    #[cold]
    fn as_declared<T>(
        &mut self,
        routine: &Routine,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let owner = routine.is_security_definer.then(|| self.core.catalog.owner_of(routine.oid));
        let caller = owner.map(|owner| self.core.catalog.borrow_role(Some(owner)));
        let outcome = self.with_settings(&routine.settings, work);
        caller.into_iter().for_each(|caller| _ = self.core.catalog.borrow_role(caller));
        outcome
    }

    /// After an error, it is the rollback that restores them.
    fn with_settings<T>(
        &mut self,
        settings: &[(String, String)],
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut before = Vec::with_capacity(settings.len());
        for (name, text) in settings {
            before.push((name, self.core.show(name), self.core.settings.lasting(name)));
            self.core.set(name, Some(text), true)?;
        }
        let done = work(self)?;
        for (name, old, lasting) in before {
            // A SET without LOCAL outlasts the routine.
            let text =
                Some(self.core.settings.lasting(name)).filter(|now| *now != lasting).unwrap_or(old);
            self.core.set(name, text.as_deref(), true)?;
        }
        Ok(done)
    }

    /// Lets a CALL or a DO that is a transaction by itself end that transaction.
    fn as_statement<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.core.nesting.runtime.is_running() {
            return work(self);
        }
        self.core.nesting.runtime.may_end_transaction = self.core.transaction.block
            == Block::Single
            && self.handles.unfinished().next().is_none();
        let outcome = work(self);
        self.core.nesting.runtime.may_end_transaction = false;
        outcome
    }

    /// DO.
    pub fn run_block(&mut self, source: &str) -> Result<()> {
        self.core.refresh_catalog();
        let rights = self.core.catalog.own_rights();
        rights.require(Class::Language, PLPGSQL_LANGUAGE, Privileges::USAGE)?;
        self.as_statement(|backend| unlatch_plpgsql::run_block(backend, source))
    }

    /// CALL. `execution` is that of the query which computes the arguments.
    pub fn call_procedure(
        &mut self,
        call: &ProcedureCall,
        (plan, columns): (&Plan, &[OutputColumn]),
        execution: &mut Execution,
    ) -> Result<Outcome> {
        let (arena, mut arguments) = (Bump::new(), Vec::new());
        execution.divert(plan, 1, self, &mut |row, _| {
            arguments.extend((0..columns.len()).map(|column| row.value(0, column).copy_to(&arena)));
            Ok(())
        })?;
        let argument_types = &Vec::from_iter(columns.iter().map(|it| it.ty));
        let result_type = self.routine(call.procedure)?.result;
        let invocation = Invocation { routine: call.procedure, argument_types, result_type };
        match self
            .as_statement(|backend| Routines::call(backend, invocation, &arguments, &arena))?
        {
            _ if result_type == Type::Void => {}
            Datum::Null => {
                return Err(SqlError::new(
                    SqlState::NULL_VALUE_NOT_ALLOWED,
                    "procedure returned null record",
                ));
            }
            outputs => {
                let outputs = Record::read(result_type, outputs);
                self.send_row(|column| outputs.get(column))?;
            }
        }
        Ok(Outcome::Complete { tag: "CALL", rows: None })
    }

    /// Checks the body of a routine that has just been defined.
    pub fn check_body(&mut self, oid: Oid) -> Result<()> {
        let routine = self.routine(oid)?;
        if routine.aggregate().is_some() || !self.core.settings.check_function_bodies {
            return Ok(());
        }
        self.with_settings(&routine.settings, |backend| unlatch_plpgsql::check(backend, &routine))
    }

    /// The name and the value that a SET clause stands for. Without values it is FROM CURRENT.
    pub fn declared_setting(&self, name: &str, values: &[String]) -> Result<(String, String)> {
        let text = settings::text_of(name, values)?.or_else(|| self.core.show(name));
        let (text, catalog) =
            (text.ok_or_else(|| settings::unrecognized(name))?, &self.core.catalog);
        Values::clone(&self.core.settings).set_as(name, &text, catalog.current_role(), catalog)?;
        Ok((settings::find(name).map_or(name, |it| it.name).to_owned(), text))
    }
}

impl Routines for Backend<'_> {
    fn call<'a>(
        &mut self,
        invocation: Invocation<'_>,
        arguments: &[Datum<'_>],
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let routine = self.routine(invocation.routine)?;
        if routine.is_strict && arguments.iter().any(|it| it.is_null()) {
            return Ok(Datum::Null);
        }
        self.within_routine(&routine, |backend| {
            unlatch_plpgsql::call(backend, &routine, invocation, arguments, arena)
        })
    }

    fn start(
        &mut self,
        invocation: Invocation<'_>,
        arguments: &[Datum<'_>],
    ) -> Result<Box<dyn Generator>> {
        let routine = self.routine(invocation.routine)?;
        let rows = self.within_routine(&routine, |backend| {
            unlatch_plpgsql::rows(backend, &routine, invocation, arguments)
        })?;
        Ok(Box::new(SharedValues::from(rows)))
    }

    fn trigger_depth(&self) -> u32 {
        self.core.nesting.trigger_depth
    }

    fn transition_rows(&mut self, is_old: bool) -> Result<Box<dyn Generator>> {
        let rows = self.core.nesting.transitions[usize::from(!is_old)].clone();
        Ok(Box::new(rows.ok_or_else(|| {
            SqlError::unsupported("reading a transition table after its trigger has ended")
        })?))
    }
}
