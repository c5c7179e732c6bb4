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
    /// ENABLE or DISABLE of one trigger, or of all. With `ALL`, foreign keys count as triggers.
    Triggers {
        name: Option<String>,
        firing: unlatch_catalog::Firing,
        includes_keys: bool,
    },
    SetPersistence(Persistence),
    Protection(crate::ProtectionChange),
    /// The `WITH` parameters to remove, and those to set.
    Options {
        kind: ObjectKind,
        reset: Vec<String>,
        set: Vec<(String, String)>,
    },
    /// Names the index, unless it is SET WITHOUT CLUSTER.
    ClusterOn(Option<String>),
    /// The `relreplident`, and the index if it names one.
    ReplicaIdentity(u8, Option<String>),
    /// OF a composite type, or NOT OF.
    Of(Option<Type>),
    /// SET STATISTICS for the column of an index that has this number.
    KeyStatistics(i16, Option<i16>),
    /// SET TABLESPACE or SET ACCESS METHOD, to the only one that there is.
    Placement,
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
    /// Of a generated column.
    SetExpression(Syntax),
    DropExpression {
        if_exists: bool,
    },
    Tuning(Tune),
}

/// A change to a column's [`unlatch_catalog::Tuning`]. `None` asks for the default.
#[derive(Debug, Clone, PartialEq)]
pub enum Tune {
    Statistics(Option<i16>),
    Storage(Option<u8>),
    Compression(Option<u8>),
    Options { reset: Vec<String>, set: Vec<(String, String)> },
}

/// COMMENT ON. An empty text removes it.
#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub kind: ObjectKind,
    pub name: RelationName,
    pub column: Option<String>,
    pub text: String,
}
