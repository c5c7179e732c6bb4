//! The functions that show what the parser and the dictionaries make of a text.

use super::dictionary::{Analyzer, Dictionary, undefined};
use super::parser::Parser;
use super::token::KINDS;
use crate::Rows;
use unlatch_functions::declare::{Declaration, Topic, function, outputs};
use unlatch_functions::value::{ArrayOf, Regdictionary, Text};
use unlatch_functions::{Call, Function, Generator, Volatility};
use unlatch_types::search::Configuration;
use unlatch_types::{ArrayBuilder, Bump, Datum, Oid, Result, Type};

const KIND: &[(&str, Type)] =
    &[("tokid", Type::Int4), ("alias", Type::Text), ("description", Type::Text)];
const TOKEN: &[(&str, Type)] = &[("tokid", Type::Int4), ("token", Type::Text)];
const ANALYSIS: &[(&str, Type)] = &[
    ("alias", Type::Text),
    ("description", Type::Text),
    ("token", Type::Text),
    ("dictionaries", Type::Regdictionary.array_or_self()),
    ("dictionary", Type::Regdictionary),
    ("lexemes", Type::Text.array_or_self()),
];
const DEFAULT_PARSER: i64 = 3722;

macro_rules! tables {
    ($($name:literal ($($argument:ident),*) $columns:ident $start:ident;)*) => {
        &[$(Declaration::Function(
            &[function($name), outputs($columns)],
            Function {
                volatility: Volatility::Stable,
                ..Function::set_returning(&[$(Type::$argument),*], Type::Record, $start)
            },
        )),*]
    };
}

pub(crate) const TOPIC: Topic = &[
    tables! {
        "ts_token_type" (Text) KIND kinds;
        "ts_token_type" (Oid) KIND kinds;
        "ts_parse" (Text, Text) TOKEN tokens;
        "ts_parse" (Oid, Text) TOKEN tokens;
        "ts_debug" (Text) ANALYSIS analysis;
        "ts_debug" (Regconfig, Text) ANALYSIS analysis;
    },
    declare! {
        #[function("ts_lexize")]
        Immutable fn[call](dictionary: Regdictionary, word: Text) -> ArrayOf<Text> {
            let found = Configuration::with_dictionary(Oid(dictionary as u32));
            lexemes(&Dictionary::of(found.ok_or_else(|| undefined("dictionary", dictionary))?)?, word, call.arena)
        }
    },
];

fn lexemes<'a>(dictionary: &Dictionary, word: &[u8], arena: &'a Bump) -> Result<Datum<'a>> {
    ArrayBuilder::collect(Type::Text, dictionary.lexeme(word).as_deref().map(Datum::Bytes), arena)
}

fn check_parser(call: &Call<'_, '_>, parser: Datum<'_>) -> Result<()> {
    match parser {
        Datum::Int(DEFAULT_PARSER) | Datum::Bytes(b"default" | b"pg_catalog.default") => Ok(()),
        _ => Err(undefined("parser", call.argument_types[0].to_text(parser, call.context))),
    }
}

fn kinds<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    check_parser(call, arguments[0])?;
    let mut rows = Rows::new(call, KIND);
    for ((alias, description), number) in KINDS.iter().zip(1..) {
        rows.push(&[Datum::Int(number), Datum::text(alias), Datum::text(description)])?;
    }
    rows.finish()
}

fn tokens<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    check_parser(call, arguments[0])?;
    let mut rows = Rows::new(call, TOKEN);
    for token in Parser::new(arguments[1].as_bytes()) {
        call.context.check_interrupts()?;
        rows.push(&[Datum::Int(token.kind as i64 + 1), Datum::Bytes(token.text)])?;
    }
    rows.finish()
}

fn analysis<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Box<dyn Generator>> {
    let analyzer = match arguments {
        [configuration, _] => Analyzer::with_oid(configuration.as_int())?,
        _ => Analyzer::current(call)?,
    };
    let (mut rows, arena) = (Rows::new(call, ANALYSIS), call.arena);
    analyzer.analyze(
        arguments[arguments.len() - 1].as_bytes(),
        call.context,
        &mut |token, _| {
            let ((alias, description), dictionary) =
                (KINDS[token.kind as usize], analyzer.dictionary(token.kind));
            let oid = dictionary.map(|it| Datum::from(it.configuration().dictionary_oid()));
            rows.push(&[
                Datum::text(alias),
                Datum::text(description),
                Datum::Bytes(token.text),
                ArrayBuilder::collect(Type::Regdictionary, oid, arena)?,
                oid.unwrap_or_default(),
                dictionary.map_or(Ok(Datum::Null), |it| lexemes(it, token.text, arena))?,
            ])
        },
    )?;
    rows.finish()
}
