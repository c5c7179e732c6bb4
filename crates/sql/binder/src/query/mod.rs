//! Binding queries, and the statements that change rows.

mod assignment;
mod build;
mod copy;
mod copy_options;
mod current_row;
mod from;
mod functions;
mod generated;
mod grouping;
mod grouping_sets;
mod join;
mod locking;
mod merge;
mod modify;
mod on_conflict;
mod order;
mod output;
mod range;
mod recursion;
mod returning;
mod scope;
mod select;
mod set_operation;
mod trail;
mod whole_row;
mod with;

pub use current_row::ROW_IDENTITY;
pub(crate) use grouping::Summary;
pub use locking::lock_clause_name;
pub(crate) use order::{position_or_push, sort_order};
pub(crate) use output::column_name;
pub(crate) use range::Range;
pub(crate) use scope::{Clause, Scope, reference_parts};
pub(crate) use select::own_columns;
pub(crate) use set_operation::is_bare_operation;
pub(crate) use with::With;
