//! Regular expressions and SIMILAR TO. Without back references, finding a match takes time in
//! proportion to the text's length.

mod automaton;
mod division;
mod pattern;
mod syntax;
mod tree;

use super::bytes::keep;
use super::string::{check_size, length, split};
use crate::declare::{Declaration, Topic, defaults, function, named, operator};
use crate::value::*;
use crate::{Call, Function, Generator};
use pattern::{Match, Pattern};
use std::ops::Range;
use std::rc::Rc;
use syntax::{Flags, from_similar};
use unlatch_types::{ArrayBuilder, Bump, Datum, OwnedDatum, Result, SqlError, Type};

macro_rules! operators {
    ($($subject:ty),*) => {
        declare! {$(
            #[operator("~")]
            Immutable fn[call](text: $subject, pattern: Text) -> Bool { matches(call, text, pattern, b"") }

            #[operator("!~")]
            Immutable fn[call](text: $subject, pattern: Text) -> Bool { Ok(!matches(call, text, pattern, b"")?) }

            #[operator("~*")]
            Immutable fn[call](text: $subject, pattern: Text) -> Bool { matches(call, text, pattern, b"i") }

            #[operator("!~*")]
            Immutable fn[call](text: $subject, pattern: Text) -> Bool { Ok(!matches(call, text, pattern, b"i")?) }
        )*}
    };
}

const WITH_FLAGS: &[&str] = &["string", "pattern", "flags"];

pub(super) const TOPIC: Topic = &[
    operators!(Text, Bpchar, Name),
    declare! {
        #[function("similar_to_escape"), defaults(&["\\"])]
        Immutable fn[call](pattern: Text, escape: Text) -> Text { keep(call, from_similar(as_str(pattern), as_str(escape))?) }

        #[function("substring")]
        Immutable fn[call](text: Text, pattern: Text) -> Nullable<Text> { first_part(call, text, pattern) }

        #[function("substring")]
        Immutable fn[call](text: Text, pattern: Text, escape: Text) -> Nullable<Text> {
            first_part(call, text, from_similar(as_str(pattern), as_str(escape))?.as_bytes())
        }

        #[function("regexp_like"), named(WITH_FLAGS), defaults(&[""])]
        Immutable fn[call](text: Text, pattern: Text, flags: Text) -> Bool { matches(call, text, pattern, flags) }

        #[function("regexp_match"), named(WITH_FLAGS), defaults(&[""])]
        Immutable fn[call](text: Text, pattern: Text, flags: Text) -> Nullable<ArrayOf<Text>> {
            let found = without_global(call, pattern, flags)?.search(text, true).find(0, call.context)?;
            found.map(|found| array_of_parts(text, &found, call.arena)).transpose()
        }

        #[function("regexp_split_to_array"), named(WITH_FLAGS), defaults(&[""])]
        Immutable fn[call](text: Text, pattern: Text, flags: Text) -> ArrayOf<Text> {
            array(pieces(call, text, pattern, flags)?.into_iter(), call.arena)
        }

        #[function("regexp_replace"), named(&["string", "pattern", "replacement", "flags"]), defaults(&[""])]
        Immutable fn[call](text: Text, pattern: Text, new: Text, flags: Text) -> Text {
            let pattern = compile(call, pattern, flags)?;
            replace(call, text, &pattern, new, 1, None)
        }

        #[function("regexp_replace"), named(&["string", "pattern", "replacement", "start"])]
        Immutable fn[call](text: Text, pattern: Text, new: Text, start: Int4) -> Text {
            let pattern = compile(call, pattern, b"")?;
            replace(call, text, &pattern, new, start, None)
        }

        #[function("regexp_replace"), named(&["string", "pattern", "replacement", "start", "N", "flags"]), defaults(&[""])]
        Immutable fn[call](text: Text, pattern: Text, new: Text, start: Int4, which: Int4, flags: Text) -> Text {
            let pattern = compile(call, pattern, flags)?;
            replace(call, text, &pattern, new, start, Some(at_least(0, which, "n")?))
        }

        #[function("regexp_count"), named(&["string", "pattern", "start", "flags"]), defaults(&["1", ""])]
        Immutable fn[call](text: Text, pattern: Text, start: Int4, flags: Text) -> Int4 {
            let mut count = 0;
            without_global(call, pattern, flags)?.search(text, false).each(offset(text, start)?, call.context, &mut |_| {
                count += 1;
                Ok(true)
            })?;
            Ok(count)
        }

        #[function("regexp_substr"), named(&["string", "pattern", "start", "N", "flags", "subexpr"]), defaults(&["1", "1", "", "0"])]
        Immutable fn[call](text: Text, pattern: Text, start: Int4, which: Int4, flags: Text, group: Int4) -> Nullable<Text> {
            Ok(locate(call, text, pattern, flags, [start, which, group])?.map(|span| &text[span]))
        }

        #[function("regexp_instr"), named(&["string", "pattern", "start", "N", "endoption", "flags", "subexpr"]), defaults(&["1", "1", "0", "", "0"])]
        Immutable fn[call](text: Text, pattern: Text, start: Int4, which: Int4, end: Int4, flags: Text, group: Int4) -> Int4 {
            if !(0..=1).contains(&end) {
                return Err(bad_argument("endoption", end));
            }
            let span = locate(call, text, pattern, flags, [start, which, group])?;
            Ok(span.map_or(0, |span| length(&text[..if end == 1 { span.end } else { span.start }]) + 1))
        }
    },
    &[
        Declaration::Function(
            &[function("regexp_matches"), named(WITH_FLAGS), defaults(&[""])],
            Function::set_returning(&[Type::Text; 3], ArrayOf::<Text>::TYPE, |call, arguments| {
                let (text, arena, mut rows) = (arguments[0].as_bytes(), call.arena, Vec::new());
                let pattern = compile(call, arguments[1].as_bytes(), arguments[2].as_bytes())?;
                pattern.search(text, true).each(0, call.context, &mut |found| {
                    rows.push(array_of_parts(text, &found, arena)?.into());
                    Ok(pattern.flags.is_global)
                })?;
                Ok(Box::new(Listed(rows.into_iter())))
            }),
        ),
        Declaration::Function(
            &[function("regexp_split_to_table"), named(WITH_FLAGS), defaults(&[""])],
            Function::set_returning(&[Type::Text; 3], Type::Text, |call, arguments| {
                let [text, pattern, flags] = [0, 1, 2].map(|at| arguments[at].as_bytes());
                let rows: Vec<_> =
                    pieces(call, text, pattern, flags)?.into_iter().map(Into::into).collect();
                Ok(Box::new(Listed(rows.into_iter())))
            }),
        ),
    ],
];

