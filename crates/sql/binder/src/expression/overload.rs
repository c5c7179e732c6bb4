//! Choosing among the functions or operators of one name, by the rules in the chapter "Type
//! Conversion" of PostgreSQL's manual.

use super::coercion::can_coerce;
use super::collation::collated_function;
use super::polymorphism::Substitution;
use crate::error::required;
use unlatch_catalog::Catalog;
use unlatch_functions::{Body, CastContext, Function};
use unlatch_types::{Category, SqlError, SqlState, Type};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum NoChoice {
    Undefined,
    Ambiguous,
    /// There is one, but it cannot be called so.
    Unusable(SqlError),
}

/// How a call passes its arguments.
#[derive(Default, Clone, Copy)]
pub(crate) struct Notation<'a> {
    /// Those of the last arguments.
    pub names: &'a [&'a str],
    /// Whether the last is marked VARIADIC.
    pub is_spread: bool,
    /// Where there may be casts besides the built-in ones.
    pub catalog: Option<&'a Catalog>,
}

/// A function that takes as many arguments as the call has, under the same names.
#[derive(Clone)]
struct Candidate {
    function: &'static Function,
    /// The type that it takes for each argument.
    taken: Vec<Type>,
}

pub(crate) fn parameter_type(function: &Function, position: usize) -> Type {
    function.arguments[position.min(function.arguments.len() - 1)]
}

/// An untyped operand is first taken to have the other's type.
pub(super) fn choose_operator(
    all: &[&'static Function],
    given: &[Type],
    catalog: Option<&Catalog>,
) -> Result<&'static Function, NoChoice> {
    if let [Type::Unknown, known] | [known, Type::Unknown] = *given
        && let Some(exact) = all.iter().find(|operator| operator.arguments == [known.base(); 2])
    {
        return collated_function(exact, all, given).map_err(NoChoice::Unusable);
    }
    choose_function(all, given, Notation { catalog, ..Notation::default() })
}

/// Of a polymorphic built-in, it returns the instance for these arguments.
pub(crate) fn choose_function(
    all: &[&'static Function],
    given: &[Type],
    notation: Notation<'_>,
) -> Result<&'static Function, NoChoice> {
    let plain: Vec<_> = given.iter().map(|ty| ty.uncollated()).collect();
    let function = choose_uncollated(all, plain, notation)?;
    if function.is_hypothetical() {
        // Each column has a collation of its own.
        return Ok(function.instance(given, function.result));
    }
    if function.comparison.is_some() && !function.arguments[0].is_ordered() {
        let message = format!("could not identify a comparison function for type {}", given[0]);
        return Err(NoChoice::Unusable(SqlError::new(SqlState::UNDEFINED_FUNCTION, message)));
    }
    collated_function(function, all, given).map_err(NoChoice::Unusable)
}

fn choose_uncollated(
    all: &[&'static Function],
    given: Vec<Type>,
    notation: Notation<'_>,
) -> Result<&'static Function, NoChoice> {
    let is_exact = |function: &&&Function| {
        function.arguments == given && !function.variadic && !given.contains(&Type::Record)
    };
    let has_routines = all.iter().any(|function| function.routine.is_some());
    if let Some(exact) =
        all.iter().find(is_exact).filter(|_| notation.names.is_empty() && !has_routines)
    {
        return Ok(exact);
    }
    let candidates = all.iter().filter_map(|function| notation.candidate(function, given.len()));
    let candidates = if has_routines { unhidden(candidates, &given) } else { candidates.collect() };
    let chosen = choose(candidates, &given, notation.catalog)?;
    if chosen.function.routine.is_some() {
        return Ok(chosen.function);
    }
    instantiate(&chosen, &given, notation).map_err(NoChoice::Unusable)
}

