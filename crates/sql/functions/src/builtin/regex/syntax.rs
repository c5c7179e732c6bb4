//! From PostgreSQL's advanced regular expressions to the syntax of `regex-automata`.
//!
//! Classes and case are those of the C locale. Back references and lookaround are refused, since
//! no method matches them in linear time.

use unlatch_types::{Result, SqlError, SqlState};

const MAX_REPETITIONS: u32 = 255;
const CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flags {
    pub is_global: bool,
    pub ignores_case: bool,
    /// Whether `.` and `[^…]` stop at a newline.
    stops_at_newline: bool,
    anchors_at_newline: bool,
    is_expanded: bool,
    is_literal: bool,
}

impl Flags {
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

pub fn invalid(problem: &str) -> SqlError {
    SqlError::new(
        SqlState::INVALID_REGULAR_EXPRESSION,
        format!("invalid regular expression: {problem}"),
    )
}

enum Escape {
    Character(char),
    Class(&'static str),
    Constraint(&'static str),
}

struct Translator<'a> {
    rest: &'a str,
    flags: Flags,
    out: String,
    /// Decided by the first quantifier or alternation that has a preference.
    prefers_shortest: Option<bool>,
}

/// The translation, and whether the shortest match is wanted rather than the longest.
pub fn translate(pattern: &str, flags: Flags) -> Result<(String, bool)> {
    let mut it = Translator { rest: pattern, flags, out: String::new(), prefers_shortest: None };
    it.flags.is_literal = flags.is_literal || it.take("***=");
    if !it.flags.is_literal {
        it.take("***:");
        if let Some((letters, rest)) = it.rest.strip_prefix("(?").and_then(|it| it.split_once(')'))
            && letters.starts_with(|first: char| first.is_ascii_alphabetic())
        {
            (it.flags, it.rest) = (
                flags.with(letters).map_err(|error| match error.state {
                    SqlState::FEATURE_NOT_SUPPORTED => error,
                    _ => invalid("invalid embedded option"),
                })?,
                rest,
            );
        }
    }
    if it.flags.is_literal {
        it.rest.chars().for_each(|character| it.character(character));
    } else {
        it.expression()?;
    }
    Ok((it.out, it.prefers_shortest == Some(true)))
}

impl Translator<'_> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|next| self.rest = &self.rest[next.len_utf8()..])
    }

    fn skip_past(&mut self, end: char) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn expression(&mut self) -> Result<()> {
        // For each open group, whether the preference was still undecided at its start.
        let (mut groups, mut has_operand) = (Vec::new(), false);
        while let Some(next) = self.next() {
            let starts_bound = self.rest.starts_with(|digit: char| digit.is_ascii_digit());
            let mut is_operand = false;
            match next {
                '#' if self.flags.is_expanded => {
                    self.skip_past('\n');
                    continue;
                }
                _ if self.flags.is_expanded && next.is_ascii_whitespace() => continue,
                '(' if self.take("?#") => {
                    self.skip_past(')');
                    continue;
                }
                '(' if ["?=", "?!", "?<=", "?<!"]
                    .iter()
                    .any(|mark| self.rest.starts_with(mark)) =>
                {
                    return Err(SqlError::unsupported("lookaround in a regular expression"));
                }
                '(' => {
                    groups.push(self.prefers_shortest.is_none());
                    let opening = if self.take("?:") { "(?:" } else { "(" };
                    self.out.push_str(opening);
                }
                '|' => {
                    if groups.last() != Some(&false) {
                        self.prefers_shortest = Some(false);
                    }
                    self.out.push('|');
                }
                '*' | '+' | '?' | '{' if next != '{' || starts_bound => match has_operand {
                    true => self.quantifier(next)?,
                    false => return Err(invalid("quantifier operand invalid")),
                },
                '^' | '$' if self.flags.anchors_at_newline => self.out += &format!("(?m:{next})"),
                '^' | '$' => self.out.push(next),
                ')' => {
                    groups.pop().ok_or_else(|| invalid("parentheses () not balanced"))?;
                    self.out.push(')');
                    is_operand = true;
                }
                _ => is_operand = self.atom(next)?,
            }
            has_operand = is_operand;
        }
        if groups.is_empty() { Ok(()) } else { Err(invalid("parentheses () not balanced")) }
    }

    /// False for a constraint, which cannot be repeated.
    fn atom(&mut self, first: char) -> Result<bool> {
        let atom = match first {
            '.' => Escape::Class(if self.flags.stops_at_newline { "." } else { "(?s:.)" }),
            '[' if self.take("[:<:]]") => Escape::Constraint(r"(?-u:\b{start})"),
            '[' if self.take("[:>:]]") => Escape::Constraint(r"(?-u:\b{end})"),
            '[' => return self.bracket().map(|()| true),
            '\\' => self.escape()?,
            _ => Escape::Character(first),
        };
        match atom {
            Escape::Character(character) => self.character(character),
            Escape::Class(text) | Escape::Constraint(text) => self.out.push_str(text),
        }
        Ok(!matches!(atom, Escape::Constraint(_)))
    }

