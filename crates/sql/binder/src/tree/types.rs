//! Statements that create, change and drop types.

use crate::{RelationName, Syntax};
use unlatch_types::{Field, Kind};

#[derive(Debug, Clone, PartialEq)]
pub struct TypeChange {
    /// Whether the statement says DOMAIN rather than TYPE.
    pub is_domain: bool,
    /// Only DROP can have more than one.
    pub names: Vec<RelationName>,
    pub verb: TypeVerb,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TypeVerb {
    /// The edits give a domain its default and its constraints.
    Create(Kind, Vec<TypeEdit>),
    /// With the name of its multirange type, if that is stated.
    CreateRange(Kind, Option<RelationName>),
    Alter(Vec<TypeEdit>),
    Drop {
        if_exists: bool,
        cascade: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum TypeEdit {
    Rename(String),
    SetSchema(String),
    /// `neighbour` is a label, and whether the new one comes after it.
    AddLabel {
        text: String,
        neighbour: Option<(String, bool)>,
        if_not_exists: bool,
    },
    RenameLabel {
        old: String,
        new: String,
    },
    AddField(Field),
    /// Of the field that has this one's name.
    SetFieldType(Field),
    RenameField {
        old: String,
        new: String,
    },
    DropField {
        name: String,
        if_exists: bool,
    },
    /// An edit of fields that typed tables are to follow.
    Cascading(Box<TypeEdit>),
    SetDefault(Option<Syntax>),
    /// Without a condition, it is NOT NULL.
    AddConstraint {
        name: Option<String>,
        condition: Option<Syntax>,
        validate: bool,
    },
    DropNotNull,
    ValidateConstraint(String),
    RenameConstraint {
        old: String,
        new: String,
    },
    DropConstraint {
        name: String,
        if_exists: bool,
    },
}

impl TypeChange {
    pub fn tag(&self) -> &'static str {
        let tags = match self.verb {
            TypeVerb::Create(..) | TypeVerb::CreateRange(..) => ["CREATE TYPE", "CREATE DOMAIN"],
            TypeVerb::Alter(_) => ["ALTER TYPE", "ALTER DOMAIN"],
            TypeVerb::Drop { .. } => ["DROP TYPE", "DROP DOMAIN"],
        };
        tags[usize::from(self.is_domain)]
    }
}
