//! Choosing among the functions or operators of one name, by the rules in the chapter "Type
//! Conversion" of PostgreSQL's manual.

use super::coercion::can_coerce;
use unlatch_functions::{CastContext, Function};
use unlatch_types::{Category, Type};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum NoChoice {
    Undefined,
    Ambiguous,
}

type Candidate = &'static Function;

pub(super) fn parameter_type(function: &Function, position: usize) -> Type {
    function.arguments[position.min(function.arguments.len() - 1)]
}

/// An untyped operand is first taken to have the other's type.
pub(super) fn choose_operator(all: &[Candidate], given: &[Type]) -> Result<Candidate, NoChoice> {
    if let [Type::Unknown, known] | [known, Type::Unknown] = *given
        && let Some(exact) = all.iter().find(|operator| operator.arguments == [known, known])
    {
        return Ok(exact);
    }
    choose_function(all, given)
}

pub(super) fn choose_function(all: &[Candidate], given: &[Type]) -> Result<Candidate, NoChoice> {
    if let Some(exact) = all.iter().find(|function| function.arguments == given) {
        return Ok(exact);
    }
    let mut left: Vec<_> = all.iter().copied().filter(|&each| accepts(each, given)).collect();
    if left.is_empty() {
        return Err(NoChoice::Undefined);
    }
    keep_best(&mut left, given, |given, taken| given == taken);
    keep_best(&mut left, given, |given, taken| {
        given == taken || (taken.is_preferred() && taken.category() == given.category())
    });
    keep_likely_categories(&mut left, given);
    if left.len() > 1
        && let Some(ty) = only_known_type(given)
    {
        left.retain(|&each| accepts(each, &vec![ty; given.len()]));
    }
    match left[..] {
        [only] => Ok(only),
        _ => Err(NoChoice::Ambiguous),
    }
}

fn accepts(function: &Function, given: &[Type]) -> bool {
    let declared = function.arguments.len();
    let count_fits = given.len() == declared || (function.variadic && given.len() > declared);
    let converts =
        |(position, &ty)| can_coerce(ty, parameter_type(function, position), CastContext::Implicit);
    count_fits && given.iter().enumerate().all(converts)
}

/// Keeps the candidates for which `suits(given, taken)` holds at the most positions.
fn keep_best(left: &mut Vec<Candidate>, given: &[Type], suits: impl Fn(Type, Type) -> bool) {
    let score = |function: Candidate| {
        let positions = given.iter().enumerate();
        positions.filter(|&(position, &ty)| suits(ty, parameter_type(function, position))).count()
    };
    let best = left.iter().map(|&function| score(function)).max();
    left.retain(|&function| Some(score(function)) == best);
}

/// Guesses a category for each untyped argument: string if any candidate takes one there, or else
/// the one that all take. Within it, a preferred type wins. Without a full guess, nothing changes.
fn keep_likely_categories(left: &mut Vec<Candidate>, given: &[Type]) {
    let mut kept = left.clone();
    for position in (0..given.len()).filter(|&position| given[position] == Type::Unknown) {
        let taken = || left.iter().map(|function| parameter_type(function, position));
        let first = parameter_type(left[0], position).category();
        let category = if taken().any(|ty| ty.category() == Category::String) {
            Category::String
        } else if taken().all(|ty| ty.category() == first) {
            first
        } else {
            return;
        };
        let has_preferred = taken().any(|ty| ty.category() == category && ty.is_preferred());
        kept.retain(|function| {
            let ty = parameter_type(function, position);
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
        choose_operator(operators_named(symbol), &given).map(|chosen| chosen.arguments)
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
        assert_eq!(choose_function(functions_named("max"), &[Varchar]).unwrap().result, Text);
    }
}
