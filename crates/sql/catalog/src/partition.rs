//! Partition keys and bounds, and which partition a key belongs to.
//!
//! Range and list bounds are spans of the order-preserving bytes that indexes use, so nothing here
//! compares values. MINVALUE and MAXVALUE are the bytes below and above all values.

use crate::{IndexMethod, StoredSql};
use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};
use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use unlatch_types::{Datum, Oid, OwnedDatum, SortOrder, Type, key, partition_hash};

#[derive(Debug, Clone, PartialEq)]
pub struct PartitionKey {
    pub strategy: Strategy,
    pub parts: Vec<KeyPart>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Range,
    List,
    Hash,
}

#[derive(Debug, Clone, PartialEq)]
pub struct KeyPart {
    /// The column's number, or zero for an expression.
    pub column: i16,
    pub expression: Option<Arc<StoredSql>>,
    /// With the key's collation. See [`Catalog::current_type`](crate::Catalog::current_type).
    pub ty: Type,
    /// Its operator class, if that is built in and not the default.
    pub class: Option<String>,
    /// Or else its [`KeyClass`](crate::KeyClass), if it has one.
    pub key_class: Option<Oid>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PartitionBound {
    Default,
    List(Vec<Limit>),
    Range { from: Limit, to: Limit },
    Hash { modulus: u32, remainder: u32 },
}

/// One value of a list, or one end of a range.
#[derive(Debug, Clone, PartialEq)]
pub struct Limit {
    pub values: Vec<LimitValue>,
    pub key: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LimitValue<T = OwnedDatum> {
    Least,
    Value(T),
    Greatest,
}

/// What decides a row's partition.
#[derive(Clone, Copy)]
pub enum Address<'a> {
    Key(&'a [u8]),
    Hash(u64),
    /// No range has a key with a NULL in it.
    Nowhere,
}

impl PartitionKey {
    pub fn uses_column(&self, number: i16) -> bool {
        let mut used = self.parts.iter().flat_map(|it| &it.expression).flat_map(|it| &it.columns);
        self.parts.iter().any(|part| part.column == number) || used.any(|it| it.0 == number)
    }
}

impl Strategy {
    pub fn name(self) -> &'static str {
        ["range", "list", "hash"][self as usize]
    }

    /// The method whose operator classes its keys have.
    pub fn method(self) -> IndexMethod {
        if self == Self::Hash { IndexMethod::Hash } else { IndexMethod::Btree }
    }

    /// `buffer` must be empty.
    #[inline]
    pub fn address<'b>(
        self,
        types: &[Type],
        key: &[Datum],
        buffer: &'b mut Vec<u8>,
    ) -> Address<'b> {
        match self {
            Self::Hash => Address::Hash(partition_hash::of_key(types, key)),
            Self::Range if key.iter().any(|value| value.is_null()) => Address::Nowhere,
            Self::Range | Self::List => {
                for (&ty, &value) in types.iter().zip(key) {
                    key::encode(ty, value, SortOrder::ASCENDING, buffer);
                }
                Address::Key(buffer)
            }
        }
    }
}

impl Limit {
    pub fn new(types: &[Type], values: Vec<LimitValue>) -> Self {
        let mut key = Vec::new();
        for (&ty, value) in types.iter().zip(&values) {
            let LimitValue::Value(value) = value else {
                key.push(if *value == LimitValue::Least { u8::MIN } else { u8::MAX });
                break;
            };
            key::encode(ty, value.as_datum(), SortOrder::ASCENDING, &mut key);
        }
        Self { values, key }
    }
}

impl PartitionBound {
    /// The keys that it has: each pair from the first to just below the second.
    fn spans(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let single = |Limit { key, .. }: &Limit| {
            let mut end = key.clone();
            if !key::advance_past_prefix(&mut end) {
                end = vec![u8::MAX; 2];
            }
            (key.clone(), end)
        };
        match self {
            Self::List(values) => values.iter().map(single).collect(),
            Self::Range { from, to } => vec![(from.key.clone(), to.key.clone())],
            Self::Default | Self::Hash { .. } => Vec::new(),
        }
    }

    /// A default partition's bound depends on its siblings: see [`Directory::route`].
    pub fn contains(&self, address: Address) -> bool {
        match (self, address) {
            (Self::List(values), Address::Key(key)) => values.iter().any(|it| it.key == key),
            (Self::Range { from, to }, Address::Key(key)) => *from.key <= *key && *key < *to.key,
            (&Self::Hash { modulus, remainder }, Address::Hash(hash)) => {
                hash % u64::from(modulus) == remainder.into()
            }
            _ => false,
        }
    }
}

/// A table's children, in maps that a new child changes in logarithmic time.
#[derive(Debug, Default)]
pub struct Children {
    all: RedBlackTreeSetSync<Oid>,
    /// By their starts, with their ends.
    spans: RedBlackTreeMapSync<Vec<u8>, (Vec<u8>, Oid)>,
    /// By modulus and remainder.
    hashed: RedBlackTreeMapSync<(u32, u32), Oid>,
    default: Option<Oid>,
    directory: OnceLock<Arc<Directory>>,
}

impl Children {
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Oid> {
        self.all.iter().copied()
    }

    pub fn default_partition(&self) -> Option<Oid> {
        self.default
    }

    pub(crate) fn successor(&self) -> Self {
        let (all, spans, hashed) = (self.all.clone(), self.spans.clone(), self.hashed.clone());
        Self { all, spans, hashed, default: self.default, directory: OnceLock::new() }
    }

