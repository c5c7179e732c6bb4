//! CREATE INDEX, REINDEX and CLUSTER.

use super::create_table::check_placement;
use super::option::{boolean_option, text_option};
use super::parameters::{index_parameters, parameters};
use crate::binder::Binder;
use crate::error::{malformed, required, syntax_error};
use crate::expression::collation_named;
use crate::names::identifiers;
use crate::query::{column_name, sort_order};
use crate::{IndexDefinition, KeyColumn, ObjectKind, SchemaChange, Syntax};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ClusterStmt, IndexElem, IndexStmt, ReindexStmt};
use pg_raw_parse::raw::{ReindexObjectType::*, SortByDir, SortByNulls};
use unlatch_catalog::{IndexKind, IndexMethod, Timing};
use unlatch_types::{Result, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn create_index(&self, statement: &IndexStmt) -> Result<SchemaChange> {
        let method = index_method(statement.access_method())?;
        check_placement(statement.table_space(), None)?;
        let columns = statement.index_params().iter().map(|it| self.key_column(it, method));
        let index = IndexDefinition {
            name: statement.idxname().map(Into::into),
            kind: if statement.unique { IndexKind::Unique } else { IndexKind::Plain },
            method,
            columns: columns.collect::<Result<_>>()?,
            included: (statement.index_including_params().iter().map(included))
                .collect::<Result<_>>()?,
            predicate: optional(statement.where_clause())?,
            nulls_are_equal: statement.nulls_not_distinct,
            timing: Timing::NotDeferrable,
            options: parameters(statement.options(), index_parameters(method))?,
        };
        check_abilities(&index)?;
        let table = self.table_name(required(statement.relation())?)?;
        let change =
            SchemaChange::CreateIndex { table, if_not_exists: statement.if_not_exists, index };
        Ok(concurrently_if(statement.concurrent, change))
    }

    pub(crate) fn key_column(&self, element: &IndexElem, method: IndexMethod) -> Result<KeyColumn> {
        if method != IndexMethod::Btree {
            lacking(method, stated_order(element).map(|order| format!("{order} options")))?;
        }
        let class = identifiers(element.opclass())?.last().map(|&name| name.to_owned());
        if !element.opclassopts().is_empty() && method == IndexMethod::Btree {
            let message = format!("operator class {} has no options", class.unwrap_or_default());
            return Err(SqlError::invalid_parameter(message));
        }
        if method == IndexMethod::Gist {
            let stated = element
                .opclassopts()
                .iter()
                .map(|it| it.try_into().map_err(|_| crate::error::malformed()));
            super::parameters::parameters(
                stated.collect::<Result<Vec<&_>>>()?,
                super::parameters::SIGNATURE_PARAMETERS,
            )?;
        }
        let (mut value, mut collation) = (element.expr(), None);
        if let Node::CollateClause(clause) = value {
            (value, collation) =
                (clause.arg(), Some(collation_named(self.names(), clause.collname())?));
        }
        if !element.collation().is_empty() {
            collation = Some(collation_named(self.names(), element.collation())?);
        }
        let name = element.name().unwrap_or_else(|| column_name(value));
        Ok(KeyColumn {
            expression: optional(value)?,
            order: sort_order(element.ordering, element.nulls_ordering),
            class,
            collation,
            ..KeyColumn::new(if name == "?column?" { "expr" } else { name })
        })
    }

    pub(super) fn reindex(&self, statement: &ReindexStmt) -> Result<SchemaChange> {
        let mut is_concurrent = false;
        for option in statement.params() {
            match required(option.defname())? {
                "concurrently" => is_concurrent = boolean_option(option)?,
                "verbose" => _ = boolean_option(option)?,
                "tablespace" => check_placement(Some(&text_option(option)?), None)?,
                name => {
                    return Err(syntax_error(format!("unrecognized REINDEX option \"{name}\"")));
                }
            }
        }
        let relation = || self.relation_name(required(statement.relation())?);
        let change = match (statement.kind, statement.name()) {
            (REINDEX_OBJECT_INDEX, _) => SchemaChange::Reindex(ObjectKind::Index, relation()?),
            (REINDEX_OBJECT_TABLE, _) => SchemaChange::Reindex(ObjectKind::Table, relation()?),
            (REINDEX_OBJECT_SCHEMA, name) => {
                SchemaChange::Reindex(ObjectKind::Schema, self.qualified_name(&[required(name)?])?)
            }
            (_, Some(name)) if name != self.environment.catalog().database_name() => {
                let message = "can only reindex the currently open database";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
            }
            (REINDEX_OBJECT_DATABASE, _) => SchemaChange::ReindexDatabase,
            _ => SchemaChange::Reindex(ObjectKind::Schema, self.qualified_name(&["pg_catalog"])?),
        };
        Ok(concurrently_if(is_concurrent, change))
    }

    pub(super) fn cluster(&self, statement: &ClusterStmt) -> Result<SchemaChange> {
        if let Some(name) =
            statement.params().iter().filter_map(|it| it.defname()).find(|&it| it != "verbose")
        {
            return Err(syntax_error(format!("unrecognized CLUSTER option \"{name}\"")));
        }
        let table = statement.relation().map(|range| self.relation_name(range)).transpose()?;
        Ok(SchemaChange::Cluster(table, statement.indexname().map(Into::into)))
    }
}

