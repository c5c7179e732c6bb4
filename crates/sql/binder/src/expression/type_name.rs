//! Type names.

use crate::binder::Binder;
use crate::error::{At, refuse, required, syntax_error};
use crate::names::{Names, split_qualified};
use crate::{Dependency, Location};
use pg_raw_parse::Node;
use pg_raw_parse::nodes::TypeName;
use unlatch_catalog::owner;
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type, Typmod};

/// PostgreSQL's other types, which are refused rather than said not to exist.
const NOT_BUILT: &str = "bigserial box cid circle datemultirange daterange \
    int2vector int4multirange int4range int8multirange int8range \
    line lseg macaddr macaddr8 money nummultirange numrange oidvector path pg_snapshot point \
    polygon record event_trigger internal cstring regcollation regnamespace regoper regoperator \
    regproc regprocedure regrole serial serial2 serial4 serial8 smallserial \
    tsmultirange tsrange tstzmultirange tstzrange txid_snapshot xid \
    xid8 xml";

pub(crate) fn resolve_type(binder: &mut Binder<'_>, name: &TypeName) -> Result<(Type, Typmod)> {
    refuse([(name.setof, "SETOF")]).at(Location(name.location))?;
    resolve_set_type(binder, name)
}

/// Passes over SETOF.
pub(crate) fn resolve_set_type(binder: &mut Binder<'_>, name: &TypeName) -> Result<(Type, Typmod)> {
    resolve_with(name, |parts| binder.find_type(parts, Location(name.location)))
}

fn resolve_with(
    name: &TypeName,
    find: impl FnOnce(&[&str]) -> Result<Type>,
) -> Result<(Type, Typmod)> {
    let resolve = || {
        let parts = name.names().iter().map(|part| required(part.sval()));
        let ty = find(&parts.collect::<Result<Vec<_>>>()?)?;
        let ty = if name.array_bounds().is_empty() { ty } else { ty.array()? };
        let modifiers = name.typmods().iter().map(modifier).collect::<Result<Vec<_>>>()?;
        Ok((ty, ty.typmod(&modifiers)?))
    };
    resolve().at(Location(name.location))
}

impl Binder<'_> {
    /// Finds and locks a type. The name may change its meaning during the wait.
    pub(super) fn find_type(&mut self, parts: &[&str], location: Location) -> Result<Type> {
        let mut locked = None;
        loop {
            let ty = self.pinned_type(parts, location)?;
            if ty.oid() < Oid::FIRST_USER || locked == Some(ty.oid()) {
                return self.depend_on_type(ty).map(|()| ty);
            }
            self.environment.lock_table(owner(ty.oid()), LockMode::AccessShare)?;
            locked = Some(ty.oid());
        }
    }

    /// Locks a type that is not built in, and records that the statement depends on it.
    pub(crate) fn depend_on_type(&mut self, ty: Type) -> Result<()> {
        self.depend_on_object(owner(ty.oid()), ty.name())
    }

    /// Likewise for a type, a table or an extension, by its OID.
    pub(super) fn depend_on_object(&mut self, object: Oid, name: &str) -> Result<()> {
        let lock = LockMode::AccessShare;
        if object < Oid::FIRST_USER || self.dependencies.iter().any(|it| it.table == object) {
            return Ok(());
        }
        self.environment.lock_table(object, lock)?;
        let catalog = self.environment.catalog();
        let version = catalog.user_type(object).map(|it| it.version);
        let version = version
            .or(catalog.table(object).map(|it| it.version))
            .or(catalog.installed(object).map(|it| it.version))
            .ok_or_else(|| undefined(name))?;
        self.dependencies.push(Dependency { table: object, version, lock });
        Ok(())
    }
}

/// Reads a text that holds a type's name and nothing else.
pub fn parse_type(names: Names<'_>, text: &str) -> Result<(Type, Typmod)> {
    let invalid = || syntax_error(format!("invalid type name \"{text}\""));
    // Nothing but a type may stand between these parentheses.
    let query = format!("PREPARE p({text}\n) AS SELECT");
    let resolve = || {
        let parsed = crate::parse(&query)?;
        let Node::PrepareStmt(statement) = parsed.node(0)? else { return Err(invalid()) };
        let is_alone = parsed.len() == 1 && statement.argtypes().len() == 1;
        match statement.argtypes().first().map(Node::from) {
            Some(Node::TypeName(name)) if is_alone && !name.setof => {
                resolve_with(name, |parts| type_named(names, parts))
            }
            _ => Err(invalid()),
        }
    };
    resolve().map_err(|mut error| {
        // It would point into the wrong text.
        error.position = None;
        error
    })
}

pub(crate) fn type_named(names: Names<'_>, parts: &[&str]) -> Result<Type> {
    let (schema, name) = split_qualified(names.catalog, parts)?;
    let found = match schema {
        Some(schema) => names.catalog.type_in(names.schema(schema)?, name),
        None => names.catalog.search_type(names.path, name),
    };
    found.ok_or_else(|| match NOT_BUILT.split(' ').any(|known| known == name) {
        true => SqlError::unsupported(format!("type {name}")),
        false => undefined(&parts.join(".")),
    })
}

fn undefined(name: &str) -> SqlError {
    SqlError::new(SqlState::UNDEFINED_OBJECT, format!("type \"{name}\" does not exist"))
}

fn modifier(node: Node<'_>) -> Result<i32> {
    let Node::A_Const(constant) = node else {
        return Err(syntax_error("type modifiers must be simple constants or identifiers"));
    };
    let text = constant.val().map(|value| value.to_string()).unwrap_or_default();
    text.trim().parse().map_err(|_| {
        let message = format!("invalid input syntax for type integer: \"{text}\"");
        SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
    })
}
