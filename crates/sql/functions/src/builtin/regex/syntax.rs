//! PostgreSQL's advanced regular expressions, and the patterns of SIMILAR TO.

use super::tree::{Boundary, Class, Count, Look, Member, Node, Set};
use std::rc::Rc;
use unlatch_types::{Casing, Result, SqlError, SqlState};

const MAX_REPETITIONS: u32 = 255;
/// Bounds the recursion over a tree.
const MAX_DEPTH: usize = 100;
const MAX_ATOMS: usize = 100_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flags {
    pub casing: Casing,
    pub is_global: bool,
    pub ignores_case: bool,
    /// Whether `.` and `[^…]` stop at a newline.
    stops_at_newline: bool,
    anchors_at_newline: bool,
    is_expanded: bool,
    is_literal: bool,
}

impl Flags {
    pub fn new(casing: Casing) -> Self {
        Self { casing, ..Self::default() }
    }

    pub fn with(mut self, letters: &str) -> Result<Self> {
        for letter in letters.chars() {
            match letter {
                'g' => self.is_global = true,
                'i' | 'c' => self.ignores_case = letter == 'i',
                'x' | 't' => self.is_expanded = letter == 'x',
                'q' => self.is_literal = true,
                'n' | 'm' | 'p' | 'w' | 's' => {
                    self.stops_at_newline = "nmp".contains(letter);
                    self.anchors_at_newline = "nmw".contains(letter);
                }
                'b' | 'e' => {
                    return Err(SqlError::unsupported("a basic or extended regular expression"));
                }
                _ => {
                    return Err(SqlError::invalid_parameter(format!(
                        "invalid regular expression option: \"{letter}\""
                    )));
                }
            }
        }
        Ok(self)
    }
}

pub fn too_complex() -> SqlError {
    invalid("regular expression is too complex")
}

fn invalid(problem: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_REGULAR_EXPRESSION,
        format!("invalid regular expression: {problem}"),
    )
}

pub struct Parsed {
    pub node: Node,
    pub looks: Vec<Look>,
    pub groups: usize,
    /// With those that the pattern sets itself.
    pub flags: Flags,
}

enum Escape {
    Member(Member),
    Boundary(Boundary),
    Reference(usize),
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    /// Each group so far, once it is closed.
    groups: Vec<Option<Rc<Node>>>,
    looks: Vec<Look>,
    is_in_look: bool,
    atoms: usize,
}

pub fn parse(pattern: &str, flags: Flags) -> Result<Parsed> {
    let (groups, looks, is_in_look, atoms) = Default::default();
    let mut it = Parser { rest: pattern, flags, groups, looks, is_in_look, atoms };
    it.flags.is_literal = flags.is_literal || it.take("***=");
    if !it.flags.is_literal {
        it.take("***:");
        if let Some((letters, rest)) = it.rest.strip_prefix("(?").and_then(|it| it.split_once(')'))
            && letters.starts_with(|first: char| first.is_ascii_alphabetic())
        {
            it.rest = rest;
            it.flags = flags.with(letters).map_err(|error| match error.state {
                SqlState::FEATURE_NOT_SUPPORTED => error,
                _ => invalid("invalid embedded option"),
            })?;
        }
    }
    let node = it.choice(0)?;
    if !it.rest.is_empty() {
        return Err(unbalanced_parentheses());
    }
    Ok(Parsed { node, looks: it.looks, groups: it.groups.len(), flags: it.flags })
}

fn unbalanced_parentheses() -> SqlError {
    invalid("parentheses () not balanced")
}

fn bad_escape() -> SqlError {
    invalid("invalid escape \\ sequence")
}

fn only(character: char) -> Member {
    Member::Range(character, character)
}

