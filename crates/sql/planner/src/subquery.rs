//! Subqueries that stay in their expressions, where no join can take their place.

use crate::columns::Captures;
use crate::stages::is_staged;
use crate::{Expr, Planner, Quantified, Subquery, SubqueryKind, TestKey};
use unlatch_binder::{self as bound, Select};
use unlatch_types::Result;

impl Planner<'_> {
    pub(crate) fn subquery(&mut self, query: &Select, kind: SubqueryKind) -> Result<Expr> {
        let working_reads = self.slots.working_reads();
        let subquery = match kind {
            SubqueryKind::Exists if !output_counts(query) => {
                self.subplan(&without_output(query), kind)?
            }
            _ => self.subplan(query, kind)?,
        };
        let can_keep = kind == SubqueryKind::Exists && self.slots.working_reads() == working_reads;
        let hashed = can_keep.then(|| self.hashed_exists(&subquery));
        Ok(hashed.flatten().unwrap_or_else(|| Expr::Subquery(Box::new(subquery))))
    }

    fn subplan(&mut self, query: &Select, kind: SubqueryKind) -> Result<Subquery> {
        let own = Captures { level: self.level + 1, columns: Vec::new() };
        let around = std::mem::replace(&mut self.captures, own);
        let working_reads = self.slots.working_reads();
        let node = self.nested(query)?;
        let captured = std::mem::replace(&mut self.captures, around).columns;
        let count = captured.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let arguments = captured[..count].iter();
        let arguments = arguments.map(|it| it.map_or(Expr::NULL, |it| self.column(it))).collect();
        let is_constant = count == 0 && self.slots.working_reads() == working_reads;
        let cache_slot = is_constant.then_some(self.cached_subqueries);
        self.cached_subqueries += usize::from(cache_slot.is_some());
        Ok(Subquery { kind, node, arguments, cache_slot, is_volatile: query.is_volatile() })
    }

    pub(crate) fn quantified(&mut self, bound: &bound::Quantified) -> Result<Expr> {
        let values = self.lower_all(&bound.values)?;
        let kind = if bound.is_single { SubqueryKind::Scalar } else { SubqueryKind::Exists };
        let subquery = self.subplan(&bound.query, kind)?;
        let width = values.len();
        let row = (0..2 * width).map(Expr::Column).collect();
        // The test's row is its own, even within a lateral source.
        let around = std::mem::replace(&mut self.node_level, self.level);
        let test = self.in_frame(row, |planner| planner.lower(&bound.test))?;
        self.node_level = around;
        let keys = test.conjuncts().iter().map(|part| {
            let ([value, row], ty) = part.as_equality()?;
            let mut row = row.clone();
            row.replace_columns(|column| Expr::Column(column - width));
            Some(TestKey { value: value.clone(), row, ty })
        });
        let keys = keys.collect::<Option<_>>().unwrap_or_default();
        Ok(Expr::Quantified(Box::new(Quantified { values, subquery, test, keys })))
    }
}

/// Whether the values have a bearing on which rows there are, or depend on other rows.
pub(crate) fn output_counts(query: &Select) -> bool {
    query.distinct.is_some() || query.keeps_ties || query.output.values.iter().any(is_staged)
}

/// EXISTS does not evaluate the values or their order.
fn without_output(query: &Select) -> Select {
    let output = bound::Output { values: Vec::new(), columns: Vec::new() };
    Select { output, order: Vec::new(), ..query.clone() }
}
