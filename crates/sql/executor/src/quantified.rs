//! IN, ANY and ALL with a subquery that was not turned into a join.

use crate::batch::{Column, collect, single};
use crate::execution::Scope;
use crate::key_index::encode_key;
use crate::key_set::KeySet;
use crate::node::{self, State};
use crate::row_store::RowStore;
use crate::{Batch, Host, Pooled};
use std::cell::RefCell;
use unlatch_planner::{Expr, Quantified, SubqueryKind, TestKey};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState, Type};

const ROWS_AT_ONCE: usize = 128;

/// The rows of a subquery that runs once.
pub struct Members {
    keys: KeySet,
    /// One for each of those keys.
    keyed: RefCell<RowStore>,
    /// The rows that no key decides on: those with a NULL, or without keys all.
    others: RefCell<RowStore>,
    count: usize,
}

/// The OR of tests so far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    False,
    Unknown,
    True,
}

impl From<Verdict> for Datum<'_> {
    fn from(verdict: Verdict) -> Self {
        if verdict == Verdict::Unknown {
            Datum::Null
        } else {
            Datum::Bool(verdict == Verdict::True)
        }
    }
}

pub fn too_many_rows() -> SqlError {
    let message = "more than one row returned by a subquery used as an expression";
    SqlError::new(SqlState::CARDINALITY_VIOLATION, message)
}

impl<'a> Scope<'a> {
    /// Takes a column for each of the values, and for each of the subquery's arguments.
    pub(crate) fn quantified(
        &self,
        plan: &'a Quantified,
        values: Batch<'a>,
        arguments: Batch<'a>,
        host: &mut dyn Host,
    ) -> Result<Column<'a>> {
        let Some(slot) = plan.subquery.cache_slot else {
            return collect(self.arena, values.rows, |row| {
                let outer = (0..arguments.columns.len()).map(|it| arguments.value(row, it));
                let scope = Scope { outer: self.arena.alloc_slice_fill_iter(outer), ..*self };
                scope.test_afresh(plan, values, row, host).map(Datum::from)
            });
        };
        let cached = &self.inputs.members[slot];
        let members = match cached.get() {
            Some(members) => members,
            None => {
                let members = Scope { outer: &[], ..*self }.members(plan, host)?;
                cached.get_or_init(|| members)
            }
        };
        if members.count == 0 && plan.subquery.kind == SubqueryKind::Scalar {
            return Ok(single(Datum::Null, self.arena));
        }
        let (keys, types) = self.test_keys(plan, |key| &key.value, values, host)?;
        let mut key = Pooled::<Vec<u8>>::default();
        collect(self.arena, values.rows, |row| {
            let has_key = !types.is_empty() && encode_key(&types, keys, row, &mut key);
            if has_key && members.keys.contains(&key)? {
                return Ok(Verdict::True.into());
            }
            let mut verdict = self.test_members(plan, values, row, &members.others, host)?;
            if !has_key && verdict == Verdict::False {
                verdict = self.test_members(plan, values, row, &members.keyed, host)?;
            }
            Ok(verdict.into())
        })
    }

    fn test_keys(
        &self,
        plan: &'a Quantified,
        operand: fn(&TestKey) -> &Expr,
        batch: Batch<'a>,
        host: &mut dyn Host,
    ) -> Result<(Batch<'a>, Vec<Type>)> {
        let columns = collect(self.arena, plan.keys.len(), |at| {
            Ok(self.project(std::slice::from_ref(operand(&plan.keys[at])), batch, host)?.columns[0])
        })?;
        Ok((Batch { columns, rows: batch.rows }, plan.keys.iter().map(|key| key.ty).collect()))
    }

    fn members(&self, plan: &Quantified, host: &mut dyn Host) -> Result<Box<Members>> {
        let [keyed, others] = [(); 2].map(|()| RefCell::new(RowStore::new(plan.values.len())));
        let (mut members, mut key) =
            (Box::new(Members { keys: KeySet::default(), keyed, others, count: 0 }), Vec::new());
        node::drain_all(&plan.subquery.node, self, host, |batch, scope, host| {
            let (keys, types) = scope.test_keys(plan, |key| &key.row, batch, host)?;
            for row in 0..batch.rows {
                let has_key = !types.is_empty() && encode_key(&types, keys, row, &mut key);
                members.count += 1;
                if members.count > 1 && plan.subquery.kind == SubqueryKind::Scalar {
                    return Err(too_many_rows());
                }
                if !has_key || members.keys.insert(&key, host)? {
                    let rows = if has_key { &mut members.keyed } else { &mut members.others };
                    rows.get_mut().push(|column| batch.value(row, column), host)?;
                }
            }
            Ok(())
        })?;
        Ok(members)
    }

    fn test_members(
        &self,
        plan: &Quantified,
        values: Batch<'_>,
        row: usize,
        rows: &RefCell<RowStore>,
        host: &mut dyn Host,
    ) -> Result<Verdict> {
        // With keys, these rows were not found equal, so unknown is the most that they can give.
        let enough = if plan.keys.is_empty() { Verdict::True } else { Verdict::Unknown };
        let (mut verdict, mut at_once, mut next) = (Verdict::False, 1, 0);
        while verdict < enough && next < rows.borrow().len() {
            let arena = Pooled::<Bump>::default();
            let Some(batch) = rows.borrow_mut().read(&mut next, at_once, &arena)? else { break };
            verdict =
                verdict.max(Scope { arena: &arena, ..*self }.test(plan, values, row, batch, host)?);
            at_once = ROWS_AT_ONCE;
            host.check_interrupts()?;
        }
        Ok(verdict)
    }

    fn test_afresh(
        &self,
        plan: &Quantified,
        values: Batch<'_>,
        row: usize,
        host: &mut dyn Host,
    ) -> Result<Verdict> {
        let is_scalar = plan.subquery.kind == SubqueryKind::Scalar;
        let (mut state, mut verdict, mut wanted) = (State::Unopened, Verdict::False, 2);
        loop {
            let rows = node::drain(
                &plan.subquery.node,
                &mut state,
                wanted,
                self,
                host,
                |batch, scope, host| {
                    verdict = verdict.max(scope.test(plan, values, row, batch, host)?);
                    Ok(())
                },
            )?;
            match rows {
                0 if is_scalar => return Ok(Verdict::Unknown),
                2 if is_scalar => return Err(too_many_rows()),
                _ if rows < wanted || verdict == Verdict::True => return Ok(verdict),
                _ => wanted *= 2,
            }
        }
    }

    /// Tests one row of the values against some of the subquery's.
    fn test(
        &self,
        plan: &'a Quantified,
        values: Batch<'a>,
        row: usize,
        others: Batch<'a>,
        host: &mut dyn Host,
    ) -> Result<Verdict> {
        let width = plan.values.len();
        let columns = self.arena.alloc_slice_fill_with(2 * width, |column| match column < width {
            true => single(values.value(row, column), self.arena),
            false => others.columns[column - width],
        });
        let input = Batch { columns, rows: others.rows };
        let results = self.project(std::slice::from_ref(&plan.test), input, host)?.columns[0];
        let verdicts = results.iter().map(|result| match result {
            Datum::Bool(true) => Verdict::True,
            Datum::Bool(false) => Verdict::False,
            _ => Verdict::Unknown,
        });
        Ok(verdicts.max().unwrap_or(Verdict::False))
    }
}
