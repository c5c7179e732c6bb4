//! Calls of scalar, aggregate and set-returning functions.

use super::overload::{NoChoice, Notation, choose_function, parameter_type};
use crate::binder::Binder;
use crate::error::{At, refuse, required, syntax_error};
use crate::names::identifiers;
use crate::query::Clause;
use crate::{AggregateCall, Expr, ExprKind, Location, Source};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{FuncCall, SQLValueFunction};
use pg_raw_parse::raw::SQLValueFunctionOp::*;
use unlatch_functions::{Body, Function, RANGE_CONSTRUCTOR, functions_named};
use unlatch_types::{OwnedDatum, Result, SqlError, SqlState, Type, Typmod};

const MAX_ARGUMENTS: usize = 100;

impl Binder<'_> {
    pub(super) fn function_call(&mut self, call: &FuncCall) -> Result<Expr> {
        let location = Location(call.location);
        self.any_call(call).map(|expr| expr.located(location)).at(location)
    }

    fn any_call(&mut self, call: &FuncCall) -> Result<Expr> {
        refuse([
            (call.over().is_some(), "a window function"),
            (call.agg_within_group, "WITHIN GROUP"),
            (call.agg_distinct, "DISTINCT in an aggregate"),
            (!call.agg_order().is_empty(), "ORDER BY in an aggregate"),
            (!matches!(call.agg_filter(), Node::None), "FILTER"),
        ])?;
        let name = identifiers(call.funcname())?;
        let (mut arguments, names) = self.named_arguments(call.args())?;
        let notation = Notation { names: &names, is_spread: call.func_variadic };
        let function = match choose(
            &name,
            self.builtin_name(&name)?.map_or(&[], functions_named),
            &arguments,
            notation,
        ) {
            Ok(function) => function,
            Err(error) => match self.find_type(&name, Location(call.location)) {
                Ok(range)
                    if let Some(subtype) = range.subtype()
                        && arguments.len() > 1 =>
                {
                    let constructor =
                        RANGE_CONSTRUCTOR.instance(&[subtype, subtype, Type::Text], range);
                    choose(&name, &[constructor], &arguments, notation)?
                }
                // `text(x)` is another spelling of `x::text`, except for a row.
                Ok(ty)
                    if arguments.len() == 1
                        && !ty.is_pseudo()
                        && !ty.is_composite()
                        && !arguments[0].ty.is_composite() =>
                {
                    let cast =
                        self.cast_explicitly(arguments.remove(0), ty, Typmod::NONE, Location::NONE);
                    let is_cast = |found: &SqlError| found.state != SqlState::CANNOT_COERCE;
                    return cast.map_err(|found| if is_cast(&found) { found } else { error });
                }
                // And `field(row)` is another of `(row).field`.
                _ => {
                    return match (&name[..], arguments.pop()) {
                        ([field], Some(row)) if arguments.is_empty() => {
                            self.select_field(row, field).map_err(|_| error)
                        }
                        _ => Err(error),
                    };
                }
            },
        };
        check_star(function, call.agg_star)?;
        let arguments = self.arguments_for(function, in_order(function, arguments, notation)?)?;
        match function.body {
            Body::Scalar(_) => Ok(Expr::call(function, arguments, function.result)),
            Body::Aggregate(_) => self.aggregate(AggregateCall { function, arguments }),
            Body::SetReturning(_) => self.set_call(function, arguments),
        }
    }

    /// The arguments of a call, and the names of the last ones.
    fn named_arguments<'n>(&mut self, nodes: &'n NodeList) -> Result<(Vec<Expr>, Vec<&'n str>)> {
        let (mut arguments, mut names) = (Vec::new(), Vec::new());
        for node in nodes.iter() {
            let Node::NamedArgExpr(named) = node else {
                let argument = self.expression(node)?;
                if !names.is_empty() {
                    let error = syntax_error("positional argument cannot follow named argument");
                    return Err(error.at(argument.location));
                }
                arguments.push(argument);
                continue;
            };
            let name = required(named.name())?;
            if names.contains(&name) {
                let error = syntax_error(format!("argument name \"{name}\" used more than once"));
                return Err(error.at(Location(named.location)));
            }
            names.push(name);
            arguments.push(self.expression(named.arg())?);
        }
        Ok((arguments, names))
    }

    pub(super) fn arguments_for(
        &mut self,
        function: &Function,
        arguments: Vec<Expr>,
    ) -> Result<Vec<Expr>> {
        let convert = |(position, argument): (usize, Expr)| {
            let ty = match parameter_type(function, position) {
                // Only the functions that describe a value's type care for domains and collations.
                Type::Any if !matches!(function.name, "pg_typeof" | "pg_collation_for") => {
                    argument.ty.base()
                }
                ty => ty,
            };
            self.coerce(argument, ty)
        };
        arguments.into_iter().enumerate().map(convert).collect()
    }

    /// Until the query is grouped, an aggregate's result is a column beyond those of FROM.
    fn aggregate(&mut self, call: AggregateCall) -> Result<Expr> {
        let scope = self.scope();
        let width = scope.columns().len();
        let (mut nearest, mut inner) = (None, None);
        for argument in &call.arguments {
            argument.walk(0, &mut |expr, level| {
                if let ExprKind::Column { depth, index } = expr.kind
                    && let Some(outward) = depth.checked_sub(level)
                {
                    nearest = Some(outward.min(nearest.unwrap_or(outward)));
                    inner = inner.or((outward == 0 && index >= width).then_some(expr.location));
                }
            });
        }
        refuse([
            (nearest.is_some_and(|depth| depth > 0), "an aggregate of an outer query's columns"),
            (scope.set_call.is_some(), "an aggregate beside a set-returning function"),
        ])?;
        if !scope.clause.allows_aggregates() {
            let message = format!("aggregate functions are not allowed in {}", scope.clause.name());
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message));
        }
        if let Some(location) = inner {
            let message = "aggregate function calls cannot be nested";
            return Err(SqlError::new(SqlState::GROUPING_ERROR, message).at(location));
        }
        let ty = call.function.result;
        let position = scope.aggregates.iter().position(|known| *known == call);
        let position = position.unwrap_or_else(|| {
            scope.aggregates.push(call);
            scope.aggregates.len() - 1
        });
        Ok(Expr::column(0, width + position, ty, Typmod::NONE))
    }

    /// The call becomes the query's source of rows, which must have no other.
    fn set_call(&mut self, function: &'static Function, arguments: Vec<Expr>) -> Result<Expr> {
        let scope = self.scope();
        if !matches!(scope.clause, Clause::SelectList | Clause::FromFunction) {
            let clause = scope.clause.name();
            let message = format!("set-returning functions are not allowed in {clause}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        refuse([
            (
                scope.clause == Clause::SelectList && !scope.ranges.is_empty(),
                "a set-returning function in a select list with FROM",
            ),
            (scope.set_call.is_some(), "more than one set-returning function"),
            (!scope.aggregates.is_empty(), "an aggregate beside a set-returning function"),
        ])?;
        let typmod = Expr::result_typmod(function, &arguments);
        scope.set_call = Some(Source::Function { function, arguments });
        Ok(Expr::column(0, 0, function.result, typmod))
    }

    /// CURRENT_TIMESTAMP and the other functions that are written as a keyword.
    pub(super) fn keyword_function(&mut self, keyword: &SQLValueFunction) -> Result<Expr> {
        let location = Location(keyword.location);
        let (name, ty) = match keyword.op {
            SVFOP_CURRENT_TIMESTAMP | SVFOP_CURRENT_TIMESTAMP_N => ("now", Type::TimestampTz),
            SVFOP_LOCALTIMESTAMP | SVFOP_LOCALTIMESTAMP_N => ("now", Type::Timestamp),
            SVFOP_CURRENT_ROLE | SVFOP_CURRENT_USER | SVFOP_USER => ("current_user", Type::Name),
            SVFOP_SESSION_USER => ("session_user", Type::Name),
            SVFOP_CURRENT_CATALOG => ("current_database", Type::Name),
            SVFOP_CURRENT_SCHEMA => ("current_schema", Type::Name),
            SVFOP_CURRENT_DATE => ("now", Type::Date),
            SVFOP_CURRENT_TIME | SVFOP_CURRENT_TIME_N => ("now", Type::TimeTz),
            _ => ("now", Type::Time),
        };
        let typmod = if keyword.typmod < 0 { Typmod::NONE } else { ty.typmod(&[keyword.typmod])? };
        let function = *required(functions_named(name).first())?;
        let call = Expr::call(function, Vec::new(), function.result);
        self.cast_explicitly(call, ty, typmod, location)
    }
}

