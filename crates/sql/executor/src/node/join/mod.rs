//! Joins.

mod hash;
mod looped;
mod merge;

pub use hash::Hashing;
pub use looped::Looping;
