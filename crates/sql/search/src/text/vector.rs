//! The functions of `tsvector`.

use crate::Rows;
use unlatch_functions::declare::{Declaration, Topic, function, operator, outputs};
use unlatch_functions::value::*;
use unlatch_functions::{Call, Function, Generator, comparisons_of};
use unlatch_types::search::{Lexeme, Position, Vector, VectorBuilder, Weight};
use unlatch_types::{Array, ArrayBuilder, Bump, Datum, Result, SqlError, SqlState, Type};

const TEXTS: Type = Type::Text.array_or_self();
const ENTRY: &[(&str, Type)] =
    &[("lexeme", Type::Text), ("positions", Type::Int2.array_or_self()), ("weights", TEXTS)];

pub(crate) const TOPIC: Topic = &[
    &comparisons_of::<TsVector>(),
    &[Declaration::Function(
        &[function("unnest"), outputs(ENTRY)],
        Function::set_returning(&[Type::TsVector], Type::Record, entries),
    )],
    declare! {
        #[function("length")]
        Immutable fn(vector: TsVector) -> Int4 { Ok(vector.len() as i64) }

        #[function("strip")]
        Immutable fn[call](vector: TsVector) -> TsVector { edited(vector, call.arena, &|_| Some(Vec::new())) }

        #[function("setweight")]
        Immutable fn[call](vector: TsVector, letter: Char) -> TsVector {
            let weight = weight(letter)?;
            edited(vector, call.arena, &|lexeme| Some(weighted(lexeme, Some(weight))))
        }

        #[function("setweight")]
        Immutable fn[call](vector: TsVector, letter: Char, chosen: ArrayOf<Text>) -> TsVector {
            let (weight, is_chosen) = (weight(letter)?, is_among(chosen));
            edited(vector, call.arena, &|it| Some(weighted(it, is_chosen(it).then_some(weight))))
        }

        #[function("ts_delete")]
        Immutable fn[call](vector: TsVector, text: Text) -> TsVector {
            edited(vector, call.arena, &|it| (it.text != text).then(|| it.positions().collect()))
        }

        #[function("ts_delete")]
        Immutable fn[call](vector: TsVector, chosen: ArrayOf<Text>) -> TsVector {
            let is_chosen = is_among(chosen);
            edited(vector, call.arena, &|it| (!is_chosen(it)).then(|| it.positions().collect()))
        }

        #[function("ts_filter")]
        Immutable fn[call](vector: TsVector, letters: ArrayOf<Char>) -> TsVector {
            let letters = Array::read(Type::Char.array_or_self(), letters);
            let kept = letters.iter().map(|it| weight(not_null(it, "weight")?.as_int())).collect::<Result<Vec<_>>>()?;
            edited(vector, call.arena, &|lexeme| {
                let positions: Vec<_> = lexeme.positions().filter(|it| kept.contains(&it.weight)).collect();
                (!positions.is_empty()).then_some(positions)
            })
        }

        #[operator("||"), function("tsvector_concat")]
        Immutable fn[call](left: TsVector, right: TsVector) -> TsVector {
            let last = left.iter().flat_map(Lexeme::positions).map(|it| it.place).max().unwrap_or(0);
            let mut builder = VectorBuilder::default();
            for (vector, shift) in [(left, 0), (right, u32::from(last))] {
                let shifted = |it: Position| Position::new(u32::from(it.place) + shift, it.weight);
                vector.iter().for_each(|it| builder.push(it.text, it.positions().map(shifted)));
            }
            builder.finish(call.arena)
        }

        #[function("tsvector_to_array")]
        Immutable fn[call](vector: TsVector) -> ArrayOf<Text> {
            ArrayBuilder::collect(Type::Text, vector.iter().map(|it| Datum::Bytes(it.text)), call.arena)
        }

        #[function("array_to_tsvector")]
        Immutable fn[call](texts: ArrayOf<Text>) -> TsVector {
            let mut builder = VectorBuilder::default();
            for text in Array::read(TEXTS, texts).iter() {
                if not_null(text, "lexeme")?.as_bytes().is_empty() {
                    let message = "lexeme array may not contain empty strings";
                    return Err(SqlError::new(SqlState::ZERO_LENGTH_CHARACTER_STRING, message));
                }
                builder.push(text.as_bytes(), []);
            }
            builder.finish(call.arena)
        }
    },
];

/// `edit` gives a lexeme's new positions, or drops it.
fn edited<'a>(
    vector: Vector<'_>,
    arena: &'a Bump,
    edit: &dyn Fn(Lexeme<'_>) -> Option<Vec<Position>>,
) -> Result<Vector<'a>> {
    let mut builder = VectorBuilder::default();
    for lexeme in vector.iter() {
        edit(lexeme).into_iter().for_each(|positions| builder.push(lexeme.text, positions));
    }
    builder.finish(arena)
}

fn weighted(lexeme: Lexeme<'_>, weight: Option<Weight>) -> Vec<Position> {
    lexeme.positions().map(|it| Position { weight: weight.unwrap_or(it.weight), ..it }).collect()
}

fn is_among(texts: Datum<'_>) -> impl Fn(Lexeme<'_>) -> bool {
    let mut texts: Vec<_> =
        Array::read(TEXTS, texts).iter().filter(|it| !it.is_null()).map(Datum::as_bytes).collect();
    texts.sort_unstable();
    move |lexeme| texts.binary_search(&lexeme.text).is_ok()
}

fn weight(letter: i64) -> Result<Weight> {
    let unknown = || {
        SqlError::invalid_parameter(format!(
            "unrecognized weight: \"{}\"",
            char::from(letter as u8)
        ))
    };
    Weight::of_letter(letter as u8).ok_or_else(unknown)
}

pub(super) fn not_null<'a>(element: Datum<'a>, what: &str) -> Result<Datum<'a>> {
    if element.is_null() {
        return Err(SqlError::new(
            SqlState::NULL_VALUE_NOT_ALLOWED,
            format!("{what} array may not contain nulls"),
        ));
    }
    Ok(element)
}

fn entries<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    let mut rows = Rows::new(call, ENTRY);
    for lexeme in Vector::from_datum(arguments[0]).iter() {
        let mut row = [Datum::Bytes(lexeme.text), Datum::Null, Datum::Null];
        if !lexeme.is_stripped() {
            let letter = |it: Position| Datum::text(["D", "C", "B", "A"][usize::from(it.weight.0)]);
            row[1] = ArrayBuilder::collect(
                Type::Int2,
                lexeme.positions().map(|it| Datum::Int(it.place.into())),
                call.arena,
            )?;
            row[2] = ArrayBuilder::collect(Type::Text, lexeme.positions().map(letter), call.arena)?;
        }
        rows.push(&row)?;
    }
    rows.finish()
}
