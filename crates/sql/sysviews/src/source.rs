//! How the rows of a system relation are declared.
//!
//! ```text
//! rows! {
//!     "pg_enum" of TYPES by [enumtypid: OBJECT]
//!     |scope, owner| for (ty, label) in labels(scope, owner) => {
//!         enumtypid: owner,
//!         enumlabel: &label.text,
//!     }
//! }
//! ```
//!
//! Rows are grouped by their *owner*, the OID of the object that they describe. `of` says how to
//! list all owners, and `by` how to find them from the value of a key column (see `owners.rs`). It
//! may find too many, since the key is tested again.
//!
//! A column's expression runs only if the query reads that column. It gives anything that makes a
//! [`Value`], and may use `?`. `a | b: ...` serves two columns, and a last `..function` is asked for
//! all others by name. A column that nothing serves is NULL, or if it cannot be, zero or false.
//!
//! A relation may have several sources, such as one for built-in objects and one for each kind of
//! the user's. A column is a key of the relation if it is one of every source.

use crate::owners::Finder;
use crate::scope::Scope;
use crate::value::Value;
use unlatch_catalog::Table;
use unlatch_types::{Datum, Oid, OwnedDatum, Result};

pub(crate) struct Source {
    /// Those of `information_schema` go by their bare names too.
    pub relations: &'static [&'static str],
    pub owners: fn(&Scope<'_>) -> Vec<Oid>,
    pub keys: &'static [(&'static str, Finder)],
    pub columns: &'static [&'static str],
    pub rows: fn(&Scope<'_>, Oid, &mut Sink<'_>) -> Result<()>,
}

/// The sources of one file.
pub(crate) type Sources = &'static [Source];

macro_rules! rows {
    ($(
        $($relation:literal)|+ of $owners:ident by [$($($key:ident)|+: $finder:expr),*]
        |$scope:pat_param, $owner:pat_param| for $item:pat in $items:expr => {
            $($($column:ident)|+: $value:expr,)*
            $(..$others:expr)?
        }
    )*) => {
        &[$($crate::source::Source {
            relations: &[$($relation),+],
            owners: $owners,
            keys: &[$($((stringify!($key), $finder),)+)*],
            columns: &[$($(stringify!($column),)+)*],
            rows: |scope, $owner, sink| {
                let $scope = scope;
                for $item in $items {
                    sink.row(&|column| match column {
                        $($(stringify!($column))|+ => Ok(Some($crate::value::Value::from($value))),)*
                        _ => Ok([$($others(column),)? None].into_iter().next().flatten()),
                    })?;
                    scope.check_interrupts()?;
                }
                Ok(())
            },
        }),*]
    };
}

/// Gathers some columns of the rows that have a key's value.
pub(crate) struct Sink<'a> {
    pub relation: &'a Table,
    pub columns: &'a [usize],
    pub key: Option<(usize, Datum<'a>)>,
    pub rows: Vec<Vec<OwnedDatum>>,
}

impl Sink<'_> {
    /// Takes a row whose values are asked for by the names of their columns.
    pub fn row(&mut self, value: &dyn Fn(&str) -> Result<Option<Value>>) -> Result<()> {
        let cell = |position: usize| {
            let column = &self.relation.columns[position];
            match value(&column.name)? {
                _ if column.number < 0 => Ok(Datum::from(self.relation.oid).into()),
                Some(value) => value.into_datum(column.ty),
                None if column.not_null => Value::blank(column.ty).into_datum(column.ty),
                None => Ok(OwnedDatum::Null),
            }
        };
        if let Some((position, wanted)) = self.key
            && cell(position)?.as_datum() != wanted
        {
            return Ok(());
        }
        let row = self.columns.iter().map(|&position| cell(position)).collect::<Result<_>>()?;
        self.rows.push(row);
        Ok(())
    }
}
