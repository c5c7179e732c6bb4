//! The plans that are no more than one expression.

use crate::{Body, Expr, Node, Plan};

impl Plan {
    /// Its one value, if it reads no rows. Each of so many `parameters` is an [`Expr::Outer`] in it.
    pub fn only_value(&self, parameters: usize) -> Option<Expr> {
        let (Body::Query(Node::Values(rows)), None) = (&self.body, self.explain) else {
            return None;
        };
        let [row] = &rows[..] else { return None };
        let [value] = &row[..] else { return None };
        let mut value = value.clone();
        let mut unvisited = vec![&mut value];
        while let Some(expr) = unvisited.pop() {
            match expr {
                Expr::Subquery(_) | Expr::Quantified(_) => return None,
                &mut Expr::Parameter(number) if number < parameters => *expr = Expr::Outer(number),
                &mut Expr::Parameter(number) => {
                    *expr = self.derived[number - parameters].clone();
                    unvisited.push(expr);
                }
                Expr::Let(it) => {
                    let crate::Let { inputs, body } = &mut **it;
                    unvisited.extend(inputs.iter_mut().chain([body]));
                }
                _ => unvisited.extend(expr.operands_mut()),
            }
        }
        Some(value)
    }
}
