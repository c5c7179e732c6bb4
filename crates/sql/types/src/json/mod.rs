//! JSON: `json` keeps a document's text, and `jsonb` its content.
//!
//! A document passes from one form to another as [`Event`]s. Text and a [`Jsonb`] produce them; a
//! [`Writer`] and a [`Builder`] consume them. None of these recurses, so depth costs no stack.

mod binary;
mod builder;
mod order;
mod parse;
mod text;
mod writer;

pub use binary::Jsonb;
pub use builder::Builder;
pub(crate) use parse::validate;
pub use writer::{Layout, Writer};

use crate::{Datum, MAX_VALUE_BYTES, Result, SqlError, SqlState, Type};
use std::borrow::Cow;

/// In the order in which `jsonb` values sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Null,
    String,
    Number,
    Boolean,
    Array,
    Object,
}

impl Kind {
    pub const fn name(self) -> &'static str {
        ["null", "string", "number", "boolean", "array", "object"][self as usize]
    }

    pub const fn is_scalar(self) -> bool {
        !matches!(self, Self::Array | Self::Object)
    }
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Null,
    Boolean(bool),
    /// In JSON's syntax.
    Number(&'a [u8]),
    String(&'a [u8]),
    /// A whole value at once.
    Value(Json<'a>),
    OpenArray,
    OpenObject,
    /// Comes before each value of an object.
    Key(&'a [u8]),
    Close,
}

pub trait Sink {
    fn push(&mut self, event: Event<'_>) -> Result<()>;
}

/// A value of either type, or a part of one, which is a value too.
#[derive(Clone, Copy)]
pub enum Json<'a> {
    /// Known to be valid.
    Text(&'a [u8]),
    Binary(Jsonb<'a>),
}

/// A key and a value. An array's elements have empty keys.
pub type Member<'a> = (Cow<'a, [u8]>, Json<'a>);

impl<'a> Json<'a> {
    pub fn read(ty: Type, value: Datum<'a>) -> Self {
        match ty.base() {
            Type::Json => Self::Text(value.as_bytes()),
            _ => Self::Binary(Jsonb::from_datum(value)),
        }
    }

    pub fn to_datum(self) -> Datum<'a> {
        match self {
            Self::Text(text) => Datum::Bytes(text),
            Self::Binary(value) => value.to_datum(),
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Text(text) => text::kind(text),
            Self::Binary(value) => value.kind(),
        }
    }

    /// Those of an array or an object, in order. Text may have a key twice.
    pub fn members(self) -> impl Iterator<Item = Result<Member<'a>>> {
        let (text, binary) = match self {
            Self::Text(text) => (Some(text::members(text)), None),
            Self::Binary(value) => (None, Some(value.members())),
        };
        let of_text = |(key, value)| Ok((text::unescape(key)?, Self::Text(value)));
        let of_binary = |(key, value)| Ok((Cow::Borrowed(key), Self::Binary(value)));
        text.into_iter().flatten().map(of_text).chain(binary.into_iter().flatten().map(of_binary))
    }

    /// The number of members.
    pub fn count(self) -> usize {
        match self {
            Self::Text(text) => text::members(text).count(),
            Self::Binary(value) => value.count(),
        }
    }

    /// An object's last value with this key.
    pub fn field(self, key: &[u8]) -> Result<Option<Self>> {
        match self {
            Self::Binary(value) => Ok(value.field(key).map(Self::Binary)),
            _ if self.kind() != Kind::Object => Ok(None),
            _ => self.members().try_fold(None, |found, member| {
                member.map(|(name, value)| if *name == *key { Some(value) } else { found })
            }),
        }
    }

    /// An array's element. A negative index counts from the end.
    pub fn element(self, index: i64) -> Option<Self> {
        let index = if index < 0 { index + self.count() as i64 } else { index };
        let index = usize::try_from(index).ok().filter(|_| self.kind() == Kind::Array)?;
        match self {
            Self::Text(text) => text::members(text).nth(index).map(|(_, value)| Self::Text(value)),
            Self::Binary(value) => {
                (index < value.count()).then(|| Self::Binary(value.member(index).1))
            }
        }
    }

    /// As SQL's text: a string without its quotes, and nothing for a null.
    #[inline]
    pub fn unquoted(self) -> Result<Option<Cow<'a, [u8]>>> {
        Ok(Some(match (self.kind(), self) {
            (Kind::Null, _) => return Ok(None),
            (Kind::String, Self::Text(text)) => text::unescape(text::between_quotes(text))?,
            (Kind::String, Self::Binary(value)) => value.payload().into(),
            (_, Self::Text(text)) => text.into(),
            (_, Self::Binary(value)) => value.to_text(Layout::SPACED).into(),
        }))
    }

    /// Sends the content, opening each array and object.
    pub fn replay(self, sink: &mut dyn Sink) -> Result<()> {
        match self {
            Self::Text(text) => parse::parse(text, sink),
            Self::Binary(value) => value.replay(sink),
        }
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES {
        let message = format!("a JSON value exceeds the maximum of {MAX_VALUE_BYTES} bytes");
        return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    SqlError::check_memory()
}
