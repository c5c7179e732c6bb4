//! Statements that change the schema.

use crate::{Alter, Comment, ConstraintDefinition, IndexDefinition, Select, Syntax};
use std::fmt;
use std::sync::Arc;
use unlatch_catalog::{Column, Database, Materialized, Persistence, Relation, StoredSql};
use unlatch_types::{Oid, Type};

/// A table's or an index's name, as it was written.
#[derive(Debug, Clone, PartialEq)]
pub struct RelationName {
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum SchemaChange {
    CreateTable(CreateTable),
    /// Also SELECT INTO and CREATE MATERIALIZED VIEW. There are no `rows` WITH NO DATA.
    CreateTableAs {
        table: CreateTable,
        rows: Option<Box<Select>>,
    },
    CreateView(CreateView),
    Refresh {
        name: RelationName,
        is_concurrent: bool,
        with_data: bool,
    },
    Type(crate::TypeChange),
    Auxiliary(crate::AuxiliaryChange),
    Program(crate::ProgramChange),
    Extension(crate::ExtensionChange),
    /// With its tag.
    Access(&'static str, Box<crate::AccessStatement>),
    CreateSequence(NewRelation, SequenceOptions),
    AlterSequence {
        name: RelationName,
        if_exists: bool,
        options: SequenceOptions,
    },
    /// `elements` are the statements that create its first objects.
    CreateSchema {
        name: String,
        if_not_exists: bool,
        owner: unlatch_types::Oid,
        elements: Vec<Syntax>,
    },
    CreateDatabase {
        /// Without its OID.
        database: Database,
        template: String,
    },
    AlterDatabase(String, Vec<DatabaseChange>),
    DropDatabase {
        name: String,
        if_exists: bool,
        force: bool,
    },
    Drop {
        kind: ObjectKind,
        names: Vec<RelationName>,
        if_exists: bool,
        cascade: bool,
    },
    /// DROP IF EXISTS, and why each object does not.
    DropNothing {
        tag: &'static str,
        skipped: Vec<String>,
    },
    Truncate {
        names: Vec<crate::TableName>,
        restarts_identity: bool,
        cascade: bool,
    },
    Alter(Alter),
    Comment(Comment),
    CommentOnType {
        name: RelationName,
        is_domain: bool,
        text: String,
    },
    CommentOnConstraint {
        /// A table, or a domain.
        owner: RelationName,
        is_domain: bool,
        name: String,
        text: String,
    },
    /// Of one index, or of all of a table's or a schema's.
    Reindex(ObjectKind, RelationName),
    ReindexDatabase,
    /// A table, and the index to order it by. Without a table, all that have such an index.
    Cluster(Option<RelationName>, Option<String>),
    /// The same, in transactions of its own that do not keep writers out.
    Concurrently(Box<SchemaChange>),
    CreateIndex {
        table: crate::TableName,
        if_not_exists: bool,
        index: IndexDefinition,
    },
}

/// What a statement says that it is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    MaterializedView,
    Sequence,
    Index,
    Schema,
}

/// What every statement that creates a table, a view or a sequence says.
#[derive(Debug, Clone, PartialEq)]
pub struct NewRelation {
    pub name: RelationName,
    pub persistence: Persistence,
    pub if_not_exists: bool,
    pub options: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateTable {
    pub relation: NewRelation,
    pub columns: Vec<ColumnDefinition>,
    pub constraints: Vec<ConstraintDefinition>,
    pub materialized: Option<Materialized>,
    /// OF a composite type.
    pub of_type: Option<Oid>,
    pub lineage: crate::Lineage,
    pub models: Vec<Model>,
}

/// A table in LIKE, and what is to be copied from it once the new one is complete.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub table: Oid,
    pub with_comments: bool,
    pub with_statistics: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DatabaseChange {
    Name(String),
    IsTemplate(bool),
    AllowsConnections(bool),
    ConnectionLimit(i32),
    Comment(Option<String>),
}

impl DatabaseChange {
    pub fn apply(&self, database: &mut Database) {
        match self.clone() {
            Self::Name(it) => database.name = it,
            Self::IsTemplate(it) => database.is_template = it,
            Self::AllowsConnections(it) => database.allows_connections = it,
            Self::ConnectionLimit(it) => database.connection_limit = it,
            Self::Comment(it) => database.comment = it,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ColumnDefinition {
    pub column: Column,
    /// Its default or what generates it, which can be bound only once the table exists.
    pub expression: Option<Syntax>,
    /// For a serial or an identity column.
    pub sequence: Option<SequenceOptions>,
    pub comment: Option<Arc<str>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CreateView {
    pub relation: NewRelation,
    pub replace: bool,
    pub columns: Vec<Column>,
    pub query: Arc<StoredSql>,
}

/// Each is `None` where the statement does not say, and `Some(None)` where it asks for the default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SequenceOptions {
    pub ty: Option<Type>,
    pub increment: Option<i64>,
    pub min: Option<Option<i64>>,
    pub max: Option<Option<i64>>,
    pub start: Option<i64>,
    pub restart: Option<Option<i64>>,
    pub cache: Option<i64>,
    pub cycles: Option<bool>,
    /// A table and its column.
    pub owner: Option<Option<(RelationName, String)>>,
    /// These two are for an identity column's sequence alone.
    pub name: Option<RelationName>,
    pub persistence: Option<Persistence>,
}

impl From<Column> for ColumnDefinition {
    fn from(column: Column) -> Self {
        Self { column, expression: None, sequence: None, comment: None }
    }
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        self.words()[0]
    }

    /// Its noun, and the tags of DROP and ALTER.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Table => ["table", "DROP TABLE", "ALTER TABLE"],
            Self::View => ["view", "DROP VIEW", "ALTER VIEW"],
            Self::MaterializedView => {
                ["materialized view", "DROP MATERIALIZED VIEW", "ALTER MATERIALIZED VIEW"]
            }
            Self::Sequence => ["sequence", "DROP SEQUENCE", "ALTER SEQUENCE"],
            Self::Index => ["index", "DROP INDEX", "ALTER INDEX"],
            Self::Schema => ["schema", "DROP SCHEMA", "ALTER SCHEMA"],
        }
    }

