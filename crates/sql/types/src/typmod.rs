//! Type modifiers, packed as clients expect them in a row description.

use crate::datetime::{IntervalFields, MAX_PRECISION};
use crate::{Result, SqlError, SqlState, Type};

/// PostgreSQL counts the header of a variable-length value into the modifier.
const HEADER: i32 = 4;
const MAX_STRING_LENGTH: i32 = 10 << 20;
const MAX_NUMERIC_PRECISION: i32 = 1000;
/// A numeric's scale is a signed field of this many bits.
const SCALE_BITS: u32 = 11;
/// In the low half of an interval's modifier. The high half holds its fields.
const ANY_PRECISION: i32 = 0xFFFF;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Typmod(pub i32);

impl Default for Typmod {
    fn default() -> Self {
        Self::NONE
    }
}

impl Typmod {
    pub const NONE: Self = Self(-1);

    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 < 0
    }

    pub(crate) fn new(ty: Type, modifiers: &[i32]) -> Result<Self> {
        match (ty, modifiers) {
            (_, []) => Ok(Self::NONE),
            (Type::Bpchar, &[length]) => Self::for_string("char", length),
            (Type::Varchar, &[length]) => Self::for_string("varchar", length),
            (Type::Bit | Type::Varbit, &[length]) => {
                Self::for_string(ty.name(), length).map(|_| Self(length))
            }
            (Type::Numeric, &[precision]) => Self::for_numeric(precision, 0),
            (Type::Numeric, &[precision, scale]) => Self::for_numeric(precision, scale),
            (Type::Numeric, _) => Err(SqlError::invalid_parameter("invalid NUMERIC type modifier")),
            (Type::Timestamp, &[precision]) => Self::for_time("TIMESTAMP", precision, ""),
            (Type::Time, &[precision]) => Self::for_time("TIME", precision, ""),
            (Type::TimeTz, &[precision]) => Self::for_time("TIME", precision, " WITH TIME ZONE"),
            (Type::Interval, _) => Self::for_interval(modifiers),
            (Type::TimestampTz, &[precision]) => {
                Self::for_time("TIMESTAMP", precision, " WITH TIME ZONE")
            }
            (
                Type::Bpchar
                | Type::Varchar
                | Type::Time
                | Type::TimeTz
                | Type::Timestamp
                | Type::TimestampTz,
                _,
            ) => Err(SqlError::invalid_parameter("invalid type modifier")),
            _ => Err(SqlError::new(
                SqlState::SYNTAX_ERROR,
                format!("type modifier is not allowed for type \"{}\"", ty.name()),
            )),
        }
    }

    fn for_string(name: &str, length: i32) -> Result<Self> {
        let problem = match length {
            ..1 => "must be at least 1".to_owned(),
            1..=MAX_STRING_LENGTH => return Ok(Self(length + HEADER)),
            _ => format!("cannot exceed {MAX_STRING_LENGTH}"),
        };
        Err(SqlError::invalid_parameter(format!("length for type {name} {problem}")))
    }

    fn for_numeric(precision: i32, scale: i32) -> Result<Self> {
        let limit = MAX_NUMERIC_PRECISION;
        for (what, value, least) in [("precision", precision, 1), ("scale", scale, -limit)] {
            if !(least..=limit).contains(&value) {
                return Err(SqlError::invalid_parameter(format!(
                    "NUMERIC {what} {value} must be between {least} and {limit}"
                )));
            }
        }
        Ok(Self((precision << 16 | scale & ((1 << SCALE_BITS) - 1)) + HEADER))
    }

    fn for_time(name: &str, precision: i32, suffix: &str) -> Result<Self> {
        if precision < 0 {
            return Err(SqlError::invalid_parameter(format!(
                "{name}({precision}){suffix} precision must not be negative"
            )));
        }
        Ok(Self(precision.min(MAX_PRECISION)))
    }

    fn for_interval(modifiers: &[i32]) -> Result<Self> {
        let is_valid = |fields| IntervalFields::from_mask(fields).is_some();
        match *modifiers {
            [IntervalFields::ALL_MASK] => Ok(Self::NONE),
            [fields] if is_valid(fields) => Ok(Self(fields << 16 | ANY_PRECISION)),
            [fields, precision] if is_valid(fields) => {
                Ok(Self(fields << 16 | Self::for_time("INTERVAL", precision, "")?.0))
            }
            _ => Err(SqlError::invalid_parameter("invalid INTERVAL type modifier")),
        }
    }

    pub fn interval_precision(self) -> Option<i32> {
        Some(self.0 & ANY_PRECISION).filter(|&precision| precision != ANY_PRECISION)
    }

    /// The `n` of `char(n)` and `varchar(n)`.
    pub fn characters(self) -> usize {
        (self.0 - HEADER).max(0) as usize
    }

    pub fn precision_and_scale(self) -> (i32, i32) {
        let (packed, unused_bits) = (self.0 - HEADER, i32::BITS - SCALE_BITS);
        (packed >> 16, packed << unused_bits >> unused_bits)
    }

    pub(crate) fn format(self, ty: Type) -> String {
        match ty {
            // Plain `character` would mean `character(1)`, and `bit` likewise.
            Type::Bpchar if self.is_none() => ty.name().to_owned(),
            Type::Bit if self.is_none() => "\"bit\"".to_owned(),
            _ if self.is_none() => ty.to_string(),
            Type::Bit | Type::Varbit => format!("{ty}({})", self.0),
            Type::Bpchar | Type::Varchar => format!("{ty}({})", self.characters()),
            Type::Numeric => {
                let (precision, scale) = self.precision_and_scale();
                format!("{ty}({precision},{scale})")
            }
            Type::Time => format!("time({}) without time zone", self.0),
            Type::TimeTz => format!("time({}) with time zone", self.0),
            Type::Interval => {
                let precision = self.interval_precision().map(|digits| format!("({digits})"));
                format!(
                    "{ty}{}{}",
                    IntervalFields::of(self).suffix(),
                    precision.unwrap_or_default()
                )
            }
            Type::Timestamp => format!("timestamp({}) without time zone", self.0),
            Type::TimestampTz => format!("timestamp({}) with time zone", self.0),
            _ => ty.to_string(),
        }
    }
}
