//! Full-text search, SQL/JSON paths, and what inverted indexes hold.
//!
//! It must not know syntax, plans or storage.

#[macro_use]
extern crate unlatch_functions;

pub mod inverted;
mod path;
mod rows;
mod text;
pub mod trigram;

pub use path::standard::{STANDARD_TABLE, clause, standard_query};
pub use rows::Rows;
pub use text::vector_of_texts;

pub static TOPICS: &[unlatch_functions::declare::Topic] = &[
    path::functions::TOPIC,
    text::document::TOPIC,
    text::headline::TOPIC,
    text::inspection::TOPIC,
    text::query::TOPIC,
    text::rank::TOPIC,
    text::vector::TOPIC,
];
