//! Schema objects, as an immutable versioned value.
//!
//! A [`Catalog`] is one state of one database's schema. The [`SharedCatalog`] holds the committed
//! state of all databases, and each connection reads it through a [`CatalogView`], which adds the
//! connection's own changes. Every change is also written to a tree, in the same transaction, and
//! start-up loads that tree. Temporary objects alone are not written.
//!
//! It must not know SQL's syntax, how rows are encoded, or what a plan is.

mod access;
mod auxiliary;
mod catalog;
mod cluster;
mod constraint;
mod dependency;
mod encoding;
mod extension;
mod extension_class;
mod family;
mod family_encoding;
mod index;
mod index_encoding;
mod member;
mod namespace;
mod node_tree;
mod objects;
mod operator_class;
mod partition;
mod pending;
mod program;
mod replica;
mod sequence;
mod shared;
mod store;
mod stored_sql;
mod system_column;
#[cfg(test)]
mod tests;
mod type_encoding;
mod types;
mod view;

pub use access::*;
pub use auxiliary::*;
pub use catalog::{Catalog, Change, Relation};
pub use cluster::*;
pub use constraint::*;
pub use dependency::{Bond, Object, Part};
pub use extension::Installed;
pub use extension_class::extension_of_class;
pub use family::{Descent, Family, Reach};
pub use index::*;
pub use member::{Member, Members};
pub use namespace::*;
pub use node_tree::{NodeTree, TreeOf};
pub use objects::*;
pub use operator_class::{IndexMethod, OperatorClass};
pub use partition::*;
pub use pending::Pending;
pub use program::*;
pub use replica::read_notes;
pub use sequence::{Counter, Position, Sequence, SequenceOwner};
pub use shared::SharedCatalog;
pub use stored_sql::{Pin, StoredSql};
pub use system_column::SystemColumn;
pub use types::{DomainConstraint, UserType, owner, relation_of};
pub use view::{CatalogView, Claim};
