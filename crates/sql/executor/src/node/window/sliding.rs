//! An aggregate over a frame that moves.
//!
//! Rows that enter are added, and rows that leave are retracted. An aggregate that cannot retract
//! them exactly starts again, except that `min` and `max` keep a queue of their candidates.

use super::frame::Pieces;
use crate::row_store::RowStore;
use crate::{Host, Pooled};
use bumpalo::collections::Vec as ArenaVec;
use std::collections::VecDeque;
use std::ops::Range;
use unlatch_functions::{Accumulation, Aggregate, Context};
use unlatch_planner::{WindowBody, WindowCall};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SqlError, Type};

#[derive(Default)]
pub struct Sliding {
    /// The rows that it has taken in.
    held: Pieces,
    accumulator: Option<Accumulation>,
    /// The result for the held rows, once a second row has asked for it.
    repeated: Option<OwnedDatum>,
    /// For each piece, the rows that no later row beats. The first is its extreme.
    candidates: [VecDeque<usize>; 3],
}

/// Adds or retracts rows, and tells whether it could.
type Apply<'f> = &'f mut dyn FnMut(&[&[Datum<'_>]], usize, &mut dyn Context) -> Result<bool>;

impl Sliding {
    pub fn value<'a>(
        &mut self,
        call: &WindowCall,
        frame: &Pieces,
        rows: &mut RowStore,
        arena: &'a Bump,
        host: &mut dyn Host,
    ) -> Result<Datum<'a>> {
        let is_same = self.held == *frame;
        self.repeated.take_if(|_| !is_same);
        if let Some(result) = &self.repeated {
            return Ok(result.as_datum().copy_to(arena));
        }
        let result = match call.body {
            WindowBody::Aggregate(function) => {
                self.accumulate(function, call, frame, rows, host)?.finish(arena, host)?
            }
            WindowBody::Extreme { ty, is_greatest } => {
                self.extreme((ty, is_greatest), call, frame, rows, arena)?
            }
            WindowBody::Function(_) => return Err(SqlError::internal("not an aggregate")),
        };
        (self.held, self.repeated) = (frame.clone(), is_same.then(|| result.into()));
        Ok(result)
    }

    fn accumulate(
        &mut self,
        function: Aggregate,
        call: &WindowCall,
        frame: &Pieces,
        rows: &mut RowStore,
        host: &mut dyn Host,
    ) -> Result<&Accumulation> {
        if !self.retract(call, frame, rows, host)? {
            (self.held, self.accumulator) = Default::default();
        }
        let accumulator = self.accumulator.get_or_insert_with(|| function.start());
        for (held, piece) in self.held.iter().zip(frame) {
            feed(call, entering(held, piece), rows, host, &mut |columns, rows, context| {
                accumulator.update(columns, rows, context).map(|()| true)
            })?;
        }
        Ok(accumulator)
    }

    /// False if it must start again.
    fn retract(
        &mut self,
        call: &WindowCall,
        frame: &Pieces,
        rows: &mut RowStore,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let Some(accumulator) = &mut self.accumulator else { return Ok(false) };
        let only_appends = self.held[1].is_empty() && self.held[2].is_empty();
        if !only_appends && !accumulator.retract(&[&[]], 0, host)? {
            return Ok(self.held == *frame);
        }
        for (held, piece) in self.held.iter().zip(frame) {
            let leaving =
                if piece.is_empty() { held.clone() } else { held.start..held.end.min(piece.start) };
            if !feed(call, leaving, rows, host, &mut |columns, rows, context| {
                accumulator.retract(columns, rows, context)
            })? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn extreme<'a>(
        &mut self,
        (ty, is_greatest): (Type, bool),
        call: &WindowCall,
        frame: &Pieces,
        rows: &mut RowStore,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        // Of equal values that look different, the later wins, except for `char(n)`.
        let beats = |later: Datum<'_>, earlier: Datum<'_>| match ty.compare(later, earlier) {
            order if order.is_eq() => ty != Type::Bpchar,
            order => order.is_gt() == is_greatest,
        };
        let (column, mut best) = (call.arguments[0], Datum::Null);
        let mut scratch = Pooled::<Bump>::default();
        for ((queue, held), piece) in self.candidates.iter_mut().zip(&self.held).zip(frame) {
            while queue.pop_front_if(|row| !piece.contains(row)).is_some() {}
            for row in entering(held, piece) {
                scratch.reset();
                let (page, at) = rows.find(row)?;
                let value = page.value(at, column).copy_to(&scratch);
                if value.is_null() || call.filter.is_some_and(|it| !page.value(at, it).is_true()) {
                    continue;
                }
                while let Some(&last) = queue.back()
                    && beats(value, rows.value(last, column)?)
                {
                    queue.pop_back();
                }
                queue.push_back(row);
            }
            if let Some(&row) = queue.front() {
                let value = rows.value(row, column)?;
                if best.is_null() || beats(value, best) {
                    best = value.copy_to(arena);
                }
            }
        }
        Ok(best)
    }
}

fn entering(held: &Range<usize>, piece: &Range<usize>) -> Range<usize> {
    if held.is_empty() { piece.clone() } else { held.end.max(piece.start)..piece.end }
}

/// Passes the arguments of those rows that the call's filter lets through, a page at a time.
fn feed(
    call: &WindowCall,
    mut numbers: Range<usize>,
    rows: &mut RowStore,
    host: &mut dyn Host,
    apply: Apply<'_>,
) -> Result<bool> {
    while !numbers.is_empty() {
        let arena = Pooled::<Bump>::default();
        let (page, first) = rows.find(numbers.start)?;
        let count = numbers.len().min(page.len() - first);
        let passes = |&row: &usize| call.filter.is_none_or(|it| page.value(row, it).is_true());
        let kept = (first..first + count).filter(passes).map(|row| row as u32);
        let kept = ArenaVec::from_iter_in(kept, &arena);
        let column = |&column: &usize| page.gather(column, kept.iter().copied(), &arena);
        if !apply(arena.alloc_slice_fill_iter(call.arguments.iter().map(column)), kept.len(), host)?
        {
            return Ok(false);
        }
        numbers.start += count;
        if count > 1 {
            host.check_interrupts()?;
        }
    }
    Ok(true)
}
