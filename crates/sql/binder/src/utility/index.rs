//! CREATE INDEX and REINDEX.

use super::option::boolean_option;
use super::parameters::{INDEX_PARAMETERS, parameters};
use crate::binder::Binder;
use crate::error::{malformed, refuse, required};
use crate::names::identifiers;
use crate::query::{column_name, sort_order};
use crate::{IndexDefinition, KeyColumn, ObjectKind, SchemaChange, Syntax};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{IndexElem, IndexStmt, ReindexStmt};
use pg_raw_parse::raw::ReindexObjectType;
use unlatch_catalog::{IndexKind, Timing};
use unlatch_types::{Result, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn create_index(&self, statement: &IndexStmt) -> Result<SchemaChange> {
        let method = statement.access_method().unwrap_or("btree");
        refuse([
            (method != "btree", &format!("the index method \"{method}\"")),
            (statement.table_space().is_some(), "TABLESPACE"),
        ])?;
        parameters(statement.options(), INDEX_PARAMETERS)?;
        let index = IndexDefinition {
            name: statement.idxname().map(Into::into),
            kind: if statement.unique { IndexKind::Unique } else { IndexKind::Plain },
            columns: statement.index_params().iter().map(index_column).collect::<Result<_>>()?,
            included: statement
                .index_including_params()
                .iter()
                .map(included)
                .collect::<Result<_>>()?,
            predicate: optional(statement.where_clause())?,
            nulls_are_equal: statement.nulls_not_distinct,
            timing: Timing::NotDeferrable,
        };
        let table = self.relation_name(required(statement.relation())?)?;
        let change =
            SchemaChange::CreateIndex { table, if_not_exists: statement.if_not_exists, index };
        Ok(concurrently_if(statement.concurrent, change))
    }

    pub(super) fn reindex(&self, statement: &ReindexStmt) -> Result<SchemaChange> {
        let kind = match statement.kind {
            ReindexObjectType::REINDEX_OBJECT_INDEX => ObjectKind::Index,
            ReindexObjectType::REINDEX_OBJECT_TABLE => ObjectKind::Table,
            _ => return Err(SqlError::unsupported("REINDEX of a schema or a database")),
        };
        let mut is_concurrent = false;
        for option in statement.params() {
            match required(option.defname())? {
                "concurrently" => is_concurrent = boolean_option(option)?,
                name => {
                    return Err(SqlError::unsupported(format!("the REINDEX option \"{name}\"")));
                }
            }
        }
        let name = self.relation_name(required(statement.relation())?)?;
        Ok(concurrently_if(is_concurrent, SchemaChange::Reindex(kind, name)))
    }
}

pub(super) fn concurrently_if(is_concurrent: bool, change: SchemaChange) -> SchemaChange {
    if is_concurrent { SchemaChange::Concurrently(change.into()) } else { change }
}

fn optional(node: Node<'_>) -> Result<Option<Syntax>> {
    (!matches!(node, Node::None)).then(|| Syntax::of_expression(node)).transpose()
}

fn index_column(element: &IndexElem) -> Result<KeyColumn> {
    // These ask for the order of the bytes, which is what keys have.
    let is_bytewise = |class: &&str| {
        matches!(*class, "text_pattern_ops" | "varchar_pattern_ops" | "bpchar_pattern_ops")
    };
    refuse([
        (!element.collation().is_empty(), "COLLATE"),
        (!identifiers(element.opclass())?.last().is_none_or(is_bytewise), "an operator class"),
    ])?;
    let name = element.name().unwrap_or_else(|| column_name(element.expr()));
    Ok(KeyColumn {
        name: if name == "?column?" { "expr" } else { name }.to_owned(),
        expression: optional(element.expr())?,
        order: sort_order(element.ordering, element.nulls_ordering),
    })
}

fn included(node: Node<'_>) -> Result<String> {
    let Node::IndexElem(element) = node else { return Err(malformed()) };
    element.name().map(Into::into).ok_or_else(|| {
        let message = "expressions are not supported in included columns";
        SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
    })
}
