//! Schema objects, as an immutable versioned value.
//!
//! A [`Catalog`] is one state of the schema. The [`SharedCatalog`] holds the committed state, and
//! each connection reads it through a [`CatalogView`], which adds the connection's own changes.
//! Every change is also written to a tree, in the same transaction, and start-up loads that tree.
//!
//! It must not know SQL's syntax, how rows are encoded, or what a plan is.

mod catalog;
mod encoding;
mod namespace;
mod objects;
mod shared;
mod store;
#[cfg(test)]
mod tests;
mod types;
mod view;

pub use catalog::{Catalog, Change, Relation};
pub use namespace::*;
pub use objects::{Column, Index, IndexColumn, IndexKind, Role, Rows, Table, TableVersion};
pub use shared::SharedCatalog;
pub use view::{CatalogView, Claim};
