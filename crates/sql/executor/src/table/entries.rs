//! Computes and sorts the entries that an index should have, with the help of idle workers.

use super::index::{ROW_ID_BYTES, Row};
use super::{terms, violation};
use crate::key_index::{KeyIndex, NO_ROW};
use crate::key_table::Key;
use crate::node::Pace;
use crate::parallel::{self, Job, Morsel, Morsels, Turn};
use crate::sorter::{Sorted, Sorter};
use crate::{Host, Pooled, Purpose};
use unlatch_base::sync::{AtomicUsize, Ordering};
use unlatch_catalog::{Index, IndexKind};
use unlatch_engine::{Cursor, Engine, KeySpan, RowId, Snapshot};
use unlatch_planner::{Safety, StoredTable};
use unlatch_types::Result;

/// The payload of an entry whose values must differ from all others'. Any other has none.
const UNIQUE: &[u8] = &[1];

/// The terms of a morsel's rows go to the sorter when they take so much.
const POSTINGS_BYTES: usize = 256 << 10;

pub(super) struct Entries {
    sorted: Sorted,
    is_inverted: bool,
    /// The latest key of an inverted index, and the ids of further rows with its term.
    key: Vec<u8>,
    ids: Vec<u8>,
}

impl Entries {
    /// The next key, and whether its values must differ from all others'.
    #[inline]
    pub fn next_key(&mut self) -> Result<Option<(&[u8], bool)>> {
        if !self.is_inverted {
            return Ok(self.sorted.next_record()?.map(|it| (it.key, !it.payload.is_empty())));
        }
        if let Some((id, place)) =
            self.ids.last_chunk::<ROW_ID_BYTES>().zip(self.key.last_chunk_mut())
        {
            *place = *id;
            self.ids.truncate(self.ids.len() - ROW_ID_BYTES);
        } else if let Some(record) = self.sorted.next_record()? {
            record.key.clone_into(&mut self.key);
            record.payload.clone_into(&mut self.ids);
        } else {
            return Ok(None);
        }
        Ok(Some((&self.key, false)))
    }
}

/// The entries of an inverted index for a stretch of rows. Many share each term, so only the first
/// of those is sorted, with the ids of the others as its payload, the last first.
#[derive(Default)]
struct Postings {
    terms: KeyIndex,
    ids: Vec<RowId>,
}

impl Postings {
    fn push(&mut self, key: &[u8]) -> Result<()> {
        if self.ids.is_empty() {
            self.terms.reset(1);
        }
        self.ids.push(RowId::from_key(key));
        self.terms.push(Some(Key::of_bytes(&key[..key.len() - ROW_ID_BYTES])))
    }

    fn move_to(&mut self, sorter: &mut Sorter, engine: &Engine) -> Result<()> {
        let (mut key, mut others) = (Vec::new(), Vec::new());
        for (term, first) in self.terms.chains().filter(|_| !self.ids.is_empty()) {
            term.value(0).as_bytes().clone_into(&mut key);
            key.extend(self.ids[first as usize].to_key());
            let next = |&entry: &u32| Some(self.terms.next(entry)).filter(|&it| it != NO_ROW);
            let entries = std::iter::successors(next(&first), next);
            others.clear();
            others.extend(entries.map(|entry| self.ids[entry as usize].to_key()));
            others.reverse();
            sorter.push(engine, &key, others.as_flattened())?;
        }
        self.ids.clear();
        Ok(())
    }
}

struct Sorting<'s> {
    table: &'s StoredTable,
    index: &'s Index,
    snapshot: &'s Snapshot,
    /// The sorters share it evenly.
    budget_bytes: usize,
    sorters: AtomicUsize,
}

pub(super) fn sort_entries(
    table: &StoredTable,
    index: &Index,
    snapshot: &Snapshot,
    budget_bytes: usize,
    host: &mut dyn Host,
) -> Result<Entries> {
    let mut allowed = host.parallelism(Purpose::Maintenance);
    let all = table.rules.iter().flat_map(|rules| &rules.indexes);
    let computed = all.filter(|it| it.oid == index.oid);
    let exprs = computed.flat_map(|it| it.keys.values.iter().chain(&it.predicate.values));
    if !(Safety { is_known: &|_| false }).allows_all(exprs) {
        allowed.helpers = 0;
    }
    let mut morsels = Morsels::new(allowed);
    morsels.add(0, KeySpan { tree: table.tree, from: Vec::new(), below: None }, false);
    let job = Sorting { table, index, snapshot, budget_bytes, sorters: AtomicUsize::new(0) };
    let new_sorter = || {
        job.sorters.fetch_add(1, Ordering::SeqCst);
        Sorter::new(budget_bytes)
    };
    let mut own = new_sorter();
    let others = parallel::share(&job, &morsels, &new_sorter, host, |leader, host| {
        leader.start_alone();
        leader.work_off(&mut own, host)
    })?;
    let sorted = own.finish_with(others)?;
    Ok(Entries { sorted, is_inverted: index.is_inverted(), key: Vec::new(), ids: Vec::new() })
}

impl Job for Sorting<'_> {
    type Share = Sorter;

    fn work(
        &self,
        sorter: &mut Sorter,
        morsel: &Morsel,
        turn: &mut Turn,
        host: &mut dyn Host,
    ) -> Result<()> {
        let &Self { table, index, snapshot, .. } = self;
        sorter.lower_budget(self.budget_bytes / self.sorters.load(Ordering::SeqCst));
        let (mut cursor, mut pace, mut key) =
            (Pooled::<Cursor>::default(), Pace::start(), Vec::new());
        let mut postings = Postings::default();
        cursor.seek_span(&morsel.span);
        if index.is_plain()
            && let Some(bytes) =
                table.layout.prefix_bytes(index.columns.iter().map(|part| part.column))
        {
            cursor.truncate_values(bytes);
        }
        while host.storage().fetch(&mut cursor, snapshot, pace.rows.min(Turn::BATCH_ROWS))? {
            for entry in cursor.entries() {
                let id = RowId::from_key(entry.key);
                let row = Row { table, id, bytes: entry.value, snapshot, arena: &pace.arena };
                let is_unique = row.index_key(index, &mut key, host)?;
                if !is_unique && index.kind == IndexKind::PrimaryKey {
                    return Err(violation::null_in_primary_key(row, index, host)?);
                }
                if index.is_inverted() {
                    terms::keys(index, &key).try_for_each(|key| postings.push(key))?;
                } else if !key.is_empty() {
                    let payload = if is_unique { UNIQUE } else { &[] };
                    sorter.push(host.storage().engine(), &key, payload)?;
                }
            }
            if postings.terms.held_bytes() > POSTINGS_BYTES {
                postings.move_to(sorter, host.storage().engine())?;
            }
            pace.end_batch(host)?;
            turn.give_way();
        }
        postings.move_to(sorter, host.storage().engine())
    }

    fn settle(&self, sorter: &mut Sorter) {
        sorter.sort();
    }
}