/// Rows that are known from the start.
pub(super) struct Listed(pub std::vec::IntoIter<OwnedDatum>);

impl Generator for Listed {
    fn fill<'a>(&mut self, arena: &'a Bump, out: &mut [Datum<'a>]) -> Result<usize> {
        let places = out.iter_mut().zip(&mut self.0);
        Ok(places.map(|(place, value)| *place = value.as_datum().copy_to(arena)).count())
    }
}

fn compile(call: &Call, pattern: &[u8], flags: &[u8]) -> Result<Rc<Pattern>> {
    Pattern::get(pattern, Flags::new(call.argument_types[0].casing()).with(as_str(flags))?)
}

fn without_global(call: &Call, pattern: &[u8], flags: &[u8]) -> Result<Rc<Pattern>> {
    if flags.contains(&b'g') {
        return Err(SqlError::invalid_parameter(
            "this function does not support the \"global\" option",
        ));
    }
    compile(call, pattern, flags)
}

fn matches(call: &mut Call, text: &[u8], pattern: &[u8], flags: &[u8]) -> Result<bool> {
    without_global(call, pattern, flags)?.is_match(text, call.context)
}

fn first_part<'a>(call: &mut Call, text: &'a [u8], pattern: &[u8]) -> Result<Option<&'a [u8]>> {
    Ok(compile(call, pattern, b"")?
        .search(text, true)
        .find(0, call.context)?
        .and_then(|found| found.parts().next()?)
        .map(|span| &text[span]))
}

