//! What a sample of a table's rows says about them all.

use crate::{Planner, StoredTable};
use std::sync::Arc;
use unlatch_catalog::{Column, Index, Table, TableVersion};
use unlatch_engine::{Engine, TreeId};
use unlatch_types::{Datum, Result, SortOrder, Timestamp, Type, key};

const SAMPLE_ROWS: usize = 600;
const QUANTILES: usize = 150;
/// Of more distinct values, the sample has too few repeats to tell how many they are.
const COUNTABLE_VALUES: f64 = 10_000.0;
const INDEX_PROBES: usize = 32;
/// Longer keys are cut, and told apart by a hash.
const KEY_BYTES: usize = 32;
/// Updates can change the values without changing the size.
const LIFETIME_MICROSECONDS: i64 = 300_000_000;

pub struct Statistics {
    pub tree: TreeId,
    pub version: TableVersion,
    taken: Moment,
    extent: f64,
    pub(crate) rows: f64,
    /// How many tables hold them.
    pub(crate) members: f64,
    pub(crate) columns: Vec<Arc<Facts>>,
}

#[derive(Clone, Copy)]
pub struct Moment {
    pub time: Timestamp,
    /// How many times ANALYZE has run.
    pub analyses: u64,
}

/// What is known of one column.
pub(crate) struct Facts {
    /// Of the whole relation.
    pub rows: f64,
    pub distinct: f64,
    /// The share of rows in which it is NULL.
    pub nulls: f64,
    /// Of the values that are not NULL, in bytes, on average. Zero if none was seen.
    width: usize,
    /// Whether some value is far more common than the average one.
    pub is_skewed: bool,
    ty: Type,
    /// The keys at even steps through its sorted values.
    quantiles: Vec<Box<[u8]>>,
}

impl Statistics {
    pub fn gather(table: &StoredTable, engine: &Engine, taken: Moment) -> Result<Self> {
        let (extent, sample) =
            (engine.extent(table.tree)?, engine.sample(table.tree, SAMPLE_ROWS)?);
        let rows = sample.entries.max(1.0);
        let mut columns = Vec::new();
        for (position, column) in table.definition.own_columns().iter().enumerate() {
            let values = sample.values.iter().map(|row| table.layout.decode(row, position));
            let values = values.collect::<Result<Vec<_>>>()?;
            let mut facts = Facts::of(column.ty, &values, rows);
            if facts.distinct > COUNTABLE_VALUES
                && let Some(index) = index_with_repeats(&table.definition, position)
            {
                facts.count_in(index, &values, engine)?;
            }
            columns.push(Arc::new(facts));
        }
        let (tree, version) = (table.tree, table.definition.version);
        Ok(Self { tree, version, taken, extent, rows, members: 1.0, columns })
    }

    /// For a table with its descendants, of which each of `parts` stands for `weight`. They expire
    /// with time alone, and the sooner the smaller the family is.
    pub fn combine(
        root: &StoredTable,
        parts: &[(Arc<Table>, Arc<Self>)],
        weight: f64,
        engine: &Engine,
        mut taken: Moment,
    ) -> Result<Self> {
        let rows = (parts.iter().map(|(_, it)| it.rows).sum::<f64>() * weight).max(1.0);
        let facts = |column: &Column| {
            let own = parts
                .iter()
                .filter_map(|(table, it)| Some(it.column(table.column_position(&column.name)?)));
            Arc::new(Facts::combine(&own.collect::<Vec<_>>(), rows))
        };
        let columns = root.definition.own_columns().iter().map(facts).collect();
        taken.time.0 -= (LIFETIME_MICROSECONDS - 1_000_000 - rows as i64 * 1000).max(0);
        let (tree, version) = (Self::subject(root), root.definition.version);
        let members = (parts.len() as f64 * weight).max(1.0);
        Ok(Self { tree, version, taken, extent: engine.extent(tree)?, rows, members, columns })
    }

    /// The tree that a table's statistics go by. A family's are not those of its root alone.
    pub fn subject(table: &StoredTable) -> TreeId {
        if table.definition.reaches_descendants() { table.overflow } else { table.tree }
    }

