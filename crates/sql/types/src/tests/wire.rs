use super::*;
use crate::{SqlState, validate_text};

fn binary(ty: Type, value: Datum<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    ty.write_binary(value, &mut out);
    out
}

#[test]
fn both_forms_read_back() {
    let (mut rng, arena) = (Rng::with_seed(4), Bump::new());
    for ty in column_types() {
        for _ in 0..2000 {
            let value = random_value(&mut rng, ty, &arena);
            let (text, bytes) = (ty.to_text(value, &DefaultEnvironment), binary(ty, value));
            for read in [parse(ty, &text, &arena), ty.parse_binary(&bytes, &arena).unwrap()] {
                assert!(ty.compare(read, value).is_eq(), "{ty}: {text}");
                assert_eq!(ty.to_text(read, &DefaultEnvironment), text);
            }
        }
    }
}

#[test]
fn binary_forms_are_postgresqls() {
    let arena = Bump::new();
    for (ty, text, expected) in [
        (Type::Int2, "-2", "fffe"),
        (Type::Float4, "1.5", "3fc00000"),
        (Type::Tid, "(1,2)", "000000010002"),
        (Type::PgLsn, "1/2", "0000000100000002"),
        (Type::Timestamp, "1999-12-31 23:59:59", "fffffffffff0bdc0"),
        (Type::Numeric, "0.00", "0000000000000002"),
        (Type::Numeric, "-12345.678", "0003000140000003000109291a7c"),
        (Type::Numeric, "0.00001", "0001fffe0000000503e8"),
        (Type::Numeric, "1e8", "00010002000000000001"),
        (Type::Numeric, "NaN", "00000000c0000000"),
        (Type::Numeric, "-Infinity", "00000000f0000020"),
    ] {
        let bytes = binary(ty, parse(ty, text, &arena));
        let hex = Type::Bytea.to_text(Datum::Bytes(&bytes), &DefaultEnvironment);
        assert_eq!(hex[2..], *expected, "{ty}: {text}");
    }
}

#[test]
fn malformed_binary_input_is_refused() {
    let state = |ty: Type, bytes: &[u8]| ty.parse_binary(bytes, &Bump::new()).unwrap_err().state;
    assert_eq!(state(Type::Int4, &[0; 3]), SqlState::PROTOCOL_VIOLATION);
    assert_eq!(state(Type::Int4, &[0; 5]), SqlState::INVALID_BINARY_REPRESENTATION);
    assert_eq!(state(Type::Name, &[b'a'; 64]), SqlState::NAME_TOO_LONG);
    assert_eq!(
        state(Type::Timestamp, &[0x80, 0, 0, 0, 0, 0, 0, 1]),
        SqlState::DATETIME_FIELD_OVERFLOW
    );
    let digit_too_large = [0, 1, 0, 0, 0, 0, 0, 0, 0x27, 0x10];
    assert_eq!(state(Type::Numeric, &digit_too_large), SqlState::INVALID_BINARY_REPRESENTATION);
}

#[test]
fn invalid_text_is_shown_from_its_first_bad_byte() {
    for (bytes, shown) in
        [(&b"a\xC3\x28b"[..], "0xc3 0x28"), (b"a\0\xFF", "0x00"), (b"\xE2\x82", "0xe2 0x82")]
    {
        let message = &validate_text(bytes).unwrap_err().message;
        assert_eq!(*message, format!("invalid byte sequence for encoding \"UTF8\": {shown}"));
    }
}

#[test]
fn whatever_is_accepted_can_be_written_and_read_again() {
    const PIECES: [&str; 26] = [
        "0",
        "1",
        "12",
        "2024",
        "294276",
        "2147483647",
        "2024-02-29",
        "-",
        "+",
        ".",
        ":",
        "/",
        " ",
        "_",
        "e",
        "x",
        "T",
        "jan",
        "bc",
        "pm",
        "utc",
        "\\",
        "\"",
        "(",
        ",",
        "ä",
    ];
    let (mut rng, mut arena) = (Rng::with_seed(5), Bump::new());
    for _ in 0..20_000 {
        arena.reset();
        let text: String = (0..rng.usize(..8)).map(|_| rng.choice(PIECES).unwrap()).collect();
        for &ty in Type::ALL {
            if let Ok(value) = ty.parse_text(&text, &DefaultEnvironment, &arena) {
                let again = parse(ty, &ty.to_text(value, &DefaultEnvironment), &arena);
                assert!(ty.compare(value, again).is_eq(), "{ty}: {text}");
            }
        }
    }
}
