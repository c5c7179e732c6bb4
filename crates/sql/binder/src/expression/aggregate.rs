//! Aggregate calls and GROUPING(), and the query that each belongs to.
//!
//! Until that query is grouped, the result is a column beyond those of its FROM.

use crate::binder::Binder;
use crate::error::{At, malformed, required, syntax_error};
use crate::query::{Clause, Summary, position_or_push};
use crate::{AggregateCall, Expr, ExprKind, Grouping, Location, Select, Source};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{FuncCall, GroupingFunc, SortBy, SubLink};
use unlatch_functions::{Function, functions_named};
use unlatch_types::{Array, Result, SortOrder, SqlError, SqlState, Type, Typmod};

/// Its result has a bit for each.
const MAX_GROUPING_ARGUMENTS: usize = 31;

/// What a call of an aggregate may have besides its arguments and its window.
pub(super) struct Modifiers<'n> {
    pub filter: Node<'n>,
    pub order: Vec<&'n SortBy>,
    pub is_distinct: bool,
    pub is_within_group: bool,
}

impl<'n> From<&'n FuncCall> for Modifiers<'n> {
    fn from(call: &'n FuncCall) -> Self {
        Self {
            filter: call.agg_filter(),
            order: call.agg_order().iter().collect(),
            is_distinct: call.agg_distinct,
            is_within_group: call.agg_within_group,
        }
    }
}

