//! WHERE CURRENT OF. A cursor's rows end in further columns that say where they come from.

use crate::binder::Binder;
use crate::error::{refuse, required};
use crate::{Expr, Location, Select, Source};
use pg_raw_parse::nodes::CurrentOfExpr;
use unlatch_catalog::{SystemColumn, Table};
use unlatch_functions::Construct;
use unlatch_types::{Oid, OwnedDatum, Result, Type};

/// The columns that a cursor has for each table whose rows it can identify.
pub const ROW_IDENTITY: [SystemColumn; 2] = [SystemColumn::Ctid, SystemColumn::TableOid];

/// Where those are among a table's columns, if it has them.
fn identity(table: &Table) -> Option<[usize; 2]> {
    let own = table.own_columns().len();
    (own < table.columns.len()).then(|| ROW_IDENTITY.map(|column| own + column as usize))
}

/// The table whose columns a source has, even if policies hide some of its rows.
fn only_table(source: &Source) -> Option<&std::sync::Arc<Table>> {
    match source {
        Source::Table(table) => Some(table),
        Source::Subquery(query) if query.is_barrier && query.grouping.is_none() => {
            let table = only_table(query.from.as_ref()?)?;
            let all = (0..table.columns.len()).map(|at| Expr::of_column(table, at));
            all.eq(query.output.values.iter().cloned()).then_some(table)
        }
        _ => None,
    }
}

impl Select {
    /// Adds the columns that identify its rows, and lists the tables that they are for.
    pub(crate) fn identify_rows(&mut self) -> Vec<Oid> {
        let is_staged =
            |value: &Expr| value.find(|it| it.is_set_call() || it.is_window_call()).is_some();
        let is_plain = self.grouping.is_none()
            && self.distinct.is_none()
            && !self.output.values.iter().any(is_staged);
        let tables = match self.from.as_ref().and_then(only_table) {
            Some(table) if is_plain => vec![(0, table.clone())],
            _ => self.locks.iter().map(|lock| (lock.start, lock.table.clone())).collect(),
        };
        let identified = tables.into_iter().filter_map(|(start, table)| {
            for at in identity(&table)? {
                let column = &table.columns[at];
                self.add_column(Expr::column(0, start + at, column.ty, column.typmod));
            }
            Some(table.oid)
        });
        identified.collect()
    }
}

impl Binder<'_> {
    pub(crate) fn current_of(&mut self, node: &CurrentOfExpr) -> Result<Expr> {
        let target = required(self.scope().ranges.first())?.clone();
        let table = required(target.table.as_deref())?;
        refuse([(identity(table).is_none(), "WHERE CURRENT OF on a view")])?;
        let cursor = self.cursor_name(required(node.cursor_name())?);
        let oid = Expr::constant(OwnedDatum::Int(table.oid.0.into()), Type::Oid);
        let tests = (0..).zip(required(identity(table))?).map(|(part, at)| {
            let own = target.value(0, at, Location::NONE);
            let arguments = vec![cursor.clone(), oid.clone(), Expr::integer(part)];
            let current = Expr::construct(Construct::CurrentRow, arguments, own.ty);
            self.operator(&["="], vec![own, current])
        });
        Ok(Expr::and(tests.collect::<Result<_>>()?))
    }
}
