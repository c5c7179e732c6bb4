//! Statements that change the schema.

use std::fmt;
use unlatch_catalog::{Column, IndexColumn, IndexKind};
use unlatch_types::{Result, SortOrder, SqlError, SqlState};

/// A table's or an index's name, as it was written.
#[derive(Debug, Clone, PartialEq)]
pub struct RelationName {
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SchemaChange {
    CreateTable(CreateTable),
    DropTables {
        names: Vec<RelationName>,
        if_exists: bool,
    },
    Truncate(Vec<RelationName>),
    /// ALTER TABLE ADD PRIMARY KEY and ADD UNIQUE.
    AddKeys {
        table: RelationName,
        if_exists: bool,
        keys: Vec<IndexDefinition>,
    },
    CreateIndex {
        table: RelationName,
        if_not_exists: bool,
        index: IndexDefinition,
    },
    DropIndexes {
        names: Vec<RelationName>,
        if_exists: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateTable {
    pub name: RelationName,
    pub if_not_exists: bool,
    pub columns: Vec<Column>,
    pub keys: Vec<IndexDefinition>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct IndexDefinition {
    pub name: Option<String>,
    pub kind: IndexKind,
    pub columns: Vec<KeyColumn>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct KeyColumn {
    pub name: String,
    pub order: SortOrder,
}

impl SchemaChange {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::CreateTable(_) => "CREATE TABLE",
            Self::DropTables { .. } => "DROP TABLE",
            Self::Truncate(_) => "TRUNCATE TABLE",
            Self::AddKeys { .. } => "ALTER TABLE",
            Self::CreateIndex { .. } => "CREATE INDEX",
            Self::DropIndexes { .. } => "DROP INDEX",
        }
    }
}

impl IndexDefinition {
    /// Finds the key's columns among those of its table.
    pub fn positions(&self, columns: &[Column]) -> Result<Vec<IndexColumn>> {
        let find = |KeyColumn { name, order }: &KeyColumn| {
            let column =
                columns.iter().position(|column| column.name == *name).ok_or_else(|| {
                    let place = if self.kind.is_constraint() { " named in key" } else { "" };
                    let message = format!("column \"{name}\"{place} does not exist");
                    SqlError::new(SqlState::UNDEFINED_COLUMN, message)
                })?;
            Ok(IndexColumn { column, order: *order })
        };
        self.columns.iter().map(find).collect()
    }

    pub fn second_primary_key(table: &str) -> SqlError {
        let message = format!("multiple primary keys for table \"{table}\" are not allowed");
        SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message)
    }
}

impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
