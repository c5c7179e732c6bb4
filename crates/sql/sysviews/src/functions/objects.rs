//! The names, the comments and the visibility of objects.

use super::{find, id, keep, number, text};
use crate::facts;
use unlatch_catalog::Schema;
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_functions::{Call, declare};
use unlatch_types::{self as types, Array, ArrayBuilder, Directory, Encoding, Result, SqlError};

/// The catalogs whose objects go by one name: what such an object is called, and that column.
const PLAINLY_NAMED: &[(&str, &str, &str)] = &[
    ("pg_namespace", "schema", "nspname"),
    ("pg_database", "database", "datname"),
    ("pg_authid", "role", "rolname"),
    ("pg_am", "access method", "amname"),
    ("pg_language", "language", "lanname"),
    ("pg_tablespace", "tablespace", "spcname"),
    ("pg_extension", "extension", "extname"),
];

/// Those whose objects belong to a relation, likewise, and the column for that.
const ON_RELATIONS: &[(&str, &str, &str, &str)] = &[
    ("pg_constraint", "constraint", "conname", "conrelid"),
    ("pg_rewrite", "rule", "rulename", "ev_class"),
    ("pg_trigger", "trigger", "tgname", "tgrelid"),
    ("pg_policy", "policy", "polname", "polrelid"),
];

