//! `synchronous_standby_names`: `a, b`, `FIRST 2 (a, b, c)`, `2 (a, b, c)` or `ANY 2 (a, "b c", *)`.

use crate::settings::Kind;
use std::borrow::Cow;
use unlatch_engine::replication::Quorum;
use unlatch_types::{Result, SqlError};

pub struct StandbyNames;

impl Kind for StandbyNames {
    type Value = Cow<'static, str>;

    fn parse(&self, name: &str, text: &str) -> Result<Self::Value> {
        let detail = match quorum(text) {
            None => "It must be like: a, b or FIRST 1 (a, b) or ANY 2 (a, b, \"c-1\").",
            Some(Some(Quorum { count: 0, .. })) => "The number of replicas must be above zero.",
            Some(Some(Quorum { count, names, .. }))
                if count > names.len() && !names.iter().any(|it| it == "*") =>
            {
                "It asks for more replicas than it names, so no commit could finish."
            }
            Some(_) => return Ok(text.to_owned().into()),
        };
        let message = format!("invalid value for parameter \"{name}\": \"{text}\"");
        Err(SqlError::invalid_parameter(message).with_detail(detail))
    }

    fn show(&self, value: &Self::Value) -> String {
        value.to_string()
    }
}

#[derive(PartialEq)]
enum Token {
    First,
    Any,
    Number(String),
    Name(String),
    Sign(char),
}

fn tokens(text: &str) -> Option<Vec<Token>> {
    let (mut letters, mut tokens) = (text.chars().peekable(), Vec::new());
    let is_in_word = |it: &char| it.is_ascii_alphanumeric() || "_$".contains(*it) || !it.is_ascii();
    while let Some(first) = letters.next() {
        let mut word = String::new();
        tokens.push(match first {
            _ if first.is_ascii_whitespace() => continue,
            '(' | ')' | ',' => Token::Sign(first),
            '*' => Token::Name(first.into()),
            '"' => loop {
                match letters.next()? {
                    '"' if letters.next_if_eq(&'"').is_none() => break Token::Name(word),
                    letter => word.push(letter),
                }
            },
            _ if is_in_word(&first) => {
                word.push(first);
                word.extend(std::iter::from_fn(|| letters.next_if(is_in_word)));
                match &*word.to_ascii_lowercase() {
                    "first" => Token::First,
                    "any" => Token::Any,
                    digits if digits.bytes().all(|it| it.is_ascii_digit()) => Token::Number(word),
                    _ => Token::Name(word),
                }
            }
            _ => return None,
        });
    }
    Some(tokens)
}

/// None if the text is malformed.
pub fn quorum(text: &str) -> Option<Option<Quorum>> {
    use Token::{Any, First, Name, Number, Sign};
    let tokens = tokens(text)?;
    let (count, is_by_priority, list) = match &tokens[..] {
        [] => return Some(None),
        [Any, Number(count), Sign('('), list @ .., Sign(')')] => (count.parse().ok()?, false, list),
        [First, Number(count), Sign('('), list @ .., Sign(')')]
        | [Number(count), Sign('('), list @ .., Sign(')')] => (count.parse().ok()?, true, list),
        list => (1, true, list),
    };
    let name = |item: &[Token]| match item {
        [Name(name) | Number(name)] => Some(name.clone()),
        _ => None,
    };
    let names = list.split(|it| *it == Sign(',')).map(name).collect::<Option<_>>()?;
    Some(Some(Quorum { count, is_by_priority, names }))
}
