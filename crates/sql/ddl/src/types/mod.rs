//! CREATE, ALTER and DROP of types and domains.

mod domain;
mod members;

use crate::drop::{self, Behavior};
use crate::lock::skip;
use crate::{Host, naming, schema, typed_table};
use unlatch_binder::{NewRelation, RelationName, TypeChange, TypeEdit, TypeVerb};
use unlatch_catalog::{Change, Object, Part, Persistence, UserType};
use unlatch_engine::LockMode;
use unlatch_types::{DefinedType, Kind, Oid, Result, SqlError, SqlState, Type, truncate_name};

pub(crate) fn execute(host: &mut dyn Host, change: &TypeChange) -> Result<()> {
    let (mut object, edits) = match &change.verb {
        TypeVerb::Create(kind, edits) => (create(host, &change.names[0], kind)?, edits),
        TypeVerb::CreateRange(kind, multirange) => {
            return create_range(host, &change.names[0], kind, multirange.clone());
        }
        TypeVerb::Alter(edits) => {
            // Those who use the old labels need not wait: each keeps its rank.
            let adds_label =
                matches!(edits[..], [TypeEdit::AddLabel { .. } | TypeEdit::RenameLabel { .. }]);
            let mode =
                if adds_label { LockMode::ShareUpdateExclusive } else { LockMode::AccessExclusive };
            (lock(host, &change.names[0], change.is_domain, mode)?, edits)
        }
        &TypeVerb::Drop { if_exists, cascade } => {
            return drop_named(host, change, if_exists, cascade);
        }
    };
    for edit in edits {
        match edit {
            TypeEdit::Rename(name) => relocate(host, &mut object.definition, None, name)?,
            TypeEdit::SetSchema(name) => {
                let (schema, name) = (
                    schema::lock(host, name, LockMode::AccessShare)?,
                    object.definition.name.clone(),
                );
                if schema != object.definition.schema {
                    relocate(host, &mut object.definition, Some(schema), &name)?;
                }
            }
            _ if change.is_domain => domain::edit(host, &mut object, edit)?,
            _ => {
                let (edit, cascade) = match edit {
                    TypeEdit::Cascading(edit) => (&**edit, true),
                    _ => (edit, false),
                };
                members::release_field(host, &object.definition, edit, cascade)?;
                members::edit(host, &mut object.definition, edit)?;
                typed_table::follow(host, &object.definition, edit, cascade)?;
            }
        }
    }
    put(host, object)
}

/// The comments on the parts that it has lost go too.
fn put(host: &mut dyn Host, object: UserType) -> Result<()> {
    let is_gone = |it: &Object| it.part != Part::Whole && object.part_name(it.part).is_none();
    let commented = host.catalog().commented(Object::whole(object.definition.oid));
    for part in Vec::from_iter(commented.filter(is_gone)) {
        host.change(Change::Comment(part, "".into()))?;
    }
    host.change(Change::PutType(object))
}

fn create(host: &mut dyn Host, name: &RelationName, kind: &Kind) -> Result<UserType> {
    let relation = NewRelation {
        name: name.clone(),
        persistence: Persistence::Permanent,
        if_not_exists: false,
        options: Vec::new(),
    };
    let (schema, _) = schema::for_creation(host, &relation)?;
    let names = unlatch_binder::Names { catalog: host.catalog(), path: host.search_path() };
    kind.parts().into_iter().try_for_each(|ty| names.check_type_usage(ty))?;
    claim(host, schema, &name.name)?;
    let definition =
        DefinedType { oid: host.new_oid()?, schema, name: name.name.clone(), kind: kind.clone() };
    let base = if let Kind::Domain(domain) = kind {
        host.catalog().user_type(domain.base.oid())
    } else {
        None
    };
    Ok(UserType {
        default: base.and_then(|base| base.default.clone()),
        ..UserType::new(definition)
    })
}

/// A multirange type comes with it, and goes with it.
fn create_range(
    host: &mut dyn Host,
    name: &RelationName,
    kind: &Kind,
    multirange: Option<RelationName>,
) -> Result<()> {
    let range = create(host, name, kind)?;
    let usual = match name.name.contains("range") {
        true => name.name.replacen("range", "multirange", 1),
        false => format!("{}_multirange", name.name),
    };
    let usual = RelationName { schema: name.schema.clone(), name: truncate_name(&usual).into() };
    let kind = Kind::Multirange(range.ty());
    put(host, range)?;
    let multirange = create(host, &multirange.unwrap_or(usual), &kind)?;
    put(host, multirange)
}

/// Fails if a type has this name. A table's name is its row type's too.
pub(crate) fn check_name_is_free(host: &dyn Host, schema: Oid, name: &str) -> Result<()> {
    match host.catalog().type_in(schema, name) {
        None | Some(Type::Array(_)) => Ok(()),
        Some(_) => Err(SqlError::new(
            SqlState::DUPLICATE_OBJECT,
            format!("type \"{name}\" already exists"),
        )),
    }
}

fn claim(host: &mut dyn Host, schema: Oid, name: &str) -> Result<()> {
    check_name_is_free(host, schema, name)?;
    naming::claim(host, schema, name)
}

fn relocate(
    host: &mut dyn Host,
    definition: &mut DefinedType,
    schema: Option<Oid>,
    name: &str,
) -> Result<()> {
    schema.map_or(Ok(()), |new| schema::check_move(host, definition.schema, new, name))?;
    let schema = schema.unwrap_or(definition.schema);
    schema::check_may_create(host, schema)?;
    claim(host, schema, name)?;
    let (catalog, storage) = host.transaction();
    catalog.release_name(storage, definition.schema, &definition.name)?;
    (definition.schema, definition.name) = (schema, name.to_owned());
    Ok(())
}

