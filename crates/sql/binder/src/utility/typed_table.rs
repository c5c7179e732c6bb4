//! Tables whose columns are the fields of a composite type.

use super::constraint::Declared;
use crate::ColumnDefinition;
use crate::binder::Binder;
use crate::error::{refuse, required};
use crate::expression::resolve_type;
use crate::names::repeated_column;
use pg_raw_parse::nodes::{ColumnDef, TypeName};
use unlatch_catalog::Column;
use unlatch_types::{Result, SqlError, SqlState, Type};

impl Binder<'_> {
    /// The type after OF.
    pub(super) fn table_type(&mut self, name: &TypeName) -> Result<Type> {
        let (ty, _) = resolve_type(self, name)?;
        self.names().check_type_usage(ty)?;
        let is_own = self.environment.catalog().user_type(ty.oid()).is_some();
        let problem = match ty.fields() {
            Some(_) if is_own && ty.domain().is_none() => return Ok(ty),
            Some(_) if !is_own => "is the row type of another table",
            _ => "is not a composite type",
        };
        Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, format!("type {ty} {problem}")))
    }

    /// Gives one of a typed table's columns its options. `named` are those that have theirs.
    pub(super) fn column_options(
        &mut self,
        options: &ColumnDef,
        (table, columns): (&str, &mut [ColumnDefinition]),
        keys: &mut Declared,
        named: &mut Vec<String>,
    ) -> Result<()> {
        let name = required(options.colname())?;
        let Some(known) = columns.iter_mut().find(|it| it.column.name == name) else {
            let message = format!("column \"{name}\" does not exist");
            return Err(SqlError::new(SqlState::UNDEFINED_COLUMN, message));
        };
        if named.iter().any(|earlier| earlier == name) {
            return Err(repeated_column(name));
        }
        named.push(name.to_owned());
        *known = self.with_clauses(known.clone(), options, table, keys)?;
        let is_computed = known.column.is_generated || known.column.identity.is_some();
        refuse([(is_computed, "GENERATED in a typed table")])
    }
}

pub(super) fn columns_of(ty: Type) -> Vec<ColumnDefinition> {
    let fields = ty.fields().into_iter().flat_map(|fields| fields.iter());
    fields
        .map(|(_, it)| Column { typmod: it.typmod, ..Column::new(&it.name, it.ty) }.into())
        .collect()
}
