//! From texts and JSON documents to `tsvector`.

use super::dictionary::{Analyzer, configured, current_configuration};
use unlatch_functions::Call;
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_types::json::{self, Event, Kind, Sink};
use unlatch_types::search::{Configuration, Position, Vector, VectorBuilder, Weight};
use unlatch_types::{Result, SqlError};

pub(crate) const TOPIC: Topic = &[
    configured! {
        "to_tsvector" fn[call, analyzer](text: Text) -> TsVector { of_text(call, analyzer, text) }
        "to_tsvector" fn[call, analyzer](value: Json) -> TsVector { of_json(call, analyzer, value, STRINGS) }
        "to_tsvector" fn[call, analyzer](value: Jsonb) -> TsVector { of_json(call, analyzer, value, STRINGS) }
        "json_to_tsvector" fn[call, analyzer](value: Json, parts: Parsed) -> TsVector {
            of_json(call, analyzer, value, wanted_parts(parts)?)
        }
        "jsonb_to_tsvector" fn[call, analyzer](value: Jsonb, parts: Parsed) -> TsVector {
            of_json(call, analyzer, value, wanted_parts(parts)?)
        }
    },
    declare! {
        #[function("get_current_ts_config")]
        Stable fn[call]() -> Regconfig { Ok(current_configuration(call)?.oid().0.into()) }
    },
];

/// The parts of a JSON document, by the bits that stand for them.
const PARTS: [&str; 4] = ["string", "numeric", "boolean", "key"];
const STRINGS: u8 = 1;
const NUMBERS: u8 = 2;
const BOOLEANS: u8 = 4;
const KEYS: u8 = 8;

struct Document<'d, 'c, 'a> {
    call: &'d mut Call<'c, 'a>,
    analyzer: &'d Analyzer,
    lexemes: VectorBuilder<'static>,
    places: u32,
    /// The parts of a JSON document that count.
    parts: u8,
}

impl<'d, 'c, 'a> Document<'d, 'c, 'a> {
    fn new(call: &'d mut Call<'c, 'a>, analyzer: &'d Analyzer, parts: u8) -> Self {
        Self { call, analyzer, lexemes: VectorBuilder::default(), places: 0, parts }
    }

    /// True if the text has a lexeme.
    fn add(&mut self, text: &[u8]) -> Result<bool> {
        let mut has_lexeme = false;
        self.analyzer.analyze(text, self.call.context, &mut |token, lexeme| {
            self.places += u32::from(token.kind.is_indexed());
            if let Some(lexeme) = lexeme {
                self.lexemes.push(lexeme.into_owned(), [Position::new(self.places, Weight(0))]);
                has_lexeme = true;
            }
            Ok(())
        })?;
        Ok(has_lexeme)
    }
}

impl Sink for Document<'_, '_, '_> {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        let unquoted;
        let (part, text): (u8, &[u8]) = match event {
            Event::Key(key) => (KEYS, key),
            Event::String(text) => (STRINGS, text),
            Event::Number(digits) => (NUMBERS, digits),
            Event::Boolean(truth) => (BOOLEANS, if truth { b"true" } else { b"false" }),
            Event::Value(scalar) => {
                unquoted = scalar.unquoted()?.unwrap_or_default();
                let parts =
                    [(Kind::String, STRINGS), (Kind::Number, NUMBERS), (Kind::Boolean, BOOLEANS)];
                (parts.iter().find(|it| it.0 == scalar.kind()).map_or(0, |it| it.1), &unquoted)
            }
            _ => return Ok(()),
        };
        // A gap keeps a phrase from spanning two parts.
        if self.parts & part != 0 && self.add(text)? {
            self.places += 1;
        }
        Ok(())
    }
}

pub(super) fn of_text<'a>(
    call: &mut Call<'_, 'a>,
    analyzer: &Analyzer,
    text: &[u8],
) -> Result<Vector<'a>> {
    let mut document = Document::new(call, analyzer, 0);
    document.add(text)?;
    document.lexemes.finish(document.call.arena)
}

/// That of texts that follow each other, as `tsvector_update_trigger` makes it.
pub fn vector_of_texts<'a>(
    call: &mut Call<'_, 'a>,
    configuration: Configuration,
    texts: &[&[u8]],
) -> Result<Vector<'a>> {
    of_text(call, &Analyzer::new(configuration)?, &texts.join(&b'\n'))
}

fn of_json<'a>(
    call: &mut Call<'_, 'a>,
    analyzer: &Analyzer,
    value: json::Json<'_>,
    parts: u8,
) -> Result<Vector<'a>> {
    let mut document = Document::new(call, analyzer, parts);
    value.replay(&mut document)?;
    document.lexemes.finish(document.call.arena)
}

fn wanted_parts(names: json::Jsonb<'_>) -> Result<u8> {
    names.elements().try_fold(0, |parts, name| {
        let is = |known: &str| {
            name.kind() == Kind::String && name.payload().eq_ignore_ascii_case(known.as_bytes())
        };
        let bits =
            PARTS.into_iter().position(is).map(|at| 1 << at).or(is("all").then_some(u8::MAX));
        bits.map(|bits| parts | bits).ok_or_else(|| {
            SqlError::invalid_parameter("wrong flag in flag array").with_hint(
                "Possible values are: \"string\", \"numeric\", \"boolean\", \"key\", and \"all\".",
            )
        })
    })
}
