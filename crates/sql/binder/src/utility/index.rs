//! CREATE INDEX, and the constraints that are backed by an index.

use super::option::options;
use super::parameters::{INDEX_PARAMETERS, parameters};
use crate::binder::Binder;
use crate::error::{At, refuse, required};
use crate::names::identifiers;
use crate::query::sort_order;
use crate::{IndexDefinition, KeyColumn, Location, SchemaChange};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{Constraint, IndexElem, IndexStmt};
use pg_raw_parse::raw::ConstrType::*;
use unlatch_catalog::IndexKind;
use unlatch_types::{Result, SortOrder, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn create_index(&self, statement: &IndexStmt) -> Result<SchemaChange> {
        let method = statement.access_method().unwrap_or("btree");
        refuse([
            (statement.concurrent, "CREATE INDEX CONCURRENTLY"),
            (method != "btree", &format!("the index method \"{method}\"")),
            (!statement.index_including_params().is_empty(), "INCLUDE"),
            (statement.nulls_not_distinct, "NULLS NOT DISTINCT"),
            (statement.table_space().is_some(), "TABLESPACE"),
            (!matches!(statement.where_clause(), Node::None), "a partial index"),
        ])?;
        parameters(statement.options(), INDEX_PARAMETERS)?;
        let index = IndexDefinition {
            name: statement.idxname().map(Into::into),
            kind: if statement.unique { IndexKind::Unique } else { IndexKind::Plain },
            columns: statement.index_params().iter().map(index_column).collect::<Result<_>>()?,
        };
        let table = self.relation_name(required(statement.relation())?)?;
        Ok(SchemaChange::CreateIndex { table, if_not_exists: statement.if_not_exists, index })
    }
}

fn index_column(element: &IndexElem) -> Result<KeyColumn> {
    refuse([
        (element.name().is_none(), "an index on an expression"),
        (!element.collation().is_empty(), "COLLATE"),
        (!element.opclass().is_empty(), "an operator class"),
    ])?;
    let order = sort_order(element.ordering, element.nulls_ordering);
    Ok(KeyColumn { name: required(element.name())?.to_owned(), order })
}

/// PRIMARY KEY or UNIQUE, of the table or of `column`. Any other constraint is refused.
pub(super) fn key(constraint: &Constraint, column: Option<&str>) -> Result<IndexDefinition> {
    let location = Location(constraint.location);
    let (kind, kind_name) = key_kind(constraint).at(location)?;
    parameters(options(constraint.options())?, INDEX_PARAMETERS)?;
    let mut columns: Vec<KeyColumn> = Vec::new();
    for name in column.into_iter().chain(identifiers(constraint.keys())?) {
        if columns.iter().any(|other| other.name == name) {
            let message = format!("column \"{name}\" appears twice in {kind_name} constraint");
            return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message).at(location));
        }
        columns.push(KeyColumn { name: name.to_owned(), order: SortOrder::ASCENDING });
    }
    Ok(IndexDefinition { name: constraint.conname().map(Into::into), kind, columns })
}

fn key_kind(constraint: &Constraint) -> Result<(IndexKind, &'static str)> {
    refuse([
        (constraint.deferrable, "DEFERRABLE"),
        (constraint.nulls_not_distinct, "NULLS NOT DISTINCT"),
        (constraint.without_overlaps, "WITHOUT OVERLAPS"),
        (!constraint.including().is_empty(), "INCLUDE"),
        (constraint.indexname().is_some(), "USING INDEX"),
        (constraint.indexspace().is_some(), "TABLESPACE"),
    ])?;
    Err(SqlError::unsupported(match constraint.contype {
        CONSTR_PRIMARY => return Ok((IndexKind::PrimaryKey, "primary key")),
        CONSTR_UNIQUE => return Ok((IndexKind::UniqueConstraint, "unique")),
        CONSTR_CHECK => "CHECK",
        CONSTR_FOREIGN => "a foreign key",
        CONSTR_EXCLUSION => "EXCLUDE",
        CONSTR_NOTNULL => "NOT NULL as a table constraint",
        CONSTR_ATTR_ENFORCED | CONSTR_ATTR_NOT_ENFORCED => "ENFORCED or NOT ENFORCED",
        _ => "DEFERRABLE or INITIALLY",
    }))
}
