//! Generated columns, which get their values just before their row is written.

use super::OldRow;
use crate::execution::Scope;
use crate::{Batch, Host};
use unlatch_planner::{RowExprs, StoredTable};
use unlatch_types::{Datum, Result};

/// A new row, with the values of its generated columns in place of whatever it had there.
#[inline]
pub fn complete<'a>(
    table: &'a StoredTable,
    row: &'a [Datum<'a>],
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<&'a [Datum<'a>]> {
    let Some(rules) = table.rules.as_ref().filter(|it| !it.generated.is_empty()) else {
        return Ok(row);
    };
    let completed = scope.arena.alloc_slice_copy(row);
    for (column, value) in &rules.generated {
        completed[*column] = evaluate(value, &mut |input, _| Ok(row[input]), scope, host)?;
    }
    Ok(completed)
}

/// Likewise for the new `values` of some of a row's `columns`.
#[inline]
pub fn complete_assigned<'a>(
    table: &'a StoredTable,
    old: OldRow<'a>,
    (columns, values): (&[usize], &'a [Datum<'a>]),
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<&'a [Datum<'a>]> {
    let Some(rules) = table.rules.as_ref().filter(|it| !it.generated.is_empty()) else {
        return Ok(values);
    };
    let completed = scope.arena.alloc_slice_copy(values);
    let mut input = |column, host: &mut dyn Host| match columns.binary_search(&column) {
        Ok(place) => Ok(values[place]),
        Err(_) => old.value(table, column, scope.arena, host),
    };
    for (column, value) in &rules.generated {
        if let Ok(place) = columns.binary_search(column) {
            completed[place] = evaluate(value, &mut input, scope, host)?;
        }
    }
    Ok(completed)
}

#[inline(never)]
fn evaluate<'a>(
    value: &'a RowExprs,
    input: &mut dyn FnMut(usize, &mut dyn Host) -> Result<Datum<'a>>,
    scope: &Scope<'a>,
    host: &mut dyn Host,
) -> Result<Datum<'a>> {
    let row = Batch::from_fn(scope.arena, 1, value.columns.len(), |_, at| {
        input(value.columns[at], host)
    })?;
    Ok(scope.project(&value.values, row, host)?.value(0, 0))
}
