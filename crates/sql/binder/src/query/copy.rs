//! COPY FROM and COPY TO.

use super::copy_options::{StatedOptions, not_supported};
use super::range::Range;
use super::{Clause, own_columns};
use crate::binder::Binder;
use crate::error::{At, refuse, required};
use crate::names::{column_position, identifiers, repeated_column};
use crate::{CopyFrom, Destination, Expr, ExprKind, Statement, parse, quote_identifier};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::CopyStmt;
use unlatch_catalog::{Rows, Table, predefined};
use unlatch_engine::LockMode;
use unlatch_types::{Privileges, Result, SqlError, SqlState};

impl Binder<'_> {
    pub(crate) fn copy(&mut self, copy: &CopyStmt) -> Result<Statement> {
        let (needed, action) = match (copy.is_program, copy.is_from) {
            (true, _) => (predefined::EXECUTE_SERVER_PROGRAM, "to or from an external program"),
            (_, true) => (predefined::READ_SERVER_FILES, "from a file"),
            (_, false) => (predefined::WRITE_SERVER_FILES, "to a file"),
        };
        if copy.filename().is_some() {
            let rights =
                self.environment.catalog().rights(self.environment.search_path().actor().role);
            rights.require_role(needed, &format!("COPY {action}"))?;
        }
        refuse([(copy.is_program, "COPY with a program")])?;
        match copy.is_from {
            true => Ok(Statement::CopyFrom(self.copy_from(copy)?.into())),
            false => self.copy_to(copy),
        }
    }

    fn copy_from(&mut self, copy: &CopyStmt) -> Result<CopyFrom> {
        let table = self.open_target(required(copy.relation())?)?;
        if self.taken_instead(&table, &[unlatch_catalog::Operation::Insert]) == 0 {
            check_kind(&table, "to")?;
        }
        if self.governed_target()?.is_some() {
            return Err(not_supported("COPY FROM not supported with row-level security")
                .with_hint("Use INSERT statements instead."));
        }

        let range = Range::of_table(&table).watched(self.watch(&table, true));
        let filter = self.in_scope(Some(range), Clause::Where, |binder| {
            binder.filter(copy.where_clause(), Clause::Where)
        })?;
        let stated = StatedOptions::read(copy)?;
        let columns = copied_columns(copy, &table)?;
        self.note_write(Privileges::INSERT, columns.iter().copied());
        let names: Vec<_> = columns.iter().map(|&at| &*table.columns[at].name).collect();
        let options = stated.for_columns(&names, Some(&table))?;
        let mut defaults = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            if !column.is_generated
                && (column.default.is_some() || column.ty.domain().is_some())
                && (options.default.is_some() || !columns.contains(&position))
            {
                defaults.push((position, self.default_value(column)?));
            }
        }
        let mut checks = Vec::new();
        for &position in &columns {
            let value = Expr::new(ExprKind::Subject, table.columns[position].ty);
            let check = self.constrained(value)?;
            checks.extend((check.kind != ExprKind::Subject).then_some((position, check)));
        }
        let mut read = filter.iter().flat_map(own_columns);
        if let Some((_, location)) = read.find(|&(at, _)| table.columns[at].is_generated) {
            let message = "generated columns are not supported in COPY FROM WHERE conditions";
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message).at(location));
        }
        Ok(CopyFrom { table, columns, defaults, checks, filter, options })
    }

    fn copy_to(&mut self, copy: &CopyStmt) -> Result<Statement> {
        let (source, table) = match copy.relation() {
            Some(name) => {
                let table = self.unchecked(|it| it.open_table(name, LockMode::AccessShare))?;
                check_kind(&table, "from")?;
                let columns = copied_columns(copy, &table)?.into_iter();
                let columns: Vec<_> =
                    columns.map(|at| quote_identifier(&table.columns[at].name)).collect();
                let parts = name.schemaname().into_iter().chain(name.relname());
                let parts: Vec<_> = parts.map(quote_identifier).collect();
                let query = format!("SELECT {} FROM ONLY {}", columns.join(", "), parts.join("."));
                (self.any_statement(parse(&query)?.node(0)?)?, Some(table))
            }
            None => match copy.query() {
                Node::SelectStmt(select) if select.into_clause().is_some() => {
                    return Err(not_supported("COPY (SELECT INTO) is not supported"));
                }
                query => (self.any_statement(query)?, None),
            },
        };
        let stated = StatedOptions::read(copy)?;
        let columns = source.columns();
        let columns =
            columns.ok_or_else(|| not_supported("COPY query must have a RETURNING clause"))?;
        let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
        self.destination = Some(Destination::Copy(stated.for_columns(&names, table.as_deref())?));
        Ok(source)
    }
}

fn check_kind(table: &Table, direction: &str) -> Result<()> {
    let kind = match table.rows {
        Rows::Query(_) => "view",
        Rows::Sequence(_) => "sequence",
        _ if table.is_partitioned() && direction == "from" => "partitioned table",
        _ => return Ok(()),
    };
    let message = format!("cannot copy {direction} {kind} \"{}\"", table.name);
    Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message))
}

/// The positions of the columns that are listed, or else of all.
fn copied_columns(copy: &CopyStmt, table: &Table) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for name in identifiers(copy.attlist())? {
        let position = column_position(table, name)?;
        if table.columns[position].is_generated {
            let message = format!("column \"{name}\" is a generated column");
            return Err(SqlError::new(SqlState::INVALID_COLUMN_REFERENCE, message)
                .with_detail("Generated columns cannot be used in COPY."));
        }
        if columns.contains(&position) {
            return Err(repeated_column(name));
        }
        columns.push(position);
    }
    if columns.is_empty() {
        columns.extend((0..table.columns.len()).filter(|&at| !table.columns[at].is_generated));
    }
    Ok(columns)
}
