//! Full-text search. The parser cuts a text into tokens, and a configuration's dictionaries turn
//! those into lexemes, of which both documents and queries are made.

mod dictionary;
pub(crate) mod document;
mod excerpt;
pub(crate) mod headline;
pub(crate) mod inspection;
mod matching;
mod parser;
pub(crate) mod query;
pub(crate) mod rank;
mod rewrite;
mod token;
pub(crate) mod vector;

pub use document::vector_of_texts;