/// Puts named arguments in their places, and adds the defaults.
fn in_order(
    function: &Function,
    arguments: Vec<Expr>,
    notation: Notation<'_>,
) -> Result<Vec<Expr>> {
    if notation.names.is_empty() && arguments.len() >= function.arguments.len() {
        return Ok(arguments);
    }
    let mut all =
        vec![Expr::null(Type::Unknown); function.arguments.len() - function.defaults.len()];
    let default = |text: &&str| Expr::constant(OwnedDatum::text(text), Type::Unknown);
    all.extend(function.defaults.iter().map(default));
    let positions = required(notation.positions(function, arguments.len()))?;
    for (position, argument) in positions.into_iter().zip(arguments) {
        all[position] = argument;
    }
    Ok(all)
}

fn choose(
    name: &[&str],
    candidates: &[&'static Function],
    arguments: &[Expr],
    notation: Notation<'_>,
) -> Result<&'static Function> {
    if arguments.len() > MAX_ARGUMENTS {
        let message = format!("cannot pass more than {MAX_ARGUMENTS} arguments to a function");
        return Err(SqlError::new(SqlState::TOO_MANY_ARGUMENTS, message));
    }
    let given: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
    choose_function(candidates, &given, notation).map_err(|problem| {
        let types: Vec<_> = given.iter().map(Type::to_string).collect();
        let (state, verdict, reason) = match problem {
            NoChoice::Unusable(error) => return error,
            NoChoice::Undefined
                if name.last().is_some_and(|name| name.starts_with("jsonb_path_")) =>
            {
                return SqlError::unsupported("an SQL/JSON path");
            }
            NoChoice::Undefined => (
                SqlState::UNDEFINED_FUNCTION,
                "does not exist",
                "No function matches the given name and argument types.",
            ),
            NoChoice::Ambiguous => (
                SqlState::AMBIGUOUS_FUNCTION,
                "is not unique",
                "Could not choose a best candidate function.",
            ),
        };
        SqlError::new(state, format!("function {}({}) {verdict}", name.join("."), types.join(", ")))
            .with_hint(format!("{reason} You might need to add explicit type casts."))
    })
}

/// `(*)` is how an aggregate without arguments is called, and nothing else.
fn check_star(function: &Function, star: bool) -> Result<()> {
    let name = function.name;
    let message = match (matches!(function.body, Body::Aggregate(_)), star) {
        (false, true) => format!("{name}(*) specified, but {name} is not an aggregate function"),
        (true, false) if function.arguments.is_empty() => {
            format!("{name}(*) must be used to call a parameterless aggregate function")
        }
        _ => return Ok(()),
    };
    Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message))
}