    /// With or without a child. `None` if none is left.
    pub(crate) fn with(
        mut self,
        child: Oid,
        bound: Option<&PartitionBound>,
        is_added: bool,
    ) -> Option<Self> {
        self.all = if is_added { self.all.insert(child) } else { self.all.remove(&child) };
        match (bound, is_added) {
            (None, _) => {}
            (Some(PartitionBound::Default), _) => self.default = is_added.then_some(child),
            (Some(&PartitionBound::Hash { modulus, remainder }), true) => {
                self.hashed.insert_mut((modulus, remainder), child);
            }
            (Some(&PartitionBound::Hash { modulus, remainder }), false) => {
                self.hashed.remove_mut(&(modulus, remainder));
            }
            (Some(bound), true) => {
                bound.spans().into_iter().for_each(|it| self.spans.insert_mut(it.0, (it.1, child)));
            }
            (Some(bound), false) => {
                bound.spans().iter().for_each(|(start, _)| _ = self.spans.remove_mut(start));
            }
        }
        (!self.all.is_empty()).then_some(self)
    }

    /// Each modulus in use, with one partition that has it.
    pub fn moduli(&self) -> impl Iterator<Item = (u32, Oid)> {
        let above = |modulus: u32| {
            self.hashed.range((modulus + 1, 0)..).next().map(|(&(it, _), &oid)| (it, oid))
        };
        std::iter::successors(above(0), move |&(modulus, _)| above(modulus))
    }

    /// A partition that has some of a new one's keys. Of two moduli, one must divide the other.
    pub fn rival(&self, bound: &PartitionBound) -> Option<Oid> {
        match *bound {
            PartitionBound::Default => self.default,
            PartitionBound::Hash { modulus, remainder } => self.moduli().find_map(|(other, _)| {
                if other <= modulus {
                    return self.hashed.get(&(other, remainder % other)).copied();
                }
                let mut finer = self.hashed.range((other, 0)..(other + 1, 0));
                finer.find(|((_, its), _)| its % modulus == remainder).map(|(_, &oid)| oid)
            }),
            _ => bound.spans().into_iter().find_map(|(start, end)| {
                let before = self.spans.range(..=start.clone()).next_back();
                let before = before.filter(|(_, (its_end, _))| *its_end > start);
                before.or_else(|| self.spans.range(start..end).next()).map(|(_, it)| it.1)
            }),
        }
    }

    /// It is made when a statement first needs it, and then serves all.
    pub fn directory(&self) -> &Arc<Directory> {
        self.directory.get_or_init(|| {
            let bounded = self.spans.values().map(|it| it.1).chain(self.hashed.values().copied());
            let mut seen = HashSet::new();
            let tables = bounded.chain(self.default).filter(|&it| seen.insert(it));
            let listed = Directory::of(tables.collect());
            let slot = |oid| listed.slot_of(oid).unwrap_or_default();
            let span = |(start, (end, oid)): (&Vec<u8>, &(Vec<u8>, Oid))| Span {
                start: start.clone(),
                end: end.clone(),
                slot: slot(*oid),
            };
            Arc::new(Directory {
                spans: self.spans.iter().map(span).collect(),
                hashed: self.hashed.keys().copied().collect(),
                moduli: self.moduli().map(|(modulus, _)| modulus).collect(),
                default: self.default.map(slot),
                ..listed
            })
        })
    }
}

/// Tables in the order in which they are read. A table's place among them is its *slot*.
#[derive(Debug, Default)]
pub struct Directory {
    pub tables: Vec<Oid>,
    pub default: Option<usize>,
    by_oid: Vec<(Oid, usize)>,
    spans: Vec<Span>,
    /// For each slot.
    hashed: Vec<(u32, u32)>,
    moduli: Vec<u32>,
}

#[derive(Debug)]
struct Span {
    start: Vec<u8>,
    end: Vec<u8>,
    slot: usize,
}

impl Directory {
    /// One that routes nothing.
    pub fn of(tables: Vec<Oid>) -> Self {
        let mut by_oid: Vec<_> = tables.iter().copied().zip(0..).collect();
        by_oid.sort_unstable();
        Self { tables, by_oid, ..Self::default() }
    }

    pub fn slot_of(&self, table: Oid) -> Option<usize> {
        self.by_oid.binary_search_by_key(&table, |it| it.0).ok().map(|at| self.by_oid[at].1)
    }

    #[inline]
    pub fn route(&self, address: Address) -> Option<usize> {
        let bounded = match address {
            Address::Key(key) => {
                self.ending_after(key).first().filter(|it| *it.start <= *key).map(|it| it.slot)
            }
            Address::Hash(hash) => self.moduli.iter().find_map(|&modulus| {
                self.hashed.binary_search(&(modulus, (hash % u64::from(modulus)) as u32)).ok()
            }),
            Address::Nowhere => None,
        };
        bounded.or(self.default)
    }

    #[inline]
    fn ending_after(&self, key: &[u8]) -> &[Span] {
        &self.spans[self.spans.partition_point(|span| *span.end <= *key)..]
    }

    /// Adds the slots that may have keys from `start` to just below `end`.
    pub fn add_overlapping(&self, start: &[u8], end: &[u8], slots: &mut Vec<usize>) {
        let (mut covered, mut has_gap) = (start, false);
        for span in self.ending_after(start).iter().take_while(|span| *span.start < *end) {
            has_gap |= *span.start > *covered;
            covered = &span.end;
            slots.push(span.slot);
        }
        slots.extend(self.default.filter(|_| has_gap || covered < end));
    }
}
