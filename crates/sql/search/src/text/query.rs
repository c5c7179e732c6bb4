//! Making, combining and applying a `tsquery`.

use super::dictionary::{Analyzer, configured};
use super::document::of_text;
use super::matching::matches;
use unlatch_functions::declare::{Topic, function, operator};
use unlatch_functions::value::*;
use unlatch_functions::{Call, comparisons_of};
use unlatch_types::search::{Connective, Node, Query, QueryBuilder, Word, parse_query};
use unlatch_types::{Bump, Result, SqlError, SqlState};

const NEXT: Connective = Connective::Phrase(1);

pub(crate) const TOPIC: Topic = &[
    &comparisons_of::<TsQuery>(),
    configured! {
        "to_tsquery" fn[call, analyzer](text: Text) -> TsQuery {
            let query = parse_query(as_str(text), &mut |word| lexemes(call, analyzer, word, NEXT))?;
            Ok(finish(call, &query))
        }
        "plainto_tsquery" fn[call, analyzer](text: Text) -> TsQuery { plain(call, analyzer, text, Connective::And) }
        "phraseto_tsquery" fn[call, analyzer](text: Text) -> TsQuery { plain(call, analyzer, text, NEXT) }
        "websearch_to_tsquery" fn[call, analyzer](text: Text) -> TsQuery { web_search(call, analyzer, as_str(text)) }
    },
    declare! {
        #[operator("@@"), operator("@@@"), function("ts_match_vq")]
        Immutable fn(vector: TsVector, query: TsQuery) -> Bool { matches(query, &vector) }

        #[operator("@@"), operator("@@@"), function("ts_match_qv")]
        Immutable fn(query: TsQuery, vector: TsVector) -> Bool { matches(query, &vector) }

        #[operator("@@")]
        Stable fn[call](text: Text, query: TsQuery) -> Bool {
            matches(query, &of_text(call, &Analyzer::current(call)?, text)?)
        }

        #[operator("@@")]
        Stable fn[call](text: Text, words: Text) -> Bool {
            let analyzer = &Analyzer::current(call)?;
            matches(plain(call, analyzer, words, Connective::And)?, &of_text(call, analyzer, text)?)
        }

        #[operator("&&"), function("tsquery_and")]
        Immutable fn[call](left: TsQuery, right: TsQuery) -> TsQuery { Ok(join(left, Connective::And, right, call.arena)) }

        #[operator("||"), function("tsquery_or")]
        Immutable fn[call](left: TsQuery, right: TsQuery) -> TsQuery { Ok(join(left, Connective::Or, right, call.arena)) }

        #[operator("<->"), function("tsquery_phrase")]
        Immutable fn[call](left: TsQuery, right: TsQuery) -> TsQuery { Ok(join(left, NEXT, right, call.arena)) }

        #[function("tsquery_phrase")]
        Immutable fn[call](left: TsQuery, right: TsQuery, distance: Int4) -> TsQuery {
            Ok(join(left, Connective::phrase(distance)?, right, call.arena))
        }

        #[operator("!!"), function("tsquery_not")]
        Immutable fn[call](query: TsQuery) -> TsQuery { Ok(QueryBuilder::from(query).negated().finish(call.arena)) }

        #[operator("@>"), function("tsq_mcontains")]
        Immutable fn(whole: TsQuery, part: TsQuery) -> Bool { Ok(has_words_of(whole, part)) }

        #[operator("<@"), function("tsq_mcontained")]
        Immutable fn(part: TsQuery, whole: TsQuery) -> Bool { Ok(has_words_of(whole, part)) }

        #[function("ts_rewrite")]
        Immutable fn[call](query: TsQuery, old: TsQuery, new: TsQuery) -> TsQuery {
            Ok(super::rewrite::rewrite(query, old, new)?.finish(call.arena))
        }

        #[function("ts_rewrite")]
        Volatile fn(_query: TsQuery, _select: Text) -> TsQuery { Err(SqlError::unsupported("ts_rewrite with a SELECT")) }

        #[function("numnode")]
        Immutable fn(query: TsQuery) -> Int4 { Ok(query.nodes().count() as i64) }

        #[function("querytree")]
        Immutable fn[call](query: TsQuery) -> Text {
            let text = match affirmed(query)? {
                part if part.as_query().is_empty() && !query.is_empty() => "T".to_owned(),
                part => Type::TsQuery.to_text(part.as_query().to_datum(), call.context),
            };
            Ok(call.arena.alloc_str(&text).as_bytes())
        }
    },
];

