//! Finds a scan's rows, in the table itself or through an index.

use super::postings::Postings;
use super::ranges::{Keys, Span};
use crate::execution::Scope;
use crate::{Host, Pooled, reusable};
use bumpalo::collections::Vec as ArenaVec;
use std::ops::Range;
use unlatch_engine::{ANTICIPATED_KEYS, Cursor, Direction, KeySpan, RowId, Version};
use unlatch_planner::{IndexScan, KeyRange, Scan};
use unlatch_types::{Bump, Datum, Result, SqlError, key};

const MAX_FETCH_ENTRIES: usize = 1024;
/// A filter is likely to turn down the first few.
const FILTERED_FETCH: usize = 8;
/// After so many batches in a row of which the filter kept nothing, it is worth looking ahead.
const FRUITLESS_BATCHES: u8 = 8;
/// A scan of more ranges than this has few rows in each.
const MOST_SHARED_SPANS: usize = 1024;

#[derive(Default)]
pub struct Reader {
    cursor: Cursor,
    /// The cursor's entries that are yet to be looked at.
    unread: Range<usize>,
    has_more: bool,
    /// Doubles with each fetch, so that reading a row at a time does not fetch a row at a time.
    fetch_entries: usize,
    /// For the rows that an index leads to.
    row_cursor: Cursor,
    from: Vec<u8>,
    below: Vec<u8>,
    /// The parts of the index that are yet to be sought, the next one last.
    spans: Vec<Span>,
    /// How many of them the engine has not been told of.
    unanticipated: usize,
    /// In place of the cursor, for an inverted index.
    postings: Option<Box<Postings>>,
    keeps_versions: bool,
    fruitless_batches: u8,
    /// Whether the filter may be tried on rows that nobody has asked for, once that is known.
    may_look_ahead: Option<bool>,
}

reusable!(Reader, |reader| {
    (reader.unread, reader.has_more, reader.fetch_entries) = (0..0, false, 0);
    reader.from.scrub();
    reader.below.scrub();
    reader.spans.clear();
    reader.postings = None;
    (reader.keeps_versions, reader.fruitless_batches, reader.may_look_ahead) = (false, 0, None);
});

#[derive(Clone, Copy)]
pub struct RowVersion {
    pub id: RowId,
    pub version: Version,
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub rows: &'a [&'a [u8]],
    /// Empty unless they were asked for.
    pub versions: &'a [RowVersion],
}

fn direction(index: &IndexScan) -> Direction {
    if index.backward { Direction::Backward } else { Direction::Forward }
}

