//! Running a program: its frame, its blocks and its statements.

mod cursor;
mod loops;
mod query;
mod raise;
mod result;
mod sql_function;
mod value;

pub use raise::{extra_check, severity_of_check};
pub use sql_function::check_sql_function;
pub use value::Typed;

use crate::Host;
use crate::conditions::covers;
use crate::runtime::Place;
use crate::tree::*;
use query::Planned;
use std::sync::Arc;
use unlatch_executor::{Pooled, RowSpool};
use unlatch_types::{Bump, Datum, Result, Severity, SqlError, SqlState, Type};
use value::{Conversions, Value};

/// The variables and the plans of one call. A later call takes it over.
pub struct Frame {
    pub program: Arc<Program>,
    values: Vec<Value>,
    plans: Vec<Option<Planned>>,
    conversions: Conversions,
}

pub struct Run<'r, 'a> {
    pub program: &'r Program,
    host: &'r mut dyn Host,
    values: &'r mut [Value],
    plans: &'r mut [Option<Planned>],
    conversions: &'r mut Conversions,
    /// Where the result goes.
    arena: &'a Bump,
    pub result: Datum<'a>,
    /// Those of a set-returning function.
    pub rows: Option<Box<RowSpool>>,
    /// The names of a trigger's old and new tables, and the type of their rows.
    pub transitions: Option<Box<([Option<String>; 2], Type)>>,
    row_count: u64,
    /// The error whose handler is running.
    handled: Option<SqlError>,
    /// Whether the context of the error that is on its way out has this routine's line.
    is_located: bool,
}

/// Where a statement leads.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    Exit(NameId),
    Continue(NameId),
    Return,
}

impl Frame {
    pub fn new(program: &Arc<Program>) -> Box<Self> {
        Box::new(Self {
            program: program.clone(),
            values: program.variables.iter().map(Value::of).collect(),
            plans: program.sql.iter().map(|_| None).collect(),
            conversions: Conversions::default(),
        })
    }

    pub fn run<'a, T>(
        &mut self,
        host: &mut dyn Host,
        arena: &'a Bump,
        work: impl FnOnce(&mut Run<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        SqlError::check_stack()?;
        host.check_interrupts()?;
        let Self { program, values, plans, conversions } = self;
        host.runtime().stack.push(Place {
            program: program.clone(),
            line: 0,
            title: "",
            sql: None,
        });
        let (result, rows, transitions, row_count, handled, is_located) = Default::default();
        let outcome = work(&mut Run {
            program,
            host,
            values,
            plans,
            conversions,
            arena,
            result,
            rows,
            transitions,
            row_count,
            handled,
            is_located,
        });
        host.runtime().stack.pop();
        values
            .iter_mut()
            .zip(&program.variables)
            .for_each(|(value, declared)| value.reset(declared));
        outcome
    }
}