    fn quantifier(&mut self, first: char) -> Result<()> {
        self.out.push(first);
        let mut is_exact = false;
        if first == '{' {
            let (bounds, rest) =
                self.rest.split_once('}').ok_or_else(|| invalid("braces {} not balanced"))?;
            let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
            let most = if most.is_empty() { Ok(MAX_REPETITIONS) } else { most.parse() };
            if !matches!((least.parse::<u32>(), most), (Ok(least), Ok(most @ ..=MAX_REPETITIONS)) if least <= most)
            {
                return Err(invalid("invalid repetition count(s)"));
            }
            if bounds == "1,1" && self.out.ends_with("){") {
                return Err(SqlError::unsupported("forcing the greediness of a group with {1,1}"));
            }
            self.out.extend([bounds, "}"]);
            (self.rest, is_exact) = (rest, !bounds.contains(','));
        }
        let is_lazy = self.take("?");
        self.out.extend(is_lazy.then_some('?'));
        self.prefers_shortest = self.prefers_shortest.or((!is_exact).then_some(is_lazy));
        Ok(())
    }

    fn character(&mut self, character: char) {
        self.out.push('[');
        self.range(character, character);
        self.out.push(']');
    }

    fn range(&mut self, first: char, last: char) {
        let mut write =
            |first: u32, last: u32| self.out += &format!(r"\x{{{first:x}}}-\x{{{last:x}}}");
        write(first.into(), last.into());
        for (a, z) in [('a', 'z'), ('A', 'Z')].into_iter().filter(|_| self.flags.ignores_case) {
            if first.max(a) <= last.min(z) {
                write(u32::from(first.max(a)) ^ 0x20, u32::from(last.min(z)) ^ 0x20);
            }
        }
    }

    fn bracket(&mut self) -> Result<()> {
        let is_negated = self.take("^");
        self.out.push_str(if !is_negated {
            "["
        } else if self.flags.stops_at_newline {
            r"[^\n"
        } else {
            "[^"
        });
        loop {
            let member = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.take("-");
            match (member, is_range.then(|| self.member()).transpose()?) {
                (Escape::Class(class), None) => {
                    self.out += &if class.starts_with('[') {
                        class.to_owned()
                    } else {
                        format!("[:{class}:]")
                    }
                }
                (Escape::Character(only), None) => self.range(only, only),
                (Escape::Character(first), Some(Escape::Character(last))) if first <= last => {
                    self.range(first, last)
                }
                (Escape::Constraint(_), _) => return Err(invalid("invalid escape \\ sequence")),
                _ => return Err(invalid("invalid character range")),
            }
            if self.take("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Result<Escape> {
        let unbalanced = || invalid("brackets [] not balanced");
        match self.next().ok_or_else(unbalanced)? {
            '[' if self.take(":") => {
                let (mut name, rest) = self.rest.split_once(":]").ok_or_else(unbalanced)?;
                if self.flags.ignores_case && matches!(name, "lower" | "upper") {
                    name = "alpha";
                }
                self.rest = rest;
                CLASSES
                    .split(' ')
                    .find(|&known| known == name)
                    .map(Escape::Class)
                    .ok_or_else(|| invalid("invalid character class"))
            }
            '[' if self.rest.starts_with(['.', '=']) => {
                Err(SqlError::unsupported("a collating element"))
            }
            '\\' => self.escape(),
            other => Ok(Escape::Character(other)),
        }
    }

    fn escape(&mut self) -> Result<Escape> {
        let bad = || invalid("invalid escape \\ sequence");
        let letter = self.next().ok_or_else(bad)?;
        let character = match letter {
            'd' => return Ok(Escape::Class("[0-9]")),
            'D' => return Ok(Escape::Class("[^0-9]")),
            's' => return Ok(Escape::Class("[[:space:]]")),
            'S' => return Ok(Escape::Class("[^[:space:]]")),
            'w' => return Ok(Escape::Class("[[:word:]]")),
            'W' => return Ok(Escape::Class("[^[:word:]]")),
            'A' => return Ok(Escape::Constraint(r"\A")),
            'Z' => return Ok(Escape::Constraint(r"\z")),
            'm' => return Ok(Escape::Constraint(r"(?-u:\b{start})")),
            'M' => return Ok(Escape::Constraint(r"(?-u:\b{end})")),
            'y' => return Ok(Escape::Constraint(r"(?-u:\b)")),
            'Y' => return Ok(Escape::Constraint(r"(?-u:\B)")),
            '1'..='9' => {
                return Err(SqlError::unsupported("a back reference in a regular expression"));
            }
            '0' => self.code(8, 0, 2),
            'x' => self.code(16, 1, 255),
            'u' => self.code(16, 4, 4),
            'U' => self.code(16, 8, 8),
            'c' => self.next().map(|next| char::from(next as u8 & 0x1F)),
            _ if letter.is_ascii_alphabetic() => {
                "abBefnrtv".find(letter).map(|at| char::from(b"\x07\x08\\\x1b\x0c\n\r\t\x0b"[at]))
            }
            _ => Some(letter),
        };
        character.map(Escape::Character).ok_or_else(bad)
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
            // What precedes the captured part takes as little as it can.
            '%' => part.push_str(if parts.is_empty() { "(?:.*?)" } else { "(?:.*)" }),
            '*' | '+' | '?'
                if parts.is_empty()
                    && !part.ends_with(['*', '+', '?', '}', '\\'])
                    && !characters.as_str().starts_with('?') =>
            {
                part.extend([next, '?']);
            }
            '_' => part.push('.'),
            '(' => part.push_str("(?:"),
            '.' | '^' | '$' => part.extend(['\\', next]),
            _ => part.push(next),
        }
    }
    match &parts[..] {
        [] => Ok(format!("^(?:{part})$")),
        [before] => Ok(format!("^(?:{before})({part})$")),
        [before, captured] => Ok(format!("^(?:{before})({captured})(?:{part})$")),
        _ => Err(SqlError::new(
            SqlState::INVALID_USE_OF_ESCAPE_CHARACTER,
            "SQL regular expression may not contain more than two escape-double-quote separators",
        )),
    }
}