impl Reader {
    pub fn open<'a>(
        scan: &'a Scan,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Pooled<Self>> {
        let mut reader = Pooled::<Self>::default();
        reader.keeps_versions = scan.reads_versions;
        for guard in &scan.guards {
            if !scope.value(guard, host)?.is_true() {
                return Ok(reader);
            }
        }
        if scan.ids.is_none() {
            scan.tally.own().count_scan();
        }
        reader.has_more = match &scan.index {
            Some(index) => reader.seek(scan, index, scope, host)?,
            None if let Some(ids) = &scan.ids => {
                reader.spans = Keys { columns: &[], scope, host }.rows(ids)?;
                false
            }
            None => {
                reader.cursor.seek(scan.table.tree, &[], None, Direction::Forward);
                reader.truncate_rows(scan);
                true
            }
        };
        reader.unanticipated = reader.spans.len();
        Ok(reader)
    }

    /// Reads a part of what another has given up.
    pub fn of_span(scan: &Scan, span: &KeySpan) -> Pooled<Self> {
        let mut reader = Pooled::<Self>::default();
        (reader.keeps_versions, reader.has_more) = (scan.reads_versions, true);
        reader.cursor.seek_span(span);
        reader.truncate_rows(scan);
        reader
    }

    #[inline]
    fn truncate_rows(&mut self, scan: &Scan) {
        if let (None, Some(bytes)) = (&scan.index, scan.prefix_bytes) {
            self.cursor.truncate_values(bytes);
        }
    }

    /// All that it has yet to fetch, in order, if others could read that instead.
    pub fn remainder(&self, scan: &Scan) -> Option<Vec<KeySpan>> {
        let is_backward = scan.index.as_ref().is_some_and(|index| index.backward);
        if is_backward || self.postings.is_some() || self.spans.len() > MOST_SHARED_SPANS {
            return None;
        }
        let tree = scan.index.as_ref().map_or(scan.table.tree, |index| index.tree);
        let later = self.spans.iter().rev().cloned();
        let later = later.map(|(from, below)| KeySpan { tree, from, below: Some(below) });
        Some(self.has_more.then(|| self.cursor.remainder()).into_iter().chain(later).collect())
    }

    /// Makes it end after the entries that it has fetched.
    pub fn give_up_remainder(&mut self) {
        self.has_more = false;
        self.spans.clear();
    }

    /// Makes it tell which version of which row each is, as a statement that changes them needs.
    pub fn keep_versions(&mut self) {
        self.keeps_versions = true;
    }

    /// False if the cursor was given no range.
    fn seek<'a>(
        &mut self,
        scan: &Scan,
        index: &'a IndexScan,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<bool> {
        let mut keys = Keys { columns: &index.columns, scope, host };
        if !keys.append_equal(&index.equal, &mut self.from)? {
            return Ok(false);
        }
        match &index.next_column {
            KeyRange::All => self.cursor.seek_prefix(index.tree, &self.from, direction(index)),
            KeyRange::Between { start, end } => {
                self.below.extend_from_slice(&self.from);
                if !keys.bound([start, end], index.equal.len(), &mut self.from, &mut self.below)? {
                    return Ok(false);
                }
                self.cursor.seek(index.tree, &self.from, Some(&self.below), direction(index));
            }
            KeyRange::Terms(probe) => {
                self.postings =
                    Some(Postings::open(scan.table.tree, index, probe, scope, keys.host)?.into());
                return Ok(false);
            }
            _ => {
                self.spans = keys.spans(&index.next_column, index.equal.len(), &self.from)?;
                if !index.backward {
                    self.spans.reverse();
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Those of the next `wanted` rows that pass the filter, or `None` at the end.
    pub fn next<'a>(
        &'a mut self,
        scan: &'a Scan,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Found<'a>>> {
        if self.unread.is_empty() && !self.fetch(scan, wanted, scope, host)? {
            return if self.postings.is_some() {
                self.search(scan, wanted, scope, host)
            } else {
                Ok(None)
            };
        }
        if self.fruitless_batches >= FRUITLESS_BATCHES && wanted < self.unread.len() {
            self.skip_rejected(scan, scope, host);
        }
        let entries = self.take_entries(scan, wanted);
        let found = match &scan.index {
            Some(index) if index.is_covering && !self.keeps_versions => {
                self.rebuild(entries, scan, index, scope)?
            }
            Some(_) => {
                let ids = self.take_ids(entries, scan, wanted, scope, host)?;
                follow(ids, &mut self.row_cursor, self.keeps_versions, scan, scope, host)?
            }
            None => {
                let found = take(&self.cursor, entries, self.keeps_versions, scope);
                let found = filter(found, scan, scope, host)?;
                let is_fruitless = found.is_some_and(|found| found.rows.is_empty());
                self.fruitless_batches =
                    self.fruitless_batches.saturating_add(1) * u8::from(is_fruitless);
                return Ok(found);
            }
        };
        filter(found, scan, scope, host)
    }

    /// Passes over the rows before the next that meets the filter, for one who wants few at a time.
    /// That must not be noticed, so a filter that fails on some row is left to fail in its turn.
    #[cold]
    fn skip_rejected(&mut self, scan: &Scan, scope: &Scope, host: &mut dyn Host) {
        let has_no_effect = || scope.inputs.allows(|safety| safety.allows_all(&scan.filter.values));
        if !*self.may_look_ahead.get_or_insert_with(has_no_effect) {
            return;
        }
        let arena = Pooled::<Bump>::default();
        let scope = &Scope { arena: &arena, ..*scope };
        let found = take(&self.cursor, self.unread.clone(), self.keeps_versions, scope);
        match passing(found, scan, scope, host) {
            Ok(passed) => {
                let skipped = passed.first().map_or(found.rows.len(), |&at| at as usize);
                scan.tally.own().count_rows(skipped, false);
                self.unread.start += skipped;
            }
            Err(_) => self.may_look_ahead = Some(false),
        }
    }

    /// Passes over at most `wanted` rows without reading them, and counts them. `None` at the end.
    /// The scan must be [skippable](Self::can_skip).
    pub fn skip(
        &mut self,
        scan: &Scan,
        wanted: usize,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<Option<usize>> {
        let wanted = wanted.min(MAX_FETCH_ENTRIES);
        if self.unread.is_empty() && !self.fetch(scan, wanted, scope, host)? {
            return Ok(None);
        }
        Ok(Some(self.take_entries(scan, wanted).len()))
    }

    /// Whether each entry stands for a row of the result.
    pub fn can_skip(&self, scan: &Scan) -> bool {
        scan.filter.values.is_empty() && self.postings.is_none()
    }

    #[inline]
    fn take_entries(&mut self, scan: &Scan, wanted: usize) -> Range<usize> {
        let entries = self.unread.start..self.unread.end.min(self.unread.start + wanted);
        self.unread.start = entries.end;
        if scan.ids.is_none() {
            let fetches = |index: &IndexScan| !index.is_covering || self.keeps_versions;
            scan.tally.own().count_rows(entries.len(), scan.index.as_ref().is_some_and(fetches));
        }
        entries
    }

    /// The rows that these entries of an index name, and those of the next spans up to `wanted`.
    #[inline]
    fn take_ids<'a>(
        &mut self,
        mut entries: Range<usize>,
        scan: &Scan,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<&'a [RowId]> {
        let mut ids = ArenaVec::with_capacity_in(entries.len(), scope.arena);
        for fetches in 1.. {
            ids.extend(entries.map(|at| RowId::from_key(self.cursor.entry(at).key)));
            let room = wanted - ids.len();
            if self.spans.is_empty() || room == 0 || fetches == wanted {
                break;
            }
            self.fetch(scan, room, scope, host)?;
            entries = self.take_entries(scan, room);
        }
        Ok(ids.into_bump_slice())
    }

    #[cold]
    fn search<'a>(
        &mut self,
        scan: &'a Scan,
        wanted: usize,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Option<Found<'a>>> {
        let Some(postings) = &mut self.postings else { return Ok(None) };
        let ids = postings.take(wanted, scope.inputs.snapshot()?, host)?;
        if ids.is_empty() {
            return Ok(None);
        }
        scan.tally.own().count_rows(ids.len(), true);
        let found = follow(&ids, &mut self.row_cursor, self.keeps_versions, scan, scope, host)?;
        filter(found, scan, scope, host)
    }

    fn fetch(
        &mut self,
        scan: &Scan,
        wanted: usize,
        scope: &Scope,
        host: &mut dyn Host,
    ) -> Result<bool> {
        if !self.has_more {
            let Some((from, below)) = self.spans.pop() else { return Ok(false) };
            let (tree, direction) = scan
                .index
                .as_ref()
                .map_or((scan.table.tree, Direction::Forward), |it| (it.tree, direction(it)));
            self.cursor.seek(tree, &from, Some(&below), direction);
            if self.spans.len() < self.unanticipated {
                self.unanticipated = self.spans.len().saturating_sub(ANTICIPATED_KEYS);
                let next = self.spans[self.unanticipated..].iter().rev();
                host.storage().anticipate(tree, next.map(|span| &span.0[..]));
            }
        }
        let least = if scan.filter.values.is_empty() { wanted } else { wanted.max(FILTERED_FETCH) };
        self.fetch_entries = (self.fetch_entries * 2).clamp(least, MAX_FETCH_ENTRIES);
        let snapshot = scope.inputs.snapshot()?;
        let fetched = host.storage().fetch(&mut self.cursor, snapshot, self.fetch_entries)?;
        self.unread = 0..if fetched { self.cursor.len() } else { 0 };
        self.has_more = fetched && !self.cursor.is_finished();
        Ok(true)
    }

    /// The entries are an index's, and their keys hold all that is used of the rows.
    fn rebuild<'a>(
        &mut self,
        entries: Range<usize>,
        scan: &Scan,
        index: &IndexScan,
        scope: &Scope<'a>,
    ) -> Result<Found<'a>> {
        let (arena, layout) = (scope.arena, &scan.table.layout);
        let values = arena.alloc_slice_fill_copy(layout.column_count(), Datum::Null);
        let mut rows = ArenaVec::with_capacity_in(entries.len(), arena);
        for at in entries {
            let mut rest = self.cursor.entry(at).key;
            for (&column, &(ty, order)) in index.legible.iter().zip(&index.columns) {
                let value = key::decode(ty, order, &mut rest, arena);
                values[column] =
                    value.ok_or_else(|| SqlError::corrupted("an index key is malformed"))?;
            }
            // The cursor has its own copy of the bounds.
            self.from.clear();
            layout.encode(values, &mut self.from)?;
            rows.push(&*arena.alloc_slice_copy(&self.from));
        }
        Ok(Found { rows: rows.into_bump_slice(), versions: &[] })
    }
}