impl Run<'_, '_> {
    /// Gives the parameters their values.
    pub fn pass(&mut self, arguments: &[Datum<'_>]) {
        let routine = &self.program.routine;
        let slots = (0..routine.parameters.len())
            .filter(|&at| routine.is_procedure || routine.parameters[at].mode.is_input());
        for (slot, &datum) in slots.zip(arguments) {
            let Declared { ty, typmod, .. } = self.program.variables[slot];
            self.store(slot, Typed { datum, ty, typmod });
        }
    }

    pub fn body(&mut self) -> Result<()> {
        let program = self.program;
        let Some(block) = &program.block else { return self.sql_function() };
        self.set_found(false);
        let outcome = self
            .block(block)
            .and_then(|flow| if flow == Flow::Return { Ok(()) } else { self.fall_off_the_end() });
        outcome.map_err(|error| self.locate(error, format_args!("")))
    }

    /// Adds this routine to an error's context, unless a statement further in has.
    #[cold]
    fn locate(&mut self, error: SqlError, place: std::fmt::Arguments<'_>) -> SqlError {
        match std::mem::replace(&mut self.is_located, true) {
            true => error,
            false => error.with_context(format_args!("{}{place}", self.program.title)),
        }
    }

    fn block(&mut self, block: &Block) -> Result<Flow> {
        for &slot in &block.declared {
            let line = self.program.variables[slot].line;
            self.initialize(slot).map_err(|error| {
                self.locate(
                    error,
                    format_args!(
                        " line {line} during statement block local variable initialization"
                    ),
                )
            })?;
        }
        let flow = if block.handlers.is_empty() {
            self.statements(&block.body)
        } else {
            self.guarded(block)
        }?;
        Ok(if flow == Flow::Exit(block.label) { Flow::Next } else { flow })
    }

    fn initialize(&mut self, slot: Slot) -> Result<()> {
        let (declared, target) = (&self.program.variables[slot], Target { slot, field: None });
        self.values[slot].reset(declared);
        match declared.initial {
            Some(initial) => self.assign_expression(&target, initial),
            // The domain may not allow NULL.
            None if declared.ty.domain().is_some() => {
                self.assign(&target, Typed::NULL, &Bump::new())
            }
            None => Ok(()),
        }
    }

    /// Runs a block's body in a subtransaction, and then the handler for its error.
    fn guarded(&mut self, block: &Block) -> Result<Flow> {
        self.host.begin_subtransaction();
        let outcome = self.statements(&block.body);
        self.host.end_subtransaction(outcome.is_ok());
        let error = match outcome {
            Err(error) if error.severity == Severity::Error => error,
            other => return other,
        };
        let catches = |condition: &Option<SqlState>| match *condition {
            Some(condition) => covers(condition, error.state),
            None => ![SqlState::QUERY_CANCELED, SqlState::ASSERT_FAILURE].contains(&error.state),
        };
        let Some(handler) = block.handlers.iter().find(|it| it.conditions.iter().any(catches))
        else {
            return Err(error);
        };
        for (slot, text) in
            block.error_slots.into_iter().zip([error.state.as_str(), &error.message])
        {
            self.values[slot].set(Datum::text(text));
        }
        self.is_located = false;
        let outer = self.handled.replace(error);
        let outcome = self.statements(&handler.body);
        self.handled = outer;
        outcome
    }

    fn statements(&mut self, all: &[Statement]) -> Result<Flow> {
        SqlError::check_stack()?;
        for Statement { line, title, action } in all {
            if let Some(place) = self.host.runtime().stack.last_mut() {
                (place.line, place.title) = (*line, title);
            }
            match self.act(action) {
                Ok(Flow::Next) => {}
                Ok(flow) => return Ok(flow),
                Err(error) => {
                    return Err(self.locate(error, format_args!(" line {line} at {title}")));
                }
            }
        }
        Ok(Flow::Next)
    }

    fn act(&mut self, action: &Action) -> Result<Flow> {
        match action {
            Action::Block(block) => return self.block(block),
            Action::Choose { subject, branches, otherwise } => {
                return self.choose(*subject, branches, otherwise.as_deref());
            }
            Action::Loop(label, iteration, body) => return self.repeat(*label, iteration, body),
            &Action::Leave { label, continues, condition } => {
                if condition.map_or(Ok(true), |it| self.holds(it))? {
                    return Ok(if continues { Flow::Continue(label) } else { Flow::Exit(label) });
                }
            }
            Action::Return(value) => return self.return_value(*value).map(|()| Flow::Return),
            Action::Assign(target, value) => self.assign_expression(target, *value)?,
            Action::ReturnNext(value) => self.return_next(*value)?,
            Action::ReturnQuery(query) => self.return_query(query)?,
            Action::Raise(raise) => self.raise(raise)?,
            Action::Assert(condition, message) => self.assert(*condition, *message)?,
            Action::Run { query, into, is_strict } => self.run_sql(query, into, *is_strict)?,
            Action::Perform(sql) => self.perform(*sql)?,
            Action::Call(sql) => self.call(*sql)?,
            Action::Diagnostics { is_stacked, items } => self.diagnostics(*is_stacked, items)?,
            Action::Open(cursor, opening) => _ = self.open(*cursor, opening)?,
            Action::Fetch { cursor, direction, count, into } => {
                self.fetch(*cursor, *direction, *count, into)?
            }
            Action::Close(cursor) => self.host.close_named_cursor(&self.cursor_name(*cursor)?)?,
            &Action::EndTransaction { commits, chain } => {
                self.host.end_transaction(commits, chain)?
            }
            Action::Nothing => {}
        }
        Ok(Flow::Next)
    }

    fn choose(
        &mut self,
        subject: Option<(Slot, Expression)>,
        branches: &[(Expression, Vec<Statement>)],
        otherwise: Option<&[Statement]>,
    ) -> Result<Flow> {
        if let Some((slot, value)) = subject {
            let arena = Pooled::<Bump>::default();
            let value = self.evaluate(value, &arena)?;
            self.store(slot, value);
        }
        for (condition, body) in branches {
            if self.holds(*condition)? {
                return self.statements(body);
            }
        }
        self.statements(otherwise.ok_or_else(|| {
            SqlError::new(SqlState::CASE_NOT_FOUND, "case not found")
                .with_hint("CASE statement is missing ELSE part.")
        })?)
    }

    fn set_found(&mut self, is_found: bool) {
        self.values[self.program.found].set(Datum::Bool(is_found));
    }

    /// Notes how many rows a statement has met.
    fn count(&mut self, rows: u64) {
        self.row_count = rows;
        self.set_found(rows > 0);
    }
}