fn wrong_kind(message: String) -> SqlError {
    SqlError::new(SqlState::WRONG_OBJECT_TYPE, message)
}

fn find(host: &dyn Host, name: &RelationName, is_domain: bool) -> Result<Type> {
    let found = match name.stated_schema(host)? {
        Some(schema) => host.catalog().type_in(schema, &name.name),
        None => host.catalog().search_type(host.search_path(), &name.name),
    };
    match found {
        Some(ty) if is_domain && ty.domain().is_none() => {
            Err(wrong_kind(format!("\"{name}\" is not a domain")))
        }
        Some(ty) => Ok(ty),
        None => Err(SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("type \"{name}\" does not exist"),
        )),
    }
}

/// The name may change its meaning during the wait, so the search repeats until two agree.
fn lock_any(
    host: &mut dyn Host,
    name: &RelationName,
    is_domain: bool,
    mode: LockMode,
    permission: crate::lock::Permission,
) -> Result<Type> {
    loop {
        let oid = find(host, name, is_domain)?.oid();
        permission(host, oid)?;
        host.lock_table(oid, mode)?;
        match find(host, name, is_domain)? {
            ty if ty.oid() == oid => return Ok(ty),
            _ => {}
        }
    }
}

fn lock(
    host: &mut dyn Host,
    name: &RelationName,
    is_domain: bool,
    mode: LockMode,
) -> Result<UserType> {
    let ty = lock_any(host, name, is_domain, mode, &|host, oid| host.rights().require_owner(oid))?;
    let found = host.catalog().user_type(ty.oid()).map(|it| UserType::clone(it));
    found.ok_or_else(|| {
        wrong_kind(format!("cannot alter {ty}, which is built in, an array or a table's row type"))
    })
}

pub(crate) fn comment(
    host: &mut dyn Host,
    name: &RelationName,
    is_domain: bool,
    text: &str,
) -> Result<()> {
    let ty = lock(host, name, is_domain, LockMode::ShareUpdateExclusive)?;
    host.change(Change::Comment(Object::whole(ty.definition.oid), text.into()))
}

/// For COMMENT ON COLUMN. `None` unless the name is that of a composite type.
pub(crate) fn field_to_comment(
    host: &mut dyn Host,
    name: &RelationName,
    field: &str,
) -> Result<Option<Object>> {
    let is_composite =
        |ty: Type| host.catalog().composite_of(unlatch_catalog::relation_of(ty.oid())).is_some();
    if !find(host, name, false).is_ok_and(is_composite) {
        return Ok(None);
    }
    let ty = lock(host, name, false, LockMode::ShareUpdateExclusive)?.ty();
    let place = ty.fields().and_then(|all| all.iter().find(|(_, it)| it.name == field));
    let message = || format!("column \"{field}\" of relation \"{}\" does not exist", name.name);
    let (place, _) = place.ok_or_else(|| SqlError::new(SqlState::UNDEFINED_COLUMN, message()))?;
    Ok(Some(Object::column(ty.oid(), place as i16 + 1)))
}

fn drop_named(
    host: &mut dyn Host,
    change: &TypeChange,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let mut targets = Vec::new();
    for name in &change.names {
        match lock_any(
            host,
            name,
            change.is_domain,
            LockMode::AccessExclusive,
            &crate::access::may_drop,
        ) {
            Ok(ty)
                if host.catalog().user_type(ty.oid()).is_some()
                    && !matches!(ty.kind(), Some(Kind::Multirange(_))) =>
            {
                targets.push(Object::whole(ty.oid()))
            }
            Ok(ty) => {
                let message = format!("cannot drop type {ty} because another object requires it");
                return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message));
            }
            Err(error)
                if if_exists
                    && [SqlState::UNDEFINED_OBJECT, SqlState::INVALID_SCHEMA_NAME]
                        .contains(&error.state) =>
            {
                skip(host, SqlState::SUCCESSFUL_COMPLETION, &error);
            }
            Err(error) => return Err(error),
        }
    }
    drop::objects(host, &targets, if cascade { Behavior::Cascade } else { Behavior::Restrict })
}

pub(crate) fn constraint_to_comment(
    host: &mut dyn Host,
    domain: &RelationName,
    name: &str,
) -> Result<Object> {
    let domain = lock(host, domain, true, LockMode::ShareUpdateExclusive)?;
    let found = domain.constraints.iter().find(|it| it.name == name).ok_or_else(|| {
        let message =
            format!("constraint \"{name}\" for domain {} does not exist", domain.definition.name);
        SqlError::new(SqlState::UNDEFINED_OBJECT, message)
    })?;
    Ok(Object { oid: domain.definition.oid, part: Part::Default(found.number) })
}

/// A type, or a field or a constraint of it, as messages name it.
pub(crate) fn describe(host: &dyn Host, object: &UserType, part: Part) -> String {
    let name = host.context().names().format_type(object.ty(), None);
    match (part, object.part_name(part)) {
        (Part::Column(_), Some(field)) => format!("column {field} of composite type {name}"),
        (_, Some(constraint)) => format!("constraint {constraint}"),
        (_, None) => format!("type {name}"),
    }
}

/// Removes a type, or a field or a constraint of it, which nothing depends on any longer.
pub(crate) fn remove(host: &mut dyn Host, mut object: UserType, part: Part) -> Result<()> {
    match (part, object.part_name(part).map(str::to_owned)) {
        (Part::Column(_), Some(name)) => {
            members::edit(
                host,
                &mut object.definition,
                &TypeEdit::DropField { name, if_exists: false },
            )?;
        }
        (_, Some(name)) => object.constraints.retain(|it| it.name != name),
        (_, None) => return host.change(Change::Remove(object.definition.oid)),
    }
    put(host, object)
}
