//! Preparing and running the SQL within a body.

use super::Run;
use super::raise::extra_check;
use super::value::{Detached, Typed, Value, null_value, shape_of};
use crate::tree::{Expression, Program, Query, Slot, SqlId, Target};
use crate::{Effect, Statement};
use smallvec::SmallVec;
use std::sync::Arc;
use unlatch_binder::{
    Arguments, Found, OutputColumn, Precedence, Variable, VariableName, Variables, parse,
};
use unlatch_executor::{Execution, Formula, Pooled, RowSpool, Word};
use unlatch_types::{Bump, Datum, Result, Shape, SqlError, SqlState, Type, Typmod};

/// How many rows are fetched at first, and at most. A loop may not want them all.
const FIRST_ROWS: u64 = 10;
const MOST_ROWS: u64 = 160;

/// The plan of one piece of SQL.
pub struct Planned {
    pub statement: Arc<dyn Statement>,
    variables: Box<[Variable]>,
    /// With the type of its value. It holds for as long as the edition does.
    formula: Option<(Formula, Type, Typmod)>,
    /// That type, if the formula is of words.
    word_type: Option<Type>,
    edition: u64,
    /// That of its rows, once a `record` has been given one.
    shape: Option<Shape>,
}

/// A statement whose parameters have their values.
pub struct Ready<'q> {
    pub statement: Arc<dyn Statement>,
    pub execution: Pooled<Execution>,
    source: Source<'q>,
}

enum Source<'q> {
    Static(SqlId),
    Dynamic(&'q str),
}

/// Takes a row, and tells whether it wants more.
pub type Visit<'v, 'r, 'a> =
    &'v mut dyn for<'b> FnMut(&mut Run<'r, 'a>, &[Typed<'b>], &'b Bump) -> Result<bool>;

/// The names that a piece of SQL sees.
struct Visible<'v> {
    program: &'v Program,
    transitions: Option<&'v ([Option<String>; 2], Type)>,
    variables: Seen<'v>,
}

enum Seen<'v> {
    Scope(usize, &'v [Value]),
    /// The values after USING.
    Numbered(&'v [Typed<'v>]),
}

impl Variables for Visible<'_> {
    fn find(&self, name: &VariableName) -> Option<Found> {
        match (name, &self.variables) {
            (VariableName::Table(name), _) => {
                let (names, ty) = self.transitions?;
                let slot = names.iter().position(|it| it.as_ref() == Some(name))?;
                Some((Variable { slot, ty: *ty, typmod: Typmod::NONE }, false))
            }
            (VariableName::Number(number), Seen::Scope(..)) => {
                self.find(&VariableName::Path(vec![format!("${number}")]))
            }
            (VariableName::Number(number), Seen::Numbered(values)) => {
                let slot = number.checked_sub(1)?;
                values
                    .get(slot)
                    .map(|&Typed { ty, typmod, .. }| (Variable { slot, ty, typmod }, false))
            }
            (VariableName::Path(path), Seen::Scope(scope, values)) => {
                let (slot, used) =
                    self.program.resolve(*scope, path).filter(|it| it.1 + 1 >= path.len())?;
                Some((
                    Variable { slot, ty: values[slot].ty, typmod: values[slot].typmod },
                    used < path.len(),
                ))
            }
            (VariableName::Path(_), Seen::Numbered(_)) => None,
        }
    }

    fn precedence(&self) -> Precedence {
        self.program.precedence
    }
}

impl Program {
    /// Calls `work` with the variables of a statement of a function in SQL.
    pub fn with_arguments<T>(&self, id: SqlId, work: impl FnOnce(&dyn Variables) -> T) -> T {
        let types = &Vec::from_iter(self.variables.iter().map(|it| it.ty));
        work(&Arguments {
            routine: &self.routine,
            types,
            stored: self.routine.stored_statements().get(id),
        })
    }

    /// The line of an error's context for a piece of SQL.
    pub fn quote(&self, id: SqlId) -> String {
        match &self.sql[id] {
            sql if sql.is_expression => {
                format!("PL/pgSQL expression \"{}\"", &sql.text[sql.start..])
            }
            sql => format!("SQL statement \"{}\"", sql.text),
        }
    }
}

pub fn columns_of(statement: &dyn Statement) -> &[OutputColumn] {
    statement.columns().unwrap_or_default()
}

