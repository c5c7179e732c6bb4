//! Partition keys in plans: what routes a row, and what guards a partition's bound.

use super::members::position;
use crate::key_range::Key;
use crate::{Host, Planner, RowExprs};
use std::sync::Arc;
use unlatch_binder::{self as bound, Purpose, bind_stored};
use unlatch_catalog::{Address, Children, PartitionBound, PartitionKey, Table};
use unlatch_functions::Function;
use unlatch_types::{Oid, Result, SortOrder, Type};

/// A partitioned table's key, over the row of some table of its family.
pub struct KeyExprs {
    pub definition: Arc<PartitionKey>,
    pub values: RowExprs,
    pub types: Vec<Type>,
    /// For each part, the function of its hash class.
    pub hashers: Vec<Option<&'static Function>>,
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
        let catalog = host.environment().catalog();
        let classes = definition.parts.iter().map(|part| catalog.key_class(part.key_class?));
        let hashers = classes
            .map(|class| class.filter(|it| it.method == unlatch_catalog::IndexMethod::Hash))
            .map(|class| class.map(|it| bound::function_of(catalog, &it.function)).transpose());
        Ok(Some(Self { hashers: hashers.collect::<Result<_>>()?, definition, values, types }))
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        let values = self.values.over_table().zip(&self.types);
        values.map(|(value, &ty)| Key { value, ty, order: SortOrder::ASCENDING }).collect()
    }
}

impl Fence {
    pub fn admits(&self, address: Address) -> bool {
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
