//! Indexes and constraints, as statements declare them.

use crate::{RelationName, Syntax};
use unlatch_catalog::{Column, IndexKind, KeyBehavior, Timing, Validity};
use unlatch_types::{Result, SortOrder, SqlError, SqlState};

#[derive(Debug, Clone, PartialEq)]
pub struct IndexDefinition {
    pub name: Option<String>,
    pub kind: IndexKind,
    pub columns: Vec<KeyColumn>,
    pub included: Vec<String>,
    pub predicate: Option<Syntax>,
    pub nulls_are_equal: bool,
    pub timing: Timing,
}

#[derive(Debug, Clone, PartialEq)]
pub struct KeyColumn {
    /// With an expression, what that lends to the index's name.
    pub name: String,
    pub expression: Option<Syntax>,
    pub order: SortOrder,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ConstraintDefinition {
    Key(IndexDefinition),
    Check { name: Option<String>, condition: Syntax, validity: Validity },
    ForeignKey(ForeignKeyDefinition),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ForeignKeyDefinition {
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub parent: RelationName,
    /// None stand for the primary key's.
    pub parent_columns: Vec<String>,
    /// None stand for all of `columns`.
    pub cleared: Vec<String>,
    pub behavior: KeyBehavior,
    pub validity: Validity,
}

/// What ALTER TABLE does to a constraint.
#[derive(Debug, Clone, PartialEq)]
pub enum ConstraintChange {
    Add(Box<ConstraintDefinition>),
    Drop { name: String, if_exists: bool, cascade: bool },
    Validate(String),
    Rename { name: String, to: String },
    Alter { name: String, timing: Option<Timing>, is_enforced: Option<bool> },
}

impl IndexDefinition {
    /// Finds a column that it names among those of its table.
    pub fn position(&self, name: &str, columns: &[Column]) -> Result<usize> {
        columns.iter().position(|column| column.name == name).ok_or_else(|| {
            let place = if self.kind.is_constraint() { " named in key" } else { "" };
            SqlError::new(
                SqlState::UNDEFINED_COLUMN,
                format!("column \"{name}\"{place} does not exist"),
            )
        })
    }

    pub fn second_primary_key(table: &str) -> SqlError {
        let message = format!("multiple primary keys for table \"{table}\" are not allowed");
        SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message)
    }
}