/// Of those that take the same types, the ones in the first schema of the path. If some take the
/// very types that are given, only they.
fn unhidden(candidates: impl Iterator<Item = Candidate>, given: &[Type]) -> Vec<Candidate> {
    let schema = |it: &Candidate| it.function.routine.map(|id| id.schema);
    let mut left: Vec<Candidate> = Vec::new();
    for each in candidates {
        if left
            .iter()
            .all(|earlier| earlier.taken != each.taken || schema(earlier) == schema(&each))
        {
            left.push(each);
        }
    }
    if left.iter().any(|each| each.taken == given) {
        left.retain(|each| each.taken == given);
    }
    left
}

fn choose(
    mut left: Vec<Candidate>,
    given: &[Type],
    catalog: Option<&Catalog>,
) -> Result<Candidate, NoChoice> {
    left.retain(|each| each.accepts(given, catalog));
    if left.is_empty() {
        return Err(NoChoice::Undefined);
    }
    let given = &given.iter().map(|ty| ty.base()).collect::<Vec<_>>()[..];
    keep_best(&mut left, given, |given, taken| given == taken);
    keep_best(&mut left, given, |given, taken| {
        given == taken || (taken.is_preferred() && taken.category() == given.category())
    });
    keep_likely_categories(&mut left, given);
    if left.len() > 1
        && let Some(ty) = only_known_type(given)
    {
        left.retain(|each| each.accepts(&vec![ty; given.len()], catalog));
    }
    // Of two that take the same types, the one that is not variadic wins.
    if left.len() > 1 && left.iter().all(|each| each.taken == left[0].taken) {
        left.retain(|each| !each.function.variadic);
    }
    left.pop().filter(|_| left.is_empty()).ok_or(NoChoice::Ambiguous)
}

impl Notation<'_> {
    /// The position of the parameter that each of `count` arguments is for.
    pub fn positions(self, function: &Function, count: usize) -> Option<Vec<usize>> {
        let mut positions: Vec<_> = (0..count - self.names.len()).collect();
        for name in self.names {
            let position = function.parameter_names.iter().position(|known| known == name)?;
            positions.push(Some(position).filter(|position| !positions.contains(position))?);
        }
        Some(positions)
    }

    fn candidate(self, function: &'static Function, count: usize) -> Option<Candidate> {
        let declared = function.arguments.len();
        let expands = function.variadic && !self.is_spread;
        let required = declared - function.defaults.len();
        if count < required || (count > declared && !expands) {
            return None;
        }
        let positions = self.positions(function, count)?;
        (0..required).all(|position| positions.contains(&position)).then_some(())?;
        let mut taken: Vec<_> = positions.iter().map(|&at| parameter_type(function, at)).collect();
        if let Some(last) = taken.last_mut().filter(|_| function.variadic && self.is_spread) {
            *last = match *last {
                Type::Any => Type::Any,
                Type::AnyElement => Type::AnyArray,
                Type::AnyCompatible => Type::AnyCompatibleArray,
                element => element.array_or_self(),
            };
        }
        Some(Candidate { function, taken })
    }
}

impl Candidate {
    fn accepts(&self, given: &[Type], catalog: Option<&Catalog>) -> bool {
        let converts = |(&from, &to)| match catalog {
            Some(catalog) => super::can_convert(catalog, from, to, CastContext::Implicit),
            None => can_coerce(from, to, CastContext::Implicit),
        };
        given.iter().zip(&self.taken).all(converts)
            && (!self.taken.iter().any(|ty| ty.is_polymorphic())
                || Substitution::infer(&self.taken, given).is_some())
    }
}

