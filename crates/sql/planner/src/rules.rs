//! What a writer must check and keep up besides a table's rows and plain indexes.

use crate::{Expr, Planner, RowExprs, StoredTable};
use std::sync::Arc;
use unlatch_binder::{Purpose, bind_conflict, bind_stored};
use unlatch_catalog::{Index, IndexKind, Rule, Table, Validity};
use unlatch_types::{Oid, Result, Type};

/// The expressions have no parameters, and only those of policies have subqueries.
#[derive(Default)]
pub struct Rules {
    /// The position of each generated column, and its value.
    pub generated: Vec<(usize, RowExprs)>,
    /// They come first, so that a row which may not be written tells nothing about others.
    pub policies: Vec<PolicyCheck>,
    /// By name, which is the order in which they are tried.
    pub checks: Vec<(String, RowExprs)>,
    /// The columns whose not-null constraint is NOT VALID, so that an old row may break it.
    pub required: Vec<usize>,
    pub indexes: Vec<ComputedIndex>,
    pub watches: Vec<Watch>,
    pub fences: Vec<crate::Fence>,
}

#[derive(Clone)]
pub struct PolicyCheck {
    pub message: String,
    /// Otherwise it is for inserted rows.
    pub is_update: bool,
    pub conditions: RowExprs,
}

/// An index with an expression, a predicate or a collation of its own.
pub struct ComputedIndex {
    pub oid: Oid,
    pub predicate: RowExprs,
    pub keys: RowExprs,
    pub types: Vec<Type>,
    /// For an exclusion constraint. Its input is the keys of one row, and then another's.
    pub conflict: Option<Expr>,
}

/// Columns that are one end of a foreign key.
pub struct Watch {
    /// The table that has the constraint, and its number there.
    pub constraint: (Oid, i16),
    pub is_parent: bool,
    /// The table that it refers to, which for a partition may be one above it.
    pub parent: Oid,
    pub columns: Vec<usize>,
}

impl Planner<'_> {
    pub(crate) fn writable(&mut self, table: &Arc<Table>) -> Result<StoredTable> {
        self.writable_under(table, Vec::new())
    }

    pub(crate) fn writable_under(
        &mut self,
        table: &Arc<Table>,
        policies: Vec<PolicyCheck>,
    ) -> Result<StoredTable> {
        if matches!(table.rows, unlatch_catalog::Rows::Query(_)) {
            return Ok(StoredTable::of_view(table.clone()));
        }
        let table = &match table.indexes.iter().all(|index| index.is_valid()) {
            true => table.clone(),
            false => Arc::new(Table { indexes: table.written_indexes(), ..Table::clone(table) }),
        };
        let mut rules = Rules {
            policies,
            watches: if table.suspends_keys { Vec::new() } else { self.watches(table) },
            fences: self.fences(table)?,
            ..Rules::default()
        };
        for constraint in table.constraints.iter().filter(|it| it.validity != Validity::NotEnforced)
        {
            if let (Rule::NotNull(column), Validity::NotValid) =
                (&constraint.rule, constraint.validity)
            {
                rules.required.extend(table.position_of_number(*column));
            }
            if let Rule::Check(sql) = &constraint.rule {
                let condition = bind_stored(self.host.environment(), sql, Purpose::Check(table))?;
                rules
                    .checks
                    .push((constraint.name.clone(), RowExprs::new(vec![self.lower(&condition)?])));
            }
        }
        for (position, column) in table.columns.iter().enumerate() {
            if let Some(sql) = column.default.as_ref().filter(|_| column.is_generated) {
                let value =
                    bind_stored(self.host.environment(), sql, Purpose::Generated(table, column))?;
                rules.generated.push((position, RowExprs::new(vec![self.lower(&value)?])));
            }
        }
        rules.checks.sort_by(|one, other| one.0.cmp(&other.0));
        for index in table.indexes.iter().filter(|index| index.is_computed(table)) {
            rules.indexes.push(self.computed_index(table, index)?);
        }
        let is_empty = rules.checks.is_empty()
            && rules.generated.is_empty()
            && rules.policies.is_empty()
            && rules.required.is_empty()
            && rules.indexes.is_empty()
            && rules.watches.is_empty()
            && rules.fences.is_empty();
        Ok(StoredTable {
            rules: (!is_empty).then(|| Arc::new(rules)),
            tally: Some(self.host.tally(table.oid)),
            ..StoredTable::new(table.clone())?
        })
    }

    pub(crate) fn computed_index(&mut self, table: &Table, index: &Index) -> Result<ComputedIndex> {
        let environment = self.host.environment();
        let parts = Vec::from_iter(index.key_order().into_iter().map(|at| &index.columns[at]));
        let keys = parts.iter().map(|key| match &key.expression {
            Some(sql) => bind_stored(environment, sql, Purpose::IndexKey(table)),
            None => Ok(unlatch_binder::Expr::of_column(table, key.column)),
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let predicate = index.predicate.as_ref();
        let predicate = predicate
            .map(|sql| bind_stored(environment, sql, Purpose::IndexPredicate(table)))
            .transpose()?;
        let types = Vec::from_iter(keys.iter().zip(&parts).map(|(key, it)| it.key_type(key.ty)));
        let mut conflict = None;
        if index.kind == IndexKind::Exclusion {
            let operators = parts.iter().filter_map(|part| part.operator.as_deref());
            let test =
                bind_conflict(environment, &Vec::from_iter(types.iter().copied().zip(operators)))?;
            conflict = Some(self.lower(&test)?);
        }
        Ok(ComputedIndex {
            oid: index.oid,
            predicate: RowExprs::new(self.conditions(predicate.as_ref())?),
            keys: RowExprs::new(self.lower_all(&keys)?),
            types,
            conflict,
        })
    }

    fn watches(&mut self, table: &Table) -> Vec<Watch> {
        let catalog = self.host.environment().catalog();
        // A partitioned table's key acts for those of its partitions.
        let referring = catalog.references_to(table.oid).chain(catalog.references_above(table));
        let referring = referring.filter(|(_, constraint)| constraint.descent.origin.is_none());
        let referring = referring.map(|(child, constraint)| (child.oid, constraint, true));
        let all = referring.chain(table.constraints.iter().map(|it| (table.oid, it, false)));
        let watches = all.filter_map(|(child, constraint, is_parent)| {
            let key = constraint.enforced_key()?;
            let columns = match is_parent {
                true => catalog
                    .table(table.oid)?
                    .counterparts(catalog.table(key.parent)?, &key.parent_columns),
                false => key.columns.clone(),
            };
            let (constraint, columns) = ((child, constraint.number), table.positions_of(&columns));
            Some(Watch { constraint, is_parent, parent: key.parent, columns })
        });
        watches.collect()
    }
}