/// The entries are the rows.
#[inline]
fn take<'a>(
    cursor: &'a Cursor,
    entries: Range<usize>,
    keeps_versions: bool,
    scope: &Scope<'a>,
) -> Found<'a> {
    let versioned = if keeps_versions { entries.clone() } else { 0..0 };
    let versions = versioned.map(|at| cursor.entry(at));
    let versions =
        versions.map(|row| RowVersion { id: RowId::from_key(row.key), version: row.version });
    let rows = scope.arena.alloc_slice_fill_copy(entries.len(), &[][..]);
    rows.iter_mut().zip(cursor.values(entries)).for_each(|(row, value)| *row = value);
    Found { rows, versions: scope.arena.alloc_slice_fill_iter(versions) }
}

/// The positions of the rows that meet the filter.
#[inline(always)]
fn passing<'a>(
    found: Found<'a>,
    scan: &'a Scan,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<&'a [u32]> {
    let (columns, snapshot) = (&scan.filter.columns, scope.inputs.snapshot()?);
    let batch = super::decode(&scan.table, columns, found, snapshot, scope.arena, host)?;
    scope.matching(&scan.filter.values, batch, host)
}

#[inline(always)]
fn filter<'a>(
    found: Found<'a>,
    scan: &'a Scan,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Found<'a>>> {
    if scan.filter.values.is_empty() {
        return Ok(Some(found));
    }
    let (arena, passed) = (scope.arena, passing(found, scan, scope, host)?);
    let versions = if found.versions.is_empty() { &[] } else { passed };
    Ok(Some(Found {
        rows: arena.alloc_slice_fill_iter(passed.iter().map(|&at| found.rows[at as usize])),
        versions: arena
            .alloc_slice_fill_iter(versions.iter().map(|&at| found.versions[at as usize])),
    }))
}

/// The rows that an index's entries name.
#[inline]
fn follow<'a>(
    ids: &[RowId],
    cursor: &mut Cursor,
    keeps_versions: bool,
    scan: &Scan,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Found<'a>> {
    let (arena, snapshot, storage) = (scope.arena, scope.inputs.snapshot()?, host.storage());
    let mut rows = ArenaVec::with_capacity_in(ids.len(), arena);
    let mut versions = ArenaVec::new_in(arena);
    let source = (scan.table.tree, scan.prefix_bytes.unwrap_or(usize::MAX));
    // A new index's entries are visible to every snapshot, even where their rows are not.
    storage.get_rows(source, ids, snapshot, cursor, |row| {
        rows.push(&*arena.alloc_slice_copy(row.value));
        if keeps_versions {
            versions.push(RowVersion { id: RowId::from_key(row.key), version: row.version });
        }
    })?;
    Ok(Found { rows: rows.into_bump_slice(), versions: versions.into_bump_slice() })
}
