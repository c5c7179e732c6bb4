//! Documents from documents: `||`, `-`, `jsonb_set` and their like.

use super::Output;
use super::access::{is_string, texts};
use super::construction::misshapen;
use super::path::{Edit, edit};
use crate::Call;
use crate::declare::{Topic, defaults, function, named, operator};
use crate::value::*;
use unlatch_types::json::{self, Builder, Event, Kind, Layout, Sink};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState};

const SET: &[&str] =
    &["jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"];
const INSERT: &[&str] = &["jsonb_in", "path", "replacement", "insert_after"];
const STRIP: &[&str] = &["target", "strip_in_arrays"];

pub(crate) const TOPIC: Topic = &[declare! {
    #[operator("||"), function("jsonb_concat")]
    Immutable fn[call](left: Parsed, right: Parsed) -> Parsed {
        if (left.kind(), right.kind()) == (Kind::Object, Kind::Object) {
            return container(Kind::Object, left.members().chain(right.members()), call.arena);
        }
        let elements = left.elements().chain(right.elements());
        container(Kind::Array, elements.map(|element| (&[][..], element)), call.arena)
    }

    #[operator("-"), function("jsonb_delete")]
    Immutable fn[call](value: Parsed, key: Text) -> Parsed {
        without_keys(value, &[Datum::Bytes(key)], call.arena)
    }

    #[operator("-")]
    Immutable fn[call](value: Parsed, keys: ArrayOf<Text>) -> Parsed {
        without_keys(value, &list(keys)?, call.arena)
    }

    #[operator("-"), function("jsonb_delete")]
    Immutable fn[call](array: Parsed, index: Int4) -> Parsed {
        if not_scalar(array, "delete from")?.kind() == Kind::Object {
            return Err(SqlError::invalid_parameter("cannot delete from object using integer index"));
        }
        let index = if index < 0 { index + array.count() as i64 } else { index };
        let kept = array.members().zip(0..).filter(|&(_, position)| position != index);
        container(Kind::Array, kept.map(|(member, _)| member), call.arena)
    }

    #[operator("#-"), function("jsonb_delete_path")]
    Immutable fn[call](value: Parsed, path: ArrayOf<Text>) -> Parsed { delete(value, path, call.arena) }

    #[function("jsonb_set"), named(SET.split_at(4).0), defaults(&["true"])]
    Immutable fn[call](value: Parsed, path: ArrayOf<Text>, new: Parsed, creates: Bool) -> Parsed {
        set(value, path, new, creates, call.arena)
    }

    #[function("jsonb_set_lax"), named(SET), defaults(&["true", "use_json_null"])]
    Immutable fn[call](
        value: Parsed, path: ArrayOf<Text>, new: Nullable<Parsed>, creates: Bool, treatment: Nullable<Text>
    ) -> Parsed {
        match (new, treatment.map(as_str)) {
            (Some(new), Some(_)) => set(value, path, new, creates, call.arena),
            (_, Some("use_json_null")) => set(value, path, json::Jsonb::NULL, creates, call.arena),
            (_, Some("delete_key")) => delete(value, path, call.arena),
            (_, Some("return_target")) => Ok(value),
            (_, Some("raise_exception")) => {
                Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "JSON value must not be null"))
            }
            _ => Err(SqlError::invalid_parameter(
                "null_value_treatment must be \"delete_key\", \"return_target\", \
                 \"use_json_null\", or \"raise_exception\""
            )),
        }
    }

    #[function("jsonb_insert"), named(INSERT), defaults(&["false"])]
    Immutable fn[call](value: Parsed, path: ArrayOf<Text>, new: Parsed, is_after: Bool) -> Parsed {
        let path = list(path)?;
        edit(not_scalar(value, "set path in")?, &path, Edit::Insert { is_after }, new, call.arena)
    }

    #[function("jsonb_pretty")]
    Immutable fn[call](value: Parsed) -> Text {
        let mut output = Output::new(Json::TYPE, Layout::INDENTED);
        json::Json::Binary(value).replay(&mut output)?;
        Ok(output.finish(call.arena).as_bytes())
    }

    #[function("json_strip_nulls"), named(STRIP), defaults(&["false"])]
    Immutable fn[call](value: Json, in_arrays: Bool) -> Untouched<Json> { strip_nulls(call, value, in_arrays) }

    #[function("jsonb_strip_nulls"), named(STRIP), defaults(&["false"])]
    Immutable fn[call](value: Jsonb, in_arrays: Bool) -> Untouched<Jsonb> { strip_nulls(call, value, in_arrays) }
}];

