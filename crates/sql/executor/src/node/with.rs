//! The queries of WITH: shared ones, recursive ones, and those that change rows.

use super::{State, next};
use crate::execution::Scope;
use crate::key_index::encode_whole_key;
use crate::key_set::KeySet;
use crate::row_store::RowStore;
use crate::{Batch, Host, change};
use std::cell::RefCell;
use unlatch_planner::{Node, Recursion, SharedChange, SharedRows};
use unlatch_types::Result;

/// Rows that several nodes read, each at its own pace. A recursion's working table is one too.
#[derive(Default)]
pub struct Shared {
    rows: RefCell<RowStore>,
    /// Of the node that yields them.
    state: RefCell<State>,
}

/// Makes a change in full, and keeps the rows that it returns.
pub fn run_change(plan: &SharedChange, scope: &Scope, host: &mut dyn Host) -> Result<()> {
    let width = plan.change.returning.as_ref().map_or(0, |it| it.layout.column_count());
    let mut rows = RowStore::new(width);
    change::run(&plan.change, scope, host, &mut |row, host| rows.extend(row, host))?;
    scope.inputs.shared[plan.slot].rows.replace(rows);
    Ok(())
}

/// The shared query runs only as far as its foremost reader has asked.
pub fn next_shared<'a>(
    plan: &'a SharedRows,
    next_row: &mut usize,
    wanted: usize,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Batch<'a>>> {
    let shared = &scope.inputs.shared[plan.slot];
    let mut rows = shared.rows.borrow_mut();
    if let Some(query) = plan.query.as_deref().filter(|_| *next_row == rows.len()) {
        let mut state = shared.state.borrow_mut();
        if rows.len() == 0 {
            *rows = RowStore::new(plan.width);
        }
        match next(query, &mut state, wanted, &Scope { outer: &[], ..*scope }, host)? {
            Some(batch) if batch.rows == 0 => return Ok(Some(Batch::EMPTY)),
            Some(batch) => rows.extend(batch, host)?,
            None => *state = State::Finished,
        }
    }
    rows.read(next_row, wanted, scope.arena)
}

pub struct Recursing {
    is_stepping: bool,
    input: State,
    /// The rows of this round, which are the working table of the next.
    found: RowStore,
    next_row: usize,
    seen: KeySet,
    key: Vec<u8>,
}

impl Recursing {
    pub fn open(plan: &Recursion) -> State {
        let (is_stepping, input, next_row, seen, key) = Default::default();
        let found = RowStore::new(plan.types.len());
        State::Recursion(Box::new(Self { is_stepping, input, found, next_row, seen, key }))
    }

    pub fn next<'a>(
        &mut self,
        plan: &'a Recursion,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if self.next_row == self.found.len() {
            let node: &Node = if self.is_stepping { &plan.step } else { &plan.start };
            match next(node, &mut self.input, wanted, scope, host)? {
                Some(batch) => {
                    for row in 0..batch.rows {
                        if !plan.keeps_duplicates {
                            let values = plan
                                .types
                                .iter()
                                .enumerate()
                                .map(|(at, &ty)| (ty, batch.value(row, at)));
                            encode_whole_key(values, &mut self.key);
                        }
                        if plan.keeps_duplicates || self.seen.insert(&self.key, host)? {
                            self.found.push(|column| batch.value(row, column), host)?;
                        }
                    }
                }
                None if self.found.len() == 0 => {
                    self.input = State::Finished;
                    return Ok(None);
                }
                None => {
                    let found = std::mem::replace(&mut self.found, RowStore::new(plan.types.len()));
                    scope.inputs.shared[plan.slot].rows.replace(found);
                    (self.is_stepping, self.input, self.next_row) = (true, State::Unopened, 0);
                }
            }
        }
        Ok(self.found.read(&mut self.next_row, wanted, scope.arena)?.or(Some(Batch::EMPTY)))
    }
}
