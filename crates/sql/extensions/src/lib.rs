//! The functions and operators of the built-in extensions.
//!
//! It must not know which of them a database has, nor syntax, plans or storage.

#[macro_use]
extern crate unlatch_functions;

mod citext;
mod crypt;
mod fuzzy;
mod hstore;
mod pgcrypto;
mod similarity;
mod unaccent;
mod uuid;

use unlatch_functions::declare::{Declaration, Topic};
use unlatch_types::Extension;

pub static TOPICS: &[Topic] = &[&[&[
    Declaration::Extension(Extension::Citext, citext::TOPIC),
    Declaration::Extension(Extension::Crypto, pgcrypto::TOPIC),
    Declaration::Extension(Extension::FuzzyMatch, fuzzy::TOPIC),
    Declaration::Extension(Extension::Hstore, hstore::TOPIC),
    Declaration::Extension(Extension::Trigrams, similarity::TOPIC),
    Declaration::Extension(Extension::Unaccent, unaccent::TOPIC),
    Declaration::Extension(Extension::Uuid, uuid::TOPIC),
]]];
