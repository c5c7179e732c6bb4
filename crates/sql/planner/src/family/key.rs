//! Partition keys in plans: what routes a row, rules out partitions, and guards a partition's bound.

use super::members::position;
use crate::key_range::{Key, narrow};
use crate::{Expr, Host, KeyRange, KeyValue, Planner, RowExprs};
use std::sync::Arc;
use unlatch_binder::{self as bound, Purpose, bind_stored};
use unlatch_catalog::{Children, PartitionBound, PartitionKey, Strategy, Table};
use unlatch_types::{Datum, Oid, Result, SortOrder, Type};

/// A partitioned table's key, over the row of some table of its family.
pub struct KeyExprs {
    pub definition: Arc<PartitionKey>,
    pub values: RowExprs,
    pub types: Vec<Type>,
}

/// The keys that a scan's rows can have.
pub struct Pruning {
    /// The values of the leading parts.
    pub equal: Vec<Expr>,
    pub next_part: KeyRange,
    pub parts: Vec<(Type, SortOrder)>,
}

/// The bound of a partition, or of a partition above it, that each of its rows must be within.
pub struct Fence {
    /// The table that has the key.
    pub parent: Oid,
    pub key: KeyExprs,
    bound: Arc<PartitionBound>,
    /// Only for a default partition.
    siblings: Option<Arc<Children>>,
}

impl KeyExprs {
    /// `None` unless the table is partitioned.
    pub(super) fn of(table: Oid, over: &Table, host: &mut dyn Host) -> Result<Option<Self>> {
        let Some(table) = host.environment().catalog().table(table).cloned() else {
            return Ok(None);
        };
        let Some(definition) = table.family.key.clone() else { return Ok(None) };
        let (mut values, mut types) = (Vec::new(), Vec::new());
        for part in &definition.parts {
            let value = match (&part.expression, table.position_of_number(part.column)) {
                (Some(sql), _) => {
                    bind_stored(host.environment(), sql, Purpose::PartitionKey(&table))?
                }
                (None, at) => bound::Expr::of_column(&table, at.unwrap_or_default()),
            };
            values.push(Planner::new(host, 0).lower(&value)?);
            types.push(host.environment().catalog().current_type(part.ty));
        }
        let mut values = RowExprs::new(values);
        for column in &mut values.columns {
            let number = table.columns[*column].number;
            *column = position(&table, number, over, host.environment().catalog())?;
        }
        Ok(Some(Self { definition, values, types }))
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        let values = self.values.over_table().zip(&self.types);
        values.map(|(value, &ty)| Key { value, ty, order: SortOrder::ASCENDING }).collect()
    }

    /// As in [`Branch`](super::Branch): the early one and the late one.
    pub(super) fn prunings(&self, conditions: &[Expr]) -> (Option<Pruning>, Option<Pruning>) {
        let early: Vec<_> = conditions.iter().filter(|it| !is_late(it)).cloned().collect();
        // The first condition of a kind is the one that counts.
        let all: Vec<_> =
            conditions.iter().filter(|it| is_late(it)).chain(&early).cloned().collect();
        let late = self.pruning(&all).filter(|it| it.1 < all.len() - early.len());
        (self.pruning(&early).map(|it| it.0), late.map(|it| it.0))
    }

    /// With the position of the first condition that it uses.
    fn pruning(&self, conditions: &[Expr]) -> Option<(Pruning, usize)> {
        let keys = self.keys();
        let narrowing = narrow(&keys, conditions, true);
        let first = narrowing.used.iter().map(|it| it.0).min()?;
        if self.definition.strategy == Strategy::Hash && !names_keys(&narrowing.range, keys.len()) {
            return None;
        }
        let (equal, next_part) = narrowing.range.split_equal();
        let parts = keys.iter().map(|key| (key.ty, key.order)).collect();
        Some((Pruning { equal, next_part, parts }, first))
    }
}

/// Whether a condition has a value that is not known before the statement has its snapshot.
pub(super) fn is_late(condition: &Expr) -> bool {
    condition.contains(|it| matches!(it, Expr::Outer(_) | Expr::Subquery(_) | Expr::Quantified(_)))
}

/// Whether a range lists values for so many parts.
fn names_keys(range: &KeyRange, parts: usize) -> bool {
    match range {
        KeyRange::At(_, rest) => names_keys(rest, parts - 1),
        KeyRange::Union(ranges) => ranges.iter().all(|range| names_keys(range, parts)),
        _ => parts == 0,
    }
}

impl KeyRange {
    /// The single values of the leading columns, and the range of the next.
    pub(crate) fn split_equal(mut self) -> (Vec<Expr>, Self) {
        let mut equal = Vec::new();
        while let Self::At(KeyValue::One(value), rest) = self {
            equal.push(value);
            self = *rest;
        }
        (equal, self)
    }
}

impl Fence {
    /// `buffer` must be empty.
    pub fn admits(&self, key: &[Datum], buffer: &mut Vec<u8>) -> bool {
        let address = self.key.definition.strategy.address(&self.key.types, key, buffer);
        match self.siblings.as_deref().map(Children::directory) {
            Some(siblings) => siblings.route(address) == siblings.default,
            None => self.bound.contains(address),
        }
    }
}

impl Planner<'_> {
    /// The nearest first.
    pub(crate) fn fences(&mut self, table: &Table) -> Result<Vec<Fence>> {
        let catalog = self.host.environment().catalog();
        let levels = catalog.partition_path(table).filter_map(|it| {
            Some((catalog.table(it.partition_parent()?)?.clone(), it.family.bound.clone()?))
        });
        let mut fences = Vec::new();
        for (parent, bound) in levels.collect::<Vec<_>>() {
            let siblings = parent.family.children.clone();
            let siblings = siblings.filter(|_| *bound == PartitionBound::Default);
            let key = KeyExprs::of(parent.oid, table, self.host)?;
            fences.extend(key.map(|key| Fence { parent: parent.oid, key, bound, siblings }));
        }
        Ok(fences)
    }
}
