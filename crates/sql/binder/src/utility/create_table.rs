//! CREATE TABLE.

use super::constraint::{Declared, arrange, check_qualifiers};
use super::option::options;
use super::parameters::{TABLE_PARAMETERS, parameters};
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::names::{is_system_column, repeated_column};
use crate::{ColumnDefinition, CreateTable, Location, NewRelation};
use crate::{ConstraintDefinition, NotNullDefinition, SchemaChange, SequenceOptions, Syntax};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::{ColumnDef, Constraint, CreateStmt, RangeVar, TypeName};
use pg_raw_parse::raw::{ConstrType::*, OnCommitAction};
use unlatch_catalog::{Column, Identity, IndexMethod, OnCommit, Persistence};
use unlatch_types::{Result, SqlError, SqlState, Type, Typmod};

const MAX_COLUMNS: usize = 1600;

impl Binder<'_> {
    pub(super) fn create_table(&mut self, statement: &CreateStmt) -> Result<SchemaChange> {
        check_placement(statement.tablespacename(), statement.access_method())?;
        let mut relation = self.new_relation(statement.relation(), statement.if_not_exists)?;
        relation.set_on_commit(statement.oncommit)?;
        relation.options = parameters(options(statement.options())?, TABLE_PARAMETERS)?;
        let lineage = self.lineage(statement)?;
        let inherited = self.inherited_columns(&lineage);
        let of_type = statement.of_typename().map(|name| self.table_type(name)).transpose()?;
        let mut columns = of_type.map(super::typed_table::columns_of).unwrap_or_default();
        let (mut keys, mut named, mut models) = (Declared::new(), Vec::new(), Vec::new());
        for element in statement.table_elts() {
            match element {
                Node::ColumnDef(options) if of_type.is_some() => {
                    self.column_options(
                        options,
                        (&relation.name.name, &mut columns),
                        &mut keys,
                        &mut named,
                    )?;
                }
                Node::ColumnDef(definition) if definition.type_name().is_none() => {
                    let column = known_column(&inherited, required(definition.colname())?)?;
                    columns.push(self.with_clauses(
                        column.into(),
                        definition,
                        &relation.name.name,
                        &mut keys,
                    )?);
                }
                Node::ColumnDef(definition) => {
                    columns.push(self.column_definition(
                        definition,
                        &relation.name.name,
                        &mut keys,
                    )?);
                }
                Node::Constraint(constraint) => {
                    keys.push((self.constraint(constraint, None)?, Location(constraint.location)));
                }
                Node::TableLikeClause(like) => {
                    models.push(self.like(like, &mut columns, &mut keys)?)
                }
                _ => return Err(malformed()),
            }
        }
        let plain: Vec<_> = columns.iter().map(|it| it.column.clone()).collect();
        check_columns(&plain)?;
        let constraints = arrange(keys, &relation.name.name, &[inherited, plain].concat())?;
        let (of_type, materialized) = (of_type.map(Type::oid), None);
        Ok(SchemaChange::CreateTable(CreateTable {
            relation,
            columns,
            constraints,
            lineage,
            materialized,
            of_type,
            models,
        }))
    }

    pub(super) fn new_relation(
        &self,
        range: Option<&RangeVar>,
        if_not_exists: bool,
    ) -> Result<NewRelation> {
        let range = required(range)?;
        let persistence = match range.relpersistence as u8 {
            b't' => Persistence::Temporary(OnCommit::PreserveRows),
            b'u' => Persistence::Unlogged,
            _ => Persistence::Permanent,
        };
        let name = self.relation_name(range)?;
        Ok(NewRelation { name, persistence, if_not_exists, options: Vec::new() })
    }

    pub(super) fn column_definition(
        &mut self,
        definition: &ColumnDef,
        table: &str,
        keys: &mut Declared,
    ) -> Result<ColumnDefinition> {
        refuse([(!definition.fdwoptions().is_empty(), "OPTIONS")])?;
        let (name, type_name) =
            (required(definition.colname())?, required(definition.type_name())?);
        let serial = serial_type(type_name)?;
        let (ty, typmod) = match serial {
            Some(ty) => (ty, Typmod::NONE),
            None => self.column_type(definition)?,
        };
        let mut defined = ColumnDefinition::from(Column { typmod, ..Column::new(name, ty) });
        defined.sequence = serial.map(|_| SequenceOptions::default());
        super::tuning::define(definition, &mut defined.column)?;
        self.with_clauses(defined, definition, table, keys)
    }

    /// Adds what follows a column's type.
    pub(super) fn with_clauses(
        &mut self,
        mut defined: ColumnDefinition,
        definition: &ColumnDef,
        table: &str,
        keys: &mut Declared,
    ) -> Result<ColumnDefinition> {
        let name = required(definition.colname())?;
        check_qualifiers(definition.constraints())?;
        let (mut not_null, own) = (defined.sequence.as_ref().map(|_| true), keys.len());
        for node in definition.constraints() {
            let Node::Constraint(constraint) = node else { return Err(malformed()) };
            let location = Location(constraint.location);
            let conflict = |problem: &str| {
                syntax_error(format!("{problem} for column \"{name}\" of table \"{table}\""))
                    .at(location)
            };
            let contype = constraint.contype;
            if matches!(contype, CONSTR_NULL | CONSTR_NOTNULL | CONSTR_PRIMARY | CONSTR_IDENTITY) {
                let stated = contype != CONSTR_NULL;
                if *not_null.get_or_insert(stated) != stated {
                    return Err(conflict("conflicting NULL/NOT NULL declarations"));
                }
            }
            match contype {
                CONSTR_NULL => {}
                CONSTR_DEFAULT | CONSTR_IDENTITY | CONSTR_GENERATED => {
                    if let Some(problem) = second_source(&defined, constraint) {
                        return Err(conflict(problem));
                    }
                    self.value_source(&mut defined, constraint)?;
                }
                _ => self.column_constraint(constraint, name, keys, own)?,
            }
        }
        if defined.sequence.is_some() {
            let implied = ConstraintDefinition::NotNull(NotNullDefinition::implied(name));
            keys.push((implied, Location(definition.location)));
        }
        Ok(defined)
    }

    pub(super) fn column_type(&mut self, definition: &ColumnDef) -> Result<(Type, Typmod)> {
        let (ty, typmod) =
            self.collated_type(required(definition.type_name())?, definition.coll_clause())?;
        self.names().check_type_usage(ty).map(|()| (ty, typmod))
    }

    /// DEFAULT or GENERATED.
    fn value_source(
        &mut self,
        defined: &mut ColumnDefinition,
        constraint: &Constraint,
    ) -> Result<()> {
        if constraint.contype == CONSTR_IDENTITY {
            defined.column.identity = Some(identity(constraint.generated_when as u8));
            defined.sequence = Some(self.identity_options(constraint.options())?);
            return Ok(());
        }
        defined.column.is_generated = constraint.contype == CONSTR_GENERATED;
        defined.column.is_virtual =
            defined.column.is_generated && constraint.generated_kind as u8 != b's';
        defined.expression = Some(Syntax::of_expression(constraint.raw_expr())?);
        Ok(())
    }
}

