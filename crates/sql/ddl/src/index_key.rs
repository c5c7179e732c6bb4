//! An index's columns: their expressions, operator classes and collations.

use crate::{Host, naming};
use unlatch_binder::{ExprKind, IndexDefinition, KeyColumn, Purpose};
use unlatch_binder::{
    bind_conflict, bind_stored, check_collatable, is_system_column, store_expression,
};
use unlatch_catalog::{Change, Index, IndexColumn, IndexMethod, OperatorClass, Table};
use unlatch_types::{Result, SqlError, SqlState, Type};

pub(crate) fn resolve(
    host: &mut dyn Host,
    table: &Table,
    index: &IndexDefinition,
) -> Result<Vec<IndexColumn>> {
    let keys = index.columns.iter().zip(naming::index_column_names(index));
    keys.map(|(key, name)| key_column(host, table, index, key, &name)).collect()
}

/// Either row may be the one that is checked, so the operator must be its own commutator.
fn check_operator(
    host: &mut dyn Host,
    method: IndexMethod,
    ty: Type,
    operator: &str,
) -> Result<()> {
    bind_conflict(host, &[(ty, operator)])?;
    let problem = match operator {
        "=" => return Ok(()),
        "<>" | "&&" | "-|-" if matches!(method, IndexMethod::Gist | IndexMethod::Spgist) => {
            return Ok(());
        }
        "<>" | "&&" | "-|-" => "is not a member of the index's operator family",
        _ => "is not commutative",
    };
    Err(SqlError::new(
        SqlState::WRONG_OBJECT_TYPE,
        format!("operator {operator}({ty},{ty}) {problem}"),
    ))
}

fn key_column(
    host: &mut dyn Host,
    table: &Table,
    index: &IndexDefinition,
    key: &KeyColumn,
    name: &str,
) -> Result<IndexColumn> {
    let (column, expression, ty) = match &key.expression {
        Some(syntax) => {
            let sql = store_expression(host, syntax, Purpose::IndexKey(table))?;
            let value = bind_stored(host, &sql, Purpose::IndexKey(table))?;
            match value.kind {
                ExprKind::Column { index, .. } if table.columns[index].ty == value.ty => {
                    (index, None, value.ty)
                }
                _ => (0, Some(sql), value.ty),
            }
        }
        None if is_system_column(&key.name) => {
            let message = "index creation on system columns is not supported";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        None => {
            index.position(&key.name, &table.columns).map(|at| (at, None, table.columns[at].ty))?
        }
    };
    key.collation.map_or(Ok(()), |_| check_collatable(ty))?;
    let used = expression
        .iter()
        .flat_map(|sql| &sql.columns)
        .filter_map(|it| table.position_of_number(it.0));
    if used.chain(expression.is_none().then_some(column)).any(|at| table.columns[at].is_virtual) {
        let message = "indexes on virtual generated columns are not supported";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    if ty.is_pseudo() {
        let message = format!("column \"{name}\" has pseudo-type {ty}");
        return Err(SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message));
    }
    let stated =
        key.class.as_deref().map(|name| class_named(host, index.method, name)).transpose()?;
    let class = class_for(host, index.method, stated, ty)?;
    key.operator.iter().try_for_each(|it| check_operator(host, index.method, ty, it))?;
    Ok(IndexColumn {
        expression,
        order: key.order,
        class,
        collation: key.collation,
        operator: key.operator.clone(),
        ..IndexColumn::new(column, name, ty)
    })
}

/// The class, unless it is of an extension that the database lacks. It locks that extension.
fn available(
    host: &mut dyn Host,
    class: Option<&'static OperatorClass>,
) -> Result<Option<&'static OperatorClass>> {
    let Some(extension) = class.and_then(OperatorClass::extension) else { return Ok(class) };
    host.lock_table(extension.oid(), unlatch_engine::LockMode::AccessShare)?;
    Ok(class.filter(|_| host.catalog().installed(extension.oid()).is_some()))
}

pub(crate) fn class_named(
    host: &mut dyn Host,
    method: IndexMethod,
    name: &str,
) -> Result<&'static OperatorClass> {
    available(host, method.class_named(name))?.ok_or_else(|| {
        let method = method.name();
        let message =
            format!("operator class \"{name}\" does not exist for access method \"{method}\"");
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

/// Checks that the method can index the type, and gives the class unless it is the default.
pub(crate) fn class_for(
    host: &mut dyn Host,
    method: IndexMethod,
    stated: Option<&'static OperatorClass>,
    ty: Type,
) -> Result<Option<&'static OperatorClass>> {
    let default = available(host, method.default_class(ty))?;
    match stated {
        Some(class) if !class.accepts(ty) => Err(SqlError::new(
            SqlState::DATATYPE_MISMATCH,
            format!("operator class \"{}\" does not accept data type {ty}", class.name),
        )),
        Some(_) if ty.is_ordered() => Ok(stated.filter(|_| stated != default)),
        None if ty.is_ordered() && (default.is_some() || method == IndexMethod::Btree) => Ok(None),
        _ => {
            let method = method.name();
            let message = format!(
                "data type {ty} has no default operator class for access method \"{method}\""
            );
            Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message).with_hint(
                "You must specify an operator class for the index or define a default operator \
                 class for the data type.",
            ))
        }
    }
}

/// Checks a table's indexes against the types that its columns have now.
pub(crate) fn follow_types(host: &mut dyn Host, table: &Table) -> Result<()> {
    for old in &table.indexes {
        let mut index = Index::clone(old);
        for part in &mut index.columns {
            let ty = match &part.expression {
                Some(sql) => bind_stored(host, sql, Purpose::IndexKey(table))?.ty,
                None => table.columns[part.column].ty,
            };
            part.collation.map_or(Ok(()), |_| check_collatable(ty))?;
            (part.ty, part.class) = (ty.oid(), class_for(host, old.method, part.class, ty)?);
        }
        if index != **old {
            host.change(Change::PutIndex(index))?;
        }
    }
    Ok(())
}
