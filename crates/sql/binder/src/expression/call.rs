//! Calls of scalar, aggregate and set-returning functions.

use super::overload::{NoChoice, Notation, choose_function, parameter_type};
use crate::binder::Binder;
use crate::error::{At, required, syntax_error};
use crate::names::identifiers;
use crate::query::Clause;
use crate::{Expr, ExprKind, Location};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{FuncCall, SQLValueFunction};
use pg_raw_parse::raw::SQLValueFunctionOp::*;
use unlatch_functions::{
    Body, Function, MULTIRANGE_CONSTRUCTORS, RANGE_CONSTRUCTOR, functions_named,
};
use unlatch_types::{OwnedDatum, Result, SqlError, SqlState, Type, Typmod};

const MAX_ARGUMENTS: usize = 100;

impl Binder<'_> {
    pub(super) fn function_call(&mut self, call: &FuncCall) -> Result<Expr> {
        let location = Location(call.location);
        self.any_call(call).map(|expr| expr.located(location)).at(location)
    }

    fn any_call(&mut self, call: &FuncCall) -> Result<Expr> {
        let name = identifiers(call.funcname())?;
        let (mut arguments, names) = self.named_arguments(call.args())?;
        if names.is_empty() && !call.agg_within_group {
            // JDBC marks the places of a function's results so.
            arguments.retain(|it| {
                it.ty != Type::Void || !matches!(it.kind, crate::ExprKind::Parameter(_))
            });
        }
        self.add_grouped_arguments(call, &name, &mut arguments)?;
        let notation = Notation { names: &names, is_spread: call.func_variadic, catalog: None };
        let location = Location(call.location);
        let function = match self.choose_called(&name, location, &arguments, notation) {
            // `pg_lsn('0/0')` reads the literal as that type, whatever the function converts from.
            Ok(function)
                if let [literal] = &arguments[..]
                    && literal.ty == Type::Unknown
                    && !matches!(literal.kind, crate::ExprKind::Parameter(_))
                    && function.routine.is_none()
                    && !function.result.is_pseudo()
                    && name.last() == Some(&function.result.name()) =>
            {
                let literal = arguments.remove(0);
                return self.cast_explicitly(
                    literal,
                    function.result,
                    Typmod::NONE,
                    Location::NONE,
                );
            }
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
                Ok(multirange)
                    if let Some(range) = multirange.range()
                        && arguments
                            .iter()
                            .all(|it| [range, Type::Unknown].contains(&it.ty.base())) =>
                {
                    let constructor = &MULTIRANGE_CONSTRUCTORS[arguments.len().min(1)];
                    constructor.instance(&vec![range; arguments.len()], multirange)
                }
                // `text(x)` is another spelling of `x::text`, except for a row.
                Ok(ty)
                    if arguments.len() == 1
                        && !ty.is_pseudo()
                        && (name.len() > 1
                            || !self
                                .environment
                                .catalog()
                                .schema_of(ty.oid())
                                .is_some_and(|it| it.is_temporary()))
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
        let (function, arguments) = self.checked_call(function, arguments, notation, location)?;
        check_form(function, call)?;
        self.note_function(call, function);
        match (function.body, call.over()) {
            (_, Some(over)) => self.window_call(&call.into(), over, function, arguments),
            (Body::Aggregate(_), None) => self.aggregate(&call.into(), function, arguments),
            (Body::SetReturning(_), None) => self.set_call(function, arguments),
            _ => Ok(Expr::call(function, arguments, function.result)),
        }
    }

    /// The call of a scalar function that is written as a field of its argument, if there is one.
    pub(crate) fn call_on_row(
        &mut self,
        name: &str,
        row: Expr,
        location: Location,
    ) -> Result<Option<Expr>> {
        let (arguments, notation) = (vec![row], Notation::default());
        let chosen = self.choose_called(&[name], location, &arguments, notation).ok();
        let Some(function) = chosen.filter(|it| matches!(it.body, Body::Scalar(_))) else {
            return Ok(None);
        };
        let (function, arguments) = self.checked_call(function, arguments, notation, location)?;
        Ok(Some(Expr::call(function, arguments, function.result).located(location)))
    }

    /// Checks that a chosen function may be called, and gives it the arguments that it takes.
    fn checked_call(
        &mut self,
        function: &'static Function,
        arguments: Vec<Expr>,
        notation: Notation<'_>,
        location: Location,
    ) -> Result<(&'static Function, Vec<Expr>)> {
        self.depend_on_member(function)?;
        if function.routine.is_none() {
            self.check_execute(function)?;
            return Ok((
                function,
                self.arguments_for(function, in_order(function, arguments, notation)?)?,
            ));
        } else if self.routine_of(function)?.is_procedure {
            let error =
                SqlError::new(SqlState::WRONG_OBJECT_TYPE, format!("{function:?} is a procedure"));
            return Err(error.with_hint("To call a procedure, use CALL."));
        }
        self.check_execute(function)?;
        self.routine_call(function, arguments, notation, location)
    }

    /// The function that a name at some location means, for these arguments.
    pub(crate) fn choose_called(
        &mut self,
        name: &[&str],
        location: Location,
        arguments: &[Expr],
        notation: Notation<'_>,
    ) -> Result<&'static Function> {
        let candidates = self.with_members(name, |it| it.functions_called(name, location))?;
        choose(
            name,
            &candidates,
            arguments,
            Notation { catalog: Some(self.environment.catalog()), ..notation },
        )
    }

    /// A call of a scalar or set-returning function that the statement implies.
    pub(crate) fn builtin_call(&mut self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let function = choose(&[name], functions_named(name), &arguments, Notation::default())?;
        Ok(Expr::call(function, self.arguments_for(function, arguments)?, function.result))
    }

    /// The arguments of a call, and the names of the last ones.
    pub(crate) fn named_arguments<'n>(
        &mut self,
        nodes: &'n NodeList,
    ) -> Result<(Vec<Expr>, Vec<&'n str>)> {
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
                    if let (Type::Unknown, &ExprKind::Parameter(index), true) =
                        (argument.ty, &argument.kind, self.parameters_are_literals)
                    {
                        return self
                            .infer_parameter(index, Type::Text, argument.location)
                            .map(|()| argument);
                    }
                    argument.ty.base()
                }
                ty => ty,
            };
            self.coerce(argument, ty)
        };
        arguments.into_iter().enumerate().map(convert).collect()
    }

    fn set_call(&mut self, function: &'static Function, arguments: Vec<Expr>) -> Result<Expr> {
        let clause = self.scope().clause;
        if !clause.allows_sets() {
            let message = format!("set-returning functions are not allowed in {}", clause.name());
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        self.scope().has_set_call = true;
        // There it may be the same call as one in the select list, but not if that has parameters.
        self.reads_literals_differently |=
            !matches!(clause, Clause::SelectList | Clause::FromFunction | Clause::InsertedRow);
        Ok(Expr::call(function, arguments, function.result))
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
    if let ([], [name] | ["pg_catalog", name]) = (candidates, name)
        && Type::from_name(name).is_none()
        && unlatch_functions::is_unbuilt(name)
    {
        return Err(SqlError::unsupported(format_args!("the function {name}")));
    }
    let given: Vec<_> = arguments.iter().map(|argument| argument.ty).collect();
    choose_function(candidates, &given, notation).map_err(|problem| {
        let types: Vec<_> = given.iter().map(Type::to_string).collect();
        let (state, verdict, reason) = match problem {
            NoChoice::Unusable(error) => return error,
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

/// Each kind of function has its own ways to be called.
fn check_form(function: &Function, call: &FuncCall) -> Result<()> {
    let (name, has_window) = (function.name, call.over().is_some());
    let message = match function.body {
        Body::Aggregate(body) if body.is_ordered_set => match call.agg_within_group {
            false => format!("WITHIN GROUP is required for ordered-set aggregate {name}"),
            true if has_window => {
                let message = format!("OVER is not supported for ordered-set aggregate {name}");
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            true if call.agg_order().len() > 1 && !function.is_hypothetical() => {
                let message = format!("function {name} takes one column in WITHIN GROUP");
                return Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message));
            }
            true => return Ok(()),
        },
        Body::Aggregate(_) if call.agg_within_group => {
            format!("{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP")
        }
        Body::Aggregate(_) if function.arguments.is_empty() && !call.agg_star => {
            format!("{name}(*) must be used to call a parameterless aggregate function")
        }
        Body::Window(_) if !has_window => format!("window function {name} requires an OVER clause"),
        Body::Window(_) if call.agg_within_group => {
            format!("window function {name} cannot have WITHIN GROUP")
        }
        Body::Aggregate(_) | Body::Window(_) => return Ok(()),
        _ => {
            let star = format!("{name}(*)");
            let marks = [
                (call.agg_star, &*star),
                (call.agg_distinct, "DISTINCT"),
                (call.agg_within_group, "WITHIN GROUP"),
                (!call.agg_order().is_empty(), "ORDER BY"),
                (!matches!(call.agg_filter(), Node::None), "FILTER"),
            ];
            match marks.into_iter().find(|mark| mark.0) {
                Some((_, mark)) => {
                    format!("{mark} specified, but {name} is not an aggregate function")
                }
                None if has_window => {
                    format!(
                        "OVER specified, but {name} is not a window function nor an aggregate function"
                    )
                }
                None => return Ok(()),
            }
        }
    };
    Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message))
}
