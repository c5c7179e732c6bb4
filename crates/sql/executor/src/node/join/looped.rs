//! The loop join, whose inner side seeks an index or is lateral.

use crate::execution::Scope;
use crate::node::{self, State};
use crate::rows::Rows;
use crate::{Batch, Host, Pooled, reusable};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_planner::{JoinKind, LoopJoin};
use unlatch_types::{Bump, Datum, Result};

#[derive(Default)]
pub struct Looping {
    pub outer: State,
    rows: Rows,
    /// The outer row that the inner side is running for, and whether that has yielded anything.
    current: usize,
    has_match: bool,
    inner: State,
}

reusable!(Looping, |join| {
    (join.outer, join.inner) = (State::Unopened, State::Unopened);
    (join.current, join.has_match) = (0, false);
    join.rows.scrub();
});

impl Looping {
    pub fn next<'a>(
        &'a mut self,
        plan: &'a LoopJoin,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if self.current == self.rows.len() {
            let batch = node::next(&plan.outer, &mut self.outer, wanted, scope, host)?;
            let Some(batch) = batch else { return Ok(None) };
            self.current = 0;
            self.rows.reset(plan.outer_width);
            self.rows.extend(batch);
        }
        let Self { rows, current, has_match, inner, .. } = self;
        let (rows, arena) = (&*rows, scope.arena);
        let slots = plan.slots.iter().fold(scope.outer.len(), |slots, it| slots.max(it.0 + 1));
        let outer = arena.alloc_slice_fill_copy(slots, Datum::Null);
        outer[..scope.outer.len()].copy_from_slice(scope.outer);
        let mut output = Output { plan, outer: rows, values: ArenaVec::new_in(arena), rows: 0 };
        let needs_one = matches!(plan.kind, JoinKind::Semi | JoinKind::Anti);
        let mut scratch = Pooled::<Bump>::default();
        // An inner side that finds nothing for long must not keep the caller from its checks.
        for _ in 0..2 * wanted {
            if *current == rows.len() || output.rows == wanted {
                break;
            }
            plan.slots
                .iter()
                .for_each(|&(slot, column)| outer[slot] = rows.value(*current, column));
            scratch.reset();
            let scope = Scope { outer, arena: &scratch, ..*scope };
            let room = if needs_one { 1 } else { wanted - output.rows };
            let batch = node::next(&plan.inner, inner, room, &scope, host)?;
            *has_match |= batch.is_some_and(|batch| batch.rows > 0);
            match batch {
                Some(batch) if !needs_one => {
                    (0..batch.rows).for_each(|row| output.push(*current, Some((batch, row))));
                    continue;
                }
                Some(_) if !*has_match => continue,
                _ => {}
            }
            match (plan.kind, std::mem::take(has_match)) {
                (JoinKind::Semi, true) | (JoinKind::Left | JoinKind::Anti, false) => {
                    output.push(*current, None);
                }
                _ => {}
            }
            (*inner, *current) = (State::Unopened, *current + 1);
        }
        let (values, width) = (output.values, plan.columns.len());
        Batch::from_fn(arena, output.rows, width, |row, column| Ok(values[row * width + column]))
            .map(Some)
    }
}

struct Output<'a> {
    plan: &'a LoopJoin,
    outer: &'a Rows,
    /// Row by row.
    values: ArenaVec<'a, Datum<'a>>,
    rows: usize,
}

impl Output<'_> {
    fn push(&mut self, outer: usize, inner: Option<(Batch<'_>, usize)>) {
        let arena = unlatch_types::Bump::behind(&self.values);
        for &column in &self.plan.columns {
            self.values.push(match (column.checked_sub(self.plan.outer_width), inner) {
                (None, _) => self.outer.value(outer, column),
                (Some(column), Some((batch, row))) => batch.value(row, column).copy_to(arena),
                (Some(_), None) => Datum::Null,
            });
        }
        self.rows += 1;
    }
}