/// The column that a definition without a type is about.
fn known_column(known: &[Column], name: &str) -> Result<Column> {
    let column = known.iter().find(|column| column.name == name).ok_or_else(|| {
        SqlError::new(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" does not exist"))
    })?;
    Ok(Column { typmod: column.typmod, ..Column::new(name, column.ty) })
}

pub(super) fn identity(when: u8) -> Identity {
    if when == b'a' { Identity::Always } else { Identity::ByDefault }
}

/// What is wrong with this clause if the column already has a source of values.
fn second_source(defined: &ColumnDefinition, clause: &Constraint) -> Option<&'static str> {
    let earlier = match &defined.column {
        Column { identity: Some(_), .. } => CONSTR_IDENTITY,
        Column { is_generated: true, .. } => CONSTR_GENERATED,
        _ if defined.expression.is_some() || defined.sequence.is_some() => CONSTR_DEFAULT,
        _ => return None,
    };
    Some(match (earlier.min(clause.contype), earlier.max(clause.contype)) {
        (CONSTR_DEFAULT, CONSTR_DEFAULT) => "multiple default values specified",
        (CONSTR_DEFAULT, CONSTR_IDENTITY) => "both default and identity specified",
        (CONSTR_DEFAULT, _) => "both default and generation expression specified",
        (CONSTR_IDENTITY, CONSTR_IDENTITY) => "multiple identity specifications",
        (CONSTR_IDENTITY, _) => "both identity and generation expression specified",
        _ => "multiple generation clauses specified",
    })
}

fn serial_type(name: &TypeName) -> Result<Option<Type>> {
    let only = name.names().first().filter(|_| name.names().len() == 1);
    let ty = match only.and_then(|part| part.sval()) {
        Some("smallserial" | "serial2") => Type::Int2,
        Some("serial" | "serial4") => Type::Int4,
        Some("bigserial" | "serial8") => Type::Int8,
        _ => return Ok(None),
    };
    if !name.array_bounds().is_empty() {
        let message = "array of serial is not implemented";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    Ok(Some(ty))
}

/// There is one place and one way to store a table.
pub(super) fn check_placement(tablespace: Option<&str>, method: Option<&str>) -> Result<()> {
    let undefined = |kind, name| {
        Err(SqlError::new(SqlState::UNDEFINED_OBJECT, format!("{kind} \"{name}\" does not exist")))
    };
    match (tablespace, method) {
        (Some("pg_global"), _) => Err(SqlError::invalid_parameter(
            "only shared relations can be placed in pg_global tablespace",
        )),
        (Some(name), _) if name != "pg_default" => undefined("tablespace", name),
        (_, Some(name)) if IndexMethod::named(name).is_some() => Err(SqlError::new(
            SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!("access method \"{name}\" is not of type TABLE"),
        )),
        (_, Some(name)) if name != "heap" => undefined("access method", name),
        _ => Ok(()),
    }
}

impl NewRelation {
    pub(super) fn set_on_commit(&mut self, action: OnCommitAction::Type) -> Result<()> {
        let action = match action {
            OnCommitAction::ONCOMMIT_NOOP => return Ok(()),
            OnCommitAction::ONCOMMIT_DELETE_ROWS => OnCommit::DeleteRows,
            OnCommitAction::ONCOMMIT_DROP => OnCommit::Drop,
            _ => OnCommit::PreserveRows,
        };
        let is_in_temporary_schema = self.name.schema.as_deref() == Some("pg_temp");
        if !matches!(self.persistence, Persistence::Temporary(_)) && !is_in_temporary_schema {
            let message = "ON COMMIT can only be used on temporary tables";
            return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        self.persistence = Persistence::Temporary(action);
        Ok(())
    }
}

pub(super) fn check_columns(columns: &[Column]) -> Result<()> {
    (0..columns.len()).try_for_each(|at| check_new_column(&columns[at], &columns[..at], 0))
}

/// `dropped` counts the table's dropped columns.
pub fn check_new_column(column: &Column, earlier: &[Column], dropped: usize) -> Result<()> {
    let Column { name, ty, .. } = column;
    let (state, message) = if earlier.len() + dropped >= MAX_COLUMNS {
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
