//! What a helper may compute for a statement: all that has no effect, and needs no more of the
//! session than its snapshot, its settings and its catalog.

use crate::{Call, Expr, IndexScan, KeyRange, Node, Scan};
use unlatch_functions::{Construct, Scalar, Volatility};
use unlatch_types::{OwnedDatum, Type};

/// A stable function that takes or gives one of these depends on the time, the zone or a style.
#[rustfmt::skip]
const STYLED_TYPES: [Type; 10] = [
    Type::Date, Type::Time, Type::TimeTz, Type::Timestamp, Type::TimestampTz, Type::Interval,
    Type::Json, Type::Jsonb, Type::TsVector, Type::TsQuery,
];

/// The other stable functions that depend only on settings.
const STYLED_NAMES: [&str; 9] =
    ["cast", "concat", "concat_ws", "format", "||", "to_char", "to_number", "array_to_string", "%"];

pub struct Safety<'a> {
    /// Whether the subquery with this [`cache_slot`](crate::Subquery::cache_slot) has its value.
    pub is_known: &'a dyn Fn(usize) -> bool,
}

impl Safety<'_> {
    pub fn allows_all<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> bool {
        exprs.into_iter().all(|expr| !expr.contains(|part| !self.allows_step(part)))
    }

    /// Without its operands.
    fn allows_step(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Call(call) => allows_call(call),
            Expr::Apply(apply) => self.allows_all([&apply.body]),
            Expr::Let(it) => self.allows_all([&it.body]),
            Expr::Subquery(it) => {
                it.cache_slot.map_or_else(|| self.allows_node(&it.node), self.is_known)
            }
            Expr::Quantified(_) => false,
            _ => true,
        }
    }

    /// For a node that runs from its start to its end for one outer row.
    pub fn allows_node(&self, node: &Node) -> bool {
        match node {
            Node::Scan { scan, .. } => self.allows_scan(scan),
            Node::Filter { input, conditions: exprs }
            | Node::Project { input, values: exprs, .. } => {
                self.allows_all(exprs) && self.allows_node(input)
            }
            Node::Aggregate(it) => {
                it.calls.iter().all(|call| call.function.is_built_in())
                    && self.allows_node(&it.input)
            }
            Node::Sort(it) => self.allows_node(&it.input),
            Node::Limit(it) => {
                self.allows_all(it.offset.iter().chain(&it.count)) && self.allows_node(&it.input)
            }
            Node::LoopJoin(it) => self.allows_node(&it.outer) && self.allows_node(&it.inner),
            _ => false,
        }
    }

    fn allows_scan(&self, scan: &Scan) -> bool {
        let allows_index = |index: &IndexScan| match &index.next_column {
            KeyRange::All => self.allows_all(&index.equal),
            KeyRange::Between { start, end } => {
                self.allows_all(start.iter().chain(end).map(|it| &it.value).chain(&index.equal))
            }
            _ => false,
        };
        scan.ids.is_none()
            && scan.index.as_ref().is_none_or(allows_index)
            && self.allows_all(scan.guards.iter().chain(&scan.filter.values))
    }
}

fn allows_call(call: &Call) -> bool {
    let name = call.function.built_in_name();
    let is_quantified = matches!(
        Construct::of(call.function.declared()),
        Some(Construct::Quantified | Construct::StableQuantified)
    );
    // The operator is then one of the catalog's.
    let names_routine = is_quantified
        && !matches!(call.arguments.last(), Some(Expr::Constant(OwnedDatum::Int(0..))));
    // The constraints of a domain may call anything.
    let may_check =
        call.result_type.contains(|part| part.domain().is_some() || part == Type::Record);
    let mut types = call.argument_types.iter().chain([&call.result_type]);
    match call.function.volatility {
        _ if matches!(call.body, Scalar::Routine(_)) || names_routine || may_check => false,
        Volatility::Immutable => true,
        Volatility::Stable if name.starts_with("pg_") => false,
        Volatility::Stable => {
            STYLED_NAMES.contains(&name) || types.any(|ty| STYLED_TYPES.contains(ty))
        }
        Volatility::Volatile => false,
    }
}
