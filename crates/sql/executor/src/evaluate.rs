//! Evaluates expressions over a batch.
//!
//! AND, OR, CASE and COALESCE evaluate each operand only for the rows that are still undecided,
//! so a branch that a row does not take raises no error and has no effect.

use crate::batch::{Column, collect, gather, single, value_at};
use crate::execution::Scope;
use crate::node::{self, State};
use crate::quantified::too_many_rows;
use crate::{Batch, Host};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_functions::{self as functions, Comparison, Volatility};
use unlatch_planner::{Apply, Call, Expr, Subquery, SubqueryKind};
use unlatch_types::{Array, ArrayBuilder, Bump, Datum, OwnedDatum, Result, SqlError, key};

const ROWS_WORTH_SORTING: usize = 16;
const SHORTEST_SORTED_LIST: usize = 4;

/// The rows of a batch that an expression is evaluated for. There is at least one.
#[derive(Clone, Copy)]
struct Input<'a> {
    columns: &'a [Column<'a>],
    /// All of them, if `None`.
    selection: Option<&'a [u32]>,
    rows: usize,
}

impl<'a> Input<'a> {
    fn all(batch: Batch<'a>) -> Self {
        Self { columns: batch.columns, selection: None, rows: batch.rows }
    }

    /// Those of the rows that are at these positions among them.
    fn narrow(self, positions: &[u32], arena: &'a Bump) -> Self {
        if positions.len() == self.rows {
            return self;
        }
        let row = |&position: &u32| self.selection.map_or(position, |rows| rows[position as usize]);
        let selection = arena.alloc_slice_fill_iter(positions.iter().map(row));
        Self { columns: self.columns, selection: Some(selection), rows: positions.len() }
    }
}

/// The positions of the rows of an [`Input`] that are still to be decided.
struct Undecided<'a>(ArenaVec<'a, u32>);

impl<'a> Undecided<'a> {
    fn all(rows: usize, arena: &'a Bump) -> Self {
        Self(ArenaVec::from_iter_in(0..rows as u32, arena))
    }

    /// Evaluates `expr` for these rows, and keeps those for which `stays` says so.
    fn step(
        &mut self,
        expr: &'a Expr,
        input: Input<'a>,
        scope: &Scope<'a>,
        host: &mut dyn Host,
        mut stays: impl FnMut(usize, Datum<'a>) -> bool,
    ) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let values = scope.column(expr, input.narrow(&self.0, scope.arena), host)?;
        let mut kept = 0;
        for index in 0..self.0.len() {
            let position = self.0[index];
            self.0[kept] = position;
            kept += usize::from(stays(position as usize, value_at(values, index)));
        }
        self.0.truncate(kept);
        Ok(())
    }
}

impl<'a> Scope<'a> {
    /// The value of an expression that reads no column.
    #[inline(always)]
    pub fn value(&self, expr: &'a Expr, host: &mut dyn Host) -> Result<Datum<'a>> {
        match expr {
            Expr::Constant(value) => Ok(value.as_datum()),
            Expr::Parameter(number) => Ok(self.inputs.parameter(*number)),
            Expr::Outer(position) => Ok(self.outer[*position]),
            _ => Ok(self.column(expr, Input::all(Batch::UNIT), host)?[0]),
        }
    }

    /// A column for each expression.
    pub fn project(
        &self,
        values: &'a [Expr],
        batch: Batch<'a>,
        host: &mut dyn Host,
    ) -> Result<Batch<'a>> {
        if batch.rows == 0 {
            return Ok(Batch::EMPTY);
        }
        Ok(Batch { columns: self.columns(values, Input::all(batch), host)?, rows: batch.rows })
    }

    /// The positions of the rows that meet every condition.
    pub fn matching(
        &self,
        conditions: &'a [Expr],
        batch: Batch<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [u32]> {
        let mut rows = Undecided::all(batch.rows, self.arena);
        for condition in conditions {
            rows.step(condition, Input::all(batch), self, host, |_, value| value.is_true())?;
        }
        Ok(rows.0.into_bump_slice())
    }

    #[inline]
    fn columns(
        &self,
        exprs: &'a [Expr],
        input: Input<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [Column<'a>]> {
        collect(self.arena, exprs.len(), |index| self.column(&exprs[index], input, host))
    }

    #[inline]
    fn column(&self, expr: &'a Expr, input: Input<'a>, host: &mut dyn Host) -> Result<Column<'a>> {
        match (expr, input.selection) {
            (Expr::Column(column), None) => Ok(input.columns[*column]),
            _ => self.compute(expr, input, host),
        }
    }

    fn compute(&self, expr: &'a Expr, input: Input<'a>, host: &mut dyn Host) -> Result<Column<'a>> {
        SqlError::check_stack()?;
        match expr {
            Expr::Constant(_) | Expr::Parameter(_) | Expr::Outer(_) => {
                Ok(single(self.value(expr, host)?, self.arena))
            }
            Expr::Column(column) => {
                let column = input.columns[*column];
                Ok(input.selection.map_or(column, |rows| gather(column, rows, self.arena)))
            }
            Expr::Call(call) => self.call(call, input, host),
            Expr::And(operands) => self.junction(operands, false, input, host),
            Expr::Or(operands) => self.junction(operands, true, input, host),
            Expr::Not(operand) => self.map(operand, input, host, |value| match value {
                Datum::Bool(value) => Datum::Bool(!value),
                null => null,
            }),
            Expr::IsNull(operand) => {
                self.map(operand, input, host, |value| Datum::Bool(value.is_null()))
            }
            Expr::Case(branches) => self.case(branches, input, host),
            Expr::Coalesce(operands) => self.coalesce(operands, input, host),
            Expr::Let(it) => {
                let columns = self.columns(&it.inputs, input, host)?;
                self.column(&it.body, Input::all(Batch { columns, rows: input.rows }), host)
            }
            Expr::Apply(apply) => self.apply(apply, input, host),
            Expr::Subquery(subquery) => self.subquery(subquery, input, host),
            Expr::Quantified(test) => {
                let batch = |columns| Batch { columns, rows: input.rows };
                let values = batch(self.columns(&test.values, input, host)?);
                let arguments = batch(self.columns(&test.subquery.arguments, input, host)?);
                self.quantified(test, values, arguments, host)
            }
        }
    }

