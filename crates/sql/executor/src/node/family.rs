//! The rows of a table and its descendants: each member's in turn, or all merged into one order.

use super::{State, drain, next};
use crate::execution::Scope;
use crate::pruning::members_to_read;
use crate::{Batch, Host, Pooled, reusable};
use bumpalo::collections::Vec as ArenaVec;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use unlatch_planner::{FamilyOrder, FamilyScan, MemberScan, SortKey};
use unlatch_types::{Oid, Result, RowLayout, SqlError, key};

/// The most rows that a merge reads ahead in one member.
const MAX_READ_AHEAD: u64 = 64;

#[derive(Default)]
pub struct Members {
    /// Those that are yet to be read, the next one last.
    unread: Vec<(Oid, u32)>,
    current: Option<u32>,
    input: State,
    sources: Vec<Source>,
    /// The key of each source's next row.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    /// The source whose row was taken last.
    taken_from: Option<usize>,
}

reusable!(Members, |members| {
    members.unread.clear();
    members.sources.clear();
    members.heads.clear();
    (members.current, members.taken_from, members.input) = (None, None, State::Unopened);
});

/// A member in a merge.
#[derive(Default)]
struct Source {
    id: u32,
    input: State,
    /// Each with its key.
    rows: VecDeque<(Vec<u8>, Vec<u8>)>,
    read_ahead: u64,
}

pub fn open<'a>(scan: &'a FamilyScan, scope: &Scope<'a>, host: &mut dyn Host) -> Result<State> {
    let mut members = Pooled::<Members>::default();
    members_to_read(scan, &mut members.unread, scope, host)?;
    if !matches!(scan.order, FamilyOrder::InTurn { backward: true }) {
        members.unread.reverse();
    }
    Ok(State::Family(members))
}

#[inline]
pub fn plan_of<'a>(scan: &'a FamilyScan, id: u32, host: &mut dyn Host) -> Result<&'a MemberScan> {
    let member = scan.members.get(id).ok_or_else(|| SqlError::internal("a member is unknown"))?;
    scan.plan(member, host)
}

/// Has the plan made anew if the member has grown or shrunk a lot. It still serves this time.
#[inline]
pub fn check_statistics(scan: &FamilyScan, id: u32, host: &mut dyn Host) -> Result<()> {
    if !plan_of(scan, id, host)?.statistics.iter().all(|it| host.is_current(it)) {
        scan.members.mark_outdated();
    }
    Ok(())
}

impl Members {
    /// Reads one member, whose node has this state.
    pub fn only(id: u32, input: State) -> State {
        let mut members = Pooled::<Self>::default();
        (members.current, members.input) = (Some(id), input);
        State::Family(members)
    }

    /// The member that is being read, and its node's state.
    pub fn current(&self) -> Option<(u32, &State)> {
        self.current.map(|id| (id, &self.input))
    }

    /// Those that come after it.
    pub fn unread(&self) -> impl Iterator<Item = u32> {
        self.unread.iter().rev().map(|&(_, id)| id)
    }

    /// Leaves those to others, and gives the state of the current one.
    pub fn give_up_unread(&mut self) -> &mut State {
        self.unread.clear();
        &mut self.input
    }

    pub fn next<'a>(
        &'a mut self,
        scan: &'a FamilyScan,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        if let FamilyOrder::Merged { keys, layout } = &scan.order {
            return self.next_merged(&Merge { scan, keys, layout }, wanted, scope, host);
        }
        let id = match self.current {
            Some(id) => id,
            None => {
                let Some((_, id)) = self.unread.pop() else { return Ok(None) };
                check_statistics(scan, id, host)?;
                self.input = State::Unopened;
                id
            }
        };
        let batch = next(&plan_of(scan, id, host)?.node, &mut self.input, wanted, scope, host)?;
        self.current = batch.map(|_| id);
        Ok(batch.or((!self.unread.is_empty()).then_some(Batch::EMPTY)))
    }

    #[inline(never)]
    fn next_merged<'a>(
        &mut self,
        merge: &Merge,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Batch<'a>>> {
        while let Some((_, id)) = self.unread.pop() {
            check_statistics(merge.scan, id, host)?;
            self.sources.push(Source { id, read_ahead: 1, ..Source::default() });
            self.offer(self.sources.len() - 1, merge, scope, host)?;
        }
        let mut rows = ArenaVec::with_capacity_in(wanted, scope.arena);
        while rows.len() < wanted {
            if let Some(source) = self.taken_from.take() {
                self.offer(source, merge, scope, host)?;
            }
            let Some(Reverse((_, source))) = self.heads.pop() else { break };
            let row = self.sources[source].rows.pop_front();
            rows.extend(row.map(|(_, row)| &*scope.arena.alloc_slice_copy(&row)));
            self.taken_from = Some(source);
        }
        (!rows.is_empty()).then(|| Batch::decode(merge.layout, &rows, scope.arena)).transpose()
    }

    /// Puts a source's next row among the heads, if it has one.
    fn offer(
        &mut self,
        at: usize,
        merge: &Merge,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<()> {
        let source = &mut self.sources[at];
        if source.rows.is_empty() && source.read_ahead > 0 {
            source.fill(merge, scope, host)?;
        }
        self.heads
            .extend(source.rows.front_mut().map(|it| Reverse((std::mem::take(&mut it.0), at))));
        Ok(())
    }
}

struct Merge<'a> {
    scan: &'a FamilyScan,
    keys: &'a [SortKey],
    layout: &'a RowLayout,
}

impl Source {
    fn fill(&mut self, merge: &Merge, scope: &Scope, host: &mut dyn Host) -> Result<()> {
        let (node, wanted) = (&plan_of(merge.scan, self.id, host)?.node, self.read_ahead);
        let found = drain(node, &mut self.input, wanted, scope, host, |batch, _, _| {
            for row in 0..batch.rows {
                let (mut key, mut bytes) = (Vec::new(), Vec::new());
                for part in merge.keys {
                    key::encode(part.ty, batch.value(row, part.column), part.order, &mut key);
                }
                merge.layout.encode_with(|column| batch.value(row, column), &mut bytes)?;
                self.rows.push_back((key, bytes));
            }
            Ok(())
        })?;
        self.read_ahead = if found < wanted { 0 } else { MAX_READ_AHEAD.min(wanted * 2) };
        Ok(())
    }
}
