//! A query whose rows are fetched by position.
//!
//! Rows stream through and are forgotten, until one is wanted again. The query then starts over,
//! with the same snapshot, and from there on its rows are kept. A cursor that is declared SCROLL
//! keeps them from the start, and so computes each once.

use crate::row_store::RowStore;
use crate::{Execution, Host, Pooled};
use std::ops::Range;
use unlatch_binder::Movement;
use unlatch_planner::Plan;
use unlatch_types::{Bump, Result, SqlError, SqlState};

/// Every call must be given the same plan.
pub struct Cursor {
    /// `None` once the spool has all that can be wanted.
    execution: Option<Execution>,
    /// The last columns, which are integers that the client does not see.
    hidden: Range<usize>,
    /// Those of the row that was computed last.
    last_hidden: Vec<i64>,
    may_go_back: bool,
    spool: Option<RowStore>,
    /// How many rows precede the spool's first.
    forgotten: u64,
    computed: u64,
    is_exhausted: bool,
    /// Rows count from 1. Zero is before the first, and one more than their count after the last.
    position: u64,
}

impl Cursor {
    pub fn new(execution: Execution, shown: usize, hidden: usize, scrolls: Option<bool>) -> Self {
        Self {
            execution: Some(execution),
            hidden: shown..shown + hidden,
            last_hidden: Vec::new(),
            may_go_back: scrolls != Some(false),
            spool: (scrolls == Some(true)).then(|| RowStore::new(shown + hidden)),
            forgotten: 0,
            computed: 0,
            is_exhausted: false,
            position: 0,
        }
    }

    /// Takes over a query that has yielded some rows, or without an execution, all of them.
    pub fn resume(execution: Option<Execution>, columns: usize, yielded: u64) -> Self {
        let is_exhausted = execution.is_none();
        Self {
            execution,
            computed: yielded,
            is_exhausted,
            position: yielded + u64::from(is_exhausted),
            ..Self::new(Execution::default(), columns, 0, Some(false))
        }
    }

    /// Whether it still needs its snapshot and its tables.
    pub fn reads_tables(&self) -> bool {
        self.execution.is_some()
    }

    /// Computes all that is left, so that the cursor can outlive its transaction.
    pub fn materialize(&mut self, plan: &Plan, host: &mut dyn Host) -> Result<()> {
        if self.may_go_back {
            self.keep_all_rows();
        } else if self.spool.is_none() {
            (self.spool, self.forgotten) = (Some(RowStore::new(self.hidden.end)), self.computed);
        }
        self.compute_up_to(u64::MAX, false, plan, host)?;
        self.execution = None;
        Ok(())
    }

    fn is_on_row(&self) -> bool {
        self.position > 0 && !(self.is_exhausted && self.position > self.computed)
    }

    /// The hidden columns of the row that it is on.
    pub fn hidden_values(&mut self) -> Result<Option<Vec<i64>>> {
        if !self.is_on_row() {
            return Ok(None);
        }
        let kept = self.spool.as_mut().zip((self.position - 1).checked_sub(self.forgotten));
        let Some((spool, row)) = kept else { return Ok(Some(self.last_hidden.clone())) };
        let values =
            self.hidden.clone().map(|column| Ok(spool.value(row as usize, column)?.as_int()));
        values.collect::<Result<_>>().map(Some)
    }

    /// Moves, and counts the rows that FETCH yields. They are sent if `sends`.
    pub fn fetch(
        &mut self,
        movement: Movement,
        sends: bool,
        plan: &Plan,
        host: &mut dyn Host,
    ) -> Result<u64> {
        let is_on_row = self.is_on_row();
        let target = match movement {
            Movement::Over(0) | Movement::Relative(0) if !(sends && is_on_row) => {
                return Ok(is_on_row.into());
            }
            Movement::Over(0) => self.position,
            Movement::Over(count @ 1..) => return self.forward(count as u64, sends, plan, host),
            Movement::Over(count) => return self.backward(count.unsigned_abs(), sends, plan, host),
            Movement::Relative(distance) => self.position.saturating_add_signed(distance),
            Movement::Absolute(number @ 0..) => number as u64,
            Movement::Absolute(from_end) => {
                self.prepare_to_go_back()?;
                self.compute_up_to(u64::MAX, false, plan, host)?;
                (self.computed + 1).saturating_add_signed(from_end)
            }
        };
        if target > self.position {
            self.forward(target - self.position - 1, false, plan, host)?;
        } else if self.position > 0 {
            self.prepare_to_go_back()?;
            self.position = target.saturating_sub(1);
        }
        self.forward((target > 0).into(), sends, plan, host)
    }

