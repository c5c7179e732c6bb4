//! The text form of `tsquery`.

use super::{Connective, Node, Query, QueryBuilder, Weight, Word};
use super::{syntax_error, take_lexeme, take_number, write_lexeme};
use crate::codec::{append, is_blank};
use crate::{Result, SqlError};

const OPERATORS: &str = "!&|()<";
const NOT_PRECEDENCE: u8 = 4;

fn precedence(connective: Connective) -> u8 {
    match connective {
        Connective::Or => 1,
        Connective::And => 2,
        Connective::Phrase(_) => 3,
    }
}

/// `operand` says what each word stands for.
pub fn parse_query(
    text: &str,
    operand: &mut dyn FnMut(Word<'_>) -> Result<QueryBuilder>,
) -> Result<QueryBuilder> {
    let mut parser = Parser { text, rest: text.trim_start_matches(is_blank), operand };
    if parser.rest.is_empty() {
        return Ok(QueryBuilder::default());
    }
    let query = parser.above(0)?;
    if parser.rest.is_empty() { Ok(query) } else { Err(parser.error()) }
}

struct Parser<'t, 'o> {
    text: &'t str,
    rest: &'t str,
    operand: &'o mut dyn FnMut(Word<'_>) -> Result<QueryBuilder>,
}

impl Parser<'_, '_> {
    fn error(&self) -> SqlError {
        syntax_error("tsquery", self.text)
    }

    fn take(&mut self, symbol: &str) -> bool {
        let after = self.rest.strip_prefix(symbol);
        after.inspect(|after| self.rest = after.trim_start_matches(is_blank)).is_some()
    }

    /// Reads up to a connective that binds no tighter than this.
    fn above(&mut self, least: u8) -> Result<QueryBuilder> {
        SqlError::check_stack()?;
        let mut query = self.term()?;
        loop {
            let before = self.rest;
            match self.connective()? {
                Some(it) if precedence(it) > least => {
                    query = query.joined(it, self.above(precedence(it))?)
                }
                _ => {
                    self.rest = before;
                    return Ok(query);
                }
            }
        }
    }

    fn connective(&mut self) -> Result<Option<Connective>> {
        let plain = [("&", Connective::And), ("|", Connective::Or), ("<->", Connective::Phrase(1))];
        if let Some((_, found)) = plain.into_iter().find(|(symbol, _)| self.take(symbol)) {
            return Ok(Some(found));
        }
        let Some(after) = self.rest.strip_prefix('<') else { return Ok(None) };
        self.rest = after;
        let distance = take_number(&mut self.rest).ok_or_else(|| self.error())?;
        let phrase = Connective::phrase(distance.into())?;
        Ok(self.take(">").then_some(phrase))
    }

    fn term(&mut self) -> Result<QueryBuilder> {
        if self.take("!") {
            return Ok(self.above(NOT_PRECEDENCE)?.negated());
        }
        if self.take("(") {
            let inner = self.above(0)?;
            return if self.take(")") { Ok(inner) } else { Err(self.error()) };
        }
        let text = take_lexeme(&mut self.rest, OPERATORS).ok_or_else(|| self.error())?;
        let mut word = Word { text: text.as_bytes(), ..Word::default() };
        if let Some(marks) = self.rest.strip_prefix(':') {
            self.rest = marks.trim_start_matches(|it| "abcdABCD*".contains(it));
            for mark in marks[..marks.len() - self.rest.len()].bytes() {
                match Weight::of_letter(mark) {
                    Some(weight) => word.weights |= 1 << weight.0,
                    None => word.is_prefix = true,
                }
            }
        }
        self.take("");
        (self.operand)(word)
    }
}

enum Piece<'a> {
    /// It needs parentheses if it binds less tightly than this.
    Operand(Query<'a>, u8),
    Connective(Connective),
    Close,
}

impl Query<'_> {
    pub(crate) fn write_text(self, out: &mut Vec<u8>) {
        let mut unwritten = vec![Piece::Operand(self, 0)];
        while let Some(piece) = unwritten.pop() {
            match piece {
                Piece::Close => out.extend(b" )"),
                Piece::Connective(Connective::And) => out.extend(b" & "),
                Piece::Connective(Connective::Or) => out.extend(b" | "),
                Piece::Connective(Connective::Phrase(1)) => out.extend(b" <-> "),
                Piece::Connective(Connective::Phrase(far)) => {
                    append(out, format_args!(" <{far}> "))
                }
                Piece::Operand(query, least) => match query.root() {
                    Node::Empty => {}
                    Node::Word(word) => write_word(word, out),
                    Node::Not(operand) => {
                        out.push(b'!');
                        unwritten.push(Piece::Operand(operand, NOT_PRECEDENCE));
                    }
                    Node::Binary(connective, left, right) => {
                        let own = precedence(connective);
                        if own < least {
                            out.extend(b"( ");
                            unwritten.push(Piece::Close);
                        }
                        let is_phrase = matches!(connective, Connective::Phrase(_));
                        unwritten.push(Piece::Operand(right, own + u8::from(is_phrase)));
                        unwritten
                            .extend([Piece::Connective(connective), Piece::Operand(left, own)]);
                    }
                },
            }
        }
    }
}

fn write_word(word: Word<'_>, out: &mut Vec<u8>) {
    write_lexeme(word.text, out);
    out.extend((word.is_prefix || word.weights != 0).then_some(b':'));
    out.extend(word.is_prefix.then_some(b'*'));
    let weights = (0..4).rev().filter(|weight| word.weights >> weight & 1 == 1);
    out.extend(weights.map(|weight| Weight(weight).letter()));
}
