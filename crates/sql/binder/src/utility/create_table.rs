//! CREATE TABLE.

use super::index::key;
use super::option::{check_storage_parameters, options};
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::expression::resolve_type;
use crate::names::{is_system_column, repeated_column};
use crate::{CreateTable, IndexDefinition, Location, RelationName, SchemaChange};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ColumnDef, CreateStmt};
use pg_raw_parse::raw::{ConstrType::*, OnCommitAction};
use unlatch_catalog::{Column, IndexKind};
use unlatch_types::{Result, SqlError, SqlState};

const MAX_COLUMNS: usize = 1600;

/// The keys of a table, each with where it is declared.
type Keys = Vec<(IndexDefinition, Location)>;

impl Binder<'_> {
    pub(super) fn create_table(&mut self, statement: &CreateStmt) -> Result<SchemaChange> {
        let range = required(statement.relation())?;
        refuse([
            (range.relpersistence as u8 == b't', "a temporary table"),
            (range.relpersistence as u8 == b'u', "an unlogged table"),
            (statement.partspec().is_some() || statement.partbound().is_some(), "partitioning"),
            (!statement.inh_relations().is_empty(), "INHERITS"),
            (statement.of_typename().is_some(), "a typed table"),
            (statement.oncommit != OnCommitAction::ONCOMMIT_NOOP, "ON COMMIT"),
            (statement.tablespacename().is_some(), "TABLESPACE"),
            (statement.access_method().is_some_and(|method| method != "heap"), "USING"),
        ])?;
        check_storage_parameters(options(statement.options())?)?;
        let name = RelationName::from_range(range)?;
        let (mut columns, mut keys) = (Vec::new(), Keys::new());
        for element in statement.table_elts() {
            match element {
                Node::ColumnDef(definition) => {
                    let column = self.column_definition(definition, &name.name, &mut keys)?;
                    check_new_column(&column, &columns)?;
                    columns.push(column);
                }
                Node::Constraint(constraint) => {
                    keys.push((key(constraint, None)?, Location(constraint.location)));
                }
                _ => return Err(SqlError::unsupported("LIKE in CREATE TABLE")),
            }
        }
        let keys = distinct_keys(keys, &name.name, &columns)?;
        let if_not_exists = statement.if_not_exists;
        Ok(SchemaChange::CreateTable(CreateTable { name, if_not_exists, columns, keys }))
    }

    fn column_definition(
        &mut self,
        definition: &ColumnDef,
        table: &str,
        keys: &mut Keys,
    ) -> Result<Column> {
        refuse([
            (definition.coll_clause().is_some(), "COLLATE"),
            (definition.compression().is_some(), "COMPRESSION"),
            (definition.storage_name().is_some(), "STORAGE"),
            (!definition.fdwoptions().is_empty(), "OPTIONS"),
        ])?;
        let name = required(definition.colname())?;
        let (ty, typmod) = resolve_type(required(definition.type_name())?)?;
        let mut column = Column { typmod, ..Column::new(name, ty) };
        let mut not_null = None;
        for node in definition.constraints() {
            let Node::Constraint(constraint) = node else { return Err(malformed()) };
            let location = Location(constraint.location);
            let conflict = |problem| {
                syntax_error(format!("{problem} for column \"{name}\" of table \"{table}\""))
                    .at(location)
            };
            let contype = constraint.contype;
            if matches!(contype, CONSTR_NULL | CONSTR_NOTNULL | CONSTR_PRIMARY) {
                let stated = contype != CONSTR_NULL;
                if *not_null.get_or_insert(stated) != stated {
                    return Err(conflict("conflicting NULL/NOT NULL declarations"));
                }
            }
            match contype {
                CONSTR_NULL | CONSTR_NOTNULL => {}
                CONSTR_DEFAULT if column.default.is_some() => {
                    return Err(conflict("multiple default values specified"));
                }
                CONSTR_DEFAULT => {
                    column.default = Some(self.default_text(constraint.raw_expr(), &column)?);
                }
                _ => keys.push((key(constraint, Some(name))?, location)),
            }
        }
        Ok(Column { not_null: not_null.unwrap_or(false), ..column })
    }
}

fn check_new_column(Column { name, ty, .. }: &Column, earlier: &[Column]) -> Result<()> {
    let (state, message) = if earlier.len() == MAX_COLUMNS {
        (SqlState::TOO_MANY_COLUMNS, format!("tables can have at most {MAX_COLUMNS} columns"))
    } else if earlier.iter().any(|other| other.name == *name) {
        return Err(repeated_column(name));
    } else if is_system_column(name) {
        let message = format!("column name \"{name}\" conflicts with a system column name");
        (SqlState::DUPLICATE_COLUMN, message)
    } else if ty.is_pseudo() {
        (SqlState::INVALID_TABLE_DEFINITION, format!("column \"{name}\" has pseudo-type {ty}"))
    } else {
        return Ok(());
    };
    Err(SqlError::new(state, message))
}

/// Checks the keys, puts the primary key first, and merges those on the same columns.
fn distinct_keys(mut keys: Keys, table: &str, columns: &[Column]) -> Result<Vec<IndexDefinition>> {
    keys.sort_by_key(|(key, _)| key.kind != IndexKind::PrimaryKey);
    let mut distinct: Vec<IndexDefinition> = Vec::new();
    for (key, location) in keys {
        if key.kind == IndexKind::PrimaryKey && !distinct.is_empty() {
            return Err(IndexDefinition::second_primary_key(table).at(location));
        }
        key.positions(columns).at(location)?;
        match distinct.iter_mut().find(|earlier| earlier.columns == key.columns) {
            Some(earlier) => earlier.name = earlier.name.take().or(key.name),
            None => distinct.push(key),
        }
    }
    Ok(distinct)
}
