//! Copying a table's rows to new trees, for the changes that the catalog alone cannot make.

use crate::{Host, constraint, table};
use std::sync::Arc;
use unlatch_binder::{Expr, Insert, Select, Source, Statement};
use unlatch_catalog::{IndexState, Table};
use unlatch_types::{Oid, OwnedDatum, Result};

/// The catalog has the table's new definition, and `old` is the one that its rows follow.
/// `computed` gives one position's values, from the old row.
pub(crate) fn run(host: &mut dyn Host, old: &Table, computed: Option<(usize, Expr)>) -> Result<()> {
    let mut new = Table::clone(&*host.current(old.oid)?);
    new.columns.iter_mut().for_each(|column| column.missing = OwnedDatum::Null);
    // A dropped tree stays readable until the commit.
    table::empty(host, &new)?;
    let new = host.current(old.oid)?;
    let value = |position| match &computed {
        Some((at, value)) if *at == position => value.clone(),
        _ => Expr::of_column(old, position),
    };
    let unindexed = |table: &Table| {
        Arc::new(Table { indexes: Vec::new(), constraints: Vec::new(), ..table.clone() })
    };
    let values = (0..new.columns.len()).map(value).collect();
    let rows = Select::of(Some(Source::Table(unindexed(old))), None, values);
    host.run(&Statement::Insert(Insert::of(unindexed(&new), rows).into()))?;
    build_indexes(host, new.oid)?;
    constraint::revalidate(host, &new)
}

/// Fills a table's new, empty indexes. An invalid one stays empty, as its rows may not suit it.
pub(crate) fn build_indexes(host: &mut dyn Host, table: Oid) -> Result<()> {
    let table = host.current(table)?;
    table.indexes.iter().try_for_each(|index| match index.is_valid() {
        true => host.build_index(&table, index),
        false => host.edit_index(index.oid, |index| index.state = IndexState::Unready),
    })
}
