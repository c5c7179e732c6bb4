//! What a declaration gives for a column. The column's type decides the datum.

use std::sync::Arc;
use unlatch_types::{ArrayBuilder, Bump, Category, Datum, DefaultEnvironment, Oid, OwnedDatum};
use unlatch_types::{Result, Timestamp, Type};

pub(crate) enum Value {
    /// In a column of strings, a boolean is `YES` or `NO`, and a number is its digits.
    Datum(OwnedDatum),
    /// The elements of an array or a vector.
    List(Vec<Value>),
    /// The text form of a value of the column's type.
    Literal(&'static str),
}

impl Value {
    pub const NULL: Self = Self::Datum(OwnedDatum::Null);

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// NULL rather than an empty list.
    pub fn nonempty<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        match Self::list(items) {
            Self::List(items) if items.is_empty() => Self::NULL,
            list => list,
        }
    }

    /// For a column that cannot be NULL, and has nothing to say.
    pub fn blank(ty: Type) -> Self {
        Self::Literal(if ty.is_variable_length() || ty == Type::Char { "" } else { "0" })
    }

    pub fn into_datum(self, ty: Type) -> Result<OwnedDatum> {
        let (arena, is_string) = (Bump::new(), ty.category() == Category::String);
        Ok(match self {
            Self::Datum(OwnedDatum::Bool(is)) if is_string => {
                OwnedDatum::text(if is { "YES" } else { "NO" })
            }
            Self::Datum(OwnedDatum::Int(it)) if is_string => OwnedDatum::text(&it.to_string()),
            Self::Datum(datum) => datum,
            Self::Literal(text) => ty.parse_text(text, &DefaultEnvironment, &arena)?.into(),
            Self::List(items) => {
                let element = ty.element().unwrap_or(ty);
                let mut built = ArrayBuilder::new(element);
                for item in items {
                    built.push(item.into_datum(element)?.as_datum())?;
                }
                let is_array = ty.vector_as_array() == ty;
                if is_array { built.finish(&arena) } else { built.finish_vector(&arena) }?.into()
            }
        })
    }
}

macro_rules! values {
    ($($($ty:ty),+ => |$it:ident| $datum:expr;)*) => {$($(
        impl From<$ty> for Value {
            fn from($it: $ty) -> Self {
                Self::Datum($datum.into())
            }
        }
    )+)*};
}

values! {
    bool => |it| Datum::Bool(it);
    u8, i16, i32, u32 => |it| Datum::Int(i64::from(it));
    i64 => |it| Datum::Int(it);
    usize, u64 => |it| Datum::Int(it as i64);
    f64 => |it| Datum::Float(it);
    Oid, Timestamp => |it| Datum::from(it);
    Type => |it| Datum::from(it.oid());
    &str, &String, &Arc<str> => |it| Datum::text(it);
    String => |it| Datum::text(&it);
    OwnedDatum => |it| it.as_datum();
}

impl From<&unlatch_catalog::Acl> for Value {
    fn from(acl: &unlatch_catalog::Acl) -> Self {
        Self::list(acl.iter().map(|item| OwnedDatum::from(item.to_datum(&Bump::new()))))
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}
