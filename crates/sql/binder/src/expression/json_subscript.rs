//! Subscripts of `jsonb`, which make a path of keys and indexes.

use super::coercion::can_coerce;
use crate::Expr;
use crate::binder::Binder;
use crate::error::At;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::A_Indices;
use unlatch_functions::{CastContext, Construct};
use unlatch_types::{Result, SqlError, SqlState, Type};

pub(super) struct JsonPath {
    steps: Vec<Expr>,
    /// Whether an assignment to NULL makes an array rather than an object.
    starts_with_index: bool,
}

impl JsonPath {
    pub fn read(self, document: Expr) -> Expr {
        let arguments = [document].into_iter().chain(self.steps).collect();
        Expr::construct(Construct::JsonPart, arguments, Type::Jsonb)
    }

    pub fn assign(self, document: Expr, new: Expr) -> Expr {
        let leading = [document, new, Expr::boolean(self.starts_with_index)];
        Expr::construct(
            Construct::SetJsonPart,
            leading.into_iter().chain(self.steps).collect(),
            Type::Jsonb,
        )
    }
}

impl Binder<'_> {
    /// Takes the subscripts at the start of `steps`.
    pub(super) fn json_path(&mut self, steps: &mut &[Node<'_>]) -> Result<JsonPath> {
        let mismatch = |message: String| SqlError::new(SqlState::DATATYPE_MISMATCH, message);
        let mut path = JsonPath { steps: Vec::new(), starts_with_index: false };
        while let Some(indices) = steps.first().and_then(|&step| <&A_Indices>::try_from(step).ok())
        {
            *steps = &steps[1..];
            if indices.is_slice {
                return Err(mismatch("jsonb subscript does not support slices".into()));
            }
            let step = self.expression(indices.uidx())?;
            let fits = |&ty: &Type| can_coerce(step.ty, ty, CastContext::Implicit);
            let Some(ty) = [Type::Text, Type::Int4].into_iter().find(fits) else {
                return Err(mismatch(format!("subscript type {} is not supported", step.ty))
                    .with_hint("jsonb subscript must be coercible to either integer or text.")
                    .at(step.location));
            };
            path.starts_with_index |= path.steps.is_empty() && ty == Type::Int4;
            let step = self.coerce(step, ty)?;
            path.steps.push(self.coerce(step, Type::Text)?);
        }
        Ok(path)
    }
}