fn syntax_error(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::SYNTAX_ERROR, message)
}

impl<'r, 'a> Run<'r, 'a> {
    /// Sees to it that a piece of SQL has a plan that holds. True if the plan is new.
    #[inline]
    pub(super) fn plan(&mut self, id: SqlId) -> Result<bool> {
        let fits = |it: &Variable| self.values[it.slot].is_as(it);
        if let Some(planned) = &mut self.plans[id]
            && planned.variables.iter().all(fits)
        {
            if planned.formula.is_some() && planned.edition == self.host.edition() {
                return Ok(false);
            }
            if self.host.acquire(&*planned.statement)? {
                planned.edition = self.host.edition();
                return Ok(false);
            }
        }
        self.plan_anew(id).map(|()| true)
    }

    #[cold]
    fn plan_anew(&mut self, id: SqlId) -> Result<()> {
        let (program, sql) = (self.program, &self.program.sql[id]);
        let (transitions, variables) =
            (self.transitions.as_deref(), Seen::Scope(sql.scope, self.values));
        let statement = match program.block {
            Some(_) => self.host.prepare(&sql.text, &Visible { program, transitions, variables }),
            None => program.with_arguments(id, |variables| self.host.prepare(&sql.text, variables)),
        };
        let statement = statement.map_err(|error| self.explain(error, &Source::Static(id)))?;
        let formula = statement.formula().zip(columns_of(&*statement).first());
        let formula = formula.map(|(formula, column)| (formula, column.ty, column.typmod));
        let word_type = formula.as_ref().filter(|it| it.0.is_of_words(it.1)).map(|it| it.1);
        let (variables, edition) = (statement.variables().into(), self.host.edition());
        self.plans[id] =
            Some(Planned { statement, variables, formula, word_type, edition, shape: None });
        Ok(())
    }

    /// Says in which SQL an error arose.
    #[cold]
    fn explain(&self, error: SqlError, source: &Source<'_>) -> SqlError {
        match *source {
            Source::Static(id) if error.position.is_some() => {
                error.within(&self.program.sql[id].text)
            }
            Source::Dynamic(text) if error.position.is_some() => error.within(text),
            _ if self.is_located || self.program.block.is_none() => error,
            Source::Static(id) => error.with_context(self.program.quote(id)),
            Source::Dynamic(text) => error.with_context(format_args!("SQL statement \"{text}\"")),
        }
    }