    fn forward(
        &mut self,
        count: u64,
        sends: bool,
        plan: &Plan,
        host: &mut dyn Host,
    ) -> Result<u64> {
        if count == 0 {
            return Ok(0);
        }
        let (first, target) = (self.position + 1, self.position.saturating_add(count));
        self.compute_up_to(target, sends, plan, host)?;
        let last = target.min(self.computed);
        if sends {
            self.send_kept(&mut (first..=last), host)?;
        }
        self.position = target.min(self.computed + 1);
        Ok((last + 1).saturating_sub(first))
    }

    fn backward(
        &mut self,
        count: u64,
        sends: bool,
        plan: &Plan,
        host: &mut dyn Host,
    ) -> Result<u64> {
        self.prepare_to_go_back()?;
        let (from, target) = (self.position, self.position.saturating_sub(count));
        if sends {
            self.compute_up_to(from.saturating_sub(1), false, plan, host)?;
            // A volatile query may have fewer rows when it starts over.
            self.send_kept(&mut (target.max(1)..from.min(self.computed + 1)).rev(), host)?;
        }
        self.position = target;
        Ok(from.saturating_sub(target.max(1)))
    }

    fn prepare_to_go_back(&mut self) -> Result<()> {
        if !self.may_go_back {
            let message = "cursor can only scan forward";
            return Err(SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .with_hint("Declare it with SCROLL option to enable backward scan."));
        }
        self.keep_all_rows();
        Ok(())
    }

    fn keep_all_rows(&mut self) {
        if let (None, Some(execution)) = (&self.spool, &mut self.execution) {
            execution.rewind();
            (self.spool, self.computed, self.is_exhausted) =
                (Some(RowStore::new(self.hidden.end)), 0, false);
        }
    }

    /// New rows go to the spool if there is one, and otherwise to the client if `sends`.
    fn compute_up_to(
        &mut self,
        row: u64,
        sends: bool,
        plan: &Plan,
        host: &mut dyn Host,
    ) -> Result<()> {
        let wanted = row.saturating_sub(self.computed);
        let Self {
            execution: Some(execution),
            is_exhausted: false,
            hidden,
            last_hidden,
            spool,
            ..
        } = self
        else {
            return Ok(());
        };
        if wanted == 0 {
            return Ok(());
        }
        if self.may_go_back {
            execution.refuse_helpers();
        }
        let rows = execution.divert(plan, wanted, host, &mut |batch, host| {
            last_hidden.clear();
            last_hidden
                .extend(hidden.clone().map(|column| batch.value(batch.rows - 1, column).as_int()));
            match spool {
                Some(spool) => spool.extend(batch, host),
                None if sends => host.send(batch),
                None => Ok(()),
            }
        })?;
        (self.computed, self.is_exhausted) = (self.computed + rows, rows < wanted);
        Ok(())
    }

    fn send_kept(
        &mut self,
        rows: &mut dyn Iterator<Item = u64>,
        host: &mut dyn Host,
    ) -> Result<()> {
        let Some(spool) = &mut self.spool else { return Ok(()) };
        let mut arena = Pooled::<Bump>::default();
        for row in rows {
            let batch = spool.read(&mut ((row - 1 - self.forgotten) as usize), 1, &arena)?;
            batch.map_or(Ok(()), |batch| host.send(batch))?;
            host.check_interrupts()?;
            arena.reset();
        }
        Ok(())
    }
}
