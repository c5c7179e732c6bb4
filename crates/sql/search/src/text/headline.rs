//! `ts_headline`: an excerpt of a text, with the query's words marked.

use super::dictionary::{Analyzer, configured};
use super::excerpt::{Excerpts, Limits, Piece};
use super::matching::{Occurrence, has_text};
use super::token::Kind;
use unlatch_functions::Call;
use unlatch_functions::declare::{Topic, function};
use unlatch_functions::value::*;
use unlatch_types::json::{self, Builder, Event, Layout, Sink, Writer};
use unlatch_types::search::{Position, Query, Weight};
use unlatch_types::{Result, SqlError, SqlState, Type, parse_bool};

macro_rules! headlines {
    ($($ty:ident $method:ident)*) => {
        configured! {$(
            "ts_headline" fn[call, analyzer](document: $ty, query: TsQuery) -> $ty {
                Headline::new(analyzer, query, b"", call)?.$method(call, document)
            }
            "ts_headline" fn[call, analyzer](document: $ty, query: TsQuery, options: Text) -> $ty {
                Headline::new(analyzer, query, options, call)?.$method(call, document)
            }
        )*}
    };
}

pub(crate) const TOPIC: Topic = &[headlines!(Text of_text Json of_json Jsonb of_json)];

struct Headline<'h> {
    analyzer: &'h Analyzer,
    query: Query<'h>,
    limits: Limits,
    shows_all: bool,
    start: String,
    stop: String,
    delimiter: String,
}

impl<'h> Headline<'h> {
    fn new(
        analyzer: &'h Analyzer,
        query: Query<'h>,
        options: &[u8],
        call: &Call<'_, '_>,
    ) -> Result<Self> {
        let [mut start, mut stop, mut delimiter] = ["<b>", "</b>", " ... "].map(str::to_owned);
        let (mut limits, mut shows_all) =
            (Limits { least: 15, most: 35, short: 3, fragments: 0 }, false);
        let mut rest = as_str(options);
        while let Some((name, value)) = take_option(&mut rest)? {
            let number =
                || Type::Int4.parse_text(&value, call.context, call.arena).map(|it| it.as_int());
            match &*name.to_ascii_lowercase() {
                "minwords" => limits.least = number()?,
                "maxwords" => limits.most = number()?,
                "shortword" => limits.short = number()?,
                "maxfragments" => limits.fragments = number()?,
                "highlightall" => shows_all = parse_bool(&value) == Some(true),
                "startsel" => start = value,
                "stopsel" => stop = value,
                "fragmentdelimiter" => delimiter = value,
                _ => {
                    return Err(SqlError::invalid_parameter(format!(
                        "unrecognized headline parameter: \"{name}\""
                    )));
                }
            }
        }
        let problems = [
            (limits.least >= limits.most, "MinWords must be less than MaxWords"),
            (limits.least <= 0, "MinWords must be positive"),
            (limits.short < 0, "ShortWord must be >= 0"),
            (limits.fragments < 0, "MaxFragments must be >= 0"),
        ];
        match problems.into_iter().find(|it| it.0 && !shows_all) {
            Some((_, problem)) => Err(SqlError::invalid_parameter(problem)),
            None => Ok(Self { analyzer, query, limits, shows_all, start, stop, delimiter }),
        }
    }

    fn of_text<'a>(&self, call: &mut Call<'_, 'a>, text: &[u8]) -> Result<&'a [u8]> {
        let (mut pieces, mut hits, mut place, arena) = (Vec::new(), Vec::new(), 0, call.arena);
        let words: Vec<_> = self.query.words().collect();
        self.analyzer.analyze(text, call.context, &mut |token, lexeme| {
            place += u32::from(token.kind.is_indexed());
            let hit = lexeme.filter(|it| words.iter().any(|&word| has_text(word, it)));
            if let Some(lexeme) = &hit {
                let position = Position::new(place, Weight(0));
                hits.push((
                    pieces.len(),
                    Occurrence { text: arena.alloc_slice_copy(lexeme), position },
                ));
            }
            pieces.push(Piece { token, is_hit: hit.is_some() });
            Ok(())
        })?;
        let excerpts = Excerpts { pieces: &pieces, limits: self.limits };
        let mut shown = vec![self.shows_all; pieces.len()];
        if !self.shows_all {
            for range in excerpts.choose(&hits, self.query, call.context)? {
                shown[range].fill(true);
            }
        }
        let (mut out, mut is_first) = (Vec::new(), true);
        for (at, piece) in pieces.iter().enumerate().filter(|&(at, _)| shown[at]) {
            if !std::mem::take(&mut is_first) && !shown[at - 1] {
                out.extend(self.delimiter.as_bytes());
            }
            match piece.token.kind {
                Kind::Tag if !self.shows_all => out.push(b' '),
                kind if kind.has_parts() => {}
                _ if piece.is_hit => out.extend(
                    [self.start.as_bytes(), piece.token.text, self.stop.as_bytes()].concat(),
                ),
                _ => out.extend(piece.token.text),
            }
        }
        Ok(arena.alloc_slice_copy(&out))
    }

    /// Each string of the document becomes its headline.
    fn of_json<'a>(
        &self,
        call: &mut Call<'_, 'a>,
        document: json::Json<'_>,
    ) -> Result<json::Json<'a>> {
        if let json::Json::Binary(_) = document {
            let mut builder = Builder::default();
            document.replay(&mut Marker { headline: self, call, sink: &mut builder })?;
            return Ok(json::Json::Binary(builder.finish(call.arena)));
        }
        let mut writer = Writer::new(Layout::COMPACT);
        document.replay(&mut Marker { headline: self, call, sink: &mut writer })?;
        Ok(json::Json::Text(call.arena.alloc_slice_copy(&writer.into_text())))
    }
}

struct Marker<'m, 'c, 'a> {
    headline: &'m Headline<'m>,
    call: &'m mut Call<'c, 'a>,
    sink: &'m mut dyn Sink,
}

impl Sink for Marker<'_, '_, '_> {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        let text = match event {
            Event::String(text) => text,
            Event::Value(json::Json::Binary(value)) if value.kind() == json::Kind::String => {
                value.payload()
            }
            other => return self.sink.push(other),
        };
        self.sink.push(Event::String(self.headline.of_text(self.call, text)?))
    }
}

/// The next `name=value` of a list.
fn take_option(rest: &mut &str) -> Result<Option<(String, String)>> {
    let is_separator = |it: char| it == ',' || it.is_ascii_whitespace();
    let option = rest.trim_start_matches(is_separator);
    if option.is_empty() {
        return Ok(None);
    }
    let invalid = || {
        SqlError::new(
            SqlState::SYNTAX_ERROR,
            format!("invalid parameter list format: \"{option}\""),
        )
    };
    let (name, after) = option.split_once('=').ok_or_else(invalid)?;
    let (after, mut value) = (after.trim_ascii_start(), String::new());
    match after.chars().next().ok_or_else(invalid)? {
        quote @ ('"' | '\'') => {
            *rest = after;
            while let Some(inside) = rest.strip_prefix(quote) {
                let part;
                (part, *rest) = inside.split_once(quote).ok_or_else(invalid)?;
                value.extend(part.chars().chain(rest.starts_with(quote).then_some(quote)));
            }
        }
        _ => {
            let end = after.find(is_separator).unwrap_or(after.len());
            (value, *rest) = (after[..end].to_owned(), &after[end..]);
        }
    }
    Ok(Some((name.trim_ascii().trim_matches('"').to_owned(), value)))
}