    /// The value of a planned piece of SQL, if it needs no query.
    #[inline]
    pub(super) fn compute<'v>(&mut self, id: SqlId, arena: &'v Bump) -> Result<Option<Typed<'v>>> {
        let Some(Planned { formula: Some((formula, ty, typmod)), variables, .. }) = &self.plans[id]
        else {
            return Ok(None);
        };
        let parameters = arena
            .alloc_slice_fill_with(variables.len(), |at| self.values[variables[at].slot].get());
        let datum = formula.evaluate(parameters, arena, self.host)?.copy_to(arena);
        Ok(Some(Typed { datum, ty: *ty, typmod: *typmod }))
    }

    /// Assigns the value of an expression to a variable, if it has a plan that holds, needs no
    /// query, and is of the variable's type. The value is copied once.
    #[inline(always)]
    pub(super) fn assign_directly(
        &mut self,
        slot: Slot,
        expression: Expression,
        arena: &Bump,
    ) -> Result<bool> {
        let (Expression::Sql(id), declared) = (expression, &self.program.variables[slot]) else {
            return Ok(false);
        };
        let Some(Planned { formula: Some((formula, ty, typmod)), variables, edition, .. }) =
            &self.plans[id]
        else {
            return Ok(false);
        };
        let values = &*self.values;
        let is_fit = *ty == declared.ty
            && *ty != Type::Record
            && (declared.typmod.is_none() || declared.typmod == *typmod)
            && *edition == self.host.edition()
            && variables.iter().all(|it| values[it.slot].is_as(it));
        if is_fit {
            let parameters =
                arena.alloc_slice_fill_with(variables.len(), |at| values[variables[at].slot].get());
            let value = Detached::from(formula.evaluate(parameters, arena, self.host)?);
            self.values[slot].take(value);
        }
        Ok(is_fit)
    }

    /// The value of an expression, if it has a plan that holds, is of words, and has this type.
    #[inline(always)]
    pub(super) fn evaluate_word(
        &mut self,
        expression: Expression,
        ty: Type,
        arena: &Bump,
    ) -> Result<Option<Word>> {
        let Expression::Sql(id) = expression else { return Ok(None) };
        let values = &*self.values;
        match &self.plans[id] {
            Some(Planned {
                formula: Some((formula, ..)), variables, word_type, edition, ..
            }) if *word_type == Some(ty)
                && *edition == self.host.edition()
                && variables.iter().all(|it| values[it.slot].ty == it.ty) =>
            {
                formula
                    .evaluate_word(&|at| values[variables[at].slot].word(), arena, self.host)
                    .map(Some)
            }
            _ => Ok(None),
        }
    }

    #[inline]
    pub(super) fn evaluate<'v>(
        &mut self,
        expression: Expression,
        arena: &'v Bump,
    ) -> Result<Typed<'v>> {
        let id = match expression {
            Expression::Variable(slot) => return Ok(self.values[slot].copy_to(arena)),
            Expression::Sql(id) => id,
        };
        self.plan(id)?;
        match self.compute(id, arena)? {
            Some(value) => Ok(value),
            None => self.evaluate_query(id, arena),
        }
    }

    fn evaluate_query<'v>(&mut self, id: SqlId, arena: &'v Bump) -> Result<Typed<'v>> {
        let mut ready = self.filled(id)?;
        let (_, mut rows) = self.first_rows(&mut ready, 2)?;
        match (columns_of(&*ready.statement), rows.len()) {
            (columns @ [_], count @ ..2) => {
                Ok(Typed::row(columns, if count == 0 { &[] } else { rows.get(0, arena)? })[0])
            }
            ([_], _) => Err(SqlError::new(
                SqlState::CARDINALITY_VIOLATION,
                "query returned more than one row",
            )),
            (columns, _) => Err(syntax_error(format!("query returned {} columns", columns.len()))),
        }
    }

    /// A planned piece of SQL, with the variables' values.
    pub(super) fn filled(&self, id: SqlId) -> Result<Ready<'static>> {
        let planned =
            self.plans[id].as_ref().ok_or_else(|| SqlError::internal("a statement has no plan"))?;
        let mut execution = Pooled::<Execution>::default();
        planned
            .variables
            .iter()
            .for_each(|it| execution.push_parameter(self.values[it.slot].get()));
        Ok(Ready { statement: planned.statement.clone(), execution, source: Source::Static(id) })
    }

    /// Of a text with several statements, all but the last are run.
    pub(super) fn ready<'q>(&mut self, query: &Query, arena: &'q Bump) -> Result<Ready<'q>> {
        let (prefix, text, using) = match query {
            &Query::Static(id) => return self.plan(id).and_then(|_| self.filled(id)),
            Query::Dynamic { prefix, text, using } => (prefix, *text, using),
        };
        let text = self
            .text(text)?
            .ok_or_else(|| null_value("query string argument of EXECUTE is null"))?;
        let text = &*arena.alloc_str(&format!("{prefix}{text}"));
        let values =
            using.iter().map(|&value| self.evaluate(value, arena)).collect::<Result<Vec<_>>>()?;
        let mut earlier: SmallVec<[&str; 1]> = SmallVec::new();
        if text.contains(';') {
            let parsed = parse(text).map_err(|error| error.within(text))?;
            earlier.extend((0..parsed.len()).map(|index| parsed.text(index)));
        }
        let last = earlier.pop().unwrap_or(text);
        for text in earlier {
            let mut ready = self.dynamic(text, &values)?;
            self.each_row(&mut ready, false, &mut |_, _, _| Ok(true))?;
        }
        self.dynamic(last, &values)
    }

    fn dynamic<'q>(&mut self, text: &'q str, values: &[Typed<'_>]) -> Result<Ready<'q>> {
        let (program, transitions, source) =
            (self.program, self.transitions.as_deref(), Source::Dynamic(text));
        let statement = self
            .host
            .prepare(text, &Visible { program, transitions, variables: Seen::Numbered(values) });
        let (statement, mut execution) =
            (statement.map_err(|it| self.explain(it, &source))?, Pooled::<Execution>::default());
        statement.variables().iter().for_each(|it| execution.push_parameter(values[it.slot].datum));
        Ok(Ready { statement, execution, source })
    }

    /// Starts a statement, and lets `work` go on with it.
    pub(super) fn running<T>(
        &mut self,
        ready: &mut Ready<'_>,
        work: impl FnOnce(&mut Self, &mut Ready<'_>) -> Result<T>,
    ) -> Result<T> {
        let started = self.host.start(&ready.statement, &mut ready.execution);
        let outcome = started
            .map_err(|error| self.explain(error, &ready.source))
            .and_then(|()| work(self, ready));
        self.host.finish();
        outcome
    }

    /// Appends rows. Counts them or else those that were changed, and tells whether that is all.
    fn resume(
        &mut self,
        ready: &mut Ready<'_>,
        max_rows: u64,
        rows: &mut Pooled<RowSpool>,
    ) -> Result<(u64, bool)> {
        let runtime = self.host.runtime();
        let (may_end_transaction, id) = (
            runtime.may_end_transaction,
            if let Source::Static(id) = ready.source { Some(id) } else { None },
        );
        runtime.may_end_transaction &= id.is_some();
        runtime.stack.last_mut().into_iter().for_each(|place| place.sql = id);
        let progress = self.host.resume(&*ready.statement, &mut ready.execution, max_rows, rows);
        let runtime = self.host.runtime();
        runtime.may_end_transaction = may_end_transaction;
        runtime.stack.last_mut().into_iter().for_each(|place| place.sql = None);
        progress
            .map(|it| (it.rows, it.is_finished))
            .map_err(|error| self.explain(error, &ready.source))
    }

    pub(super) fn first_rows(
        &mut self,
        ready: &mut Ready<'_>,
        max_rows: u64,
    ) -> Result<(u64, Pooled<RowSpool>)> {
        let mut rows = Pooled::default();
        let (count, _) =
            self.running(ready, |run, ready| run.resume(ready, max_rows, &mut rows))?;
        Ok((count, rows))
    }

    /// Visits the rows, and counts those that were fetched or changed. `at_once` reads them all
    /// before the first is visited.
    pub(super) fn each_row(
        &mut self,
        ready: &mut Ready<'_>,
        at_once: bool,
        visit: Visit<'_, 'r, 'a>,
    ) -> Result<u64> {
        let (statement, mut arena) = (ready.statement.clone(), Pooled::<Bump>::default());
        let mut visit_all = |run: &mut Self, rows: &mut RowSpool| -> Result<bool> {
            for index in 0..rows.len() {
                arena.reset();
                if !visit(
                    run,
                    &Typed::row(columns_of(&*statement), rows.get(index, &arena)?),
                    &arena,
                )? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        if at_once {
            let (count, mut rows) = self.first_rows(ready, u64::MAX)?;
            return visit_all(self, &mut rows).map(|_| count);
        }
        self.running(ready, |run, ready| {
            let (mut rows, mut wanted, mut total) = (Pooled::<RowSpool>::default(), FIRST_ROWS, 0);
            loop {
                let (count, is_finished) = run.resume(ready, wanted, &mut rows)?;
                (total, wanted) = (total + count, MOST_ROWS.min(2 * wanted));
                if !visit_all(run, &mut rows)? || is_finished {
                    return Ok(total);
                }
                rows.clear();
            }
        })
    }

    /// That of a statement's rows as `record` values, if these targets need it.
    pub(super) fn shape_for(&mut self, targets: &[Target], ready: &Ready<'_>) -> Option<Shape> {
        targets.first().filter(|it| self.program.variables[it.slot].ty == Type::Record)?;
        let make = || shape_of(columns_of(&*ready.statement));
        Some(match ready.source {
            Source::Static(id) if let Some(planned) = &mut self.plans[id] => {
                *planned.shape.get_or_insert_with(make)
            }
            _ => make(),
        })
    }

    pub(super) fn perform(&mut self, id: SqlId) -> Result<()> {
        self.plan(id)?;
        let rows = match self.compute(id, &Pooled::<Bump>::default()) {
            Ok(None) => self.each_row(&mut self.filled(id)?, false, &mut |_, _, _| Ok(true))?,
            computed => {
                computed.map(|_| 1).map_err(|error| self.explain(error, &Source::Static(id)))?
            }
        };
        self.count(rows);
        Ok(())
    }

    /// A statement of SQL, or EXECUTE.
    pub(super) fn run_sql(
        &mut self,
        query: &Query,
        into: &[Target],
        is_strict: bool,
    ) -> Result<()> {
        let arena = Pooled::<Bump>::default();
        let (mut ready, is_static) =
            (self.ready(query, &arena)?, matches!(query, Query::Static(_)));
        self.row_count = match (ready.statement.columns().is_some(), into.is_empty()) {
            (false, true) => self.first_rows(&mut ready, u64::MAX)?.0,
            (true, true) if !is_static => {
                self.each_row(&mut ready, false, &mut |_, _, _| Ok(true))?
            }
            (true, true) => {
                return Err(syntax_error("query has no destination for result data").with_hint(
                    "If you want to discard the results of a SELECT, use PERFORM instead.",
                ));
            }
            (false, false) => {
                return Err(syntax_error("INTO used with a command that cannot return data"));
            }
            (true, false) => self.select_into(&mut ready, into, is_strict, &arena)?,
        };
        if is_static && matches!(ready.statement.effect(), Effect::Rows) {
            self.set_found(self.row_count > 0);
        }
        Ok(())
    }

    fn select_into(
        &mut self,
        ready: &mut Ready<'_>,
        into: &[Target],
        is_strict: bool,
        arena: &Bump,
    ) -> Result<u64> {
        let is_static = matches!(ready.source, Source::Static(_));
        let is_checked = is_static && self.program.counts_rows;
        let wanted = if !is_static { u64::MAX } else { 1 + u64::from(is_strict || is_checked) };
        let (count, mut rows) = self.first_rows(ready, wanted)?;
        let too_many =
            || SqlError::new(SqlState::TOO_MANY_ROWS, "query returned more than one row");
        match rows.len() {
            0 if is_strict => {
                return Err(self.with_parameters(
                    SqlError::new(SqlState::NO_DATA_FOUND, "query returned no rows"),
                    ready,
                ));
            }
            // Only a change yields more than it is asked for.
            many @ 2.. if is_strict || is_static && many as u64 > wanted => {
                return Err(self.with_parameters(too_many(), ready));
            }
            2.. if is_checked => extra_check(self.host, "too_many_rows", too_many)?,
            _ => {}
        }
        let (shape, columns) = (self.shape_for(into, ready), columns_of(&*ready.statement));
        let row = Typed::row(columns, if rows.is_empty() { &[] } else { rows.get(0, arena)? });
        self.assign_row(into, &row, || shape.unwrap_or_else(|| shape_of(columns)), arena)
            .map(|()| count)
    }

    /// Adds what `print_strict_params` asks for.
    fn with_parameters(&mut self, error: SqlError, ready: &Ready<'_>) -> SqlError {
        let variables = ready.statement.variables();
        if !self.program.prints_strict_parameters
            || variables.is_empty()
            || !matches!(ready.source, Source::Static(_))
        {
            return error;
        }
        let show = |it: &Variable| match (
            &self.program.variables[it.slot].name,
            self.values[it.slot].get(),
        ) {
            (name, Datum::Null) => format!("{name} = NULL"),
            (name, value) => {
                format!("{name} = '{}'", it.ty.to_text(value, self.host).replace('\'', "''"))
            }
        };
        error.with_detail(format!(
            "parameters: {}",
            variables.iter().map(show).collect::<Vec<_>>().join(", ")
        ))
    }

    /// CALL, whose outputs go to the variables that were passed for them, or DO.
    pub(super) fn call(&mut self, id: SqlId) -> Result<()> {
        self.plan(id)?;
        let (mut ready, mut targets) = (self.filled(id)?, Vec::new());
        if let Effect::Call(receivers) = ready.statement.effect() {
            for (receiver, column) in receivers.iter().zip(columns_of(&*ready.statement)) {
                let slot = ready.statement.variables()[receiver.ok_or_else(|| {
                    syntax_error(format!(
                        "procedure parameter \"{}\" is an output parameter but corresponding argument is not writable",
                        column.name
                    ))
                })?]
                .slot;
                self.program.variables[slot].check_assignable()?;
                targets.push(Target { slot, field: None });
            }
        }
        let assign: Visit<'_, 'r, 'a> = &mut |run, row, arena| {
            targets
                .iter()
                .zip(row)
                .try_for_each(|(target, &value)| run.assign(target, value, arena))
                .map(|()| true)
        };
        self.each_row(&mut ready, true, assign).map(drop)
    }
}
