//! Constants, which are printed from their values and not as they were written.

use super::Printer;
use super::phrase::{Form, Phrase};
use crate::error::malformed;
use crate::expression::literal;
use crate::{ExprKind, Location};
use pg_raw_parse::nodes::A_Const;
use unlatch_types::{Bump, Datum, Result, Type, Typmod};

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Printer<'_, '_> {
    pub(super) fn literal(&mut self, constant: &A_Const) -> Result<Phrase> {
        let bound = literal(constant)?;
        let ExprKind::Constant(value) = &bound.kind else { return Err(malformed()) };
        let value = value.as_datum();
        if bound.ty != Type::Unknown {
            return Ok(self.constant(value, bound.ty, Typmod::NONE));
        }
        let content = (!value.is_null()).then(|| value.as_str().to_owned());
        let text = content.as_deref().map_or("NULL::unknown".to_owned(), quoted);
        let form = Form::Untyped(content, Location(constant.location));
        Ok(Phrase::new(text, form, (Type::Unknown, Typmod::NONE)))
    }

    /// Only an interval is read with its modifier.
    pub(super) fn typed_literal(
        &mut self,
        phrase: Phrase,
        ty: Type,
        typmod: Typmod,
    ) -> Result<Phrase> {
        let typmod = if ty == Type::Interval { typmod } else { Typmod::NONE };
        match &phrase.form {
            _ if ty == Type::Unknown => Ok(phrase),
            Form::Untyped(Some(text), location) => {
                let value = self.binder.read_literal(text, ty, typmod, *location)?;
                let (arena, mut value) = (Bump::new(), value.as_datum());
                if !typmod.is_none() {
                    value = ty.apply_typmod(value, typmod, true, &arena)?;
                }
                Ok(self.constant(value, ty, typmod))
            }
            _ => Ok(self.constant(Datum::Null, ty, typmod)),
        }
    }

    /// Its type is left out where its text would be read as that type anyway.
    pub(super) fn constant(&self, value: Datum<'_>, ty: Type, typmod: Typmod) -> Phrase {
        let (bare, is_evident) = self.bare_constant(value, ty);
        let text = match is_evident && typmod.is_none() {
            true => bare.clone(),
            false => format!("{bare}::{}", self.type_name(ty, typmod)),
        };
        Phrase::new(text, Form::Constant(bare), (ty, typmod))
    }

    /// Also tells whether the text shows the type.
    pub(super) fn bare_constant(&self, value: Datum<'_>, ty: Type) -> (String, bool) {
        let text = (!value.is_null()).then(|| ty.to_text(value, self.binder.environment.context()));
        let is_unsigned = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
        match (text, ty) {
            (None, _) => ("NULL".to_owned(), false),
            (Some(_), Type::Bool) => (value.as_bool().to_string(), true),
            (Some(text), Type::Int4) if is_unsigned(&text) => (text, true),
            (Some(text), Type::Numeric) if is_unsigned(&text) && text.contains('.') => (text, true),
            (Some(text), _) => (quoted(&text), false),
        }
    }
}