    fn call(&self, call: &'a Call, input: Input<'a>, host: &mut dyn Host) -> Result<Column<'a>> {
        let arguments = self.columns(&call.arguments, input, host)?;
        let is_uniform = call.function.volatility != Volatility::Volatile
            && arguments.iter().all(|argument| argument.len() == 1);
        let rows = if is_uniform { 1 } else { input.rows };
        let results = self.arena.alloc_slice_fill_copy(rows, Datum::Null);
        let mut compute = |context: &mut dyn Host| {
            let (argument_types, result_type) = (&call.argument_types, call.result_type);
            let site =
                &mut functions::Call { context, arena: self.arena, argument_types, result_type };
            call.body.call_batch(site, arguments, results)
        };
        match call.body {
            functions::Scalar::Native { .. } => compute(host)?,
            functions::Scalar::Routine(_) => self.lending_snapshot(host, compute)?,
        }
        Ok(results)
    }

    /// Lets the routines that `work` calls see what this statement sees.
    #[inline(never)]
    pub fn lending_snapshot<T>(
        &self,
        host: &mut dyn Host,
        work: impl FnOnce(&mut dyn Host) -> T,
    ) -> T {
        let before = *host.calling_snapshot();
        *host.calling_snapshot() = self.inputs.snapshot.or(before);
        let outcome = work(host);
        *host.calling_snapshot() = before;
        outcome
    }

    fn apply(&self, apply: &'a Apply, input: Input<'a>, host: &mut dyn Host) -> Result<Column<'a>> {
        let values = self.column(&apply.value, input, host)?;
        let mut body = |subjects: Column<'a>| {
            let columns = self.arena.alloc([subjects]);
            self.column(&apply.body, Input { columns, selection: None, rows: subjects.len() }, host)
        };
        let Some((array_type, element)) = apply.per_element else { return body(values) };
        collect(self.arena, values.len(), |row| {
            let array = (!values[row].is_null()).then(|| Array::read(array_type, values[row]));
            let Some(array) = array.filter(|array| !array.is_empty()) else {
                return Ok(values[row]);
            };
            let results = body(self.arena.alloc_slice_fill_iter(array.iter()))?;
            let mut built = ArrayBuilder::new(element);
            built.extend((0..array.len()).map(|index| value_at(results, index)))?;
            built.finish_as(&array.dimensions(), self.arena)
        })
    }

    fn map(
        &self,
        operand: &'a Expr,
        input: Input<'a>,
        host: &mut dyn Host,
        apply: impl Fn(Datum<'a>) -> Datum<'a>,
    ) -> Result<Column<'a>> {
        let values = self.column(operand, input, host)?;
        Ok(self.arena.alloc_slice_fill_iter(values.iter().copied().map(apply)))
    }

    /// AND or OR, whose result is `decisive` as soon as an operand is.
    fn junction(
        &self,
        operands: &'a [Expr],
        decisive: bool,
        input: Input<'a>,
        host: &mut dyn Host,
    ) -> Result<Column<'a>> {
        if input.rows >= ROWS_WORTH_SORTING
            && let Some(results) = self.search_list(operands, decisive, input, host)?
        {
            return Ok(results);
        }
        // Small numbers, so that no branch depends on a row's value.
        const UNKNOWN: u8 = 1;
        const DECIDED: u8 = 2;
        let truths = self.arena.alloc_slice_fill_copy(input.rows, 0);
        let mut undecided = Undecided::all(input.rows, self.arena);
        for operand in operands {
            undecided.step(operand, input, self, host, |position, value| {
                match value {
                    Datum::Bool(value) => truths[position] |= u8::from(value == decisive) * DECIDED,
                    _ => truths[position] = UNKNOWN,
                }
                truths[position] < DECIDED
            })?;
        }
        let result = |&truth: &u8| match truth {
            UNKNOWN => Datum::Null,
            _ => Datum::Bool((truth >= DECIDED) == decisive),
        };
        Ok(self.arena.alloc_slice_fill_iter(truths.iter().map(result)))
    }

    /// The same by bisection, if it is what `column [NOT] IN (values)` has become.
    #[inline(never)]
    fn search_list(
        &self,
        operands: &'a [Expr],
        if_found: bool,
        input: Input<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Column<'a>>> {
        let comparison = if if_found { Comparison::Equal } else { Comparison::NotEqual };
        let first =
            operands.get(SHORTEST_SORTED_LIST - 1).and_then(|it| it.as_plain_test(comparison));
        let Some((column, _, ty)) = first else { return Ok(None) };
        let (mut listed, mut if_missing) =
            (Vec::with_capacity(operands.len()), Datum::Bool(!if_found));
        for operand in operands {
            let test = operand.as_plain_test(comparison).filter(|it| (it.0, it.2) == (column, ty));
            let Some((_, value, _)) = test else { return Ok(None) };
            match self.value(value, host)? {
                Datum::Null => if_missing = Datum::Null,
                value => listed.push(value),
            }
        }
        listed.sort_unstable_by(|&one, &other| ty.compare(one, other));
        let is_integer = key::is_reversible(ty) && matches!(listed.first(), Some(Datum::Int(_)));
        let has = |value: Datum<'a>| match value {
            Datum::Int(value) if is_integer => {
                listed.binary_search_by_key(&value, |it| it.as_int()).is_ok()
            }
            _ => listed.binary_search_by(|&it| ty.compare(it, value)).is_ok(),
        };
        let values = input.columns[column];
        let values = input.selection.map_or(values, |rows| gather(values, rows, self.arena));
        Ok(Some(self.arena.alloc_slice_fill_iter(values.iter().map(|&value| match value {
            Datum::Null => Datum::Null,
            _ if has(value) => Datum::Bool(if_found),
            _ => if_missing,
        }))))
    }

    fn case(
        &self,
        branches: &'a [(Expr, Expr)],
        input: Input<'a>,
        host: &mut dyn Host,
    ) -> Result<Column<'a>> {
        let results = self.arena.alloc_slice_fill_copy(input.rows, Datum::Null);
        let mut undecided = Undecided::all(input.rows, self.arena);
        let mut taken = Undecided::all(0, self.arena);
        for (when, then) in branches {
            undecided.step(when, input, self, host, |position, value| {
                taken.0.extend(value.is_true().then_some(position as u32));
                !value.is_true()
            })?;
            taken.step(then, input, self, host, |position, value| {
                results[position] = value;
                false
            })?;
        }
        Ok(results)
    }

    fn coalesce(
        &self,
        operands: &'a [Expr],
        input: Input<'a>,
        host: &mut dyn Host,
    ) -> Result<Column<'a>> {
        let results = self.arena.alloc_slice_fill_copy(input.rows, Datum::Null);
        let mut undecided = Undecided::all(input.rows, self.arena);
        for operand in operands {
            undecided.step(operand, input, self, host, |position, value| {
                results[position] = value;
                value.is_null()
            })?;
        }
        Ok(results)
    }

    fn subquery(
        &self,
        subquery: &'a Subquery,
        input: Input<'a>,
        host: &mut dyn Host,
    ) -> Result<Column<'a>> {
        if let Some(slot) = subquery.cache_slot {
            let cached = &self.inputs.subqueries[slot];
            let value = match cached.get() {
                Some(value) => value,
                None => {
                    let value = self.run_subquery(subquery, &[], host)?;
                    cached.get_or_init(|| value)
                }
            };
            return Ok(single(value.as_datum(), self.arena));
        }
        let arguments = self.columns(&subquery.arguments, input, host)?;
        collect(self.arena, input.rows, |row| {
            let outer = arguments.iter().map(|argument| value_at(argument, row));
            let outer = self.arena.alloc_slice_fill_iter(outer);
            Ok(self.run_subquery(subquery, outer, host)?.as_datum().copy_to(self.arena))
        })
    }

    fn run_subquery(
        &self,
        subquery: &Subquery,
        outer: &[Datum<'_>],
        host: &mut dyn Host,
    ) -> Result<OwnedDatum> {
        let is_scalar = subquery.kind == SubqueryKind::Scalar;
        let (scope, wanted) = (Scope { outer, ..*self }, if is_scalar { 2 } else { 1 });
        let (node, mut state, mut value) = (&subquery.node, State::default(), OwnedDatum::Null);
        let rows = node::drain(node, &mut state, wanted, &scope, host, |batch, _, _| {
            if is_scalar {
                value = batch.value(0, 0).into();
            }
            Ok(())
        })?;
        if rows > 1 {
            return Err(too_many_rows());
        }
        Ok(if is_scalar { value } else { OwnedDatum::Bool(rows > 0) })
    }
}
