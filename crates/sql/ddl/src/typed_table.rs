//! Tables whose columns are the fields of a composite type, and follow them.

use crate::{Host, column};
use unlatch_binder::{Alteration, ColumnChange, TypeEdit};
use unlatch_catalog::{Column, Object, Table};
use unlatch_engine::LockMode;
use unlatch_types::{DefinedType, Oid, Result, SqlError, SqlState, Type};

/// OF, or NOT OF.
pub(crate) fn set_type(host: &mut dyn Host, table: &Table, ty: Option<Type>) -> Result<()> {
    let name = &table.name;
    match ty.and_then(Type::fields) {
        Some(_) if !table.family.parents.is_empty() => {
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, "typed tables cannot inherit"));
        }
        None if table.of_type.is_none() => {
            return Err(SqlError::new(
                SqlState::WRONG_OBJECT_TYPE,
                format!("\"{name}\" is not a typed table"),
            ));
        }
        Some(fields) => {
            let due = fields.iter().map(|(_, it)| (&it.name, it.ty, it.typmod));
            if !due.eq(table.columns.iter().map(|it| (&it.name, it.ty, it.typmod))) {
                let message =
                    format!("the columns of table \"{name}\" are not the fields of its type");
                return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
            }
        }
        None => {}
    }
    host.edit(table.oid, |table| table.of_type = ty.map(Type::oid))
}

/// Only its type decides which columns it has.
pub(crate) fn check_alteration(table: &Table, action: &Alteration) -> Result<()> {
    let verb = match action {
        _ if table.of_type.is_none() => return Ok(()),
        Alteration::AddColumn { .. } => "add column to",
        Alteration::DropColumn { .. } => "drop column from",
        Alteration::Column(_, ColumnChange::Rename(_)) => "rename column of",
        Alteration::Column(_, ColumnChange::Type { .. }) => "alter column type of",
        _ => return Ok(()),
    };
    Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot {verb} typed table")))
}

/// Makes an edit of a type's fields in its tables too.
pub(crate) fn follow(
    host: &mut dyn Host,
    ty: &DefinedType,
    edit: &TypeEdit,
    cascade: bool,
) -> Result<()> {
    let is_typed =
        |oid: &Oid| host.catalog().table(*oid).is_some_and(|it| it.of_type == Some(ty.oid));
    let users = host.catalog().dependents(Object::whole(ty.oid)).map(|(user, _)| user.oid);
    for oid in Vec::from_iter(users.filter(is_typed)) {
        if !cascade {
            let message = format!(
                "cannot alter type \"{}\" because it is the type of a typed table",
                ty.name
            );
            return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                .with_hint("Use ALTER ... CASCADE to alter the typed tables too."));
        }
        host.lock_table(oid, LockMode::AccessExclusive)?;
        let table = &*host.current(oid)?;
        host.check_not_in_use(table, "ALTER TABLE")?;
        match edit {
            TypeEdit::AddField(it) => {
                let added = Column { typmod: it.typmod, ..Column::new(&it.name, it.ty) };
                column::add(host, table, &added.into(), false)?;
            }
            TypeEdit::SetFieldType(it) => {
                let change = ColumnChange::Type { ty: it.ty, typmod: it.typmod, using: None };
                column::change(host, table, &it.name, &change)?;
            }
            TypeEdit::RenameField { old, new } => {
                column::change(host, table, old, &ColumnChange::Rename(new.clone()))?
            }
            TypeEdit::DropField { name, if_exists } => {
                column::drop(host, table, name, *if_exists, true)?
            }
            _ => {}
        }
    }
    Ok(())
}