    pub fn of(relation: Relation<'_>) -> Self {
        match relation {
            Relation::Index(..) => Self::Index,
            Relation::Table(table) => match table.kind() {
                b'v' => Self::View,
                b'm' => Self::MaterializedView,
                b'S' => Self::Sequence,
                _ => Self::Table,
            },
        }
    }
}

impl SchemaChange {
    pub fn tag(&self) -> &'static str {
        match self {
            Self::CreateTable(_) => "CREATE TABLE",
            Self::CreateTableAs { table, .. } if table.materialized.is_some() => {
                "CREATE MATERIALIZED VIEW"
            }
            Self::Refresh { .. } => "REFRESH MATERIALIZED VIEW",
            Self::Cluster(..) => "CLUSTER",
            Self::CreateTableAs { .. } => "CREATE TABLE AS",
            Self::Type(change) => change.tag(),
            Self::Auxiliary(change) => change.tag(),
            Self::Program(change) => change.tag(),
            Self::Extension(change) => change.tag(),
            Self::Access(tag, _) | Self::DropNothing { tag, .. } => tag,
            Self::CreateView(_) => "CREATE VIEW",
            Self::CreateSequence(..) => "CREATE SEQUENCE",
            Self::AlterSequence { .. } => "ALTER SEQUENCE",
            Self::CreateSchema { .. } => "CREATE SCHEMA",
            Self::CreateDatabase { .. } => "CREATE DATABASE",
            Self::AlterDatabase(_, it) if matches!(it[..], [DatabaseChange::Comment(_)]) => {
                "COMMENT"
            }
            Self::AlterDatabase(..) => "ALTER DATABASE",
            Self::DropDatabase { .. } => "DROP DATABASE",
            Self::Drop { kind, .. } => kind.words()[1],
            Self::Truncate { .. } => "TRUNCATE TABLE",
            Self::Alter(alter) => alter.kind.words()[2],
            Self::Comment(_) | Self::CommentOnType { .. } | Self::CommentOnConstraint { .. } => {
                "COMMENT"
            }
            Self::Reindex(..) | Self::ReindexDatabase => "REINDEX",
            Self::Concurrently(change) => change.tag(),
            Self::CreateIndex { .. } => "CREATE INDEX",
        }
    }

    /// Whether it must be a transaction of its own.
    pub fn runs_alone(&self) -> bool {
        matches!(
            self,
            Self::CreateDatabase { .. }
                | Self::DropDatabase { .. }
                | Self::Concurrently(_)
                | Self::Reindex(ObjectKind::Schema, _)
                | Self::ReindexDatabase
                | Self::Cluster(None, _)
        )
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