impl Parser<'_> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|next| self.rest = &self.rest[next.len_utf8()..])
    }

    fn skip_past(&mut self, end: char) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    /// Skips comments, and in the expanded syntax white space.
    fn skip_trivia(&mut self) {
        while !self.flags.is_literal {
            let trimmed =
                if self.flags.is_expanded { self.rest.trim_ascii_start() } else { self.rest };
            self.rest = trimmed;
            if self.take("(?#") {
                self.skip_past(')');
            } else if self.flags.is_expanded && self.take("#") {
                self.skip_past('\n');
            } else {
                break;
            }
        }
    }

    fn choice(&mut self, depth: usize) -> Result<Node> {
        SqlError::check_stack()?;
        let mut branches = vec![self.sequence(depth)?];
        while self.take("|") {
            branches.push(self.sequence(depth)?);
        }
        Ok(if branches.len() == 1 { branches.remove(0) } else { Node::Choice(branches) })
    }

    fn sequence(&mut self, depth: usize) -> Result<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_trivia();
            let is_ended = !self.flags.is_literal && self.rest.starts_with(['|', ')']);
            let Some(first) = (!is_ended).then(|| self.next()).flatten() else {
                return Ok(Node::Sequence(nodes));
            };
            self.atoms += 1;
            if self.atoms > MAX_ATOMS || depth > MAX_DEPTH {
                return Err(too_complex());
            }
            if self.flags.is_literal {
                nodes.push(self.set(vec![only(first)], false));
                continue;
            }
            let atom = self.atom(first, depth)?;
            self.skip_trivia();
            nodes.push(match atom {
                Node::Boundary(_) | Node::Look(_) => atom,
                _ => match self.count()? {
                    Some(Count { most: Some(0), .. }) => Node::EMPTY,
                    Some(count) => Node::Repeat(atom.into(), count),
                    None => atom,
                },
            });
        }
    }

    fn starts_bound(&self) -> bool {
        self.rest.starts_with(|digit: char| digit.is_ascii_digit())
    }

    fn atom(&mut self, first: char, depth: usize) -> Result<Node> {
        let by_lines = self.flags.anchors_at_newline;
        Ok(match first {
            '*' | '+' | '?' | '{' if first != '{' || self.starts_bound() => {
                return Err(invalid("quantifier operand invalid"));
            }
            '^' => Node::Boundary(if by_lines { Boundary::LineStart } else { Boundary::TextStart }),
            '$' => Node::Boundary(if by_lines { Boundary::LineEnd } else { Boundary::TextEnd }),
            '.' => self.set(Vec::new(), true),
            '(' => self.parenthesised(depth + 1)?,
            '[' if self.take("[:<:]]") => Node::Boundary(Boundary::WordStart),
            '[' if self.take("[:>:]]") => Node::Boundary(Boundary::WordEnd),
            '[' => self.bracket()?,
            '\\' => match self.escape()? {
                Escape::Member(member) => self.set(vec![member], false),
                Escape::Boundary(boundary) => Node::Boundary(boundary),
                Escape::Reference(number) => {
                    let group =
                        self.groups.get(number - 1).cloned().flatten().filter(|_| !self.is_in_look);
                    Node::Reference(
                        number,
                        group.ok_or_else(|| invalid("invalid backreference number"))?,
                    )
                }
            },
            _ => self.set(vec![only(first)], false),
        })
    }

    /// Within a lookaround, parentheses make no group.
    fn parenthesised(&mut self, depth: usize) -> Result<Node> {
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|mark| self.take(mark));
        let is_group = look.is_none() && !self.take("?:") && !self.is_in_look;
        self.groups.extend(is_group.then_some(None));
        let (number, was_in_look) = (self.groups.len(), self.is_in_look);
        self.is_in_look |= look.is_some();
        let node = self.choice(depth)?;
        self.is_in_look = was_in_look;
        if !self.take(")") {
            return Err(unbalanced_parentheses());
        }
        Ok(match look {
            Some(mark) => {
                self.looks.push(Look {
                    node,
                    is_ahead: !mark.contains('<'),
                    is_negated: mark.ends_with('!'),
                });
                Node::Look(self.looks.len() - 1)
            }
            None if is_group => {
                Node::Group(number, self.groups[number - 1].insert(node.into()).clone())
            }
            None => node,
        })
    }

    fn count(&mut self) -> Result<Option<Count>> {
        let before = self.rest;
        let (least, most, has_preference) = match self.next() {
            Some('*') => (0, None, true),
            Some('+') => (1, None, true),
            Some('?') => (0, Some(1), true),
            Some('{') if self.starts_bound() => {
                let bounds;
                (bounds, self.rest) =
                    self.rest.split_once('}').ok_or_else(|| invalid("braces {} not balanced"))?;
                let (least, most) = bounds.split_once(',').unwrap_or((bounds, bounds));
                match (least.parse::<u32>(), (!most.is_empty()).then(|| most.parse()).transpose()) {
                    (Ok(least), Ok(most))
                        if (least..=MAX_REPETITIONS).contains(&most.unwrap_or(least)) =>
                    {
                        (least, most, bounds.contains(','))
                    }
                    _ => return Err(invalid("invalid repetition count(s)")),
                }
            }
            _ => {
                self.rest = before;
                return Ok(None);
            }
        };
        Ok(Some(Count { least, most, is_lazy: Some(self.take("?")).filter(|_| has_preference) }))
    }

    fn set(&self, mut members: Vec<Member>, is_negated: bool) -> Node {
        members.extend((is_negated && self.flags.stops_at_newline).then_some(only('\n')));
        Node::Set(Set::new(members, is_negated, self.flags.ignores_case, self.flags.casing).into())
    }

    fn bracket(&mut self) -> Result<Node> {
        let (is_negated, mut members) = (self.take("^"), Vec::new());
        while members.is_empty() || !self.take("]") {
            let member = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.take("-");
            members.push(match (member, is_range.then(|| self.member()).transpose()?) {
                (_, None) => member,
                (Member::Range(first, _), Some(Member::Range(last, _))) if first <= last => {
                    Member::Range(first, last)
                }
                _ => return Err(invalid("invalid character range")),
            });
        }
        Ok(self.set(members, is_negated))
    }

    fn member(&mut self) -> Result<Member> {
        let unbalanced = || invalid("brackets [] not balanced");
        match self.next().ok_or_else(unbalanced)? {
            '[' if let Some(end) =
                [":]", ".]", "=]"].into_iter().find(|end| self.rest.starts_with(&end[..1])) =>
            {
                let name;
                (name, self.rest) = self.rest[1..].split_once(end).ok_or_else(unbalanced)?;
                if end != ":]" {
                    return name
                        .parse()
                        .map(only)
                        .map_err(|_| SqlError::unsupported("a named collating element"));
                }
                let is_cased = self.flags.ignores_case && matches!(name, "lower" | "upper");
                let class = if is_cased { Some(Class::Alpha) } else { Class::named(name) };
                Ok(Member::Class(class.ok_or_else(|| invalid("invalid character class"))?, true))
            }
            '\\' => match self.escape()? {
                Escape::Member(member) => Ok(member),
                _ => Err(bad_escape()),
            },
            other => Ok(only(other)),
        }
    }

    fn escape(&mut self) -> Result<Escape> {
        let before = self.rest;
        let letter = self.next().ok_or_else(bad_escape)?;
        let class = |class| Ok(Escape::Member(Member::Class(class, letter.is_ascii_lowercase())));
        let character = match letter {
            'd' | 'D' => return class(Class::Digit),
            's' | 'S' => return class(Class::Space),
            'w' | 'W' => return class(Class::Word),
            'A' => return Ok(Escape::Boundary(Boundary::TextStart)),
            'Z' => return Ok(Escape::Boundary(Boundary::TextEnd)),
            'm' => return Ok(Escape::Boundary(Boundary::WordStart)),
            'M' => return Ok(Escape::Boundary(Boundary::WordEnd)),
            'y' => return Ok(Escape::Boundary(Boundary::Word)),
            'Y' => return Ok(Escape::Boundary(Boundary::NotWord)),
            '0'..='9' => {
                // Several digits that name no group are an octal code.
                let digits = before.bytes().take_while(u8::is_ascii_digit).count();
                let number = before[..digits].parse().unwrap_or(usize::MAX);
                if letter != '0' && (digits == 1 || number <= self.groups.len()) {
                    self.rest = &before[digits..];
                    return Ok(Escape::Reference(number));
                }
                self.rest = before;
                self.code(8, 1, if letter < '4' { 3 } else { 2 })
            }
            'x' => self.code(16, 1, 255),
            'u' => self.code(16, 4, 4),
            'U' => self.code(16, 8, 8),
            'c' => self.next().map(|next| char::from(next as u8 & 0x1F)),
            _ if letter.is_ascii_alphabetic() => {
                "abBefnrtv".find(letter).map(|at| char::from(b"\x07\x08\\\x1b\x0c\n\r\t\x0b"[at]))
            }
            _ => Some(letter),
        };
        character.map(|it| Escape::Member(only(it))).ok_or_else(bad_escape)
    }

    fn code(&mut self, radix: u32, least: usize, most: usize) -> Option<char> {
        let count = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(count);
        char::from_u32(u32::from_str_radix(&format!("0{digits}"), radix).ok()?)
            .filter(|_| count >= least)
    }
}

