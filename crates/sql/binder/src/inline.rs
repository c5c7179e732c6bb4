//! Putting the body of a simple function in SQL in the place of its call.

use crate::binder::Binder;
use crate::query::Clause;
use crate::{Arguments, Environment, Expr, ExprKind, Parameters, actual_types, parse};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::SelectStmt;
use unlatch_catalog::{Routine, RoutineBody};
use unlatch_functions::Function;

/// What a call amounts to, if that has the same value and effects. An error in the body is left
/// for the call to raise.
pub fn inline(
    environment: &mut dyn Environment,
    function: &Function,
    arguments: &[Expr],
) -> Option<Expr> {
    let routine = environment.catalog().routine(function.routine?.oid)?.clone();
    if routine.is_security_definer || !routine.settings.is_empty() || function.result.is_composite()
    {
        return None;
    }
    // The body would be bound with no regard to privileges.
    if environment.search_path().is_trusted() {
        return None;
    }
    let (mut body, inputs) = bound_body(environment, &routine, function)?;
    let (mut uses, mut is_strict, mut is_safe) = (vec![0; arguments.len()], true, true);
    body.walk(0, &mut |part, _| match &part.kind {
        ExprKind::Parameter(number) => uses[inputs[*number]] += 1,
        ExprKind::Constant(_) | ExprKind::Not(_) => {}
        ExprKind::Call { function, .. } => {
            is_strict &= function.strict;
            // Calls that lead only to older routines cannot go round in a circle.
            is_safe &= function.volatility <= routine.volatility
                && function.routine.is_none_or(|it| it.oid < routine.oid);
        }
        ExprKind::Let { .. } => is_safe = false,
        _ => is_strict = false,
    });
    let is_leaf = |it: &Expr| {
        matches!(it.kind, ExprKind::Constant(_) | ExprKind::Parameter(_) | ExprKind::Column { .. })
    };
    let suits = |(argument, &uses): (&Expr, &usize)| match uses {
        0 => !routine.is_strict && !argument.is_volatile(),
        1 => is_strict || !argument.is_volatile(),
        _ => is_leaf(argument),
    };
    if !is_safe || (routine.is_strict && !is_strict) || !arguments.iter().zip(&uses).all(suits) {
        return None;
    }
    let mut unvisited = vec![&mut body];
    while let Some(part) = unvisited.pop() {
        match part.kind {
            ExprKind::Parameter(number) => {
                let argument = arguments[inputs[number]].clone();
                // The parameter may have been relabelled.
                part.kind = match argument.ty == part.ty {
                    true => argument.kind,
                    false => ExprKind::Coalesce(vec![argument]),
                };
            }
            _ => unvisited.extend(part.operands_mut()),
        }
    }
    Some(body)
}

/// The body's only expression, and which argument each of its parameters is.
fn bound_body(
    environment: &mut dyn Environment,
    routine: &Routine,
    function: &Function,
) -> Option<(Expr, Vec<usize>)> {
    let (text, stored) = match (&routine.body, routine.stored_statements()) {
        (RoutineBody::Sql(text), _) => (text, None),
        (_, [only]) => (&only.text, Some(only)),
        _ => return None,
    };
    let parsed = parse(text).ok().filter(|it| it.len() == 1)?;
    let Node::SelectStmt(query) = parsed.node(0).ok()? else { return None };
    let node = only_expression(query)?;
    let types = &actual_types(routine, function.arguments).ok()?;
    let variables = Arguments { routine, types, stored };
    let mut binder = Binder::new(environment, Parameters::Variables(&variables), text);
    binder.depends_on_connection = false;
    // This clause takes no aggregate, window or set.
    let mut body = binder.in_scope(None, Clause::Where, |it| it.expression(node)).ok()?;
    binder.resolve_unknown(&mut body).ok()?;
    if body.ty != function.result || !binder.dependencies.is_empty() || binder.depends_on_connection
    {
        return None;
    }
    let input = |slot| routine.parameters[..slot].iter().filter(|it| it.mode.is_input()).count();
    Some((body, binder.variable_use.parameters.iter().map(|it| input(it.slot)).collect()))
}

fn only_expression(query: &SelectStmt) -> Option<Node<'_>> {
    let is_absent = |node| matches!(node, Node::None);
    let mut is_bare = query.target_list().len() == 1
        && query.from_clause().is_empty()
        && query.group_clause().is_empty()
        && query.sort_clause().is_empty()
        && query.distinct_clause().is_empty()
        && query.with_clause().is_none()
        && query.into_clause().is_none()
        && [query.where_clause(), query.having_clause(), query.limit_count(), query.limit_offset()]
            .into_iter()
            .all(is_absent);
    let node = query.target_list().first()?.val();
    let mut check = |part: Node<'_>| is_bare &= !matches!(part, Node::SubLink(_) | Node::A_Star(_));
    check(node);
    pg_raw_parse::walk::walk(node, check);
    is_bare.then_some(node)
}
