//! How a view is declared.

use unlatch_catalog::{Catalog, Column, PG_CATALOG, Rows, Table};
use unlatch_engine::Engine;
use unlatch_types::{Datum, Oid, OwnedDatum, Type};

/// A column's name and type, and how its value follows from an item.
pub(crate) type Field<Item> = (&'static str, Type, fn(&Item) -> Datum<'_>);

/// A view with one row for each `Item`.
pub(crate) struct View<Item: 'static> {
    pub oid: Oid,
    pub name: &'static str,
    /// The `relkind` that it has in PostgreSQL.
    pub kind: u8,
    pub items: fn(&Catalog, &Engine) -> Vec<Item>,
    pub fields: &'static [Field<Item>],
}

pub(crate) trait AnyView {
    fn oid(&self) -> Oid;
    fn definition(&self) -> Table;
    fn rows(&self, catalog: &Catalog, engine: &Engine) -> Vec<Vec<OwnedDatum>>;
}

impl<Item> AnyView for View<Item> {
    fn oid(&self) -> Oid {
        self.oid
    }

    fn definition(&self) -> Table {
        let columns = self.fields.iter().map(|&(name, ty, _)| Column::new(name, ty)).collect();
        let rows = Rows::Computed { kind: self.kind };
        Table::new(self.oid, PG_CATALOG, self.name.to_owned(), columns, rows)
    }

    fn rows(&self, catalog: &Catalog, engine: &Engine) -> Vec<Vec<OwnedDatum>> {
        let row = |item| self.fields.iter().map(|(_, _, value)| value(item).into()).collect();
        (self.items)(catalog, engine).iter().map(row).collect()
    }
}
