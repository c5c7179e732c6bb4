//! `hstore`: a map from texts to texts.

use std::collections::HashSet;
use unlatch_functions::CastContext::Explicit;
use unlatch_functions::declare::{Declaration, Topic, cast, function, operator, outputs};
use unlatch_functions::value::*;
use unlatch_functions::{Call, Function, Generator};
use unlatch_search::Rows;
use unlatch_types::json::{self, Layout};
use unlatch_types::{
    Array, ArrayBuilder, Bump, Datum, Dimension, Result, SqlError, SqlState, Type, pack_pairs,
    pair_value,
};

type Map<'a> = json::Jsonb<'a>;
type Pair<'a> = (Datum<'a>, Datum<'a>);
type Texts = ArrayOf<Text>;

const PAIR: &[(&str, Type)] = &[("key", Type::Text), ("value", Type::Text)];

pub(crate) const TOPIC: Topic = &[
    &[
        Declaration::Function(
            &[function("each"), outputs(PAIR)],
            Function::set_returning(&[Type::Hstore], Type::Record, rows::<0, 2>),
        ),
        Declaration::Function(
            &[function("skeys")],
            Function::set_returning(&[Type::Hstore], Type::Text, rows::<0, 1>),
        ),
        Declaration::Function(
            &[function("svals")],
            Function::set_returning(&[Type::Hstore], Type::Text, rows::<1, 2>),
        ),
    ],
    &unlatch_functions::comparisons_of::<Hstore>(),
    // Reading.
    declare! {
        #[operator("->"), function("fetchval")]
        Immutable fn(map: Hstore, key: Text) -> Untouched<Text> { Ok(get(map, Datum::Bytes(key)).unwrap_or_default()) }

        #[operator("->"), function("slice_array")]
        Immutable fn[call](map: Hstore, keys: Texts) -> Texts {
            let mut values = ArrayBuilder::new(Type::Text);
            values.extend(texts(keys).iter().map(|key| get(map, key).unwrap_or_default()))?;
            values.finish_as(&texts(keys).dimensions(), call.arena)
        }

        #[operator("?"), function("exist"), function("isexists")]
        Immutable fn(map: Hstore, key: Text) -> Bool { Ok(map.field(key).is_some()) }

        #[operator("?|"), function("exists_any")]
        Immutable fn(map: Hstore, keys: Texts) -> Bool { Ok(texts(keys).iter().any(|key| get(map, key).is_some())) }

        #[operator("?&"), function("exists_all")]
        Immutable fn(map: Hstore, keys: Texts) -> Bool { Ok(texts(keys).iter().all(|key| key.is_null() || get(map, key).is_some())) }

        #[function("defined"), function("isdefined")]
        Immutable fn(map: Hstore, key: Text) -> Bool { Ok(get(map, Datum::Bytes(key)).is_some_and(|it| !it.is_null())) }

        #[operator("@>"), function("hs_contains")]
        Immutable fn(whole: Hstore, part: Hstore) -> Bool { whole.contains(part) }

        #[operator("<@"), function("hs_contained")]
        Immutable fn(part: Hstore, whole: Hstore) -> Bool { whole.contains(part) }
    },
    // Making.
    declare! {
        #[function("hstore"), function("tconvert")]
        Immutable fn[call](key: Text, value: Nullable<Untouched<Text>>) -> Hstore {
            pack([(Datum::Bytes(key), value.unwrap_or_default())], call.arena)
        }

        #[function("hstore")]
        Immutable fn[call](keys: Texts, values: Nullable<Texts>) -> Hstore {
            let (keys, values) = (texts(keys), values.map(texts));
            if keys.dimensions().len() > 1 || values.is_some_and(|it| it.dimensions() != keys.dimensions()) {
                return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, "arrays must have one dimension, and the same bounds"));
            }
            pack(keys.iter().zip(values.into_iter().flat_map(Array::iter).chain(std::iter::repeat(Datum::Null))), call.arena)
        }

        #[function("hstore"), cast(Explicit)]
        Immutable fn[call](both: Texts) -> Hstore {
            let both = texts(both);
            if !matches!(both.dimensions()[..], [] | [_] | [_, Dimension { length: 2, .. }]) || both.len() % 2 == 1 {
                return Err(SqlError::new(SqlState::ARRAY_SUBSCRIPT_ERROR, "array must have even number of elements, or two columns"));
            }
            pack(both.iter().step_by(2).zip(both.iter().skip(1).step_by(2)), call.arena)
        }

        #[function("hstore")]
        Immutable fn[call](row: Record) -> Hstore {
            let fields = unlatch_types::Record::read(call.argument_types[0], row).iter().map(|(field, value)| {
                let text = (!value.is_null()).then(|| &*call.arena.alloc_str(&field.ty.to_text(value, call.context)));
                (Datum::text(&field.name), text.map_or(Datum::Null, Datum::text))
            });
            pack(fields, call.arena)
        }

        #[operator("||"), function("hs_concat")]
        Immutable fn[call](old: Hstore, new: Hstore) -> Hstore { pack(pairs(new).chain(pairs(old)), call.arena) }

        #[operator("-"), function("delete")]
        Immutable fn[call](map: Hstore, key: Text) -> Hstore { pack(pairs(map).filter(|it| it.0.as_bytes() != key), call.arena) }

        #[operator("-"), function("delete")]
        Immutable fn[call](map: Hstore, keys: Texts) -> Hstore {
            let keys: HashSet<_> = texts(keys).iter().filter(|it| !it.is_null()).map(Datum::as_bytes).collect();
            pack(pairs(map).filter(|it| !keys.contains(it.0.as_bytes())), call.arena)
        }

        #[operator("-"), function("delete")]
        Immutable fn[call](map: Hstore, other: Hstore) -> Hstore {
            pack(pairs(map).filter(|&(key, value)| get(other, key) != Some(value)), call.arena)
        }

        #[function("slice")]
        Immutable fn[call](map: Hstore, keys: Texts) -> Hstore {
            pack(texts(keys).iter().filter_map(|key| Some((key, get(map, key)?))), call.arena)
        }
    },
    // Converting.
    declare! {
        #[function("akeys")]
        Immutable fn[call](map: Hstore) -> Texts { ArrayBuilder::collect(Type::Text, pairs(map).map(|it| it.0), call.arena) }

        #[function("avals")]
        Immutable fn[call](map: Hstore) -> Texts { ArrayBuilder::collect(Type::Text, pairs(map).map(|it| it.1), call.arena) }

        #[operator("%%"), function("hstore_to_array")]
        Immutable fn[call](map: Hstore) -> Texts { flat(map)?.finish(call.arena) }

        #[operator("%#"), function("hstore_to_matrix")]
        Immutable fn[call](map: Hstore) -> Texts { flat(map)?.finish_as(&[map.count(), 2].map(Dimension::of_length), call.arena) }

        #[function("hstore_to_jsonb"), cast(Explicit)]
        Immutable fn(map: Hstore) -> Parsed { Ok(map) }

        #[function("hstore_to_json"), cast(Explicit)]
        Immutable fn[call](map: Hstore) -> Json { Ok(json::Json::Text(call.arena.alloc_slice_copy(&map.to_text(Layout::SPACED)))) }
    },
];

