//! Type names.

use crate::Location;
use crate::error::{At, refuse, required, syntax_error};
use crate::names::Names;
use pg_raw_parse::Node;
use pg_raw_parse::nodes::TypeName;
use unlatch_types::{Result, SqlError, SqlState, Type, Typmod};

/// PostgreSQL's other types, which are refused rather than said not to exist.
const NOT_BUILT: &str = "aclitem bigserial bit box cid cidr circle datemultirange daterange \
    inet int2vector int4multirange int4range int8multirange int8range jsonpath \
    line lseg macaddr macaddr8 money nummultirange numrange oidvector path pg_snapshot point \
    polygon record refcursor regcollation regconfig regdictionary regnamespace regoper regoperator \
    regproc regprocedure regrole serial serial2 serial4 serial8 smallserial \
    tsmultirange tsquery tsrange tstzmultirange tstzrange tsvector txid_snapshot varbit xid \
    xid8 xml";

pub(crate) fn resolve_type(names: Names<'_>, name: &TypeName) -> Result<(Type, Typmod)> {
    let resolve = || {
        refuse([(name.setof, "SETOF")])?;
        let parts = name.names().iter().map(|part| required(part.sval()));
        let ty = type_named(names, &parts.collect::<Result<Vec<_>>>()?)?;
        let ty = if name.array_bounds().is_empty() { ty } else { ty.array()? };
        let modifiers = name.typmods().iter().map(modifier).collect::<Result<Vec<_>>>()?;
        Ok((ty, ty.typmod(&modifiers)?))
    };
    resolve().at(Location(name.location))
}

/// Reads a text that holds a type's name and nothing else.
pub fn parse_type(names: Names<'_>, text: &str) -> Result<(Type, Typmod)> {
    let invalid = || syntax_error(format!("invalid type name \"{text}\""));
    // Nothing but a type may stand between these parentheses.
    let query = format!("PREPARE p({text}\n) AS SELECT");
    let resolve = || {
        let parsed = crate::parse(&query)?;
        let Node::PrepareStmt(statement) = parsed.node(0)? else { return Err(invalid()) };
        match statement.argtypes().first().map(Node::from) {
            Some(Node::TypeName(name))
                if (parsed.len(), statement.argtypes().len()) == (1, 1) && !name.setof =>
            {
                resolve_type(names, name)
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

fn type_named(names: Names<'_>, parts: &[&str]) -> Result<Type> {
    let name = names.builtin(parts)?.unwrap_or_default();
    match Type::from_name(name) {
        Some(ty) => Ok(ty),
        None if NOT_BUILT.split(' ').any(|known| known == name) => {
            Err(SqlError::unsupported(format!("type {name}")))
        }
        None => {
            let message = format!("type \"{}\" does not exist", parts.join("."));
            Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message))
        }
    }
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
