//! The built-ins, one topic a file.

mod access;
mod advisory;
mod aggregate;
mod array;
mod bits;
mod bytes;
mod comparison;
mod conversion;
mod datetime;
mod definition;
mod enumeration;
mod float;
mod formatting;
mod integer;
mod json;
mod like;
mod log;
mod maths;
mod multirange;
mod names;
mod network;
mod nulls;
mod number_template;
mod numeric;
mod ordered_set;
mod random;
mod range;
mod record;
mod regex;
mod replication;
mod schema;
mod series;
mod session;
mod statistics;
mod string;
mod trigonometry;
mod unicode;
mod uuid;
mod window;

pub use access::{REFUSE, unrecognized_privilege};
pub use aggregate::extremes_of;
pub use array::Elements;
pub(crate) use array::stack_arrays;
pub use comparison::comparisons_of;
pub(crate) use conversion::convert_through_text;
pub use datetime::template::read_datetime;
pub use datetime::widening::Widening;
pub use json::population::populate;
pub(crate) use json::{AssignPath, ExtractPath, standard as sql_json};
pub use multirange::MULTIRANGE_CONSTRUCTORS;
pub use random::Random;
pub use range::RANGE_CONSTRUCTOR;
pub use replication::{Replay, Replication};
pub use schema::NEXT_IDENTITY;

pub(crate) static TOPICS: &[crate::declare::Topic] = &[
    access::TOPIC,
    advisory::TOPIC,
    aggregate::TOPIC,
    array::TOPIC,
    bits::TOPIC,
    bytes::TOPIC,
    comparison::TOPIC,
    conversion::NAMED_IDS,
    conversion::TOPIC,
    datetime::arithmetic::TOPIC,
    datetime::construction::TOPIC,
    datetime::conversion::TOPIC,
    datetime::field::TOPIC,
    datetime::series::TOPIC,
    datetime::template::TOPIC,
    datetime::truncation::TOPIC,
    definition::TOPIC,
    enumeration::TOPIC,
    float::TOPIC,
    formatting::TOPIC,
    integer::TOPIC,
    json::access::TOPIC,
    json::aggregate::TOPIC,
    json::construction::TOPIC,
    json::editing::TOPIC,
    json::expansion::TOPIC,
    json::population::TOPIC,
    like::TOPIC,
    log::TOPIC,
    replication::TOPIC,
    maths::TOPIC,
    multirange::CONSTRUCTORS,
    multirange::TOPIC,
    names::TOPIC,
    network::TOPIC,
    nulls::TOPIC,
    number_template::TOPIC,
    numeric::TOPIC,
    random::TOPIC,
    range::TOPIC,
    record::TOPIC,
    schema::TOPIC,
    regex::TOPIC,
    ordered_set::TOPIC,
    window::TOPIC,
    series::TOPIC,
    session::TOPIC,
    statistics::SPREADS,
    statistics::TOPIC,
    string::TOPIC,
    trigonometry::TOPIC,
    unicode::TOPIC,
    uuid::TOPIC,
];
