//! Inheritance and partitioning, as statements declare them.

use crate::{RelationName, Syntax};
use unlatch_catalog::{LimitValue, Strategy};
use unlatch_types::{Collation, Oid};

/// A name that may follow ONLY.
#[derive(Debug, Clone, PartialEq)]
pub struct TableName {
    pub name: RelationName,
    pub is_only: bool,
}

/// What CREATE TABLE says of the new table's family.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lineage {
    /// They are locked.
    pub parents: Vec<Oid>,
    pub bound: Option<BoundDefinition>,
    pub key: Option<(Strategy, Vec<KeyPartDefinition>)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct KeyPartDefinition {
    /// Empty if there is an expression.
    pub column: String,
    pub expression: Option<Syntax>,
    pub collation: Option<Collation>,
    /// The name of a built-in operator class, or else a hash class of the catalog.
    pub class: Option<String>,
    pub key_class: Option<Oid>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum BoundDefinition {
    Default,
    List(Vec<Syntax>),
    Range { from: Vec<LimitValue<Syntax>>, to: Vec<LimitValue<Syntax>> },
    Hash { modulus: i32, remainder: i32 },
}

/// What ALTER does to a relation's family.
#[derive(Debug, Clone, PartialEq)]
pub enum FamilyChange {
    Inherit(RelationName),
    Disinherit(RelationName),
    Attach(RelationName, BoundDefinition),
    AttachIndex(RelationName),
    Detach {
        name: RelationName,
        is_concurrent: bool,
    },
    /// DETACH PARTITION FINALIZE.
    FinishDetach(RelationName),
}
