//! One side of a merge join: its rows as records, in the order of their keys.
//!
//! A row whose key is NULL has the empty key, and is the only one of its kind.

use crate::execution::Scope;
use crate::key_index::encode_key;
use crate::node::{self, State};
use crate::rows::pack;
use crate::sorter::Sorted;
use crate::{Batch, Host};
use std::collections::VecDeque;
use unlatch_planner::{HashJoin, HashSide, Keep};
use unlatch_types::Result;

const ROWS_AT_ONCE: u64 = 256;

/// Like [`encode_key`], but never empty: in a join without keys, all rows have the same one.
#[inline]
fn encode_join_key(plan: &HashJoin, keys: Batch<'_>, row: usize, key: &mut Vec<u8>) -> bool {
    let has_key = encode_key(&plan.key_types, keys, row, key);
    key.extend(plan.key_types.is_empty().then_some(0));
    has_key
}

/// Passes on the key and the packed values of each row that the join needs.
fn records<'a>(
    plan: &HashJoin,
    side: &'a HashSide,
    batch: Batch<'a>,
    scope: &Scope<'a>,
    host: &mut dyn Host,
    mut take: impl FnMut(&[u8], &[u8], &mut dyn Host) -> Result<()>,
) -> Result<()> {
    let (keys, mut key, mut payload) =
        (scope.project(&side.keys, batch, host)?, Vec::new(), Vec::new());
    for row in 0..batch.rows {
        let has_key = encode_join_key(plan, keys, row, &mut key);
        if has_key || side.keep == Keep::Unmatched {
            payload.clear();
            pack((0..side.width).map(|column| batch.value(row, column)), &mut payload);
            take(if has_key { &key } else { &[] }, &payload, host)?;
        }
    }
    Ok(())
}

/// Has no row until it is first advanced.
#[derive(Default)]
pub struct Stream {
    /// Without these, the side's node yields its rows in order.
    sorted: Option<Sorted>,
    input: State,
    /// What the node has yielded ahead: keys and payloads end to end, and the lengths of each pair.
    ahead: Vec<u8>,
    lengths: VecDeque<[usize; 2]>,
    taken_bytes: usize,
    pub key: Vec<u8>,
    pub payload: Vec<u8>,
    pub has_row: bool,
}

impl Stream {
    pub fn of(sorted: Sorted) -> Self {
        Self { sorted: Some(sorted), ..Self::default() }
    }

    pub fn advance(
        &mut self,
        plan: &HashJoin,
        side: &HashSide,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        if self.sorted.is_none() && self.lengths.is_empty() {
            self.read_ahead(plan, side, scope, host)?;
        }
        let record = match &mut self.sorted {
            Some(sorted) => sorted.next_record()?.map(|record| (record.key, record.payload)),
            None => self.lengths.pop_front().map(|[key, payload]| {
                self.taken_bytes += key + payload;
                self.ahead[self.taken_bytes - key - payload..self.taken_bytes].split_at(key)
            }),
        };
        self.has_row = record.is_some();
        if let Some((key, payload)) = record {
            key.clone_into(&mut self.key);
            payload.clone_into(&mut self.payload);
        }
        Ok(())
    }

    fn read_ahead(
        &mut self,
        plan: &HashJoin,
        side: &HashSide,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        self.ahead.clear();
        self.taken_bytes = 0;
        while self.lengths.is_empty() && !matches!(self.input, State::Finished) {
            let rows = node::drain(
                &side.input,
                &mut self.input,
                ROWS_AT_ONCE,
                scope,
                host,
                |batch, scope, host| {
                    records(plan, side, batch, scope, host, |key, payload, _| {
                        self.ahead.extend(key.iter().chain(payload));
                        self.lengths.push_back([key.len(), payload.len()]);
                        Ok(())
                    })
                },
            )?;
            if rows < ROWS_AT_ONCE {
                self.input = State::Finished;
            }
        }
        Ok(())
    }
}
