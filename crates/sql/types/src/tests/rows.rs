use super::*;
use crate::{RowLayout, SqlState};

static LARGE: [u8; 20_000] = [7; 20_000];

fn random_column<'a>(rng: &mut Rng, ty: Type, arena: &'a Bump) -> Datum<'a> {
    match random_or_null(rng, ty, arena) {
        Datum::Float(value) if value.is_nan() => Datum::Null,
        Datum::Bytes(_) if rng.u8(..8) == 0 => Datum::Bytes(&LARGE),
        Datum::Bytes(bytes) if rng.u8(..8) == 0 => Datum::OutOfLine(bytes),
        value => value,
    }
}

fn random_row<'a>(rng: &mut Rng, arena: &'a Bump) -> (Vec<Type>, Vec<Datum<'a>>) {
    let types = column_types();
    let column = |_| {
        let ty = types[rng.usize(..types.len())];
        (ty, random_column(rng, ty, arena))
    };
    (0..40).map(column).unzip()
}

fn encode(types: &[Type], values: &[Datum<'_>]) -> Vec<u8> {
    let (layout, mut out) = (RowLayout::new(types.iter().copied()), vec![0xEE]);
    layout.encode(values, &mut out).unwrap();
    assert_eq!(out.remove(0), 0xEE);
    assert_eq!(out.len(), layout.encoded_bytes(values));
    out
}

#[test]
fn the_format_is_as_documented() {
    let types = [Type::Text, Type::Int2, Type::Bool, Type::Bytea];
    let values = [Datum::text("ab"), Datum::Int(-2), Datum::Null, Datum::OutOfLine(&[9])];
    assert_eq!(encode(&types, &values), [4, 0, 0b100, 0xFE, 0xFF, 0, 4, 0, 7, 0, b'a', b'b', 9]);
}

#[test]
fn rows_read_back_whole_or_truncated_and_added_columns_are_null() {
    let (mut rng, arena) = (Rng::with_seed(2), Bump::new());
    for _ in 0..1000 {
        let (mut types, values) = random_row(&mut rng, &arena);
        types.truncate(rng.usize(..=types.len()));
        let stored = rng.usize(..=types.len());
        let rows = [stored, types.len()].map(|count| encode(&types[..count], &values[..count]));
        let layout = RowLayout::new(types.iter().copied());
        for (column, &value) in values[..types.len()].iter().enumerate() {
            let needed = layout.prefix_bytes([column]).unwrap_or(usize::MAX);
            let truncated = rows.iter().map(|row| &row[..needed.min(row.len())]);
            let mut read = [Datum::VOID; 2];
            layout.decode_column(column, truncated, &mut read).unwrap();
            assert_eq!(read, [if column < stored { value } else { Datum::Null }, value]);
        }
    }
}

#[test]
fn rebuilding_gives_what_encoding_would() {
    let (mut rng, arena) = (Rng::with_seed(3), Bump::new());
    for _ in 0..1000 {
        let (types, mut values) = random_row(&mut rng, &arena);
        let stored = if rng.bool() { types.len() } else { rng.usize(..types.len()) };
        let old = encode(&types[..stored], &values[..stored]);
        values[stored..].fill(Datum::Null);
        let columns = rng.choose_multiple(0..types.len(), 2);
        for &column in &columns {
            values[column] = random_column(&mut rng, types[column], &arena);
        }
        let changes: Vec<_> = columns.iter().map(|&column| values[column]).collect();
        let mut new = Vec::new();
        RowLayout::new(types.iter().copied()).rebuild(&old, &columns, &changes, &mut new).unwrap();
        assert_eq!(new, encode(&types, &values));
    }
}

#[test]
fn a_row_that_is_cut_short_is_reported() {
    let types = [Type::Int8, Type::Text];
    let row = encode(&types, &[Datum::Int(1), Datum::text("abc")]);
    for length in 0..row.len() {
        let result = RowLayout::new(types).decode_row(&row[..length], &mut [Datum::Null; 2]);
        assert_eq!(result.unwrap_err().state, SqlState::DATA_CORRUPTED);
    }
}