/// The regular expression for a pattern of SIMILAR TO. Two escaped quotes mark the part to capture.
pub fn from_similar(pattern: &str, escape: &str) -> Result<String> {
    if escape.chars().count() > 1 {
        return Err(SqlError::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    let (mut parts, mut part) = (Vec::new(), String::new());
    // How deep in brackets it is, and where their first member is, which may be `]`.
    let (mut depth, mut first_member) = (0, 0);
    let mut characters = pattern.chars();
    while let Some(next) = characters.next() {
        match next {
            _ if escape.starts_with(next) => match characters.next() {
                Some('"') if depth == 0 => parts.push(std::mem::take(&mut part)),
                Some(escaped) => part.extend(['\\', escaped]),
                None => {}
            },
            '\\' => part.push_str(r"\\"),
            _ if depth > 0 || next == '[' => {
                match next {
                    '[' if depth == 0 => (depth, first_member) = (1, part.len() + 1),
                    '[' if characters.as_str().starts_with([':', '.', '=']) => depth += 1,
                    '^' if part.len() == first_member && part.ends_with('[') => first_member += 1,
                    ']' if part.len() > first_member => depth -= 1,
                    _ => {}
                }
                part.push(next);
            }
            '%' => part.push_str(".*"),
            '_' => part.push('.'),
            '(' => part.push_str("(?:"),
            '.' | '^' | '$' => part.extend(['\\', next]),
            _ => part.push(next),
        }
    }
    match &parts[..] {
        [] => Ok(format!("^(?:{part})$")),
        // What precedes the captured part takes as little as it can.
        [before] => Ok(format!("^(?:{before}){{1,1}}?({part})$")),
        [before, captured] => Ok(format!("^(?:{before}){{1,1}}?({captured}){{1,1}}(?:{part})$")),
        _ => Err(SqlError::new(
            SqlState::INVALID_USE_OF_ESCAPE_CHARACTER,
            "SQL regular expression may not contain more than two escape-double-quote separators",
        )),
    }
}
