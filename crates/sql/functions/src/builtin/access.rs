//! Asking about privileges, and the functions of `aclitem`.

use crate::context::{Named, Question, Subject};
use crate::declare::{Declaration, RowFunction, Topic, function, operator};
use crate::value::*;
use crate::{Call, Function, Volatility};
use unlatch_types::{self as types, Array, Datum, Privileges, Result, SqlError, Type};

/// The forms of one function: each for the current role, for a role's name, and for its OID.
macro_rules! inquiry {
    ($name:literal $subject:ident $([$($ty:ident),+])+) => {
        &[$(
            inquiry!(@form $name $subject $($ty),+),
            inquiry!(@form $name $subject Name, $($ty),+),
            inquiry!(@form $name $subject Oid, $($ty),+),
        )+]
    };
    (@form $name:literal $subject:ident $($ty:ident),+) => {{
        const TYPES: &[Type] = &[$(Type::$ty,)+ Type::Text];
        let form = Function::scalar::<Inquiry<{ Subject::$subject as usize }>, { TYPES.len() }>(TYPES, Type::Bool);
        let form = Function { volatility: Volatility::Stable, ..form };
        Declaration::Function(const { &[function($name)] }, form)
    }};
}

pub(super) const TOPIC: Topic = &[
    inquiry!("has_table_privilege" Table [Text] [Oid]),
    inquiry!("has_sequence_privilege" Sequence [Text] [Oid]),
    inquiry!("has_any_column_privilege" AnyColumn [Text] [Oid]),
    inquiry!("has_column_privilege" Column [Text, Text] [Text, Int2] [Oid, Text] [Oid, Int2]),
    inquiry!("has_database_privilege" Database [Text] [Oid]),
    inquiry!("has_schema_privilege" Schema [Text] [Oid]),
    inquiry!("has_function_privilege" Function [Text] [Oid]),
    inquiry!("has_type_privilege" Type [Text] [Oid]),
    inquiry!("has_language_privilege" Language [Text] [Oid]),
    inquiry!("has_tablespace_privilege" Tablespace [Text] [Oid]),
    inquiry!("pg_has_role" Role [Name] [Oid]),
    declare! {
        #[function("row_security_active")]
        Stable fn[call](table: Oid) -> Bool { Ok(call.context.is_under_policies(id(table))) }

        #[function("row_security_active")]
        Stable fn[call](table: Text) -> Bool {
            let table = Type::Regclass.parse_text(as_str(table), call.context, call.arena)?;
            Ok(call.context.is_under_policies(id(table.as_int())))
        }

        #[function("aclitemeq"), operator("=")]
        Immutable fn(left: AclItem, right: AclItem) -> Bool { Ok(left == right) }

        #[function("aclcontains"), operator("@>")]
        Immutable fn[call](list: ArrayOf<AclItem>, wanted: AclItem) -> Bool {
            let items = Array::read(call.argument_types[0], list).iter().filter(|it| !it.is_null());
            Ok(items.map(types::AclItem::from_datum).any(|it| {
                (it.grantee, it.grantor) == (wanted.grantee, wanted.grantor)
                    && it.privileges.contains(wanted.privileges)
                    && it.grantable.contains(wanted.grantable)
            }))
        }

        #[function("makeaclitem")]
        Immutable fn(grantee: Oid, grantor: Oid, names: Text, is_grantable: Bool) -> AclItem {
            let mut item = types::AclItem::new(id(grantee), id(grantor), Privileges::NONE);
            for name in as_str(names).split(',').map(str::trim) {
                item.privileges |= Privileges::named(name).ok_or_else(|| unrecognized_privilege(name))?;
            }
            Ok(if is_grantable { types::AclItem { grantable: item.privileges, ..item } } else { item })
        }
    },
];

/// Fails with 42501 and this message. SQL cannot name it.
pub static REFUSE: Function = Function {
    name: "refuse",
    ..scalar!(Volatile fn(message: Text) -> Bool { Err(SqlError::denied(as_str(message))) })
};

fn id(value: i64) -> types::Oid {
    types::Oid(value as u32)
}

pub fn unrecognized_privilege(name: &str) -> SqlError {
    SqlError::invalid_parameter(format!("unrecognized privilege type: \"{name}\""))
}

/// About the subject at this place in [`Subject::ALL`].
struct Inquiry<const SUBJECT: usize>;

impl<const SUBJECT: usize> RowFunction for Inquiry<SUBJECT> {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        ask(call, Subject::ALL[SUBJECT], arguments)
    }
}

fn ask<'a>(
    call: &mut Call<'_, 'a>,
    subject: Subject,
    arguments: &[Datum<'a>],
) -> Result<Datum<'a>> {
    let Some((privileges, names)) = arguments.split_last() else { return Ok(Datum::Null) };
    if arguments.iter().any(|argument| argument.is_null()) {
        return Ok(Datum::Null);
    }
    let mut names = names.iter().rev().map(|name| match *name {
        Datum::Int(number) => Named::Number(number),
        text => Named::Text(text.as_str()),
    });
    let column = if subject == Subject::Column { names.next() } else { None };
    let (Some(object), role) = (names.next(), names.next()) else { return Ok(Datum::Null) };
    let question = Question { subject, role, object, column, privileges: privileges.as_str() };
    Ok(call.context.has_privilege(&question)?.map_or(Datum::Null, Datum::Bool))
}
