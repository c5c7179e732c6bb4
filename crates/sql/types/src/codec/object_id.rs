//! `oid`, and the types that show an id as the name of its object.

use super::integer::value_out_of_range;
use super::{Codec, exactly, invalid_syntax, is_blank, split_sign, trim_blanks, write_integer};
use crate::search::Configuration;
use crate::{
    Bump, Datum, Directory, Environment, Oid, Result, SqlError, SqlState, Type, truncate_name,
};

macro_rules! object_id_codec {
    ($name:ident, $parse:expr, $name_of:expr) => {
        pub(crate) struct $name;

        impl Codec for $name {
            fn parse_text<'a>(
                &self,
                text: &'a str,
                environment: &dyn Environment,
                _: &'a Bump,
            ) -> Result<Datum<'a>> {
                let parse: fn(&str, &dyn Environment) -> Result<Oid> = $parse;
                parse(text, environment).map(Datum::from)
            }

            fn parse_binary<'a>(&self, bytes: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
                Ok(Oid(u32::from_be_bytes(exactly(bytes)?)).into())
            }

            fn write_text(&self, value: Datum<'_>, session: &dyn Environment, out: &mut Vec<u8>) {
                let name_of: fn(Oid, &dyn Environment) -> Option<String> = $name_of;
                let oid = Oid(value.as_int() as u32);
                match name_of(oid, session) {
                    Some(name) => out.extend_from_slice(name.as_bytes()),
                    None => write_integer(oid.0, out),
                }
            }

            fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
                out.extend_from_slice(&(value.as_int() as u32).to_be_bytes());
            }
        }
    };
}

object_id_codec!(ObjectId, |text, _| parse_oid(text), |_, _| None);
object_id_codec!(
    Regclass,
    |text, environment| parse_unnamed(text).unwrap_or_else(|| parse_relation(text, environment)),
    |oid, environment| dash_if_invalid(oid).or_else(|| environment.relation_name(oid))
);
object_id_codec!(
    Regtype,
    |text, session| parse_unnamed(text).unwrap_or_else(|| Ok(session
        .names()
        .parse_type(text)?
        .0
        .oid())),
    |oid, session| dash_if_invalid(oid)
        .or_else(|| Some(session.names().format_type(session.names().type_with_oid(oid)?, None)))
);
object_id_codec!(
    Regnamespace,
    |text, session| parse_plain(text, ("schema", SqlState::INVALID_SCHEMA_NAME), |name| session
        .names()
        .schema_oid(name)),
    |oid, session| dash_if_invalid(oid)
        .or_else(|| Some(session.names().quote(&session.names().schema_name(oid)?)))
);
object_id_codec!(
    Regrole,
    |text, session| parse_plain(text, ("role", SqlState::UNDEFINED_OBJECT), |name| session
        .names()
        .role_oid(name)),
    |oid, session| dash_if_invalid(oid)
        .or_else(|| Some(session.names().quote(&session.names().role_name(oid)?)))
);

macro_rules! directory_codecs {
    ($($name:ident: $directory:ident, $with_arguments:literal;)*) => {$(
        object_id_codec!(
            $name,
            |text, session| parse_unnamed(text).unwrap_or_else(|| {
                Directory::$directory.find(session.names(), text, $with_arguments)
            }),
            |oid, session| dash_if_invalid(oid)
                .or_else(|| Directory::$directory.name(session.names(), oid, $with_arguments))
        );
    )*};
}

directory_codecs! {
    Regproc: FUNCTIONS, false;
    Regprocedure: FUNCTIONS, true;
    Regoper: OPERATORS, false;
    Regoperator: OPERATORS, true;
    Regcollation: COLLATIONS, false;
}
object_id_codec!(
    Regconfig,
    |text, _| parse_search_object(text, "configuration", |it| (it.name().into(), it.oid())),
    |oid, _| dash_if_invalid(oid).or_else(|| Some(Configuration::with_oid(oid)?.name().into()))
);
object_id_codec!(
    Regdictionary,
    |text, _| parse_search_object(text, "dictionary", |it| (
        it.dictionary_name(),
        it.dictionary_oid()
    )),
    |oid, _| dash_if_invalid(oid)
        .or_else(|| Some(Configuration::with_dictionary(oid)?.dictionary_name()))
);

/// All of these are in `pg_catalog`.
fn parse_search_object(
    text: &str,
    kind: &str,
    object: fn(Configuration) -> (String, Oid),
) -> Result<Oid> {
    let text = text.strip_prefix("pg_catalog.").unwrap_or(text);
    let missing = || {
        SqlError::new(
            SqlState::UNDEFINED_OBJECT,
            format!("text search {kind} \"{text}\" does not exist"),
        )
    };
    parse_unnamed(text).unwrap_or_else(|| {
        let names = split_names(text).unwrap_or_default();
        let found = Configuration::all().map(object).find(|(name, _)| names == [&**name]);
        found.map(|(_, oid)| oid).ok_or_else(missing)
    })
}

fn dash_if_invalid(oid: Oid) -> Option<String> {
    (oid == Oid::INVALID).then(|| "-".to_owned())
}

/// A number as C writes it. A negative one counts down from 2^32.
fn parse_oid(text: &str) -> Result<Oid> {
    let (negative, unsigned) = split_sign(trim_blanks(text));
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        return Err(invalid_syntax(Type::Oid, text));
    }
    match u32::from_str_radix(digits, radix) {
        Ok(value) if !negative => Ok(Oid(value)),
        Ok(value) if value <= i32::MIN.unsigned_abs() => Ok(Oid(value.wrapping_neg())),
        _ => Err(value_out_of_range(Type::Oid, text)),
    }
}

fn parse_unnamed(text: &str) -> Option<Result<Oid>> {
    if text == "-" {
        return Some(Ok(Oid::INVALID));
    }
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| parse_oid(text))
}

fn parse_relation(text: &str, environment: &dyn Environment) -> Result<Oid> {
    let invalid = || SqlError::new(SqlState::INVALID_NAME, "invalid name syntax");
    let names = split_names(text).ok_or_else(invalid)?;
    if names.len() > 3 {
        let message =
            format!("improper relation name (too many dotted names): {}", names.join("."));
        return Err(SqlError::new(SqlState::SYNTAX_ERROR, message));
    }
    let (name, qualifiers) = names.split_last().ok_or_else(invalid)?;
    environment.relation_oid(qualifiers, name)
}

pub(crate) fn split_names(mut text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    loop {
        let (name, rest) = split_identifier(trim_blanks(text))?;
        names.push(truncate_name(&name).to_owned());
        match trim_blanks(rest) {
            "" => return Some(names),
            rest => text = rest.strip_prefix('.')?,
        }
    }
}

/// The first name in a text, unquoted or folded, and what follows it.
pub fn split_identifier(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) =
            text.split_at(text.find(|c| c == '.' || is_blank(c)).unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (name.to_ascii_lowercase(), rest));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(after_doubled_quote) = after.strip_prefix('"') else { return Some((name, after)) };
        name.push('"');
        rest = after_doubled_quote;
    }
}

/// The id of an object whose name has one part. `kind` and `state` are for saying that there is none.
fn parse_plain(
    text: &str,
    (kind, state): (&str, SqlState),
    find: impl Fn(&str) -> Option<Oid>,
) -> Result<Oid> {
    parse_unnamed(text).unwrap_or_else(|| match split_names(text).as_deref() {
        Some([name]) => find(name)
            .ok_or_else(|| SqlError::new(state, format!("{kind} \"{name}\" does not exist"))),
        _ => Err(SqlError::new(SqlState::INVALID_NAME, "invalid name syntax")),
    })
}
