//! The built-ins, one topic a file.

mod advisory;
mod aggregate;
mod array;
mod comparison;
mod conversion;
mod datetime;
mod enumeration;
mod float;
mod integer;
mod json;
mod like;
mod log;
mod names;
mod numeric;
mod range;
mod record;
mod schema;
mod series;
mod session;
mod string;

pub(crate) use array::stack_arrays;
pub(crate) use conversion::convert_through_text;
pub use datetime::widening::Widening;
pub(crate) use json::{AssignPath, ExtractPath};
pub use range::RANGE_CONSTRUCTOR;

pub(crate) static TOPICS: &[crate::declare::Topic] = &[
    advisory::TOPIC,
    aggregate::TOPIC,
    array::TOPIC,
    comparison::TOPIC,
    conversion::TOPIC,
    datetime::arithmetic::TOPIC,
    datetime::construction::TOPIC,
    datetime::conversion::TOPIC,
    datetime::field::TOPIC,
    datetime::series::TOPIC,
    datetime::template::TOPIC,
    datetime::truncation::TOPIC,
    enumeration::TOPIC,
    float::TOPIC,
    integer::TOPIC,
    json::access::TOPIC,
    json::aggregate::TOPIC,
    json::construction::TOPIC,
    json::editing::TOPIC,
    json::expansion::TOPIC,
    json::population::TOPIC,
    like::TOPIC,
    log::TOPIC,
    names::TOPIC,
    numeric::TOPIC,
    range::TOPIC,
    record::TOPIC,
    schema::TOPIC,
    series::TOPIC,
    session::TOPIC,
    string::TOPIC,
];