    /// For each column, unless there were no rows: the share of NULLs, the average width, and the
    /// number of distinct values, or as in PostgreSQL if they are many, their negated share of rows.
    pub fn summaries(&self) -> impl Iterator<Item = (f64, usize, f64)> {
        self.columns.iter().take_while(|it| it.width > 0 || it.nulls == 1.0).map(|it| {
            let distinct = match it.distinct.round() {
                _ if it.width == 0 => 0.0,
                many if many > it.rows / 10.0 => -(many / it.rows).min(1.0),
                few => few,
            };
            (it.nulls, it.width, distinct)
        })
    }

    /// The system columns are not sampled.
    pub(crate) fn column(&self, column: usize) -> Arc<Facts> {
        self.columns.get(column).cloned().unwrap_or_else(|| Facts::assumed(self.rows).into())
    }

    /// False once the table has doubled or halved, ANALYZE has run, or some minutes have passed.
    #[inline]
    pub fn is_current(&self, engine: &Engine, now: Moment) -> bool {
        now.analyses == self.taken.analyses
            && now.time.0 - self.taken.time.0 < LIFETIME_MICROSECONDS
            && engine
                .extent(self.tree)
                .is_ok_and(|it| it < self.extent * 2.0 && it * 2.0 > self.extent)
    }
}

impl Facts {
    /// For a column that there is no sample of.
    pub fn assumed(rows: f64) -> Self {
        let (distinct, ty, quantiles) = (rows.max(1.0), Type::Unknown, Vec::new());
        Self { rows, distinct, nulls: 0.01, width: 0, is_skewed: false, ty, quantiles }
    }

    pub fn with_distinct(self, distinct: f64) -> Self {
        Self { distinct, ..self }
    }

