//! Which types the polymorphic parameters of a function stand for in one call.

use super::coercion::{can_coerce, common_of};
use unlatch_functions::CastContext;
use unlatch_types::{Result, SqlError, SqlState, Type};

/// What a call says of one family: `anyelement` and its like, or `anycompatible` and its like.
#[derive(Default, Clone, Copy)]
struct Family {
    element: Option<Type>,
    range: Option<Type>,
}

pub(crate) struct Substitution {
    exact: Family,
    compatible: Family,
}

/// Sets what is not yet known. `None` if it is known to be something else.
fn agree(known: &mut Option<Type>, found: Type) -> Option<()> {
    (*known.get_or_insert(found) == found).then_some(())
}

impl Substitution {
    /// `None` if the arguments contradict each other, or their parameters.
    pub fn infer(parameters: &[Type], given: &[Type]) -> Option<Self> {
        let (mut exact, mut compatible) = (Family::default(), Family::default());
        let mut elements = Vec::new();
        for (&parameter, &ty) in
            parameters.iter().zip(given).filter(|pair| *pair.1 != Type::Unknown)
        {
            match parameter {
                Type::AnyElement | Type::AnyNonArray | Type::AnyEnum => {
                    agree(&mut exact.element, ty)?
                }
                Type::AnyArray => agree(&mut exact.element, ty.element()?.uncollated())?,
                Type::AnyRange | Type::AnyMultirange => {
                    let ty = if parameter == Type::AnyRange { ty } else { ty.range()? };
                    agree(&mut exact.range, ty.base())?;
                    agree(&mut exact.element, ty.subtype()?.uncollated())?;
                }
                Type::AnyCompatible | Type::AnyCompatibleNonArray => elements.push(ty),
                Type::AnyCompatibleArray => elements.push(ty.element()?.uncollated()),
                Type::AnyCompatibleRange | Type::AnyCompatibleMultirange => {
                    let ty = if parameter == Type::AnyCompatibleRange { ty } else { ty.range()? };
                    agree(&mut compatible.range, ty.base())?;
                    agree(&mut compatible.element, ty.subtype()?)?;
                    elements.push(ty.subtype()?);
                }
                _ => {}
            }
        }
        let common = common_of(elements.iter().copied()).ok()?;
        agree(&mut compatible.element, common)?;
        let is_array = |family: Family| family.element.and_then(Type::element).is_some();
        let suits = |parameter: &Type| match parameter {
            Type::AnyNonArray => !is_array(exact),
            Type::AnyCompatibleNonArray => !is_array(compatible),
            Type::AnyEnum => exact.element.and_then(Type::labels).is_some(),
            _ => true,
        };
        let converts = |&ty: &Type| can_coerce(ty, common, CastContext::Implicit);
        (parameters.iter().all(suits) && elements.iter().all(converts))
            .then_some(Self { exact, compatible })
    }

    /// The actual type of a parameter or of the result.
    pub fn apply(&self, ty: Type) -> Result<Type> {
        let known = |ty: Option<Type>| {
            let message = "could not determine polymorphic type because input has type unknown";
            ty.ok_or_else(|| SqlError::new(SqlState::DATATYPE_MISMATCH, message))
        };
        match ty {
            Type::AnyElement | Type::AnyNonArray | Type::AnyEnum => known(self.exact.element),
            Type::AnyArray => known(self.exact.element)?.array(),
            Type::AnyRange => known(self.exact.range),
            Type::AnyMultirange => multirange(known(self.exact.range)?),
            Type::AnyCompatibleMultirange => multirange(known(self.compatible.range)?),
            Type::AnyCompatible | Type::AnyCompatibleNonArray => known(self.compatible.element),
            Type::AnyCompatibleArray => known(self.compatible.element)?.array(),
            Type::AnyCompatibleRange => known(self.compatible.range),
            _ => Ok(ty),
        }
    }
}

fn multirange(range: Type) -> Result<Type> {
    crate::error::required(range.multirange())
}