pub(super) fn concurrently_if(is_concurrent: bool, change: SchemaChange) -> SchemaChange {
    if is_concurrent { SchemaChange::Concurrently(change.into()) } else { change }
}

pub(super) fn optional(node: Node<'_>) -> Result<Option<Syntax>> {
    (!matches!(node, Node::None)).then(|| Syntax::of_expression(node)).transpose()
}

pub(super) fn index_method(name: Option<&str>) -> Result<IndexMethod> {
    let name = name.map_or("btree", |name| if name == "rtree" { "gist" } else { name });
    IndexMethod::named(name).ok_or_else(|| {
        SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("access method \"{name}\" does not exist"),
        )
    })
}

/// Refuses what PostgreSQL's methods cannot do, so that a dump restores there.
pub(super) fn check_abilities(index: &IndexDefinition) -> Result<()> {
    use IndexMethod::*;
    let IndexDefinition { kind, method, .. } = *index;
    let features = [
        (kind >= IndexKind::Unique && method != Btree, "unique indexes"),
        (!index.included.is_empty() && matches!(method, Hash | Brin | Gin), "included columns"),
        (index.columns.len() > 1 && matches!(method, Hash | Spgist), "multicolumn indexes"),
        (kind == IndexKind::Exclusion && matches!(method, Brin | Gin), "exclusion constraints"),
    ];
    lacking(method, features.into_iter().find(|it| it.0).map(|it| it.1.to_owned()))
}

fn lacking(method: IndexMethod, feature: Option<String>) -> Result<()> {
    feature.map_or(Ok(()), |feature| {
        let message = format!("access method \"{}\" does not support {feature}", method.name());
        Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
    })
}

/// The first of the clauses about order that it has.
pub(crate) fn stated_order(element: &IndexElem) -> Option<&'static str> {
    let orders = [
        (element.ordering != SortByDir::SORTBY_DEFAULT, "ASC/DESC"),
        (element.nulls_ordering != SortByNulls::SORTBY_NULLS_DEFAULT, "NULLS FIRST/LAST"),
    ];
    orders.into_iter().find(|&(is_stated, _)| is_stated).map(|(_, order)| order)
}

fn included(node: Node<'_>) -> Result<String> {
    let Node::IndexElem(element) = node else { return Err(malformed()) };
    let Some(name) = element.name() else {
        let message = "expressions are not supported in included columns";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    };
    let feature = match stated_order(element) {
        _ if !element.collation().is_empty() => "a collation".to_owned(),
        _ if !element.opclass().is_empty() => "an operator class".to_owned(),
        Some(order) => format!("{order} options"),
        None => return Ok(name.to_owned()),
    };
    let message = format!("including column does not support {feature}");
    Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message))
}
