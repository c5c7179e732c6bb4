//! Finds rows through an inverted index, in the order of their ids.
//!
//! Every source of ids can skip ahead, so a term that nearly all rows have costs one seek for each
//! row that the rarer terms leave, and is never read whole.

use super::terms::prefix;
use crate::execution::Scope;
use crate::{Host, Pooled};
use unlatch_engine::{Cursor, Direction, RowId, Snapshot, TreeId};
use unlatch_planner::{IndexScan, Probe};
use unlatch_search::inverted::Search;
use unlatch_types::{Result, SqlError, key};

/// Above all row ids.
const END: u64 = u64::MAX;
const FIRST_FETCH: usize = 16;
const FETCHES: std::ops::RangeInclusive<usize> = 1..=1024;
/// The ids that the ranges of terms in one search may gather. A further range is taken for all rows.
const MAX_GATHERED: usize = 1 << 21;

pub(super) struct Postings {
    source: Source,
    next: u64,
}

enum Source {
    List(List),
    /// The rows that so many of the parts have, which is one at least.
    AtLeast(usize, Vec<(u64, Source)>),
}

/// The ids that follow a prefix in a tree.
struct List {
    tree: TreeId,
    prefix: Vec<u8>,
    /// Those that were read last, of which the first `passed` are behind.
    ids: Vec<u64>,
    passed: usize,
    has_more: bool,
    fetch: usize,
}

struct Access<'r> {
    cursor: Pooled<Cursor>,
    snapshot: &'r Snapshot,
    host: &'r mut dyn Host,
}

impl Postings {
    pub fn open<'a>(
        table: TreeId,
        index: &IndexScan,
        probe: &'a Probe,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Self> {
        let access = Access { cursor: Pooled::default(), snapshot: scope.inputs.snapshot()?, host };
        let source = Opener { index, access, room: MAX_GATHERED }.probe(probe, scope)?;
        Ok(Self {
            source: source.unwrap_or_else(|| Source::List(List::new(table, Vec::new()))),
            next: 0,
        })
    }

    /// Up to so many further rows. None means that there are no more.
    pub fn take(
        &mut self,
        wanted: usize,
        snapshot: &Snapshot,
        host: &mut dyn Host,
    ) -> Result<Vec<RowId>> {
        let (mut access, mut ids) =
            (Access { cursor: Pooled::default(), snapshot, host }, Vec::new());
        while ids.len() < wanted && self.next != END {
            let id = self.source.seek(self.next, &mut access)?;
            ids.extend((id != END).then_some(RowId(id)));
            self.next = id.saturating_add(1);
        }
        Ok(ids)
    }
}

/// Its methods give `None` where the index can rule out no row.
struct Opener<'o> {
    index: &'o IndexScan,
    access: Access<'o>,
    room: usize,
}

impl Opener<'_> {
    fn probe<'a>(&mut self, probe: &'a Probe, scope: &Scope<'a>) -> Result<Option<Source>> {
        match probe {
            Probe::Operator { column, class, strategy, operand } => {
                let operand = scope.value(operand, self.access.host)?;
                self.search(
                    *column,
                    class.search(
                        *strategy,
                        self.index.columns[*column].0,
                        operand,
                        self.access.host,
                    )?,
                )
            }
            Probe::All(parts) | Probe::Any(parts) => {
                let least = if let Probe::All(_) = probe { parts.len() } else { 1 };
                Ok(Source::at_least(
                    least,
                    parts.iter().map(|it| self.probe(it, scope)).collect::<Result<_>>()?,
                ))
            }
        }
    }

    fn search(&mut self, column: usize, search: Search) -> Result<Option<Source>> {
        SqlError::check_stack()?;
        match search {
            Search::Term(term) => {
                Ok(Some(Source::List(List::new(self.index.tree, prefix(column, &term)))))
            }
            Search::Between(first, last) => {
                let mut below = last.map_or(vec![column as u8], |last| prefix(column, &last));
                key::advance_past_prefix(&mut below);
                self.gather(&prefix(column, &first), &below)
            }
            Search::AtLeast(least, parts) => Ok(Source::at_least(
                least,
                parts.into_iter().map(|it| self.search(column, it)).collect::<Result<_>>()?,
            )),
        }
    }

    fn gather(&mut self, from: &[u8], below: &[u8]) -> Result<Option<Source>> {
        let Access { cursor, snapshot, host } = &mut self.access;
        let mut list = List { has_more: false, ..List::new(self.index.tree, Vec::new()) };
        cursor.seek(list.tree, from, Some(below), Direction::Forward);
        while host.storage().fetch(cursor, snapshot, *FETCHES.end())? {
            list.ids.extend(cursor.entries().map(|entry| RowId::from_key(entry.key).0));
            if list.ids.len() > self.room {
                return Ok(None);
            }
            host.check_interrupts()?;
        }
        self.room -= list.ids.len();
        list.ids.sort_unstable();
        Ok(Some(Source::List(list)))
    }
}

