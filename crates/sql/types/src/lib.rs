//! SQL values, and their text, binary, row and key forms.
//!
//! It must not know of tables, statements or connections. What a text form needs of the session
//! (a time zone, a table's name) comes through [`Environment`].
//!
//! To add a type, give it a line in `ty.rs` and a `Codec`. Rows, keys and comparisons
//! follow from the representation that the line names, and so does its array type.

mod arena;
mod array;
mod casing;
mod codec;
mod collation;
mod conduct;
pub mod datetime;
mod datum;
mod defined;
mod derived;
mod directory;
mod encoding;
mod enumeration;
mod environment;
mod error;
mod exhaustion;
mod extension;
pub mod json;
pub mod jsonpath;
pub mod key;
mod multirange;
mod network;
mod numeric;
pub mod partition_hash;
mod privilege;
mod range;
mod record;
mod row;
pub mod search;
mod sqlstate;
mod standard_domains;
#[cfg(test)]
mod tests;
mod ty;
mod typmod;

pub use arena::Bump;
pub use array::{
    Array, ArrayBuilder, Dimension, Dimensions, MAX_DIMENSIONS, too_many_dimensions,
    too_many_elements,
};
pub use casing::{Casing, general_category};
pub use codec::Conversion;
pub use codec::{
    MAX_NAME_BYTES, character_count, character_offset, pack_bits, parse_bool, parse_escaped,
    parse_hex, split_identifier, truncate_name, unpack_bits, unpadded, validate_text,
    widened_address,
};
pub use codec::{pack_pairs, pair_value};
pub use collation::Collation;
pub use conduct::{CastContext, Volatility};
pub use datetime::{DateStyle, IntervalStyle, TimeZone, Timestamp};
pub use datum::{Datum, MAX_VALUE_BYTES, OwnedDatum};
pub use defined::{DefinedType, Domain, Handle, Kind};
pub use directory::Directory;
pub use encoding::Encoding;
pub use enumeration::{Label, Labels};
pub use environment::{ByteaOutput, DefaultEnvironment, Environment, Names};
pub use error::{ErrorFields, Result, Severity, SqlError};
pub use extension::Extension;

pub use key::SortOrder;
pub use multirange::Multirange;
pub use network::Network;
pub use numeric::{Numeric, ShortNumeric, check_logarithm, check_power, check_root};
pub use privilege::{AclItem, Privileges};
pub use range::{Range, RangeBound};
pub use record::{Field, FieldOrder, Fields, Record, Shape};
pub use row::RowLayout;
pub use sqlstate::SqlState;
pub use standard_domains::{INFORMATION_SCHEMA, STANDARD_DOMAINS};
pub use ty::{Category, Element, Oid, Type};
pub use typmod::Typmod;
