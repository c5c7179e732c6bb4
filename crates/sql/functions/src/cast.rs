//! Which type converts to which, when, and how.

use crate::builtin::convert_through_text;
use crate::value::{Any, Bool, Int4};
use crate::{CastContext, Function, Volatility, registry};
use unlatch_types::{Category, Type, Typmod};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cast {
    pub context: CastContext,
    /// A scalar function of one argument, or `None` if the value stays as it is.
    pub function: Option<&'static Function>,
}

const THROUGH_TEXT: Function = Function {
    name: "cast",
    ..scalar!(Immutable fn[call](value: Any) -> Any { convert_through_text(call, value) })
};
static IMMUTABLE_THROUGH_TEXT: Function = THROUGH_TEXT;
static STABLE_THROUGH_TEXT: Function = Function { volatility: Volatility::Stable, ..THROUGH_TEXT };

static APPLY_TYPMOD: Function = Function {
    name: "typmod",
    ..scalar!(Immutable fn[call](value: Any, typmod: Int4, explicit: Bool) -> Any {
        call.result_type.apply_typmod(value, Typmod(typmod as i32), explicit, call.arena)
    })
};

/// Casts from `unknown` are for values computed at run time; the binder reads a literal itself.
pub fn find_cast(from: Type, to: Type) -> Option<Cast> {
    if from == to {
        return Some(Cast { context: CastContext::Implicit, function: None });
    }
    if let Some(declared) = registry::declared_cast(from, to) {
        return Some(declared);
    }
    let context = match (from.category(), to.category()) {
        _ if to.is_polymorphic() || to == Type::Unknown => return None,
        (Category::Unknown, _) => CastContext::Implicit,
        (_, Category::String) => CastContext::Assignment,
        (Category::String, _) => CastContext::Explicit,
        _ => return None,
    };
    Some(Cast { context, function: Some(cast_through_text(from, to)) })
}

/// What writes a value as text, and reads that as the type of the call's result.
pub fn cast_through_text(from: Type, to: Type) -> &'static Function {
    let is_immutable = from.has_immutable_output() && to.has_immutable_input();
    if is_immutable { &IMMUTABLE_THROUGH_TEXT } else { &STABLE_THROUGH_TEXT }
}

/// [`Type::apply_typmod`] as a scalar function of `(value, typmod int4, explicit bool)`. Its
/// result has the type of `value`.
pub fn typmod_function() -> &'static Function {
    &APPLY_TYPMOD
}
