//! Which collation applies. A string's collation is a part of its [`Type`].

use super::coercion::relabel;
use crate::binder::Binder;
use crate::error::{At, required};
use crate::names::{Names, split_qualified};
use crate::{Expr, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::CollateClause;
use unlatch_catalog::AuxiliaryKind;
use unlatch_functions::{Body, Function};
use unlatch_types::{Collation, Result, SqlError, SqlState, Type};

/// A type with the collation that a COLLATE clause names.
pub(crate) fn collate<'n>(
    names: Names<'_>,
    ty: Type,
    name: impl IntoIterator<Item = impl Into<Node<'n>>>,
) -> Result<Type> {
    check_collatable(ty)?;
    Ok(ty.collated(collation_named(names, name)?, false))
}

pub fn check_collatable(ty: Type) -> Result<()> {
    if !ty.is_collatable() {
        let message = format!("collations are not supported by type {ty}");
        return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
    }
    Ok(())
}

pub(crate) fn collation_named<'n>(
    names: Names<'_>,
    name: impl IntoIterator<Item = impl Into<Node<'n>>>,
) -> Result<Collation> {
    let name =
        name.into_iter().map(|part| required(part.into().as_str())).collect::<Result<Vec<_>>>()?;
    let (Names { catalog, path }, kind) = (names, AuxiliaryKind::Collation);
    let defined = match split_qualified(catalog, &name)? {
        (Some(schema), name) => catalog.auxiliary_in(names.schema(schema)?, kind, name),
        (None, name) => catalog.search_auxiliary(path, kind, name),
    };
    let built_in = names.builtin(&name)?.and_then(Collation::built_in);
    built_in.or_else(|| catalog.collation(defined?.oid)).ok_or_else(|| {
        let message =
            format!("collation \"{}\" for encoding \"UTF8\" does not exist", name.join("."));
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

impl Binder<'_> {
    pub(super) fn collate_clause(&mut self, clause: &CollateClause) -> Result<Expr> {
        let mut value = self.expression(clause.arg())?;
        self.resolve_unknown(&mut value)?;
        let location = Location(clause.location);
        check_collatable(value.ty).at(location)?;
        let ty = value.ty.collated(self.pinned_collation(clause).at(location)?, true);
        Ok(Expr { typmod: value.typmod, ..relabel(value, ty) })
    }
}

/// The collation that values of these types give to what is computed from them, as a function that
/// gives it to a type. An explicit one beats the others. Two implicit ones that differ leave the
/// default, unless the values are to be compared.
pub(super) fn derive(
    types: impl Iterator<Item = Type>,
    is_needed: bool,
) -> Result<Option<impl Fn(Type) -> Type>> {
    let mut all: Vec<_> = types.filter_map(Type::collation).collect();
    let explicit = all.iter().any(|&(_, explicit)| explicit);
    all.retain(|each| each.1 == explicit && (explicit || each.0 != Collation::DEFAULT));
    all.dedup();
    match all[..] {
        [(one, true), (other, _), ..] => Err(SqlError::new(
            SqlState::COLLATION_MISMATCH,
            format!(
                "collation mismatch between explicit collations \"{}\" and \"{}\"",
                one.name(),
                other.name()
            ),
        )),
        [_, _, ..] if is_needed => Err(SqlError::new(
            SqlState::INDETERMINATE_COLLATION,
            "could not determine which collation to use for string comparison",
        )
        .with_hint("Use the COLLATE clause to set the collation explicitly.")),
        [(collation, _)] => {
            Ok(Some(
                move |ty: Type| {
                    if ty.is_collatable() { ty.collated(collation, explicit) } else { ty }
                },
            ))
        }
        _ => Ok(None),
    }
}

/// The instance of `function`, which is one of `all`, for the collation of its arguments.
pub(super) fn collated_function(
    function: &'static Function,
    all: &[&'static Function],
    given: &[Type],
) -> Result<&'static Function> {
    if function.routine.is_some() {
        return Ok(function);
    }
    let Some(collated) = derive(given.iter().copied(), function.comparison.is_some())? else {
        return Ok(function);
    };
    let arguments: Vec<_> = function.arguments.iter().copied().map(&collated).collect();
    if !arguments.iter().all(|ty| ty.is_deterministic()) && searches_text(function.name) {
        return Err(SqlError::unsupported("searching a string of a nondeterministic collation"));
    }
    let is_extreme = matches!((function.name, function.body), ("min" | "max", Body::Aggregate(_)));
    let is_ordering = is_extreme || function.comparison.is_some();
    // Those for enums follow the order of whichever type they are given.
    let function = match is_ordering && arguments[0].ordering_collation().is_some() {
        true => required(all.iter().find(|each| each.arguments[0] == Type::AnyEnum))?
            .instance(&arguments, function.result),
        false => function,
    };
    Ok(function.instance(&arguments, collated(function.result)))
}

/// These compare parts of strings by their bytes.
fn searches_text(function: &str) -> bool {
    const NAMED: &str =
        "^@ position replace split_part starts_with string_to_array string_to_table strpos";
    function.contains('~')
        || function.starts_with("regexp_")
        || NAMED.split(' ').any(|it| it == function)
}
