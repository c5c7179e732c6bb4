//! JOIN, and the columns that USING and NATURAL merge.

use super::range::{Range, Values};
use super::scope::Clause;
use crate::binder::Binder;
use crate::error::required;
use crate::{Expr, ExprKind, Join, JoinKind, OutputColumn, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::JoinExpr;
use pg_raw_parse::raw::JoinType;
use unlatch_types::{Result, SqlError, SqlState};

type Columns = Vec<(OutputColumn, Expr)>;

impl Binder<'_> {
    pub(super) fn join(&mut self, join: &JoinExpr) -> Result<Source> {
        let kind = match join.jointype {
            JoinType::JOIN_LEFT => JoinKind::Left,
            JoinType::JOIN_RIGHT => JoinKind::Right,
            JoinType::JOIN_FULL => JoinKind::Full,
            _ => JoinKind::Inner,
        };
        let first = self.scope().ranges.len();
        let keeps_left = matches!(kind, JoinKind::Left | JoinKind::Full);
        let keeps_right = matches!(kind, JoinKind::Right | JoinKind::Full);
        let left = self.side(join.larg(), keeps_right)?;
        let middle = self.scope().ranges.len();
        self.scope().ranges[first..].iter_mut().for_each(|it| it.is_barred = keeps_right);
        let right = self.side(join.rarg(), keeps_left)?;
        self.scope().ranges[first..middle].iter_mut().for_each(|it| it.is_barred = false);
        self.scope().check_names(first, middle)?;

        let ranges = &self.scope().ranges;
        let mut sides = [&ranges[middle - 1], required(ranges.last())?].map(Range::described);
        let (mut columns, equalities) = self.merge_columns(join, kind, &mut sides)?;
        let condition = match equalities.is_empty() {
            true => self.seeing_from(first, |it| it.filter(join.quals(), Clause::JoinOn))?,
            false => Some(Expr::and(equalities)),
        };
        let merged = columns.clone();
        columns.extend(sides.into_iter().flatten());
        self.name_join(join, first, merged, columns)?;
        Ok(Source::Join(Box::new(Join { kind, left, right, condition })))
    }

    fn side(&mut self, item: Node<'_>, is_optional: bool) -> Result<Source> {
        let around = self.scope().is_optional;
        self.scope().is_optional |= is_optional;
        let source = self.source(item);
        self.scope().is_optional = around;
        source
    }

    /// Takes the columns that both sides share out of them. Returns these, and their equalities.
    fn merge_columns(
        &mut self,
        join: &JoinExpr,
        kind: JoinKind,
        [left, right]: &mut [Columns; 2],
    ) -> Result<(Columns, Vec<Expr>)> {
        let names: Vec<String> = if join.is_natural {
            let names = left.iter().map(|(column, _)| column.name.clone());
            names.filter(|name| right.iter().any(|(other, _)| other.name == *name)).collect()
        } else {
            join.using_clause().iter().filter_map(|name| name.sval()).map(str::to_owned).collect()
        };
        let (mut merged, mut equalities) = (Columns::new(), Vec::new());
        for name in names {
            if merged.iter().any(|(column, _)| column.name == name) {
                let message =
                    format!("column name \"{name}\" appears more than once in USING clause");
                return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message));
            }
            let mut pair = [take(left, &name, "left")?, take(right, &name, "right")?];
            self.pin_columns(pair.iter().map(|(column, _)| column.origin));
            for watch in self.scope().ranges.iter().flat_map(|range| &range.watches) {
                pair.iter().for_each(|(_, value)| watch.note_value(value));
            }
            let operands = pair.iter().map(|(_, value)| value.clone()).collect();
            let given = pair.each_ref().map(|(_, value)| value.ty);
            let values = pair.iter_mut().map(|(_, value)| value).collect();
            let (ty, typmod) = self.unify(values, "JOIN/USING")?;
            equalities.push(self.operator(&["="], operands)?);
            let [left, right] = pair;
            let (origin, value) = match kind {
                JoinKind::Full => (None, Expr::new(ExprKind::Coalesce(vec![left.1, right.1]), ty)),
                JoinKind::Right => (right.0.origin, right.1),
                JoinKind::Inner if given[0] != ty && given[1] == ty => (right.0.origin, right.1),
                JoinKind::Inner | JoinKind::Left => (left.0.origin, left.1),
            };
            let value = Expr { typmod, ..value };
            let origin = origin.filter(|_| matches!(value.kind, ExprKind::Column { .. }));
            merged.push((OutputColumn { origin, ..OutputColumn::computed(&name, &value) }, value));
        }
        Ok((merged, equalities))
    }

    /// A join hides the columns of what it joins. With an alias, it hides their names too.
    fn name_join(
        &mut self,
        join: &JoinExpr,
        first: usize,
        merged: Columns,
        columns: Columns,
    ) -> Result<()> {
        let tables = self.scope().ranges[first..].iter().filter(|it| it.start().is_some());
        let watches: Vec<_> = tables.flat_map(|range| range.watches.clone()).collect();
        let range = |columns: Columns| {
            let (columns, values) = columns.into_iter().unzip();
            Range {
                values: Values::Joined(values),
                watches: watches.clone(),
                ..Range::new(None, columns)
            }
        };
        let scope = self.scope();
        if let Some(alias) = join.join_using_alias() {
            scope.ranges.push(range(merged).aliased(Some(alias))?);
            scope.check_names(first, scope.ranges.len() - 1)?;
        }
        for inner in &mut scope.ranges[first..] {
            inner.hide(join.alias().is_some());
        }
        scope.ranges.push(range(columns).aliased(join.alias())?);
        Ok(())
    }
}

fn take(columns: &mut Columns, name: &str, side: &str) -> Result<(OutputColumn, Expr)> {
    let mut found = (0..columns.len()).filter(|&index| columns[index].0.name == name);
    match (found.next(), found.next()) {
        (Some(index), None) => Ok(columns.remove(index)),
        (None, _) => Err(SqlError::new(
            SqlState::UNDEFINED_COLUMN,
            format!("column \"{name}\" specified in USING clause does not exist in {side} table"),
        )),
        _ => Err(SqlError::new(
            SqlState::AMBIGUOUS_COLUMN,
            format!("common column name \"{name}\" appears more than once in {side} table"),
        )),
    }
}
