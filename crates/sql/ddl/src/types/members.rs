//! The labels of enums, and the fields of composite types.

use super::wrong_kind;
use crate::Host;
use crate::drop::{self, Behavior};
use crate::lock::skip;
use unlatch_binder::{TypeEdit, repeated_column};
use unlatch_catalog::{Class, Object};
use unlatch_types::{
    DefinedType, Field, Fields, Kind, Labels, Privileges, Result, SqlError, SqlState,
};

const MAX_FIELDS: usize = 1600;

pub(super) fn edit(
    host: &mut dyn Host,
    definition: &mut DefinedType,
    edit: &TypeEdit,
) -> Result<()> {
    if let TypeEdit::AddField(field) | TypeEdit::SetFieldType(field) = edit {
        host.rights().require(Class::Type, field.ty.oid(), Privileges::USAGE)?;
    }
    let is_for_enum = matches!(edit, TypeEdit::AddLabel { .. } | TypeEdit::RenameLabel { .. });
    let (name, is_new) = (&definition.name, host.catalog().user_type(definition.oid).is_none());
    let (edited, lenience) = match (&definition.kind, edit) {
        (Kind::Enum(labels), _) if is_for_enum => {
            (edit_labels(labels, edit).map(Kind::Enum), SqlState::DUPLICATE_OBJECT)
        }
        (Kind::Composite(fields), TypeEdit::AddField(it))
            if is_new && fields.find(&it.name).is_some() =>
        {
            return Err(repeated_column(&it.name));
        }
        (Kind::Composite(fields), _) if !is_for_enum => {
            (edit_fields(name, fields, edit).map(Kind::Composite), SqlState::UNDEFINED_COLUMN)
        }
        _ if is_for_enum => return Err(wrong_kind(format!("{name} is not an enum"))),
        _ => return Err(wrong_kind(format!("\"{name}\" is not a composite type"))),
    };
    let is_lenient = matches!(
        edit,
        TypeEdit::AddLabel { if_not_exists: true, .. }
            | TypeEdit::DropField { if_exists: true, .. }
    );
    match edited {
        Err(error) if is_lenient && error.state == lenience => skip(host, error.state, &error),
        edited => definition.kind = edited?,
    }
    Ok(())
}

/// Deals with the views and expressions that use a field which is to go, or to change its type.
pub(super) fn release_field(
    host: &mut dyn Host,
    definition: &DefinedType,
    edit: &TypeEdit,
    cascade: bool,
) -> Result<()> {
    let (
        TypeEdit::DropField { name, .. } | TypeEdit::SetFieldType(Field { name, .. }),
        Kind::Composite(fields),
    ) = (edit, &definition.kind)
    else {
        return Ok(());
    };
    let field =
        fields.find(name).map(|(place, _)| Object::column(definition.oid, place as i16 + 1));
    let users = Vec::from_iter(
        field.into_iter().flat_map(|it| host.catalog().dependents(it)).map(|it| it.0),
    );
    let Some(first) = users.first().map(|&user| drop::describe(host, user)) else { return Ok(()) };
    let (state, verb) = match edit {
        TypeEdit::SetFieldType(_) => (SqlState::FEATURE_NOT_SUPPORTED, "alter type of"),
        _ if cascade => return drop::objects(host, &users, Behavior::Cascade),
        _ => (SqlState::DEPENDENT_OBJECTS_STILL_EXIST, "drop"),
    };
    Err(SqlError::new(state, format!("cannot {verb} a column used by {first}")))
}

fn edit_labels(labels: &Labels, edit: &TypeEdit) -> Result<Labels> {
    let position = |text: &str| {
        labels.position(text).ok_or_else(|| {
            SqlError::invalid_parameter(format!("\"{text}\" is not an existing enum label"))
        })
    };
    let check_new = |text: &str| match labels.position(text) {
        Some(_) => Err(SqlError::new(
            SqlState::DUPLICATE_OBJECT,
            format!("enum label \"{text}\" already exists"),
        )),
        None => Ok(()),
    };
    match edit {
        TypeEdit::AddLabel { text, neighbour, .. } => {
            check_new(text)?;
            let beside = |(other, is_after): &(String, bool)| {
                Ok::<_, SqlError>(position(other)? + usize::from(*is_after))
            };
            Ok(labels.inserted(neighbour.as_ref().map_or(Ok(labels.all().len()), beside)?, text))
        }
        TypeEdit::RenameLabel { old, new } => {
            let position = position(old)?;
            check_new(new).map(|()| labels.renamed(position, new))
        }
        _ => Ok(labels.clone()),
    }
}

fn edit_fields(type_name: &str, fields: &Fields, edit: &TypeEdit) -> Result<Fields> {
    let error = |state, name: &str, problem| {
        SqlError::new(state, format!("column \"{name}\" of relation \"{type_name}\" {problem}"))
    };
    let place = |name| {
        fields
            .find(name)
            .map(|(place, _)| place)
            .ok_or_else(|| error(SqlState::UNDEFINED_COLUMN, name, "does not exist"))
    };
    let check_new = |name| {
        fields
            .find(name)
            .map_or(Ok(()), |_| Err(error(SqlState::DUPLICATE_COLUMN, name, "already exists")))
    };
    let mut all: Vec<Field> = fields.all().to_vec();
    match edit {
        TypeEdit::AddField(_) if all.len() == MAX_FIELDS => {
            return Err(SqlError::new(
                SqlState::TOO_MANY_COLUMNS,
                format!("tables can have at most {MAX_FIELDS} columns"),
            ));
        }
        TypeEdit::AddField(field) => check_new(&field.name).map(|()| all.push(field.clone()))?,
        TypeEdit::SetFieldType(field) => all[place(&field.name)?] = field.clone(),
        TypeEdit::RenameField { old, new } => {
            let place = place(old)?;
            check_new(new)?;
            all[place].name.clone_from(new);
        }
        TypeEdit::DropField { name, .. } => {
            let place = place(name)?;
            all[place] = all[place].dropped();
        }
        _ => {}
    }
    Ok(Fields::new(all))
}
