//! Joins.

mod hash;
mod looped;
mod merge;
mod partitioned;
mod stream;
mod table;

pub use hash::Hashing;
pub use looped::Looping;
pub use table::Table;
