//! Computes the keys that bound the parts of an index which a scan reads.

use crate::Host;
use crate::execution::Scope;
use unlatch_engine::RowId;
use unlatch_planner::{Expr, KeyBound, KeyRange, KeyValue};
use unlatch_types::{Array, Datum, Result, SortOrder, Type, key};

/// The keys from the first to just below the second.
pub type Span = (Vec<u8>, Vec<u8>);

pub struct Keys<'a, 's> {
    pub columns: &'a [(Type, SortOrder)],
    pub scope: &'s Scope<'a>,
    pub host: &'s mut dyn Host,
}

impl<'a> Keys<'a, '_> {
    /// Appends the keys of the leading columns. False if one is NULL.
    #[inline(always)]
    pub fn append_equal(&mut self, values: &'a [Expr], key: &mut Vec<u8>) -> Result<bool> {
        for (column, value) in values.iter().enumerate() {
            if !self.append(value, column, key)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Appends the key of one column. False for NULL, which equals and bounds nothing.
    #[inline(always)]
    pub fn append(&mut self, value: &'a Expr, column: usize, key: &mut Vec<u8>) -> Result<bool> {
        let value = self.scope.value(value, self.host)?;
        self.encode(value, column, key);
        Ok(!value.is_null())
    }

    #[inline(always)]
    fn encode(&self, value: Datum<'_>, column: usize, key: &mut Vec<u8>) {
        let (ty, order) = self.columns[column];
        key::encode(ty, value, order, key);
    }

    /// Extends both ends of a span, which hold the keys of the earlier columns, by these bounds.
    /// False if no key lies between them.
    #[inline]
    pub fn bound(
        &mut self,
        bounds: [&'a Option<KeyBound>; 2],
        column: usize,
        from: &mut Vec<u8>,
        below: &mut Vec<u8>,
    ) -> Result<bool> {
        let (least, above_all) = key::NOT_NULL_BOUNDS;
        for (bound, edge, is_end) in
            [(bounds[0], &mut *from, false), (bounds[1], &mut *below, true)]
        {
            let Some(KeyBound { value, inclusive }) = bound else {
                edge.push(if is_end { above_all } else { least });
                continue;
            };
            if !self.append(value, column, edge)? {
                return Ok(false);
            }
            if *inclusive == is_end {
                key::advance_past_prefix(edge);
            }
        }
        Ok(from < below)
    }

    /// The spans that follow `prefix`, the keys of the columns before this one. They ascend without overlap.
    pub fn spans(
        &mut self,
        range: &'a KeyRange,
        column: usize,
        prefix: &[u8],
    ) -> Result<Vec<Span>> {
        let mut spans = Vec::new();
        self.add(range, column, prefix.to_vec(), &mut spans)?;
        spans.sort_unstable();
        spans.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1;
            if touches && later.1 > earlier.1 {
                earlier.1 = std::mem::take(&mut later.1);
            }
            touches
        });

        Ok(spans)
    }

    fn add(
        &mut self,
        range: &'a KeyRange,
        column: usize,
        mut from: Vec<u8>,
        spans: &mut Vec<Span>,
    ) -> Result<()> {
        match range {
            KeyRange::All | KeyRange::Terms(_) => spans.push(starting_with(from)),
            KeyRange::Between { start, end } => {
                let mut below = from.clone();
                if self.bound([start, end], column, &mut from, &mut below)? {
                    spans.push((from, below));
                }
            }
            KeyRange::Like(pattern) => {
                if let Datum::Bytes(pattern) = self.scope.value(pattern, self.host)? {
                    self.encode(Datum::Bytes(KeyRange::fixed_prefix(pattern)), column, &mut from);
                    // Without the byte that ends a string's key.
                    from.pop();
                    spans.push(starting_with(from));
                }
            }
            KeyRange::At(values, rest) => {
                for value in self.values(values)? {
                    let mut prefix = from.clone();
                    self.encode(value, column, &mut prefix);
                    self.add(rest, column + 1, prefix, spans)?;
                }
            }
            KeyRange::Union(ranges) => {
                ranges.iter().try_for_each(|range| self.add(range, column, from.clone(), spans))?;
            }
        }
        Ok(())
    }

    /// The parts of a table that hold the rows with these ids, the first to be read last.
    pub fn rows(&mut self, ids: &'a KeyValue) -> Result<Vec<Span>> {
        let ids = self.values(ids)?.into_iter().filter(|id| !id.is_null());
        let mut spans: Vec<_> =
            ids.map(|id| starting_with(RowId(id.as_int() as u64).to_key().into())).collect();
        spans.sort_unstable_by(|one, other| other.cmp(one));
        spans.dedup();
        Ok(spans)
    }

    pub fn values(&mut self, values: &'a KeyValue) -> Result<Vec<Datum<'a>>> {
        let mut values = match values {
            KeyValue::Null => return Ok(vec![Datum::Null]),
            KeyValue::One(value) => vec![self.scope.value(value, self.host)?],
            KeyValue::AnyOf(all) => {
                all.iter().map(|it| self.scope.value(it, self.host)).collect::<Result<_>>()?
            }
            KeyValue::Elements(array, ty) => match self.scope.value(array, self.host)? {
                Datum::Null => Vec::new(),
                array => Array::read(*ty, array).iter().collect(),
            },
        };
        values.retain(|value| !value.is_null());
        Ok(values)
    }
}

fn starting_with(prefix: Vec<u8>) -> Span {
    let mut below = prefix.clone();
    if !key::advance_past_prefix(&mut below) {
        // The prefix is all NULLs that sort last. No key is this long and has only such bytes.
        below = vec![u8::MAX; unlatch_engine::MAX_KEY_BYTES];
    }
    (prefix, below)
}