fn texts(array: Datum<'_>) -> Array<'_> {
    Array::read(Texts::TYPE, array)
}

fn get<'a>(map: Map<'a>, key: Datum<'_>) -> Option<Datum<'a>> {
    if let Datum::Bytes(key) = key { map.field(key).map(pair_value) } else { None }
}

fn pairs(map: Map<'_>) -> impl Iterator<Item = Pair<'_>> {
    map.members().map(|(key, value)| (Datum::Bytes(key), pair_value(value)))
}

fn pack<'p, 'a>(pairs: impl IntoIterator<Item = Pair<'p>>, arena: &'a Bump) -> Result<Map<'a>> {
    pack_pairs(Vec::from_iter(pairs).into_iter(), arena)
}

fn flat(map: Map<'_>) -> Result<ArrayBuilder> {
    let mut both = ArrayBuilder::new(Type::Text);
    both.extend(pairs(map).flat_map(<[Datum<'_>; 2]>::from)).map(|()| both)
}

/// A row for each pair, with these of its two columns.
fn rows<'a, const FROM: usize, const TO: usize>(
    call: &mut Call<'_, 'a>,
    arguments: &[Datum<'a>],
) -> Result<Box<dyn Generator>> {
    let mut rows = Rows::new(call, &PAIR[FROM..TO]);
    pairs(Map::from_datum(arguments[0]))
        .try_for_each(|(key, value)| rows.push(&[key, value][FROM..TO]))?;
    rows.finish()
}
