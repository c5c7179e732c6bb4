//! The functions that give or take apart a list of privileges.

use super::rows::Records;
use super::{find, id, text};
use unlatch_catalog::Class;
use unlatch_functions::declare::{Declaration, Topic, function, outputs};
use unlatch_functions::value::{AclItem, ArrayOf, Char, Int4, Nullable, Oid};
use unlatch_functions::{Call, Function, Generator, declare};
use unlatch_types::{self as types, Array, Datum, Privileges, Result, SqlError, Type};

const LIST: Type = Type::AclItem.array_or_self();
const GRANT: &[(&str, Type)] = &[
    ("grantor", Type::Oid),
    ("grantee", Type::Oid),
    ("privilege_type", Type::Text),
    ("is_grantable", Type::Bool),
];
/// The catalogs that have a list, each with its column.
const LISTS: [(&str, &str); 7] = [
    ("pg_class", "relacl"),
    ("pg_database", "datacl"),
    ("pg_language", "lanacl"),
    ("pg_namespace", "nspacl"),
    ("pg_proc", "proacl"),
    ("pg_tablespace", "spcacl"),
    ("pg_type", "typacl"),
];

pub(super) const TOPIC: Topic = &[
    &[Declaration::Function(
        &[function("aclexplode"), outputs(GRANT)],
        Function::set_returning(&[LIST], Type::Record, grants),
    )],
    declare! {
        #[function("acldefault")]
        Immutable fn[call](kind: Char, owner: Oid) -> ArrayOf<AclItem> {
            let list = crate::value::Value::from(&default_list(kind as u8, id(owner))?)
                .into_datum(LIST)?;
            Ok(list.as_datum().copy_to(call.arena))
        }

        #[function("pg_get_acl")]
        Stable fn[call](catalog: Oid, object: Oid, column: Int4) -> Nullable<ArrayOf<AclItem>> {
            let name = find(call, ("pg_class", "oid"), catalog, ["relname"]).next();
            let list = match name.and_then(|[name]| LISTS.into_iter()
                .find(|it| it.0 == text(&name))) {
                Some(("pg_class", _)) if column != 0 => {
                    let mut all =
                        find(call, ("pg_attribute", "attrelid"), object, ["attnum", "attacl"]);
                    all.find(|[number, _]| super::number(number) == column).map(|[_, list]| list)
                }
                Some((name, list)) => find(call, (name, "oid"), object, [list]).next()
                    .map(|[list]| list),
                None => None,
            };
            Ok(list.map(|it| it.as_datum().copy_to(call.arena)))
        }
    },
];

fn default_list(kind: u8, owner: types::Oid) -> Result<unlatch_catalog::Acl> {
    let of_owner = |letters| {
        Ok([types::AclItem::new(owner, owner, Privileges::lettered(letters))].into_iter().collect())
    };
    let class = match kind {
        b'r' => Class::Table,
        b'c' => Class::Column,
        b's' => Class::Sequence,
        b'n' => Class::Schema,
        b'd' => Class::Database,
        b'f' => Class::Function,
        b'T' => Class::Type,
        b'l' => Class::Language,
        b't' => Class::Tablespace,
        b'L' => return of_owner("rw"),
        b'F' | b'S' => return of_owner("U"),
        b'p' => return of_owner("sA"),
        _ => {
            let message = format!("unrecognized object type abbreviation: {}", char::from(kind));
            return Err(SqlError::invalid_parameter(message));
        }
    };
    Ok(class.default_acl(owner))
}

fn grants(_: &mut Call<'_, '_>, arguments: &[Datum<'_>]) -> Result<Box<dyn Generator>> {
    let items = Array::read(LIST, arguments[0]).iter().filter(|it| !it.is_null());
    let rows = items.map(types::AclItem::from_datum).flat_map(|it| {
        it.privileges.each().map(move |(one, name)| {
            let is_grantable = Datum::Bool(it.grantable.contains(one));
            [it.grantor.into(), it.grantee.into(), Datum::text(name), is_grantable]
        })
    });
    Records::of(GRANT, rows)
}