    fn of(ty: Type, values: &[Datum<'_>], rows: f64) -> Self {
        let present = values.iter().filter(|value| !value.is_null());
        let bytes: usize = present.clone().map(|&value| stored_width(ty, value)).sum();
        let mut keys: Vec<_> = present.map(|&value| short_key(ty, value)).collect();
        let nulls = (values.len() - keys.len()) as f64 / values.len().max(1) as f64;
        if keys.is_empty() {
            return Self { nulls, ..Self::assumed(rows) };
        }
        keys.sort_unstable();
        let width = bytes / keys.len();
        let counts: Vec<_> = keys.chunk_by(|one, other| one == other).map(<[_]>::len).collect();
        let (seen, all) = (keys.len() as f64, rows * (1.0 - nulls));
        let once = counts.iter().filter(|&&count| count == 1).count() as f64;
        // The first-order jackknife estimator of Haas and Stokes.
        let distinct = counts.len() as f64 / (1.0 - (1.0 - (seen / all).min(1.0)) * once / seen);
        // About one row in `seen` lies beyond each end of the sample.
        let distinct = distinct.min(span(values) + 2.0 * (all / seen - 1.0).max(0.0));
        let (least, most) = (counts.iter().min(), counts.iter().max());
        let is_skewed = least.zip(most).is_some_and(|(&least, &most)| most >= 20 * least);
        let step = keys.len().div_ceil(QUANTILES);
        let quantiles = keys.into_iter().skip(step / 2).step_by(step).collect();
        Self { rows, distinct, nulls, width, is_skewed, ty, quantiles }
    }

    /// A row whose value n rows have stands for one nth of a distinct value.
    fn count_in(&mut self, index: &Index, values: &[Datum<'_>], engine: &Engine) -> Result<()> {
        let present = values.iter().filter(|it| !matches!(it, Datum::Null | Datum::OutOfLine(_)));
        let step = present.clone().count().div_ceil(INDEX_PROBES).max(1);
        let (mut probes, mut distinct) = (0.0, 0.0);
        for &value in present.step_by(step) {
            let mut key = Vec::new();
            key::encode(self.ty, value, index.columns[0].order, &mut key);
            distinct += 1.0 / engine.count_prefixed(index.tree, &key)?.max(1) as f64;
            probes += 1.0;
        }
        if probes > 0.0 {
            // A probe stops after a few leaves, so this is only an upper bound.
            self.distinct = self.distinct.min(self.rows * (1.0 - self.nulls) * distinct / probes);
        }
        Ok(())
    }

    fn combine(parts: &[Arc<Self>], rows: f64) -> Self {
        let Some(largest) = parts.iter().max_by(|one, other| one.rows.total_cmp(&other.rows))
        else {
            return Self::assumed(rows);
        };
        let of_some_size = parts.iter().filter(|it| it.rows * 8.0 >= largest.rows);
        let mut quantiles: Vec<_> =
            of_some_size.flat_map(|it| it.quantiles.iter().cloned()).collect();
        quantiles.sort_unstable();
        // Members whose values are apart, or nearly all different, each add their own.
        let is_apart = quantiles
            .first()
            .zip(largest.quantiles.first())
            .is_some_and(|(least, own)| least < own)
            || quantiles.last() > largest.quantiles.last();
        let adds_up =
            (is_apart && largest.distinct < 2.0) || largest.distinct * 10.0 > largest.rows;
        let distinct = largest.distinct * if adds_up { rows / largest.rows } else { 1.0 };
        Self { rows, distinct, quantiles, ..**largest }
    }

    /// The shares of all rows whose value is below this one, and equal to it.
    pub fn position(&self, ty: Type, value: Datum<'_>) -> Option<(f64, f64)> {
        if self.quantiles.is_empty() || !ty.shares_keys_with(self.ty) {
            return None;
        }
        let key = short_key(ty, value);
        let below = self.quantiles.partition_point(|other| *other < key);
        let equal = self.quantiles[below..].partition_point(|other| *other == key);
        let step = (1.0 - self.nulls) / self.quantiles.len() as f64;
        // A value that is no quantile fits between two.
        let equal = if equal > 1 { equal as f64 * step } else { step.min(1.0 / self.distinct) };
        Some((below as f64 * step, equal))
    }
}

/// An index that starts with the column, unless one says that its values do not repeat.
fn index_with_repeats(table: &Table, column: usize) -> Option<&Index> {
    let mut leading = table.indexes.iter().map(|index| &**index).filter(|index| {
        let is_ordinary = index.is_valid() && !index.is_inverted() && !index.is_computed(table);
        is_ordinary && index.columns[0].column == column
    });
    let is_unique = leading.clone().any(|index| index.is_unique() && index.columns.len() == 1);
    leading.next().filter(|_| !is_unique)
}

/// How many values fit from the least to the greatest of these.
fn span(values: &[Datum<'_>]) -> f64 {
    let numbers =
        values.iter().filter_map(|it| if let Datum::Int(n) = *it { Some(n) } else { None });
    let ends = numbers.clone().min().zip(numbers.max());
    ends.map_or(f64::INFINITY, |(least, greatest)| greatest.abs_diff(least) as f64 + 1.0)
}

fn stored_width(ty: Type, value: Datum<'_>) -> usize {
    match (usize::try_from(ty.length()), value) {
        (Ok(fixed), _) => fixed,
        (_, Datum::Bytes(bytes) | Datum::OutOfLine(bytes)) => bytes.len() + 1,
        _ => size_of::<i64>(),
    }
}

fn short_key(ty: Type, value: Datum<'_>) -> Box<[u8]> {
    let mut key = Vec::new();
    match value {
        Datum::OutOfLine(reference) => key.extend_from_slice(reference),
        Datum::Bytes(bytes) if !ty.is_ordered() => key.extend_from_slice(bytes),
        _ => key::encode(ty, value, SortOrder::ASCENDING, &mut key),
    }
    if key.len() > KEY_BYTES {
        let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &key);
        key.truncate(KEY_BYTES);
        key.extend_from_slice(&hash.to_le_bytes());
    }
    key.into()
}

impl Planner<'_> {
    /// The plan is good only as long as the statistics that it has asked for.
    pub(crate) fn statistics(&mut self, table: &StoredTable) -> Result<Arc<Statistics>> {
        if let Some(known) =
            self.statistics.iter().find(|known| known.tree == Statistics::subject(table))
        {
            return Ok(known.clone());
        }
        let statistics = self.host.statistics(table)?;
        self.statistics.push(statistics.clone());
        Ok(statistics)
    }
}