impl Binder<'_> {
    pub(super) fn aggregate(
        &mut self,
        call: &Modifiers<'_>,
        function: &'static Function,
        mut arguments: Vec<Expr>,
    ) -> Result<Expr> {
        let filter = self.aggregate_filter(call)?;
        let mut order = Vec::new();
        for (position, item) in call.order.iter().enumerate() {
            let mut value = match call.is_within_group {
                true => self.repeat(&arguments[arguments.len() - call.order.len() + position])?,
                false => self.expression(item.node())?,
            };
            let direction = self.ordering(item, &mut value)?;
            order.push((value, direction));
        }
        if call.is_distinct {
            self.order_by_arguments(&mut arguments, &mut order)?;
        }
        let is_distinct = call.is_distinct;
        let call = AggregateCall { function, arguments, filter, order, is_distinct };
        if let Some(set) = call.operands().find_map(|operand| operand.find(Expr::is_set_call)) {
            return Err(misplaced_set(
                "aggregate function calls cannot contain set-returning function calls",
                set,
            ));
        }
        if let Some(window) = call.operands().find_map(|operand| operand.find(Expr::is_window_call))
        {
            let message = "aggregate function calls cannot contain window function calls";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message).at(window.location));
        }
        self.summary(Summary::Aggregate(call), function.result)
    }

    pub(super) fn aggregate_filter(&mut self, call: &Modifiers<'_>) -> Result<Option<Expr>> {
        self.in_clause(Clause::Filter, |binder| binder.filter(call.filter, Clause::Filter))
    }

    /// Extends the order to all the arguments, so that duplicates come together.
    fn order_by_arguments(
        &mut self,
        arguments: &mut [Expr],
        order: &mut Vec<(Expr, SortOrder)>,
    ) -> Result<()> {
        arguments.iter_mut().try_for_each(|value| self.make_comparable(value, "an equality"))?;
        let is_argument = |key: &Expr| arguments.iter().any(|it| it.kind == key.kind);
        if let Some((key, _)) = order.iter().find(|(key, _)| !is_argument(key)) {
            let message =
                "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(key.location));
        }
        for argument in arguments {
            if order.iter().all(|(key, _)| key.kind != argument.kind) {
                order.push((self.repeat(argument)?, SortOrder::ASCENDING));
            }
        }
        Ok(())
    }

    /// Adds the items of WITHIN GROUP, which count as further arguments.
    pub(super) fn add_grouped_arguments(
        &mut self,
        call: &FuncCall,
        name: &[&str],
        arguments: &mut Vec<Expr>,
    ) -> Result<()> {
        if !call.agg_within_group {
            return Ok(());
        }
        let items = call.agg_order().iter().map(|item| self.expression(item.node()));
        let mut items = items.collect::<Result<Vec<_>>>()?;
        let name = *required(name.last())?;
        if functions_named(name).iter().any(|function| function.is_hypothetical()) {
            let (direct, ordering) = (arguments.len(), items.len());
            if direct != ordering {
                let message = format!("function {name} does not exist for these arguments");
                return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message).with_hint(format!(
                "To use the hypothetical-set aggregate {name}, the number of hypothetical direct \
                 arguments (here {direct}) must match the number of ordering columns (here {ordering})."
            )));
            }
            for (item, argument) in items.iter_mut().zip(&mut *arguments) {
                self.unify(vec![item, argument], "WITHIN GROUP")?;
            }
        }
        arguments.extend(items);
        Ok(())
    }

    pub(super) fn grouping_function(&mut self, call: &GroupingFunc) -> Result<Expr> {
        let location = Location(call.location);
        if call.args().len() > MAX_GROUPING_ARGUMENTS {
            let message =
                format!("GROUPING must have fewer than {} arguments", MAX_GROUPING_ARGUMENTS + 1);
            return Err(SqlError::new(SqlState::TOO_MANY_ARGUMENTS, message).at(location));
        }
        let keys = Summary::Grouping(self.expressions(call.args())?);
        self.summary(keys, Type::Int4).map(|result| result.located(location)).at(location)
    }

    /// `ARRAY (query)` is `array_agg` over the query's rows, but empty where that is NULL.
    pub(super) fn array_of_rows(&mut self, link: &SubLink) -> Result<Expr> {
        let array = self.aggregate_of_rows(link.subselect(), |binder, column| {
            if column.ty.element().is_none() || matches!(column.ty, Type::Array(_)) {
                return binder.builtin_call("array_agg", vec![column]);
            }
            // A vector, or a domain over an array, is one element and not a slice.
            let mut forms = functions_named("array_agg").iter();
            let gather = required(forms.find(|it| it.arguments == [Type::AnyNonArray]))?;
            let ty = column.ty.array_or_self();
            Ok(Expr::call(gather.instance(&[column.ty], ty), vec![column], ty))
        })?;
        let (ty, typmod) = (array.ty, array.typmod);
        Ok(Expr { typmod, ..array.or_else(Expr::constant(Array::EMPTY.into(), ty)) })
    }

    /// The aggregate that `call` makes of the only column of a query, over all its rows.
    pub(super) fn aggregate_of_rows(
        &mut self,
        query: Node<'_>,
        call: impl FnOnce(&mut Self, Expr) -> Result<Expr>,
    ) -> Result<Expr> {
        let query = self.sublink_syntax(query)?;
        let rows = self.in_scope(None, Clause::FromSubquery, |binder| binder.select(query))?;
        let [column] = &rows.output.columns[..] else {
            return Err(syntax_error("subquery must return only one column"));
        };
        let Expr { kind: ExprKind::Call { function, arguments }, ty, .. } =
            call(self, Expr::column(0, 0, column.ty, column.typmod))?
        else {
            return Err(malformed());
        };
        let typmod = if ty.element().is_some() { column.typmod } else { Typmod::NONE };
        let call = AggregateCall {
            function,
            arguments,
            filter: None,
            order: Vec::new(),
            is_distinct: false,
        };
        let grouping = Some(Grouping { aggregates: vec![call], ..Grouping::default() });
        let result = vec![Expr::column(0, 0, ty, typmod)];
        let query = Select { grouping, ..Select::of(Some(Source::Subquery(rows)), None, result) };
        Ok(Expr { typmod, ..Expr::new(ExprKind::Subquery(query.into()), ty) })
    }

    /// Adds it to the innermost query whose columns it uses.
    fn summary(&mut self, mut summary: Summary, ty: Type) -> Result<Expr> {
        let direct = match &summary {
            Summary::Aggregate(call) => call.direct_arguments().len(),
            Summary::Grouping(_) => 0,
        };
        let operands = summary.operands_mut();
        let outward = nearest_query(&operands[direct..]).unwrap_or(0);
        if nearest_query(&operands[..direct]).is_some_and(|nearest| nearest < outward) {
            let message = "outer-level aggregate cannot contain a lower-level variable in its direct arguments";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message));
        }
        let position = self.scopes.len() - 1 - outward;
        let scope = &mut self.scopes[position];
        if !scope.clause.allows_aggregates() {
            let message = format!("{} are not allowed in {}", summary.kind(), scope.clause.name());
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message));
        }
        for operand in summary.operands_mut() {
            if let Some((_, location)) = scope.summary_within(operand, outward) {
                let message = "aggregate function calls cannot be nested";
                return Err(SqlError::new(SqlState::GROUPING_ERROR, message).at(location));
            }
            operand.walk_mut(0, &mut |expr, level| match &mut expr.kind {
                ExprKind::Column { depth, .. } if *depth >= level => *depth -= outward,
                _ => {}
            });
        }
        let index = scope.columns().len() + position_or_push(&mut scope.summaries, summary);
        Ok(Expr::column(outward, index, ty, Typmod::NONE))
    }
}

/// How many levels out the innermost query is whose columns these use.
fn nearest_query(operands: &[&mut Expr]) -> Option<usize> {
    let mut nearest = None;
    for operand in operands {
        operand.walk(0, &mut |expr, level| {
            if let ExprKind::Column { depth, .. } = expr.kind {
                nearest = nearest.into_iter().chain(depth.checked_sub(level)).min();
            }
        });
    }
    nearest
}

pub(super) fn misplaced_set(message: impl Into<String>, call: &Expr) -> SqlError {
    SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
        .with_hint("You might be able to move the set-returning function into a LATERAL FROM item.")
        .at(call.location)
}