impl Source {
    fn at_least(least: usize, parts: Vec<Option<Self>>) -> Option<Self> {
        let least = least.saturating_sub(parts.iter().filter(|it| it.is_none()).count());
        let mut parts: Vec<_> = parts.into_iter().flatten().map(|it| (0, it)).collect();
        match (least, parts.len()) {
            (0, _) => None,
            (1, 1) => parts.pop().map(|it| it.1),
            _ => Some(Self::AtLeast(least, parts)),
        }
    }

    /// The first id from `target` on, which is never below an earlier target.
    fn seek(&mut self, mut target: u64, access: &mut Access<'_>) -> Result<u64> {
        let (least, parts) = match self {
            Self::List(list) => return list.seek(target, access),
            Self::AtLeast(least, parts) if *least > parts.len() => return Ok(END),
            Self::AtLeast(least, parts) => (*least, parts),
        };
        SqlError::check_stack()?;
        while target != END {
            let asked = target;
            if least == parts.len() {
                // Whichever part lacks the row is asked first from now on, so the rarest leads.
                for at in 0..least {
                    target = parts[at].1.seek(asked, access)?;
                    if target > asked {
                        parts[..=at].rotate_right(1);
                        break;
                    }
                }
            } else {
                for (head, part) in parts.iter_mut().filter(|it| it.0 <= asked) {
                    *head = part.seek(asked, access)?;
                }
                target = parts.select_nth_unstable_by_key(least - 1, |it| it.0).1.0;
            }
            if target == asked || least == 1 {
                break;
            }
        }
        Ok(target)
    }
}

impl List {
    fn new(tree: TreeId, prefix: Vec<u8>) -> Self {
        Self { tree, prefix, ids: Vec::new(), passed: 0, has_more: true, fetch: FIRST_FETCH }
    }

    #[inline]
    fn seek(&mut self, target: u64, access: &mut Access<'_>) -> Result<u64> {
        if self.has_more && self.ids.last().is_none_or(|&last| last < target) {
            self.read(target, access)?;
        }
        while self.ids.get(self.passed).is_some_and(|&id| id < target) {
            self.passed += 1;
        }
        Ok(self.ids.get(self.passed).copied().unwrap_or(END))
    }

    /// Reads more at once while targets come close together, and less while they are far apart.
    fn read(
        &mut self,
        target: u64,
        Access { cursor, snapshot, host }: &mut Access<'_>,
    ) -> Result<()> {
        if let Some((first, last)) = self.ids.first().zip(self.ids.last()) {
            let is_near = target - last <= last - first + FIRST_FETCH as u64;
            self.fetch = if is_near { self.fetch * 2 } else { self.fetch / 2 }
                .clamp(*FETCHES.start(), *FETCHES.end());
        }
        let (from, mut below) =
            ([&self.prefix[..], &RowId(target).to_key()].concat(), self.prefix.clone());
        let below = key::advance_past_prefix(&mut below).then_some(&below[..]);
        cursor.seek(self.tree, &from, below, Direction::Forward);
        cursor.truncate_values(0);
        self.ids.clear();
        while self.ids.is_empty() && host.storage().fetch(cursor, snapshot, self.fetch)? {
            self.ids.extend(cursor.entries().map(|entry| RowId::from_key(entry.key).0));
            host.check_interrupts()?;
        }
        (self.passed, self.has_more) = (0, !self.ids.is_empty() && !cursor.is_finished());
        Ok(())
    }
}
