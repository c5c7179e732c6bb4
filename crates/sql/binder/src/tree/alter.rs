//! The statements that change an object which exists.

use crate::{
    ColumnDefinition, ConstraintChange, ConstraintDefinition, ObjectKind, RelationName,
    SequenceOptions, Syntax,
};
use unlatch_catalog::{Identity, Persistence};
use unlatch_types::{Type, Typmod};

/// ALTER TABLE, VIEW, SEQUENCE, INDEX or SCHEMA.
#[derive(Debug, Clone, PartialEq)]
pub struct Alter {
    pub kind: ObjectKind,
    pub name: RelationName,
    pub if_exists: bool,
    /// Whether it leaves out the table's descendants.
    pub is_only: bool,
    /// Empty for OWNER TO, as there is one role.
    pub actions: Vec<Alteration>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Alteration {
    AddColumn {
        definition: Box<ColumnDefinition>,
        constraints: Vec<ConstraintDefinition>,
        if_not_exists: bool,
    },
    DropColumn {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    Column(String, ColumnChange),
    Constraint(ConstraintChange),
    Family(crate::FamilyChange),
    Rename(String),
    SetSchema(String),
    SetPersistence(Persistence),
    /// The `WITH` parameters to remove, and those to set.
    Options {
        kind: ObjectKind,
        reset: Vec<String>,
        set: Vec<(String, String)>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum ColumnChange {
    Rename(String),
    Default(Option<Syntax>),
    NotNull(bool),
    Type {
        ty: Type,
        typmod: Typmod,
        using: Option<Syntax>,
    },
    AddIdentity(Identity, Box<SequenceOptions>),
    SetIdentity(Option<Identity>, Box<SequenceOptions>),
    DropIdentity {
        if_exists: bool,
    },
    /// SET STATISTICS or SET STORAGE, which have nothing to tune here.
    Tuning,
}

/// COMMENT ON. An empty text removes it.
#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub kind: ObjectKind,
    pub name: RelationName,
    pub column: Option<String>,
    pub text: String,
}
