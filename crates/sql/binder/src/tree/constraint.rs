//! Indexes and constraints, as statements declare them.

use crate::{RelationName, Syntax};
use unlatch_catalog::{Column, IndexKind, IndexMethod, KeyBehavior, Timing, Validity};
use unlatch_types::{Collation, Result, SortOrder, SqlError, SqlState};

#[derive(Debug, Clone, PartialEq)]
pub struct IndexDefinition {
    pub name: Option<String>,
    pub kind: IndexKind,
    pub method: IndexMethod,
    pub columns: Vec<KeyColumn>,
    pub included: Vec<String>,
    pub predicate: Option<Syntax>,
    pub nulls_are_equal: bool,
    pub timing: Timing,
    pub options: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct KeyColumn {
    /// With an expression, what that lends to the index's name.
    pub name: String,
    pub expression: Option<Syntax>,
    pub order: SortOrder,
    /// The name of its operator class.
    pub class: Option<String>,
    pub collation: Option<Collation>,
    /// In an exclusion constraint.
    pub operator: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ConstraintDefinition {
    Key(IndexDefinition),
    /// USING INDEX.
    KeyFromIndex {
        name: Option<String>,
        index: String,
        kind: IndexKind,
        timing: Timing,
    },
    Check {
        name: Option<String>,
        condition: Syntax,
        validity: Validity,
        no_inherit: bool,
    },
    NotNull(NotNullDefinition),
    ForeignKey(ForeignKeyDefinition),
}

#[derive(Debug, Clone, PartialEq)]
pub struct NotNullDefinition {
    pub name: Option<String>,
    pub column: String,
    pub validity: Validity,
    pub no_inherit: bool,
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
    Drop {
        name: String,
        if_exists: bool,
        cascade: bool,
    },
    Validate(String),
    Rename {
        name: String,
        to: String,
    },
    Alter {
        name: String,
        timing: Option<Timing>,
        is_enforced: Option<bool>,
    },
    /// ALTER CONSTRAINT with INHERIT or NO INHERIT.
    Inheritance {
        name: String,
        no_inherit: bool,
    },
}

impl ConstraintDefinition {
    /// If the statement gives it one.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Key(IndexDefinition { name, .. })
            | Self::KeyFromIndex { name, .. }
            | Self::Check { name, .. }
            | Self::NotNull(NotNullDefinition { name, .. })
            | Self::ForeignKey(ForeignKeyDefinition { name, .. }) => name.as_deref(),
        }
    }
}

impl KeyColumn {
    /// A column in ascending order.
    pub fn new(name: &str) -> Self {
        let (expression, class, collation, operator) = Default::default();
        Self {
            name: name.to_owned(),
            expression,
            order: SortOrder::ASCENDING,
            class,
            collation,
            operator,
        }
    }
}

impl NotNullDefinition {
    /// The one that a primary key, an identity or SET NOT NULL implies.
    pub fn implied(column: &str) -> Self {
        Self { name: None, column: column.to_owned(), validity: Validity::Valid, no_inherit: false }
    }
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