fn array<'a, 'v>(values: impl Iterator<Item = Datum<'v>>, arena: &'a Bump) -> Result<Datum<'a>> {
    let mut array = ArrayBuilder::new(Type::Text);
    array.extend(values)?;
    array.finish(arena)
}

fn array_of_parts<'a>(text: &[u8], found: &Match, arena: &'a Bump) -> Result<Datum<'a>> {
    array(
        found.parts().map(|span| span.map_or(Datum::Null, |span| Datum::Bytes(&text[span]))),
        arena,
    )
}

/// An empty match separates nothing at either end of the text, or right after another match.
fn pieces<'a>(
    call: &mut Call,
    text: &'a [u8],
    pattern: &[u8],
    flags: &[u8],
) -> Result<Vec<Datum<'a>>> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    without_global(call, pattern, flags)?.search(text, false).each(
        0,
        call.context,
        &mut |Match { span, .. }| {
            if span.start < text.len() && span.end > done {
                pieces.push(Datum::Bytes(&text[done..span.start]));
                done = span.end;
            }
            Ok(true)
        },
    )?;
    pieces.push(Datum::Bytes(&text[done..]));
    Ok(pieces)
}

fn bad_argument(name: &str, value: i64) -> SqlError {
    SqlError::invalid_parameter(format!("invalid value for parameter \"{name}\": {value}"))
}

fn at_least(least: i64, value: i64, name: &str) -> Result<i64> {
    if value < least { Err(bad_argument(name, value)) } else { Ok(value) }
}

/// The byte at which a character's position starts. Beyond the text's end, nothing matches.
fn offset(text: &[u8], start: i64) -> Result<usize> {
    let before = at_least(1, start, "start")? - 1;
    Ok(split(text, before).0.len() + usize::from(before > 0 && before > length(text)))
}

fn locate(
    call: &mut Call,
    text: &[u8],
    pattern: &[u8],
    flags: &[u8],
    [start, which, group]: [i64; 3],
) -> Result<Option<Range<usize>>> {
    let pattern = without_global(call, pattern, flags)?;
    let (mut left, group, mut span) =
        (at_least(1, which, "n")?, at_least(0, group, "subexpr")?, None);
    pattern.search(text, group > 0).each(offset(text, start)?, call.context, &mut |found| {
        left -= 1;
        if left == 0 {
            span = if group == 0 {
                found.group(0)
            } else {
                found.parts().nth(group as usize - 1).flatten()
            };
        }
        Ok(left > 0)
    })?;
    Ok(span)
}

/// `which` is the number of the match to replace, or zero for all.
fn replace<'a>(
    call: &mut Call<'_, 'a>,
    text: &[u8],
    pattern: &Pattern,
    new: &[u8],
    start: i64,
    which: Option<i64>,
) -> Result<&'a [u8]> {
    let which = which.unwrap_or((!pattern.flags.is_global).into());
    let (mut out, mut done, mut count) = (Vec::new(), 0, 0);
    pattern.search(text, new.contains(&b'\\')).each(
        offset(text, start)?,
        call.context,
        &mut |found| {
            count += 1;
            if count >= which {
                out.extend_from_slice(&text[done..found.span.start]);
                expand(new, text, &found, &mut out)?;
                done = found.span.end;
            }
            Ok(count != which)
        },
    )?;
    out.extend_from_slice(&text[done..]);
    keep(call, out)
}

fn expand(mut template: &[u8], text: &[u8], found: &Match, out: &mut Vec<u8>) -> Result<()> {
    let group = |number: u8| found.group(number.into()).map_or(&b""[..], |span| &text[span]);
    loop {
        let piece;
        (piece, template) = match template {
            [] => return Ok(()),
            [b'\\', digit @ b'1'..=b'9', rest @ ..] => (group(digit - b'0'), rest),
            [b'\\', b'&', rest @ ..] => (group(0), rest),
            [b'\\', b'\\', rest @ ..] => (&template[..1], rest),
            _ => template.split_at(1),
        };
        check_size(out.len() + piece.len())?;
        out.extend_from_slice(piece);
    }
}
