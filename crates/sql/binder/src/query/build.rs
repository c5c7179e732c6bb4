//! Queries and changes that no client wrote: those that DDL runs.

use crate::{Expr, Insert, Output, OutputColumn, Select, Source};
use std::sync::Arc;
use unlatch_catalog::Table;

impl Select {
    /// These values for each row of a source that passes the filter.
    pub fn of(from: Option<Source>, filter: Option<Expr>, values: Vec<Expr>) -> Self {
        let columns = values.iter().map(|value| OutputColumn::computed("", value)).collect();
        let output = Output { values, columns };
        Self { from, filter, output, ..Self::default() }
    }

    /// Appends a column to the output, and returns a reference to it.
    pub(crate) fn add_column(&mut self, value: Expr) -> Expr {
        let position = self.output.columns.len();
        let column = Expr::column(0, position, value.ty, value.typmod);
        self.order.iter_mut().for_each(|key| key.value += usize::from(key.value >= position));
        self.output.columns.push(OutputColumn::computed("", &value));
        self.output.values.insert(position, value);
        column
    }

    /// The leading columns of a source, which has at least those of `table`.
    pub fn all_of(source: Source, table: &Table) -> Self {
        Self::of(
            Some(source),
            None,
            (0..table.columns.len()).map(|at| Expr::of_column(table, at)).collect(),
        )
    }
}

impl Expr {
    /// A column of the input row, which is a table's.
    pub fn of_column(table: &Table, position: usize) -> Self {
        Self::column(0, position, table.columns[position].ty, table.columns[position].typmod)
    }
}

impl Insert {
    /// Inserts whole rows.
    pub fn of(table: Arc<Table>, rows: Select) -> Self {
        Self {
            table,
            rows,
            on_conflict: None,
            fields: Vec::new(),
            checks: Vec::new(),
            returning: None,
            fires_triggers: false,
        }
    }
}