fn instantiate(
    chosen: &Candidate,
    given: &[Type],
    notation: Notation<'_>,
) -> Result<&'static Function, SqlError> {
    let function = chosen.function;
    let is_spread = notation.is_spread && function.variadic;
    // A scalar function is told its types at each call, and `"any"` has too many combinations.
    let keeps_any = matches!(function.body, Body::Scalar(_)) && !is_spread;
    let is_open =
        |&ty: &Type| ty == Type::Record || ty.is_polymorphic() && !(keeps_any && ty == Type::Any);
    if !is_spread && !function.arguments.iter().any(is_open) {
        return Ok(function);
    }
    let substitution = required(Substitution::infer(&chosen.taken, given))?;
    let mut arguments = function.arguments.to_vec();
    arguments.resize(arguments.len().max(given.len()), Type::Unknown);
    let positions = required(notation.positions(function, given.len()))?;
    for ((position, &taken), &ty) in positions.into_iter().zip(&chosen.taken).zip(given) {
        arguments[position] = match taken {
            Type::Any if !keeps_any => ty.base(),
            Type::Record if ty != Type::Unknown => ty.base(),
            _ => substitution.apply(taken)?,
        };
    }
    let result = substitution.apply(function.result)?;
    match arguments.last().and_then(|last| last.element()) {
        _ if !is_spread => Ok(function.instance(&arguments, result)),
        Some(_) => Ok(function.spread_instance(&arguments, result)),
        None => {
            Err(SqlError::new(SqlState::DATATYPE_MISMATCH, "VARIADIC argument must be an array"))
        }
    }
}

/// Keeps the candidates for which `suits(given, taken)` holds at the most positions.
fn keep_best(left: &mut Vec<Candidate>, given: &[Type], suits: impl Fn(Type, Type) -> bool) {
    let score = |each: &Candidate| {
        given.iter().zip(&each.taken).filter(|&(&given, &taken)| suits(given, taken)).count()
    };
    let best = left.iter().map(score).max();
    left.retain(|each| Some(score(each)) == best);
}

/// Guesses a category for each untyped argument: string if any candidate takes one there, or else
/// the one that all take. Within it, a preferred type wins. Without a full guess, nothing changes.
fn keep_likely_categories(left: &mut Vec<Candidate>, given: &[Type]) {
    let mut kept = left.clone();
    for position in (0..given.len()).filter(|&position| given[position] == Type::Unknown) {
        let taken = || left.iter().map(|each| each.taken[position]);
        let first = left[0].taken[position].category();
        let category = if taken().any(|ty| ty.category() == Category::String) {
            Category::String
        } else if taken().all(|ty| ty.category() == first) {
            first
        } else {
            return;
        };
        let has_preferred = taken().any(|ty| ty.category() == category && ty.is_preferred());
        kept.retain(|each| {
            let ty = each.taken[position];
            ty.category() == category && (ty.is_preferred() || !has_preferred)
        });
    }
    if !kept.is_empty() {
        *left = kept;
    }
}

fn only_known_type(given: &[Type]) -> Option<Type> {
    let mut known = given.iter().copied().filter(|&ty| ty != Type::Unknown);
    known.next().filter(|&first| known.all(|ty| ty == first))
}

#[cfg(test)]
mod tests {
    use super::*;
    use Type::*;
    use unlatch_functions::{functions_named, operators_named};

    fn operator(symbol: &str, given: [Type; 2]) -> Result<&'static [Type], NoChoice> {
        choose_operator(operators_named(symbol), &given, None).map(|chosen| chosen.arguments)
    }

    #[test]
    fn an_untyped_operand_follows_the_other() {
        assert_eq!(operator("=", [Int2, Unknown]), Ok(&[Int2, Int2][..]));
        assert_eq!(operator("=", [Unknown, Unknown]), Ok(&[Text, Text][..]));
        assert_eq!(operator("+", [Unknown, Unknown]), Err(NoChoice::Ambiguous));
    }

    #[test]
    fn exact_and_preferred_types_win() {
        assert_eq!(operator("+", [Int4, Numeric]), Ok(&[Numeric, Numeric][..]));
        assert_eq!(operator("=", [Varchar, Varchar]), Ok(&[Text, Text][..]));
        assert_eq!(operator("=", [Bpchar, Varchar]), Ok(&[Bpchar, Bpchar][..]));
        assert_eq!(operator("=", [Int4, Text]), Err(NoChoice::Undefined));
        let chosen = choose_function(functions_named("max"), &[Varchar], Notation::default());
        assert_eq!(chosen.unwrap().result, Text);
    }
}
