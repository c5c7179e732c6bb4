//! Comparisons with the rows of a subquery: IN, ANY, ALL, and a row against a single one.

use crate::binder::Binder;
use crate::error::{required, syntax_error};
use crate::{Expr, ExprKind, Quantified};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SubLink;
use pg_raw_parse::raw::SubLinkType;
use unlatch_types::{Result, Type};

impl Binder<'_> {
    pub(super) fn quantified(
        &mut self,
        left: Node<'_>,
        written: &[&str],
        link: &SubLink,
    ) -> Result<Expr> {
        let query = self.sublink_query(link)?;
        let mut values = match left {
            Node::RowExpr(row) => self.expanded_list(row.args())?,
            node => vec![self.expression(node)?],
        };
        let (width, columns) = (values.len(), &query.output.columns);
        if columns.len() != width {
            let amount = if columns.len() > width { "many" } else { "few" };
            return Err(syntax_error(format!("subquery has too {amount} columns")));
        }
        // `x < ALL (...)` is `NOT (NOT x < ANY (...))`, and `x <> ALL (...)` is NOT IN.
        let is_all = link.sub_link_type == SubLinkType::ALL_SUBLINK;
        let is_not_in = is_all && written == ["<>"];
        let name = if written.is_empty() || is_not_in { &["="][..] } else { written };

        let mut pairs = Vec::with_capacity(width);
        for (index, (value, column)) in values.iter_mut().zip(columns).enumerate() {
            let other = Expr::column(0, width + index, column.ty, column.typmod);
            if value.ty == Type::Unknown {
                let typed = self.operator(name, vec![value.clone(), other.clone()])?;
                *value = (*required(typed.operands().first())?).clone();
            }
            pairs.push([Expr::column(0, index, value.ty, value.typmod), other]);
        }
        let test = self.compare_pairs(name, pairs)?.negated_if(is_all && !is_not_in);
        let is_single = link.sub_link_type == SubLinkType::EXPR_SUBLINK;
        let quantified = Box::new(Quantified { values, query, test, is_single });
        Ok(Expr::compound(ExprKind::Quantified(quantified), Type::Bool).negated_if(is_all))
    }
}
