//! Functions that turn the names of types and other objects into ids and back, or try an input.

use crate::declare::{Topic, defaults, function, named, outputs};
use crate::value::*;
use crate::{Call, Function};
use std::sync::LazyLock;
use unlatch_types::{self as types, ArrayBuilder, Result, Shape, SqlError, SqlState, Type, Typmod};

macro_rules! lookups {
    ($($name:literal $reg:ident;)*) => {
        declare! {$(
            #[function($name)]
            Stable fn[call](name: Text) -> Nullable<$reg> {
                let found = unless_missing(Type::$reg.parse_text(as_str(name), call.context, call.arena))?;
                Ok(found.map(Datum::as_int))
            }
        )*}
    };
}

const ERROR_INFO: &[(&str, Type)] = &[
    ("message", Type::Text),
    ("detail", Type::Text),
    ("hint", Type::Text),
    ("sql_error_code", Type::Text),
];

pub(super) const TOPIC: Topic = &[
    lookups! {
        "to_regclass" Regclass;
        "to_regtype" Regtype;
        "to_regnamespace" Regnamespace;
        "to_regrole" Regrole;
        "to_regproc" Regproc;
        "to_regprocedure" Regprocedure;
        "to_regoper" Regoper;
        "to_regoperator" Regoperator;
        "to_regcollation" Regcollation;
    },
    declare! {
        #[function("to_regtypemod")]
        Stable fn[call](name: Text) -> Nullable<Int4> {
            Ok(unless_missing(call.context.names().parse_type(as_str(name)))?.map(|(_, typmod)| typmod.0.into()))
        }

        #[function("format_type")]
        Stable fn[call](oid: Oid, typmod: Nullable<Int4>) -> Text {
            let (names, typmod) = (call.context.names(), typmod.map(|typmod| Typmod(typmod as i32)));
            let text = match names.type_with_oid(types::Oid(oid as u32)) {
                Some(ty) => names.format_type(ty, typmod),
                None => match &names.catalog_rows("pg_type", ("oid", Datum::Int(oid)), &["typname"])[..] {
                    [pseudo] => pseudo[0].as_datum().as_str().to_owned(),
                    _ => if oid == 0 { "-" } else { "???" }.to_owned(),
                },
            };
            Ok(call.arena.alloc_str(&text).as_bytes())
        }

        #[function("pg_basetype")]
        Stable fn[call](oid: Regtype) -> Nullable<Regtype> {
            let ty = call.context.names().type_with_oid(types::Oid(oid as u32));
            Ok(ty.map(|ty| ty.base().oid().0.into()))
        }

        #[function("pg_collation_for")]
        Stable fn[call](_value: Nullable<Any>) -> Nullable<Text> { collation_name(call) }

        #[function("pg_input_is_valid")]
        Stable fn[call](text: Text, ty: Text) -> Bool { Ok(input_error(call, text, ty)?.is_none()) }

        #[function("pg_input_error_info"), outputs(ERROR_INFO)]
        Stable fn[call](text: Text, ty: Text) -> Record {
            static SHAPE: LazyLock<Shape> = LazyLock::new(|| Function::shape_of(ERROR_INFO));
            let error = input_error(call, text, ty)?;
            let texts = error.as_ref().map_or([None; 4], |error| {
                [Some(&*error.message), error.detail.as_deref(), error.hint.as_deref(), Some(error.state.as_str())]
            });
            SHAPE.build(&texts.map(|text| text.map_or(Datum::Null, Datum::text)), call.arena)
        }

        #[function("parse_ident"), named(&["str", "strict"]), defaults(&["true"])]
        Immutable fn[call](text: Text, strict: Bool) -> ArrayOf<Text> {
            let parts = identifiers(as_str(text), strict).ok_or_else(|| {
                SqlError::invalid_parameter(format!("string is not a valid identifier: \"{}\"", as_str(text)))
            })?;
            ArrayBuilder::collect(Type::Text, parts.iter().map(|part| Datum::text(part)), call.arena)
        }
    },
];

fn unless_missing<T>(found: Result<T>) -> Result<Option<T>> {
    let misses = [
        SqlState::UNDEFINED_TABLE,
        SqlState::UNDEFINED_OBJECT,
        SqlState::INVALID_SCHEMA_NAME,
        SqlState::INVALID_NAME,
        SqlState::UNDEFINED_FUNCTION,
        SqlState::AMBIGUOUS_FUNCTION,
    ];
    match found {
        Err(error) if misses.contains(&error.state) => Ok(None),
        _ => found.map(Some),
    }
}

fn collation_name<'a>(call: &Call<'_, 'a>) -> Result<Option<&'a [u8]>> {
    let name = match call.argument_types[0] {
        Type::Unknown => return Ok(None),
        ty if let Some((collation, _)) = ty.collation() => collation.sql_name(call.context.names()),
        ty if ty.base() == Type::Name => call.context.names().quote("C"),
        ty if ty.is_collatable() => call.context.names().quote("default"),
        ty => {
            let message = format!("collations are not supported by type {ty}");
            return Err(SqlError::new(SqlState::DATATYPE_MISMATCH, message));
        }
    };
    Ok(Some(call.arena.alloc_str(&name).as_bytes()))
}

/// Why the text is not a value of the named type, if it is not.
fn input_error(call: &mut Call<'_, '_>, text: &[u8], type_name: &[u8]) -> Result<Option<SqlError>> {
    let (ty, typmod) = call.context.names().parse_type(as_str(type_name))?;
    let value = ty.parse_text_for(typmod, as_str(text), call.context, call.arena);
    match value.and_then(|value| ty.apply_typmod(value, typmod, false, call.arena)) {
        Ok(value) => match call.context.check_domains(ty, value) {
            Err(error) if error.state.as_str().starts_with("23") => Ok(Some(error)),
            outcome => outcome.map(|()| None),
        },
        Err(error) if error.state == SqlState::FEATURE_NOT_SUPPORTED || error.is_exhaustion() => {
            Err(error)
        }
        Err(error) => Ok(Some(error)),
    }
}

/// The parts of a dotted name. Unless `strict`, anything may follow the last.
fn identifiers(mut text: &str, strict: bool) -> Option<Vec<String>> {
    let is_letter = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
    let mut parts = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let (part, rest) = if text.starts_with(is_letter) {
            let rest =
                text.trim_start_matches(|c: char| is_letter(c) || c.is_ascii_digit() || c == '$');
            (text[..text.len() - rest.len()].to_ascii_lowercase(), rest)
        } else {
            types::split_identifier(text)
                .filter(|(part, _)| text.starts_with('"') && !part.is_empty())?
        };
        parts.push(part);
        match rest.trim_ascii_start().strip_prefix('.') {
            Some(next) => text = next,
            None => return (!strict || rest.trim_ascii().is_empty()).then_some(parts),
        }
    }
}
