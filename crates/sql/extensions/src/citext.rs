//! `citext`: text that ignores case wherever it is compared or searched.

use unlatch_functions::CastContext::{Assignment, Implicit};
use unlatch_functions::declare::{Declaration, Topic, cast, defaults, function, operator};
use unlatch_functions::value::*;
use unlatch_functions::{
    Body, Call, Function, Generator, comparisons_of, extremes_of, functions_named,
};
use unlatch_types::{Datum, Result, SqlError, Type, unpadded};

macro_rules! patterns {
    ($ty:ident) => {
        patterns!($ty: "~~" "~~*", "!~~" "!~~*", "~" "~*", "!~" "!~*")
    };
    ($ty:ident: $($plain:literal $caseless:literal),*) => {
        declare! {$(
            #[operator($plain), operator($caseless)]
            Immutable fn[call](text: Citext, pattern: $ty) -> Bool {
                Ok(call.invoke($caseless, &[Type::Text; 2], &[text, pattern].map(Datum::Bytes))?.is_true())
            }
        )*}
    };
}

const SEARCH: &[Type] = &[Type::Citext, Type::Citext, Type::Text];
const TEXTS: Type = Type::Text.array_or_self();

pub(crate) const TOPIC: Topic = &[
    &comparisons_of::<Citext>(),
    &extremes_of::<Citext>(),
    patterns!(Citext),
    patterns!(Text),
    &[
        Declaration::Relabel(Implicit, Type::Citext, Type::Text),
        Declaration::Relabel(Implicit, Type::Citext, Type::Varchar),
        Declaration::Relabel(Assignment, Type::Citext, Type::Bpchar),
        Declaration::Relabel(Assignment, Type::Text, Type::Citext),
        Declaration::Relabel(Assignment, Type::Varchar, Type::Citext),
        Declaration::Function(
            &[function("regexp_matches"), defaults(&[""])],
            Function::set_returning(SEARCH, TEXTS, |call, arguments| {
                rows("regexp_matches", call, arguments)
            }),
        ),
        Declaration::Function(
            &[function("regexp_split_to_table"), defaults(&[""])],
            Function::set_returning(SEARCH, Type::Text, |call, arguments| {
                rows("regexp_split_to_table", call, arguments)
            }),
        ),
    ],
    declare! {
        #[cast(Assignment)]
        Immutable fn(padded: Bpchar) -> Citext { Ok(unpadded(padded)) }

        #[cast(Assignment)]
        Immutable fn(truth: Bool) -> Citext { Ok(if truth { b"true" } else { b"false" }) }

        #[function("regexp_match"), defaults(&[""])]
        Immutable fn[call](text: Citext, pattern: Citext, flags: Text) -> ArrayOf<Text> {
            caseless(call, "regexp_match", &[text, pattern], flags)
        }

        #[function("regexp_split_to_array"), defaults(&[""])]
        Immutable fn[call](text: Citext, pattern: Citext, flags: Text) -> ArrayOf<Text> {
            caseless(call, "regexp_split_to_array", &[text, pattern], flags)
        }

        #[function("regexp_replace"), defaults(&[""])]
        Immutable fn[call](text: Citext, pattern: Citext, new: Text, flags: Text) -> Text {
            Ok(caseless(call, "regexp_replace", &[text, pattern, new], flags)?.as_bytes())
        }

        #[function("replace")]
        Immutable fn[call](text: Citext, old: Citext, new: Citext) -> Text {
            Ok(caseless(call, "regexp_replace", &[text, old, new], b"gq")?.as_bytes())
        }

        #[function("split_part")]
        Immutable fn[call](text: Citext, delimiter: Citext, number: Int4) -> Untouched<Text> {
            let parts = caseless(call, "regexp_split_to_array", &[text, delimiter], b"q")?;
            let mut parts = unlatch_types::Array::read(TEXTS, parts).iter();
            Ok(usize::try_from(number - 1).ok().and_then(|at| parts.nth(at)).unwrap_or_default())
        }

        #[function("strpos")]
        Immutable fn[call](text: Citext, part: Citext) -> Int4 {
            let lower = [text, part].map(|it| Datum::Bytes(&it.to_ascii_lowercase()).copy_to(call.arena));
            Ok(call.invoke("strpos", &[Type::Text; 2], &lower)?.as_int())
        }

        #[function("translate")]
        Immutable fn[call](text: Citext, from: Citext, to: Text) -> Untouched<Text> {
            [from.to_ascii_lowercase(), from.to_ascii_uppercase()].iter().try_fold(Datum::Bytes(text), |text, from| {
                call.invoke("translate", &[Type::Text; 3], &[text, Datum::Bytes(from).copy_to(call.arena), Datum::Bytes(to)])
            })
        }
    },
];

/// The flag `c` still makes a search heed case, since it comes later.
fn with_flags<'a>(call: &Call<'_, 'a>, texts: &[&'a [u8]], flags: &[u8]) -> Vec<Datum<'a>> {
    let flags = Datum::Bytes(&[b"i", flags].concat()).copy_to(call.arena);
    texts.iter().map(|text| Datum::Bytes(text)).chain([flags]).collect()
}

fn caseless<'a>(
    call: &mut Call<'_, 'a>,
    name: &str,
    texts: &[&'a [u8]],
    flags: &[u8],
) -> Result<Datum<'a>> {
    call.invoke(name, &[Type::Text; 4][..=texts.len()], &with_flags(call, texts, flags))
}

fn rows<'a>(
    name: &str,
    call: &mut Call<'_, 'a>,
    arguments: &[Datum<'a>],
) -> Result<Box<dyn Generator>> {
    let arguments = with_flags(
        call,
        &[arguments[0].as_bytes(), arguments[1].as_bytes()],
        arguments[2].as_bytes(),
    );
    match functions_named(name)
        .iter()
        .find(|it| it.arguments.len() == arguments.len())
        .map(|it| it.body)
    {
        Some(Body::SetReturning(body)) => body.start(call.context, call.arena, &arguments),
        _ => Err(SqlError::internal(format!("no built-in {name} returns a set"))),
    }
}
