//! An EXISTS that would read a whole table for each row reads it once, as IN does.

use crate::query::read;
use crate::{Expr, Node, Planner, Quantified, RowExprs, Subquery, TestKey};

impl Planner<'_> {
    /// `None` unless only equalities tie the subquery to the row.
    pub(crate) fn hashed_exists(&mut self, exists: &Subquery) -> Option<Expr> {
        let Node::Scan { scan, .. } = &exists.node else { return None };
        if scan.index.is_some()
            || scan.ids.is_some()
            || exists.is_volatile
            || scan.guards.iter().any(Expr::reads_outer)
        {
            return None;
        }
        let (mut ties, mut filter): (Vec<_>, Vec<_>) =
            scan.filter.over_table().partition(Expr::reads_outer);
        let (mut values, mut columns, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        let width = ties.len();
        for (at, tie) in ties.iter_mut().enumerate() {
            let (operands, ty) = tie.as_equality()?;
            let own = operands.iter().position(|operand| !operand.reads_outer())?;
            let &Expr::Outer(argument) = operands[1 - own] else { return None };
            values.push(exists.arguments[argument].clone());
            columns.push(operands[own].clone());
            keys.push(TestKey { value: Expr::Column(at), row: Expr::Column(at), ty });
            let Expr::Call(call) = tie else { return None };
            (call.arguments[1 - own], call.arguments[own]) =
                (Expr::Column(at), Expr::Column(width + at));
        }
        if ties.is_empty() || values.iter().any(Expr::is_volatile) {
            return None;
        }
        // With no NULL on either side, IN is true or false as EXISTS is.
        let is_present = |value: &Expr| Expr::Not(Box::new(Expr::IsNull(Box::new(value.clone()))));
        filter.extend(columns.iter().map(is_present));
        let mut all: Vec<_> = values.iter().map(is_present).collect();
        let mut scan = (**scan).clone();
        scan.filter = RowExprs::new(filter);
        let subquery = Subquery {
            kind: exists.kind,
            node: read(scan, columns),
            arguments: Vec::new(),
            cache_slot: Some(self.cached_subqueries),
            is_volatile: false,
        };
        self.cached_subqueries += 1;
        all.push(Expr::Quantified(Box::new(Quantified {
            values,
            subquery,
            test: Expr::And(ties),
            keys,
        })));
        Some(Expr::And(all))
    }
}
