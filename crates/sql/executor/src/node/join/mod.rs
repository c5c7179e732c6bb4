//! Joins.

mod hash;
mod looped;
mod merge;
mod stream;

pub use hash::Hashing;
pub use looped::Looping;
