//! SQL values, and their text, binary, row and key forms.
//!
//! It must not know of tables, statements or connections. What a text form needs of the session
//! (a time zone, a table's name) comes through [`Environment`].
//!
//! To add a type, give it a line in `ty.rs` and a `Codec`. Rows, keys and comparisons
//! follow from the representation that the line names.

mod codec;
pub mod datetime;
mod datum;
mod environment;
mod error;
pub mod key;
mod numeric;
mod row;
mod sqlstate;
#[cfg(test)]
mod tests;
mod ty;
mod typmod;

pub use bumpalo::Bump;
pub use codec::{
    MAX_NAME_BYTES, character_count, character_offset, parse_bool, truncate_name, unpadded,
    validate_text,
};
pub use datetime::{DateStyle, IntervalStyle, TimeZone, Timestamp};
pub use datum::{Datum, MAX_VALUE_BYTES, OwnedDatum};
pub use environment::{ByteaOutput, DefaultEnvironment, Environment};
pub use error::{ErrorFields, Result, Severity, SqlError};
pub use key::SortOrder;
pub use numeric::Numeric;
pub use row::RowLayout;
pub use sqlstate::SqlState;
pub use ty::{Category, Oid, Type};
pub use typmod::Typmod;
