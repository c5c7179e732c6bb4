//! The rows of a system relation, which are all made at the start.

use crate::execution::Scope;
use crate::{Batch, Host};
use unlatch_planner::{Sought, SystemView};
use unlatch_types::{Array, Bump, Datum, OwnedDatum, Result};

pub struct Listing(std::vec::IntoIter<Vec<OwnedDatum>>);

impl Listing {
    pub fn open<'a>(
        view: &'a SystemView,
        scope: &Scope<'a>,
        host: &mut dyn Host,
    ) -> Result<Box<Self>> {
        for lookup in &view.lookups {
            let Some(mut values) = values(&lookup.values, scope, host)? else { continue };
            let ty = view.table.columns[lookup.column].ty;
            values.retain(|value| !value.is_null());
            values.sort_by(|one, other| ty.compare(*one, *other));
            values.dedup();
            let mut rows = Vec::new();
            for value in values {
                rows.extend(host.system_view(
                    &view.table,
                    &view.columns,
                    Some((lookup.column, value)),
                )?);
            }
            return Ok(Box::new(Self(rows.into_iter())));
        }
        Ok(Box::new(Self(host.system_view(&view.table, &view.columns, None)?.into_iter())))
    }

    pub fn next<'a>(&mut self, wanted: usize, arena: &'a Bump) -> Result<Option<Batch<'a>>> {
        let rows: Vec<_> = self.0.by_ref().take(wanted).collect();
        let Some(first) = rows.first() else { return Ok(None) };
        let value = |row: usize, column: usize| Ok(rows[row][column].as_datum().copy_to(arena));
        Batch::from_fn(arena, rows.len(), first.len(), value).map(Some)
    }
}

/// `None` if they cannot be listed.
fn values<'a>(
    sought: &'a Sought,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Option<Vec<Datum<'a>>>> {
    Ok(match sought {
        Sought::Values(all) => {
            Some(all.iter().map(|it| scope.value(it, host)).collect::<Result<_>>()?)
        }
        Sought::Elements(array, ty) => Some(match scope.value(array, host)? {
            Datum::Null => Vec::new(),
            array => Array::read(*ty, array).iter().collect(),
        }),
        Sought::Matched(pattern, only_match) => match scope.value(pattern, host)? {
            Datum::Null => Some(Vec::new()),
            pattern => {
                only_match(pattern.as_str()).map(|it| vec![Datum::text(&it).copy_to(scope.arena)])
            }
        },
    })
}
