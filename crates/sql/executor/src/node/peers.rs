//! Runs of sorted rows that have equal keys, for DISTINCT ON and WITH TIES.

use super::{State, next};
use crate::execution::Scope;
use crate::key_index::encode_whole_key;
use crate::{Batch, Host};
use bumpalo::collections::Vec as ArenaVec;
use unlatch_planner::{Node, SortKey};
use unlatch_types::{Datum, Result};

/// Notices where a run ends.
#[derive(Default)]
pub struct Peers {
    last: Option<Vec<u8>>,
    key: Vec<u8>,
}

impl Peers {
    /// Whether a row is the first, or differs from the last one that this was asked about.
    #[inline]
    pub fn starts_run<'v>(&mut self, keys: &[SortKey], value: impl Fn(usize) -> Datum<'v>) -> bool {
        encode_whole_key(keys.iter().map(|key| (key.ty, value(key.column))), &mut self.key);
        let starts = self.last.as_ref() != Some(&self.key);
        if starts {
            std::mem::swap(self.last.get_or_insert_default(), &mut self.key);
        }
        starts
    }
}

/// Yields the first row of each run.
#[derive(Default)]
pub struct Firsts {
    input: State,
    peers: Peers,
}

impl Firsts {
    pub fn next<'a>(
        &'a mut self,
        input: &'a Node,
        keys: &[SortKey],
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        let Some(batch) = next(input, &mut self.input, wanted, scope, host)? else {
            return Ok(None);
        };
        let is_first = |&row: &u32| self.peers.starts_run(keys, |at| batch.value(row as usize, at));
        let firsts = ArenaVec::from_iter_in((0..batch.rows as u32).filter(is_first), scope.arena);
        Ok(Some(batch.select(&firsts, scope.arena)))
    }
}

/// A limit that ends only with a run.
pub struct Ties {
    to_skip: u64,
    to_yield: u64,
    is_finished: bool,
    firsts: Firsts,
}

impl Ties {
    pub fn open(to_skip: u64, to_yield: u64) -> State {
        let firsts = Firsts::default();
        State::Ties(Box::new(Self { to_skip, to_yield, is_finished: false, firsts }))
    }

    pub fn next<'a>(
        &'a mut self,
        input: &'a Node,
        keys: &[SortKey],
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if self.is_finished {
            return Ok(None);
        }
        let Some(batch) = next(input, &mut self.firsts.input, wanted, scope, host)? else {
            return Ok(None);
        };
        let mut kept = ArenaVec::new_in(scope.arena);
        for row in 0..batch.rows {
            if self.to_skip > 0 {
                self.to_skip -= 1;
                continue;
            }
            self.is_finished =
                self.firsts.peers.starts_run(keys, |at| batch.value(row, at)) && self.to_yield == 0;
            if self.is_finished {
                break;
            }
            self.to_yield = self.to_yield.saturating_sub(1);
            kept.push(row as u32);
        }
        Ok(Some(batch.select(&kept, scope.arena)))
    }
}
