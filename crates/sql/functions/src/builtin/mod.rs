//! The built-ins, one topic a file.

mod aggregate;
mod comparison;
mod conversion;
mod datetime;
mod float;
mod integer;
mod like;
mod log;
mod numeric;
mod series;
mod session;
mod string;

pub(crate) use conversion::convert_through_text;
pub use datetime::widening::Widening;

pub(crate) static TOPICS: &[crate::declare::Topic] = &[
    aggregate::TOPIC,
    comparison::TOPIC,
    conversion::TOPIC,
    datetime::arithmetic::TOPIC,
    datetime::construction::TOPIC,
    datetime::conversion::TOPIC,
    datetime::field::TOPIC,
    datetime::series::TOPIC,
    datetime::template::TOPIC,
    datetime::truncation::TOPIC,
    float::TOPIC,
    integer::TOPIC,
    like::TOPIC,
    log::TOPIC,
    numeric::TOPIC,
    series::TOPIC,
    session::TOPIC,
    string::TOPIC,
];
