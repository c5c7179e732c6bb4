//! The syntax of SQL/JSON paths.
//!
//! A stored `jsonpath` is its normal text, a zero byte, and the text as it was written. The first
//! is for output alone: like PostgreSQL's, it does not always read back as the same path.

mod lexer;
mod parser;
mod printer;

use crate::json::Jsonb;
use crate::{Bump, Datum, Result};

pub struct Path {
    pub is_strict: bool,
    pub body: Expr,
}

pub enum Expr {
    Root,
    Current,
    Last,
    Variable(String),
    Literal(Literal),
    Access(Box<Expr>, Vec<Accessor>),
    Signed { is_minus: bool, operand: Box<Expr> },
    Arithmetic(Arithmetic, Box<[Expr; 2]>),
    Predicate(Box<Predicate>),
}

/// A `jsonb` scalar.
pub struct Literal(Box<[u8]>);

pub enum Predicate {
    And(Box<[Predicate; 2]>),
    Or(Box<[Predicate; 2]>),
    Not(Box<Predicate>),
    IsUnknown(Box<Predicate>),
    Exists(Expr),
    Compare(Test, [Expr; 2]),
    /// The flags are some of `ismxq`, in that order.
    LikeRegex {
        subject: Expr,
        pattern: String,
        flags: String,
    },
}

pub enum Accessor {
    Key(String),
    AnyKey,
    AnyElement,
    /// Each is one index, or the first and the last of several.
    Elements(Vec<(Expr, Option<Expr>)>),
    /// `**`, from one level to another.
    Descendants(u32, u32),
    Filter(Predicate),
    Method(Method, Vec<Literal>),
}

/// The level `last`.
pub const LAST_LEVEL: u32 = u32::MAX;

macro_rules! spelled {
    ($($name:ident { $($variant:ident $spelling:literal)* })*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn spelling(self) -> &'static str {
                [$($spelling),*][self as usize]
            }

            fn spelled(text: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|it| it.spelling().eq_ignore_ascii_case(text))
            }
        }
    )*};
}

spelled! {
    Arithmetic { Add "+" Subtract "-" Multiply "*" Divide "/" Remainder "%" }
    Test {
        Equal "==" NotEqual "!=" Less "<" LessOrEqual "<=" Greater ">" GreaterOrEqual ">="
        StartsWith "starts with"
    }
    Method {
        Type "type" Size "size" Abs "abs" Floor "floor" Ceiling "ceiling" Double "double"
        Bigint "bigint" Integer "integer" Number "number" Decimal "decimal" Boolean "boolean"
        String "string" KeyValue "keyvalue" Datetime "datetime" Date "date" Time "time"
        TimeTz "time_tz" Timestamp "timestamp" TimestampTz "timestamp_tz"
    }
}

impl Arithmetic {
    fn is_additive(self) -> bool {
        matches!(self, Self::Add | Self::Subtract)
    }
}

impl Literal {
    fn new(make: impl for<'a> FnOnce(&'a Bump) -> Jsonb<'a>) -> Self {
        Self(make(&Bump::new()).to_datum().as_bytes().into())
    }

    pub fn value(&self) -> Jsonb<'_> {
        Jsonb::from_datum(Datum::Bytes(&self.0))
    }
}

impl Path {
    pub(crate) fn store<'a>(text: &str, arena: &'a Bump) -> Result<Datum<'a>> {
        let normal = printer::print(&parser::parse(text)?)?;
        Ok(Datum::Bytes(arena.alloc_slice_copy(&[&normal, &[0][..], text.as_bytes()].concat())))
    }

    /// The normal text of a stored path, and the written one.
    pub(crate) fn texts(value: Datum<'_>) -> (&[u8], &[u8]) {
        let mut parts = value.as_bytes().splitn(2, |&byte| byte == 0);
        (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
    }

    pub fn read(value: Datum<'_>) -> Result<Self> {
        parser::parse(Datum::Bytes(Self::texts(value).1).as_str())
    }
}
