//! FOR UPDATE and its weaker kin.

use crate::{Expr, Lock, LockedTable, Node, Planner, Recheck, StoredTable};
use std::collections::BTreeMap;
use unlatch_binder::{self as bound, ExprKind, JoinKind, Select, Source};
use unlatch_catalog::SystemColumn;
use unlatch_types::{Result, SqlError, Type};

/// The types of the columns of their own query that these expressions read, by position.
pub(crate) fn used_columns<'a>(
    exprs: impl IntoIterator<Item = &'a bound::Expr>,
) -> BTreeMap<usize, Type> {
    let mut used = BTreeMap::new();
    for expr in exprs {
        expr.walk(0, &mut |expr, level| match expr.kind {
            ExprKind::Column { depth, index } if depth == level => _ = used.insert(index, expr.ty),
            _ => {}
        });
    }
    used
}

pub(crate) fn column(index: usize, ty: Type) -> bound::Expr {
    bound::Expr::new(ExprKind::Column { depth: 0, index }, ty)
}

fn id_column(lock: &bound::LockedTable) -> usize {
    lock.start + lock.table.own_columns().len()
}

/// Where the OID of a row's table is, if that may be a descendant.
fn oid_column(lock: &bound::LockedTable) -> Option<usize> {
    lock.table.reaches_descendants().then(|| id_column(lock) + SystemColumn::TableOid as usize)
}

/// The columns of FROM that must reach the query's [`Lock`], if it has one.
pub(crate) fn rechecked_columns(query: &Select) -> Vec<bound::Expr> {
    if query.locks.is_empty() {
        return Vec::new();
    }
    let (mut exprs, mut queries) = (Vec::new(), Vec::new());
    query.from.iter().for_each(|source| source.parts(&mut exprs, &mut queries));
    let mut used = used_columns(exprs.into_iter().chain(&query.filter).chain(&query.output.values));
    used.extend(query.locks.iter().map(|lock| (id_column(lock), Type::Tid)));
    used.extend(query.locks.iter().filter_map(oid_column).map(|at| (at, Type::Oid)));
    used.into_iter().map(|(index, ty)| column(index, ty)).collect()
}

/// Where the columns of FROM are in the input of a [`Lock`].
struct Places(BTreeMap<usize, usize>);

impl Places {
    fn of(&self, mut exprs: Vec<Expr>) -> Vec<Expr> {
        exprs.iter_mut().for_each(|expr| expr.replace_columns(|it| Expr::Column(self.0[&it])));
        exprs
    }
}

impl Planner<'_> {
    pub(crate) fn lock(
        &mut self,
        input: Node,
        query: &Select,
        rechecked: &[bound::Expr],
    ) -> Result<Node> {
        let first = query.output.values.len();
        let places = Places(used_columns(rechecked).into_keys().zip(first..).collect());
        let (mut tables, mut rechecks) = (Vec::new(), Vec::new());
        for lock in &query.locks {
            let own = places.0.range(lock.start..lock.start + lock.table.columns.len());
            tables.push(LockedTable {
                table: StoredTable::new(lock.table.clone())?,
                mode: lock.mode,
                contention: lock.contention,
                key_columns: lock.table.key_columns(),
                id: places.0[&id_column(lock)],
                family: oid_column(lock)
                    .map(|at| self.locked_family(&lock.table, places.0[&at]))
                    .transpose()?,
                columns: own.map(|(column, &place)| (column - lock.start, place)).collect(),
            });
        }
        if let Some(from) = &query.from {
            self.recheck_joins(from, 0, &places, &mut rechecks)?;
        }
        let conditions = places.of(self.conditions(query.filter.as_ref())?);
        rechecks.push(Recheck { conditions, optional: None });
        let values = places.of(self.lower_all(&query.output.values)?);
        let width = first + rechecked.len();
        Ok(Node::Lock(Box::new(Lock { input, width, tables, rechecks, values })))
    }

    /// No table on an outer join's optional side is locked, so the joins there need no recheck.
    fn recheck_joins(
        &mut self,
        source: &Source,
        start: usize,
        places: &Places,
        rechecks: &mut Vec<Recheck>,
    ) -> Result<()> {
        SqlError::check_stack()?;
        let Source::Join(join) = source else { return Ok(()) };
        let middle = start + join.left.width();
        let sides =
            [(&join.left, start..middle), (&join.right, middle..middle + join.right.width())];
        let optional_side = match join.kind {
            JoinKind::Inner => None,
            JoinKind::Right => Some(0),
            JoinKind::Left => Some(1),
            JoinKind::Full => return Ok(()),
        };
        let mut optional = None;
        for (side, (source, columns)) in sides.into_iter().enumerate() {
            if optional_side == Some(side) {
                optional = Some(places.0.range(columns).map(|(_, &place)| place).collect());
            } else {
                self.recheck_joins(source, columns.start, places, rechecks)?;
            }
        }
        let conditions = places.of(self.conditions(join.condition.as_ref())?);
        rechecks.push(Recheck { conditions, optional });
        Ok(())
    }
}
