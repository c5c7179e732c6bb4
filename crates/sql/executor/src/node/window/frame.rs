//! Which rows of the partition are in the current row's frame.

use crate::Host;
use crate::execution::Scope;
use crate::row_store::RowStore;
use std::ops::Range;
use unlatch_functions::Call;
use unlatch_planner::{Exclusion, FrameBound, FrameUnit, Window};
use unlatch_types::{Bump, Datum, OwnedDatum, Result, SqlError, SqlState, Type};

/// The rows before what is excluded, the current row if it is spared, and the rows after.
/// From one row to the next, no end of a piece that is not empty moves back.
pub type Pieces = [Range<usize>; 3];

#[derive(Default)]
pub struct Cursors {
    /// The current row's peers, and the number of their group.
    pub peers: Range<usize>,
    pub group: i64,
    /// The first row of the frame, and the first beyond it.
    bounds: [usize; 2],
    offsets: [OwnedDatum; 2],
}

impl Cursors {
    pub fn open<'a>(plan: &'a Window, scope: &Scope<'a>, host: &mut dyn Host) -> Result<Self> {
        let mut cursors = Self::default();
        for (side, which) in ["starting", "ending"].into_iter().enumerate() {
            let FrameBound::Offset { distance, .. } = &plan.frame.bounds[side] else { continue };
            let (state, problem) = match scope.value(distance, host)? {
                Datum::Null => (SqlState::NULL_VALUE_NOT_ALLOWED, "null"),
                Datum::Int(..0) if plan.frame.unit != FrameUnit::Range => {
                    (SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, "negative")
                }
                offset => {
                    cursors.offsets[side] = offset.into();
                    continue;
                }
            };
            return Err(SqlError::new(
                state,
                format!("frame {which} offset must not be {problem}"),
            ));
        }
        Ok(cursors)
    }

    pub fn restart(&mut self) {
        (self.peers, self.group, self.bounds) = (0..0, 0, [0; 2]);
    }

    /// Moves on to the next row.
    pub fn advance(
        &mut self,
        plan: &Window,
        rows: &mut RowStore,
        current: usize,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<Pieces> {
        if current == self.peers.end {
            self.group += 1;
            self.peers = current..start_of_group(plan, rows, current + 1, self.group + 1)?;
        }
        if !plan.has_frame {
            return Ok(Pieces::default());
        }
        for side in 0..2 {
            if plan.frame.unit == FrameUnit::Rows || current == self.peers.start {
                self.bounds[side] = self.bound(plan, side, rows, current, arena, host)?;
            }
        }
        let (start, end) = (self.bounds[0], self.bounds[1].max(self.bounds[0]));
        let (gap, spared) = match plan.frame.exclusion {
            Exclusion::None => return Ok([start..end, 0..0, 0..0]),
            Exclusion::CurrentRow => (current..current + 1, 0..0),
            Exclusion::Group => (self.peers.clone(), 0..0),
            Exclusion::Ties => (self.peers.clone(), current..current + 1),
        };
        let within = |rows: Range<usize>| rows.start.clamp(start, end)..rows.end.clamp(start, end);
        Ok([start..gap.start, spared, gap.end..end].map(within))
    }

    /// Side 0 is the frame's start, and side 1 the row after its end.
    fn bound(
        &self,
        plan: &Window,
        side: usize,
        rows: &mut RowStore,
        current: usize,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<usize> {
        let step = |is_back| {
            let distance = self.offsets[side].as_datum().as_int();
            (if is_back { -distance } else { distance }).saturating_add(side as i64)
        };
        Ok(match (&plan.frame.bounds[side], plan.frame.unit) {
            (FrameBound::Unbounded, _) => side * rows.len(),
            (FrameBound::CurrentRow, FrameUnit::Rows) => current + side,
            (FrameBound::CurrentRow, _) => [self.peers.start, self.peers.end][side],
            (&FrameBound::Offset { is_back, .. }, FrameUnit::Rows) => {
                current.saturating_add_signed(step(is_back) as isize).min(rows.len())
            }
            (&FrameBound::Offset { is_back, .. }, FrameUnit::Groups) => start_of_group(
                plan,
                rows,
                self.bounds[side],
                self.group.saturating_add(step(is_back)),
            )?,
            (FrameBound::Offset { .. }, FrameUnit::Range) => {
                self.bound_by_value(plan, side, rows, current, arena, host)?
            }
        })
    }

    fn bound_by_value(
        &self,
        plan: &Window,
        side: usize,
        rows: &mut RowStore,
        current: usize,
        arena: &Bump,
        host: &mut dyn Host,
    ) -> Result<usize> {
        let FrameBound::Offset { is_back, in_range: Some(in_range), .. } = plan.frame.bounds[side]
        else {
            return Err(SqlError::internal("a RANGE frame cannot compare its values"));
        };
        let (key, is_end) = (plan.order[0], side == 1);
        let base = rows.value(current, key.column)?.copy_to(arena);
        if base.is_null() {
            return Ok([self.peers.start, self.peers.end][side]);
        }
        let [back, less] = [is_back, is_end].map(|it| Datum::Bool(it != key.order.descending));
        let (offset, mut row) = (self.offsets[side].as_datum(), self.bounds[side]);
        let unlatch_functions::Body::Scalar(body) = in_range.body else {
            return Err(SqlError::internal("in_range is not a scalar function"));
        };
        while row < rows.len() {
            let (argument_types, result_type) = (in_range.arguments, Type::Bool);
            let mut call = Call { context: host, arena, argument_types, result_type };
            let precedes_bound = match rows.value(row, key.column)? {
                Datum::Null => key.order.nulls_first,
                value => {
                    body.call(&mut call, &[value, base, offset, back, less])?.is_true() == is_end
                }
            };
            if !precedes_bound {
                break;
            }
            row += 1;
        }
        Ok(row)
    }
}

/// The first row from `row` on that is in this group of peers or a later one.
fn start_of_group(plan: &Window, rows: &mut RowStore, mut row: usize, group: i64) -> Result<usize> {
    while row < rows.len() && rows.value(row, plan.width)?.as_int() < group {
        row += 1;
    }
    Ok(row)
}
