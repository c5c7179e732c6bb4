//! Binding queries, and the statements that change rows.

mod build;
mod copy;
mod copy_options;
mod from;
mod grouping;
mod join;
mod modify;
mod output;
mod range;
mod scope;
mod select;
mod whole_row;

pub(crate) use range::Range;
pub(crate) use scope::{Clause, Scope};
pub(crate) use select::{own_columns, sort_order};
