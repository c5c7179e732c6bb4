//! The built-ins, one topic a file.

mod aggregate;
mod comparison;
mod conversion;
mod float;
mod integer;
mod like;
mod log;
mod numeric;
mod series;
mod session;
mod string;
mod timestamp;

pub(crate) use conversion::convert_through_text;

pub(crate) static TOPICS: &[crate::declare::Topic] = &[
    aggregate::TOPIC,
    comparison::TOPIC,
    conversion::TOPIC,
    float::TOPIC,
    integer::TOPIC,
    like::TOPIC,
    log::TOPIC,
    numeric::TOPIC,
    series::TOPIC,
    session::TOPIC,
    string::TOPIC,
    timestamp::TOPIC,
];