fn join<'a>(
    left: Query<'_>,
    connective: Connective,
    right: Query<'_>,
    arena: &'a Bump,
) -> Query<'a> {
    QueryBuilder::from(left).joined(connective, right.into()).finish(arena)
}

fn has_words_of(whole: Query<'_>, part: Query<'_>) -> bool {
    let known: rustc_hash::FxHashSet<_> = whole.words().map(|word| word.text).collect();
    part.words().all(|word| known.contains(word.text))
}

/// What a document must have, if anything.
fn affirmed(query: Query<'_>) -> Result<QueryBuilder> {
    SqlError::check_stack()?;
    Ok(match query.root() {
        Node::Word(_) => query.into(),
        Node::Binary(connective, left, right) => match [affirmed(left)?, affirmed(right)?] {
            both if connective == Connective::Or
                && both.iter().any(|it| it.as_query().is_empty()) =>
            {
                QueryBuilder::default()
            }
            [left, right] => left.combined(connective, right),
        },
        Node::Empty | Node::Not(_) => QueryBuilder::default(),
    })
}

fn finish<'a>(call: &mut Call<'_, 'a>, query: &QueryBuilder) -> Query<'a> {
    if query.as_query().is_empty() {
        let message =
            "text-search query contains only stop words or doesn't contain lexemes, ignored";
        call.context.notice(SqlError::notice(SqlState::SUCCESSFUL_COMPLETION, message));
    }
    query.finish(call.arena)
}

/// The lexemes of a word's text, each with the word's marks.
fn lexemes(
    call: &mut Call<'_, '_>,
    analyzer: &Analyzer,
    word: Word<'_>,
    connective: Connective,
) -> Result<QueryBuilder> {
    let mut query = QueryBuilder::default();
    analyzer.analyze(word.text, call.context, &mut |token, lexeme| {
        if token.kind.is_indexed() {
            let next =
                lexeme.map(|it| QueryBuilder::word(Word { text: &it, ..word })).transpose()?;
            query = std::mem::take(&mut query).joined(connective, next.unwrap_or_default());
        }
        Ok(())
    })?;
    // Stop words at either end take no place.
    Ok(query.combined(Connective::And, QueryBuilder::default()))
}

fn plain<'a>(
    call: &mut Call<'_, 'a>,
    analyzer: &Analyzer,
    text: &[u8],
    connective: Connective,
) -> Result<Query<'a>> {
    let query = lexemes(call, analyzer, Word { text, ..Word::default() }, connective)?;
    Ok(finish(call, &query))
}

/// Words and quoted phrases, with `-` and `or`. No text is an error.
fn web_search<'a>(
    call: &mut Call<'_, 'a>,
    analyzer: &Analyzer,
    mut rest: &str,
) -> Result<Query<'a>> {
    let is_ignored = |it: char| "!&|()< \t\n\x0B\x0C\r".contains(it);
    let (mut alternatives, mut required) = (QueryBuilder::default(), QueryBuilder::default());
    while !rest.is_empty() {
        let operand = rest.trim_start_matches(|it| it == '-' || is_ignored(it));
        let negations = rest[..rest.len() - operand.len()].matches('-').count();
        let text;
        (text, rest) = match operand.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => {
                let end = operand
                    .char_indices()
                    .skip(1)
                    .find(|&(_, it)| is_ignored(it) || it == '"' || it == ':');
                operand.split_at(end.map_or(operand.len(), |(at, _)| at))
            }
        };
        let phrase =
            lexemes(call, analyzer, Word { text: text.as_bytes(), ..Word::default() }, NEXT)?;
        required =
            required.joined(Connective::And, (0..negations).fold(phrase, |it, _| it.negated()));
        rest = rest.trim_start_matches(is_ignored);
        if let Some(after) = after_or(rest) {
            alternatives = alternatives.joined(Connective::Or, std::mem::take(&mut required));
            rest = after;
        }
    }
    Ok(finish(call, &alternatives.joined(Connective::Or, required)))
}

/// What follows `or`, if that is a word of its own and not the last.
fn after_or(text: &str) -> Option<&str> {
    let (_, after) =
        text.split_at_checked(2).filter(|(word, _)| word.eq_ignore_ascii_case("or"))?;
    let further =
        after.strip_prefix(|it: char| !it.is_ascii_alphanumeric() && it != '-' && it != '_')?;
    (!further.trim_ascii().is_empty()).then_some(after)
}
