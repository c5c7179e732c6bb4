//! One SQL value.

use crate::Bump;

/// The most that one value may hold, as in PostgreSQL.
pub const MAX_VALUE_BYTES: usize = (1 << 30) - 5;

/// A value without its [`Type`](crate::Type), which the plan knows. The variants are
/// representations, so a new type needs no new variant.
///
/// `==` compares representations. SQL's equality is [`Type::compare`](crate::Type::compare).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
// With a tag of one byte, a `Bool` would sit beside it, and every copy would be made in pieces.
#[repr(u64)]
pub enum Datum<'a> {
    #[default]
    Null,
    Bool(bool),
    /// Integers of every width, `oid`, `regclass`, `"char"` (0 to 255), dates, times and
    /// timestamps, `pg_lsn` (its bits), `tid` (block << 16 | offset) and `void` (0).
    Int(i64),
    /// Both widths: a `real` is widened.
    Float(f64),
    /// Strings (valid UTF-8), `bytea`, intervals and packed [`Numeric`](crate::Numeric)s.
    Bytes(&'a [u8]),
    /// Table access's reference to a value that is stored outside its row. Only rows hold it:
    /// it is replaced by the value before any function, key or client sees it.
    OutOfLine(&'a [u8]),
}

/// The accessors panic on the wrong variant: the binder has checked every type.
impl<'a> Datum<'a> {
    pub const VOID: Datum<'static> = Datum::Int(0);

    #[inline]
    pub const fn text(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether a WHERE clause with this value keeps the row.
    #[inline]
    pub const fn is_true(self) -> bool {
        matches!(self, Self::Bool(true))
    }

    #[inline]
    pub fn as_bool(self) -> bool {
        let Self::Bool(value) = self else { mistyped("a boolean") };
        value
    }

    #[inline]
    pub fn as_int(self) -> i64 {
        let Self::Int(value) = self else { mistyped("an integer") };
        value
    }

    #[inline]
    pub fn as_float(self) -> f64 {
        let Self::Float(value) = self else { mistyped("a float") };
        value
    }

    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        let Self::Bytes(value) = self else { mistyped("bytes") };
        value
    }

    /// Scans the string: prefer [`as_bytes`](Self::as_bytes) where characters do not matter.
    #[inline]
    pub fn as_str(self) -> &'a str {
        simdutf8::basic::from_utf8(self.as_bytes()).unwrap_or_else(|_| mistyped("UTF-8"))
    }

    /// As `==`, but it tells zero from minus zero, and finds NaN equal to itself.
    #[inline]
    pub fn is_identical(self, other: Datum<'_>) -> bool {
        match (self, other) {
            (Self::Float(one), Datum::Float(other)) => one.to_bits() == other.to_bits(),
            _ => self == other,
        }
    }

    /// The same value, borrowing from `arena` instead.
    #[inline]
    pub fn copy_to<'b>(self, arena: &'b Bump) -> Datum<'b> {
        match self {
            Self::Null => Datum::Null,
            Self::Bool(value) => Datum::Bool(value),
            Self::Int(value) => Datum::Int(value),
            Self::Float(value) => Datum::Float(value),
            Self::Bytes(bytes) => Datum::Bytes(arena.alloc_slice_copy(bytes)),
            Self::OutOfLine(bytes) => Datum::OutOfLine(arena.alloc_slice_copy(bytes)),
        }
    }
}

#[cold]
fn mistyped(expected: &str) -> ! {
    panic!("a value is not {expected}, as its type says")
}

/// A [`Datum`] that outlives batches: a constant in a plan, a portal's parameter.
#[derive(Clone, Debug, Default)]
pub enum OwnedDatum {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Bytes(Box<[u8]>),
}

/// Floats are compared by their bits, so that an expression with a NaN in it equals itself.
impl PartialEq for OwnedDatum {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(own), Self::Float(other)) => own.to_bits() == other.to_bits(),
            _ => self.as_datum() == other.as_datum(),
        }
    }
}

impl OwnedDatum {
    pub fn text(text: &str) -> Self {
        Datum::text(text).into()
    }

    #[inline]
    pub fn as_datum(&self) -> Datum<'_> {
        match self {
            Self::Null => Datum::Null,
            Self::Bool(value) => Datum::Bool(*value),
            Self::Int(value) => Datum::Int(*value),
            Self::Float(value) => Datum::Float(*value),
            Self::Bytes(bytes) => Datum::Bytes(bytes),
        }
    }
}

impl From<Datum<'_>> for OwnedDatum {
    fn from(datum: Datum<'_>) -> Self {
        match datum {
            Datum::Null => Self::Null,
            Datum::Bool(value) => Self::Bool(value),
            Datum::Int(value) => Self::Int(value),
            Datum::Float(value) => Self::Float(value),
            Datum::Bytes(_) | Datum::OutOfLine(_) => Self::Bytes(datum.as_bytes().into()),
        }
    }
}
