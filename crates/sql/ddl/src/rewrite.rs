//! Copying a table's rows to new trees, for the changes that the catalog alone cannot make.

use crate::{Host, constraint, table};
use std::sync::Arc;
use unlatch_binder::{Expr, Insert, Select, Source, Statement};
use unlatch_catalog::Table;
use unlatch_types::{OwnedDatum, Result};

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
    new.indexes.iter().try_for_each(|index| host.build_index(&new, index))?;
    constraint::revalidate(host, &new)
}