fn list(array: Datum<'_>) -> Result<Vec<Datum<'_>>> {
    if texts(array).dimensions().len() > 1 {
        return Err(misshapen("wrong number of array subscripts"));
    }
    Ok(texts(array).iter().collect())
}

fn not_scalar<'a>(value: json::Jsonb<'a>, action: &str) -> Result<json::Jsonb<'a>> {
    if value.kind().is_scalar() {
        return Err(SqlError::invalid_parameter(format!("cannot {action} scalar")));
    }
    Ok(value)
}

fn container<'a>(
    kind: Kind,
    members: impl Iterator<Item = (&'a [u8], json::Jsonb<'a>)>,
    arena: &'a Bump,
) -> Result<json::Jsonb<'a>> {
    let mut builder = Builder::default();
    builder.push(if kind == Kind::Object { Event::OpenObject } else { Event::OpenArray })?;
    for (key, value) in members {
        if kind == Kind::Object {
            builder.push(Event::Key(key))?;
        }
        builder.push(Event::Value(json::Json::Binary(value)))?;
    }
    builder.push(Event::Close)?;
    Ok(builder.finish(arena))
}

/// In an array, the strings are what counts as keys.
fn without_keys<'a>(
    value: json::Jsonb<'a>,
    keys: &[Datum<'_>],
    arena: &'a Bump,
) -> Result<json::Jsonb<'a>> {
    let kind = not_scalar(value, "delete from")?.kind();
    let kept = value.members().filter(|&(name, member)| {
        let matches = |key| if kind == Kind::Object { name == key } else { is_string(member, key) };
        !keys.iter().copied().filter_map(Text::from_datum).any(matches)
    });
    container(kind, kept, arena)
}

fn delete<'a>(value: json::Jsonb<'a>, path: Datum<'_>, arena: &'a Bump) -> Result<json::Jsonb<'a>> {
    let path = list(path)?;
    edit(not_scalar(value, "delete path in")?, &path, Edit::Delete, json::Jsonb::NULL, arena)
}

fn set<'a>(
    value: json::Jsonb<'a>,
    path: Datum<'_>,
    new: json::Jsonb<'_>,
    creates: bool,
    arena: &'a Bump,
) -> Result<json::Jsonb<'a>> {
    let (path, how) = (list(path)?, if creates { Edit::Set } else { Edit::Replace });
    edit(not_scalar(value, "set path in")?, &path, how, new, arena)
}

fn strip_nulls<'a>(
    call: &Call<'_, 'a>,
    value: json::Json<'a>,
    in_arrays: bool,
) -> Result<Datum<'a>> {
    let output = Output::new(call.result_type, Layout::COMPACT);
    let in_arrays = in_arrays && !value.kind().is_scalar();
    let mut filter = WithoutNulls { output, key: Vec::new(), has_key: false, in_arrays };
    value.replay(&mut filter)?;
    Ok(filter.output.finish(call.arena))
}

/// Holds each key back until it sees the value.
struct WithoutNulls {
    output: Output,
    key: Vec<u8>,
    has_key: bool,
    in_arrays: bool,
}

impl Sink for WithoutNulls {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        let follows_key = std::mem::replace(&mut self.has_key, matches!(event, Event::Key(_)));
        match event {
            Event::Key(key) => key.clone_into(&mut self.key),
            Event::Null if follows_key || self.in_arrays => {}
            _ => {
                if follows_key {
                    self.output.push(Event::Key(&self.key))?;
                }
                self.output.push(event)?;
            }
        }
        Ok(())
    }
}
