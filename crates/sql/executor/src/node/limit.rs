//! LIMIT and OFFSET.

use super::peers::Ties;
use super::{State, next, sort};
use crate::execution::Scope;
use crate::{Batch, Host, Pooled, reusable};
use unlatch_planner::{Expr, Limit, Node};
use unlatch_types::{Datum, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Window {
    to_skip: u64,
    to_yield: u64,
    input: State,
}

reusable!(Window, |window| window.input = State::Unopened);

pub fn open<'a>(plan: &'a Limit, scope: &Scope<'a>, host: &mut dyn Host) -> Result<State> {
    let mut count = |expr: &'a Option<Expr>, clause: &str, state: SqlState| {
        let value = expr.as_ref().map_or(Ok(Datum::Null), |expr| scope.value(expr, host))?;
        let Datum::Int(rows) = value else { return Ok(None) };
        let negative = |_| SqlError::new(state, format!("{clause} must not be negative"));
        u64::try_from(rows).map(Some).map_err(negative)
    };
    let to_skip =
        count(&plan.offset, "OFFSET", SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE)?;
    let to_yield = count(&plan.count, "LIMIT", SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE)?;
    if to_yield == Some(0) {
        return Ok(State::Finished);
    }
    if !plan.ties.is_empty() {
        return Ok(Ties::open(to_skip.unwrap_or(0), to_yield.unwrap_or(u64::MAX)));
    }
    let mut window = Pooled::<Window>::default();
    (window.to_skip, window.to_yield) = (to_skip.unwrap_or(0), to_yield.unwrap_or(u64::MAX));
    if let Node::Sort(input) = &plan.input {
        let wanted = window.to_skip.saturating_add(window.to_yield);
        window.input = State::Sorted(sort::sort(input, wanted, scope, host)?);
    }
    Ok(State::Limit(window))
}

impl Window {
    pub fn next<'a>(
        &'a mut self,
        plan: &'a Limit,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let is_skipping = self.to_skip > 0;
        if is_skipping
            && let (Node::Scan { scan, .. }, State::Scan(reader)) = (&plan.input, &mut self.input)
            && reader.can_skip(scan)
            && scope.inputs.measures.is_none()
        {
            let skipped = reader.skip(scan, self.to_skip as usize, scope, host)?;
            self.to_skip -= skipped.unwrap_or(0) as u64;
            return Ok(skipped.map(|_| Batch::EMPTY));
        }
        let left = if is_skipping { &mut self.to_skip } else { &mut self.to_yield };
        if *left == 0 {
            return Ok(None);
        }
        let wanted = (*left).min(wanted as u64) as usize;
        let batch = next(&plan.input, &mut self.input, wanted, scope, host)?;
        Ok(batch.map(|batch| {
            *left -= batch.rows as u64;
            if is_skipping { Batch::EMPTY } else { batch }
        }))
    }
}