macro_rules! visibility {
    ($($name:literal $directory:ident;)*) => {
        declare! {$(
            #[function($name)]
            Stable fn[call](oid: Oid) -> Nullable<Bool> {
                Ok(Directory::$directory.is_visible(call.context.names(), id(oid)))
            }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    visibility! {
        "pg_function_is_visible" FUNCTIONS;
        "pg_operator_is_visible" OPERATORS;
        "pg_collation_is_visible" COLLATIONS;
        "pg_conversion_is_visible" CONVERSIONS;
        "pg_opclass_is_visible" OPERATOR_CLASSES;
        "pg_opfamily_is_visible" OPERATOR_FAMILIES;
        "pg_statistics_obj_is_visible" STATISTICS;
        "pg_ts_config_is_visible" CONFIGURATIONS;
        "pg_ts_dict_is_visible" DICTIONARIES;
        "pg_ts_parser_is_visible" PARSERS;
        "pg_ts_template_is_visible" TEMPLATES;
    },
    declare! {
        #[function("pg_table_is_visible")]
        Stable fn[call](oid: Oid) -> Nullable<Bool> { Ok(call.context.names()
            .is_relation_visible(id(oid))) }

        #[function("pg_type_is_visible")]
        Stable fn[call](oid: Oid) -> Nullable<Bool> {
            let is_listed = || facts::TYPES.with_oid(id(oid)).map(|_| true);
            Ok(call.context.names().is_type_visible(id(oid)).or_else(is_listed))
        }

        #[function("obj_description")]
        Stable fn[call](object: Oid) -> Nullable<Text> { Ok(comment(call, object, None, 0)) }

        #[function("obj_description")]
        Stable fn[call](object: Oid, catalog: Name) -> Nullable<Text> {
            Ok(comment(call, object, Some(as_str(catalog)), 0))
        }

        #[function("col_description")]
        Stable fn[call](table: Oid, column: Int4) -> Nullable<Text> {
            Ok(comment(call, table, Some("pg_class"), column))
        }

        #[function("shobj_description")]
        Stable fn[call](object: Oid, catalog: Name) -> Nullable<Text> {
            let mut all =
                find(call, ("pg_shdescription", "objoid"), object, ["classoid", "description"]);
            let found = all.find(|[class, _]| id(number(class)) == class_named(as_str(catalog)));
            Ok(found.map(|[_, comment]| keep(call, text(&comment))))
        }

        #[function("pg_describe_object")]
        Stable fn[call](class: Oid, object: Oid, column: Int4) -> Nullable<Text> {
            if (class, object) == (0, 0) {
                return Ok(None);
            }
            let unknown = ||
                SqlError::invalid_parameter(format!("unrecognized object class: {class}"));
            let catalog = facts::RELATIONS.with_oid(id(class)).ok_or_else(unknown)?.text("relname");
            Ok(describe(call, catalog, object, column)?.map(|it| keep(call, &it)))
        }

        #[function("current_schemas")]
        Stable fn[call](with_implicit: Bool) -> ArrayOf<Name> {
            let names = call.context.names();
            let schemas =
                if with_implicit { names.searched_schemas() } else { names.listed_schemas() };
            let schemas: Vec<_> = schemas.into_iter().filter_map(|it| names.schema_name(it))
                .collect();
            ArrayBuilder::collect(Type::Name, schemas.iter().map(|it| Datum::text(it)), call.arena)
        }

        #[function("pg_get_userbyid")]
        Stable fn[call](role: Oid) -> Name {
            let name = call.context.names().role_name(id(role));
            Ok(keep(call, &name.unwrap_or_else(|| format!("unknown (OID={role})"))))
        }

        #[function("pg_my_temp_schema")]
        Stable fn[call]() -> Oid { Ok(own_temporary_schema(call)) }

        #[function("pg_is_other_temp_schema")]
        Stable fn[call](oid: Oid) -> Bool {
            let name = call.context.names().schema_name(id(oid)).unwrap_or_default();
            Ok(Schema::is_temporary_name(&name) && oid != own_temporary_schema(call))
        }

        #[function("oidvectortypes")]
        Stable fn[call](oids: OidVector) -> Text {
            let oids = Array::read(Type::OidVector, oids).iter();
            let names = oids.map(|oid| type_name(call, oid.as_int())
                .unwrap_or_else(|| "???".into()));
            Ok(keep(call, &names.collect::<Vec<_>>().join(", ")))
        }

        #[function("pg_relation_is_publishable")]
        Stable fn[call](oid: Regclass) -> Nullable<Bool> {
            let row = find(call, ("pg_class", "oid"), oid, ["relkind", "relpersistence"]).next();
            let letters = row.map(|row| row.map(|letter| number(&letter) as u8));
            Ok(letters.map(|it| matches!(it, [b'r' | b'p', b'p']) && id(oid) >=
                types::Oid::FIRST_USER))
        }

        #[function("pg_relation_filenode")]
        Stable fn[call](oid: Regclass) -> Nullable<Oid> {
            Ok(find(call, ("pg_class", "oid"), oid, ["relfilenode"]).map(|[it]| number(&it))
                .find(|&it| it != 0))
        }

        // The two that exist lie within the data directory.
        #[function("pg_tablespace_location")]
        Stable fn(_tablespace: Oid) -> Text { Ok(b"") }

        #[function("pg_encoding_to_char")]
        Stable fn(encoding: Int4) -> Name {
            Ok(Encoding::with_number(encoding).map_or("", Encoding::name).as_bytes())
        }

        #[function("pg_char_to_encoding")]
        Stable fn(name: Name) -> Int4 {
            Ok(Encoding::known_as(as_str(name)).map_or(-1, |it| it as i64))
        }

        #[function("getdatabaseencoding")]
        Stable fn[call]() -> Nullable<Name> { Ok(call.context.setting("server_encoding")
            .map(|it| keep(call, &it))) }

        #[function("pg_client_encoding")]
        Stable fn[call]() -> Nullable<Name> { Ok(call.context.setting("client_encoding")
            .map(|it| keep(call, &it))) }

        #[function("pg_is_in_recovery")]
        Volatile fn[call]() -> Bool { Ok(call.context.setting("in_hot_standby")
            .is_some_and(|it| it == "on")) }
    },
];

fn class_named(catalog: &str) -> types::Oid {
    facts::RELATIONS.oid_named("relname", catalog)
}

fn own_temporary_schema(call: &Call<'_, '_>) -> i64 {
    call.context.names().schema_oid(unlatch_catalog::TEMPORARY_ALIAS).map_or(0, |it| it.0.into())
}

fn comment<'a>(
    call: &Call<'_, 'a>,
    object: i64,
    catalog: Option<&str>,
    column: i64,
) -> Option<&'a [u8]> {
    let mut all =
        find(call, ("pg_description", "objoid"), object, ["classoid", "objsubid", "description"]);
    let [.., comment] = all.find(|[class, part, _]| {
        number(part) == column && catalog.is_none_or(|it| class_named(it) == id(number(class)))
    })?;
    Some(keep(call, text(&comment)))
}

fn type_name(call: &Call<'_, '_>, oid: i64) -> Option<String> {
    let names = call.context.names();
    Some(names.format_type(names.type_with_oid(id(oid))?, None))
}

fn describe_relation(call: &Call<'_, '_>, oid: i64, column: i64) -> Option<String> {
    let [kind, ty] = find(call, ("pg_class", "oid"), oid, ["relkind", "reltype"]).next()?;
    let noun = match number(&kind) as u8 {
        b'i' | b'I' => "index",
        b'S' => "sequence",
        b'v' => "view",
        b'm' => "materialized view",
        b'c' => "composite type",
        _ => "table",
    };
    let name = call.context.relation_name(id(oid)).or_else(|| type_name(call, number(&ty)))?;
    if column == 0 {
        return Some(format!("{noun} {name}"));
    }
    let mut columns = find(call, ("pg_attribute", "attrelid"), oid, ["attnum", "attname"]);
    let [_, column] = columns.find(|[it, _]| number(it) == column)?;
    Some(format!("column {} of {noun} {name}", text(&column)))
}

fn describe(call: &Call<'_, '_>, catalog: &str, oid: i64, column: i64) -> Result<Option<String>> {
    let key = (catalog, "oid");
    Ok(match catalog {
        "pg_class" => describe_relation(call, oid, column),
        "pg_type" => type_name(call, oid).map(|name| format!("type {name}")),
        "pg_attrdef" => find(call, key, oid, ["adrelid", "adnum"])
            .find_map(|[table, column]| describe_relation(call, number(&table), number(&column)))
            .map(|column| format!("default value for {column}")),
        "pg_cast" => find(call, key, oid, ["castsource", "casttarget"]).find_map(|types| {
            let [from, to] = types.map(|ty| type_name(call, number(&ty)));
            Some(format!("cast from {} to {}", from?, to?))
        }),
        _ if let Some(&(_, noun, name)) = PLAINLY_NAMED.iter().find(|it| it.0 == catalog) => {
            find(call, key, oid, [name]).next().map(|[name]| format!("{noun} {}", text(&name)))
        }
        _ if let Some(&(_, noun, name, on)) = ON_RELATIONS.iter().find(|it| it.0 == catalog) => {
            find(call, key, oid, [name, on]).next().map(|[name, on]| {
                let on = describe_relation(call, number(&on), 0).map(|it| format!(" on {it}"));
                format!("{noun} {}{}", text(&name), on.unwrap_or_default())
            })
        }
        _ if let Some(directory) = Directory::ALL.iter().find(|it| it.catalog == catalog) => {
            let is_callable = matches!(catalog, "pg_proc" | "pg_operator");
            let name = directory.name(call.context.names(), id(oid), is_callable);
            name.map(|name| format!("{} {name}", directory.noun))
        }
        _ => return Err(SqlError::unsupported(format_args!("describing an object of {catalog}"))),
    })
}
