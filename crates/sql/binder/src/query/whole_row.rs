//! The name of an item of FROM, used as a value.

use super::range::Range;
use super::scope::reference_parts;
use crate::binder::Binder;
use crate::{Expr, Location};
use pg_raw_parse::nodes::ColumnRef;
use unlatch_types::{Oid, Result, Typmod};

impl Binder<'_> {
    /// The row that a reference means, if it is `name.*`, or a name that only a range has.
    pub(super) fn whole_row_reference(&self, reference: &ColumnRef) -> Result<Option<Expr>> {
        let (depth, range) = match reference_parts(reference)? {
            (qualifiers, None) if !qualifiers.is_empty() => self.find_range(&qualifiers)?,
            (qualifiers, Some(name)) if qualifiers.is_empty() => {
                let is_called = |scope: &super::Scope| {
                    scope.visible().iter().any(|it| it.is_called(None, name))
                };
                if !self.scopes.iter().any(is_called) {
                    return Ok(None);
                }
                for scope in &self.scopes {
                    if scope.find(name)?.is_some() {
                        return Ok(None);
                    }
                }
                self.find_range(&[name])?
            }
            _ => return Ok(None),
        };
        Ok(Some(range.whole_row(depth, Location(reference.location))))
    }
}

impl Range {
    fn whole_row(&self, depth: usize, location: Location) -> Expr {
        if self.is_scalar {
            return self.value(depth, 0, location);
        }
        let values = self.star(depth, location).values;
        // The row that an outer join adds has only NULLs.
        let is_added = Expr::and(values.iter().cloned().map(Expr::null_test).collect());
        let row = match &self.table {
            Some(table) if table.oid >= Oid::FIRST_USER => {
                Expr::row(table.row_type(), Typmod::NONE, values)
            }
            _ => Expr::record(self.columns.iter().map(|column| column.name.clone()), values),
        };
        if self.is_nullable { row.unless(is_added) } else { row }.located(location)
    }
}
