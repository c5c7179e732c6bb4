//! Identity and generated columns, in the statements that change rows.

use crate::binder::Binder;
use crate::{Expr, ExprKind, Purpose, Select, Source};
use pg_raw_parse::raw::OverridingKind::{self, OVERRIDING_SYSTEM_VALUE, OVERRIDING_USER_VALUE};
use std::collections::BTreeMap;
use unlatch_catalog::{Column, Identity, Table};
use unlatch_types::{Result, SqlError, SqlState};

/// Checks that a statement may give a column a value. False if the default takes its place.
pub(super) fn takes_value(column: &Column, overriding: OverridingKind::Type) -> Result<bool> {
    let kind = match (column.identity, overriding) {
        _ if column.is_generated => "a generated column",
        (Some(_), OVERRIDING_USER_VALUE) => return Ok(false),
        (None | Some(Identity::ByDefault), _) | (_, OVERRIDING_SYSTEM_VALUE) => return Ok(true),
        _ => "an identity column defined as GENERATED ALWAYS",
    };
    let name = &column.name;
    let message = format!("cannot insert a non-DEFAULT value into column \"{name}\"");
    Err(SqlError::new(SqlState::GENERATED_ALWAYS, message)
        .with_detail(format!("Column \"{name}\" is {kind}.")))
}

pub(super) fn check_updatable(column: &Column) -> Result<()> {
    takes_value(column, OverridingKind::OVERRIDING_NOT_SET).map(drop).map_err(|mut error| {
        error.message = format!("column \"{}\" can only be updated to DEFAULT", column.name);
        error
    })
}

impl Binder<'_> {
    /// The position of each generated column, and its expression over the table's row.
    pub(super) fn generators(&mut self, table: &Table) -> Result<Vec<(usize, Expr)>> {
        let mut generators = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            if let Some(sql) = column.default.as_ref().filter(|_| column.is_generated) {
                let purpose = Purpose::Generated(table, column);
                generators.push((position, self.stored_expression(sql, purpose)?));
            }
        }
        Ok(generators)
    }

    /// Fills in the generated columns of a query's whole rows.
    pub(super) fn with_generated(&mut self, rows: Select, table: &Table) -> Result<Select> {
        let generators = self.generators(table)?;
        if generators.is_empty() {
            return Ok(rows);
        }
        let mut rows = Select::all_of(Source::Subquery(rows.into()), table);
        generators.into_iter().for_each(|(position, value)| rows.output.values[position] = value);
        Ok(rows)
    }

    /// Adds to some assignments those of the generated columns that they affect. The old row
    /// starts at `start` of the input row.
    pub(super) fn regenerated(
        &mut self,
        assignments: Vec<(usize, Expr)>,
        table: &Table,
        start: usize,
    ) -> Result<Vec<(usize, Expr)>> {
        let mut assigned = BTreeMap::from_iter(assignments);
        for (position, mut value) in self.generators(table)? {
            let mut is_affected = assigned.contains_key(&position);
            let mut unvisited = vec![&mut value];
            while let Some(expr) = unvisited.pop() {
                let ExprKind::Column { index, .. } = &mut expr.kind else {
                    unvisited.extend(expr.operands_mut());
                    continue;
                };
                match assigned.get(index) {
                    None => *index += start,
                    // It would be evaluated twice, with two results.
                    Some(new) if new.may_vary_by_row() => {
                        let feature = "assigning a volatile value to a generated column's input";
                        return Err(SqlError::unsupported(feature));
                    }
                    Some(new) => {
                        *expr = self.repeat(new)?.retyped_as(expr);
                        is_affected = true;
                    }
                }
            }
            assigned.extend(is_affected.then_some((position, value)));
        }
        Ok(assigned.into_iter().collect())
    }
}

impl Expr {
    /// A reference to a column may have been relabelled with another type.
    fn retyped_as(self, reference: &Expr) -> Expr {
        let wrapped = Expr::compound(ExprKind::Coalesce(vec![self]), reference.ty);
        Expr { typmod: reference.typmod, ..wrapped }
    }
}
