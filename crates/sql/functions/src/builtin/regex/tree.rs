//! A parsed regular expression.

use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use std::fmt::Write;
use std::rc::Rc;
use unlatch_types::{Casing, general_category};

#[derive(Clone)]
pub enum Node {
    Set(Rc<Set>),
    Boundary(Boundary),
    /// The lookaround with this number.
    Look(usize),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat(Box<Node>, Count),
    Group(usize, Rc<Node>),
    /// A back reference, with what its group matches.
    Reference(usize, Rc<Node>),
}

#[derive(Clone, Copy)]
pub struct Count {
    pub least: u32,
    pub most: Option<u32>,
    /// `None` for `{n}`, which leaves that to its operand.
    pub is_lazy: Option<bool>,
}

pub struct Look {
    pub node: Node,
    pub is_ahead: bool,
    pub is_negated: bool,
}

#[derive(Clone, Copy)]
pub enum Boundary {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
    Word,
    NotWord,
}

impl Boundary {
    pub fn lies_between(self, before: Option<char>, after: Option<char>, casing: Casing) -> bool {
        let is_word = |side: Option<char>| side.is_some_and(|it| Class::Word.has(it, casing));
        match self {
            Self::TextStart => before.is_none(),
            Self::TextEnd => after.is_none(),
            Self::LineStart => before.is_none_or(|it| it == '\n'),
            Self::LineEnd => after.is_none_or(|it| it == '\n'),
            Self::WordStart => !is_word(before) && is_word(after),
            Self::WordEnd => is_word(before) && !is_word(after),
            Self::Word => is_word(before) != is_word(after),
            Self::NotWord => is_word(before) == is_word(after),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Alnum,
    Alpha,
    Ascii,
    Blank,
    Control,
    Digit,
    Graph,
    Lower,
    Print,
    Punctuation,
    Space,
    Upper,
    Word,
    HexDigit,
}

impl Class {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "alnum" => Self::Alnum,
            "alpha" => Self::Alpha,
            "ascii" => Self::Ascii,
            "blank" => Self::Blank,
            "cntrl" => Self::Control,
            "digit" => Self::Digit,
            "graph" => Self::Graph,
            "lower" => Self::Lower,
            "print" => Self::Print,
            "punct" => Self::Punctuation,
            "space" => Self::Space,
            "upper" => Self::Upper,
            "word" => Self::Word,
            "xdigit" => Self::HexDigit,
            _ => return None,
        })
    }

    fn has(self, character: char, casing: Casing) -> bool {
        match self {
            _ if casing == Casing::Ascii && !character.is_ascii() => false,
            Self::Alnum => casing.is_alphanumeric(character),
            Self::Alpha => casing.is_letter(character),
            Self::Ascii => character.is_ascii(),
            Self::Blank => matches!(character, ' ' | '\t'),
            Self::Control => character.is_control(),
            Self::Digit => casing.is_digit(character),
            Self::Graph => Self::Print.has(character, casing) && !character.is_whitespace(),
            Self::Lower => character.is_lowercase(),
            Self::Print => {
                !character.is_control()
                    && general_category(character) != GeneralCategory::Unassigned
            }
            Self::Punctuation => {
                let (category, counts_symbols) =
                    (general_category(character), matches!(casing, Casing::Ascii | Casing::Simple));
                GeneralCategoryGroup::Punctuation.contains(category)
                    || counts_symbols && GeneralCategoryGroup::Symbol.contains(category)
            }
            Self::Space => character.is_whitespace(),
            Self::Upper => character.is_uppercase(),
            Self::Word => character == '_' || casing.is_alphanumeric(character),
            Self::HexDigit => character.is_ascii_hexdigit(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Member {
    Range(char, char),
    /// Those in the class, or with `false` the others.
    Class(Class, bool),
}

/// The characters that one step may take.
pub struct Set {
    members: Vec<Member>,
    is_negated: bool,
    ignores_case: bool,
    casing: Casing,
    /// A bit for each ASCII character that it has.
    ascii: u128,
}

impl Set {
    pub fn new(members: Vec<Member>, is_negated: bool, ignores_case: bool, casing: Casing) -> Self {
        let set = Self { members, is_negated, ignores_case, casing, ascii: 0 };
        let ascii = match set.members[..] {
            [Member::Range(only, last)] if only == last && !is_negated && !ignores_case => {
                1u128.unbounded_shl(only.into())
            }
            _ => (0..128).filter(|&code| set.admits(char::from(code))).map(|code| 1 << code).sum(),
        };
        Self { ascii, ..set }
    }

    #[inline]
    pub fn has(&self, character: char) -> bool {
        if character.is_ascii() {
            self.ascii >> u32::from(character) & 1 == 1
        } else {
            self.admits(character)
        }
    }

    fn admits(&self, character: char) -> bool {
        let cases = match self.ignores_case {
            true => [
                character,
                self.casing.lower_character(character),
                self.casing.upper_character(character),
            ],
            false => [character; 3],
        };
        let has = |member: &Member| match *member {
            Member::Range(first, last) => cases.iter().any(|it| (first..=last).contains(it)),
            Member::Class(class, is_inside) => class.has(character, self.casing) == is_inside,
        };
        self.members.iter().any(has) != self.is_negated
    }

    fn translate(&self, out: &mut String) {
        let mut ranges: Vec<(u32, u32)> = Vec::new();
        // A negated set lists what it lacks.
        let listed = if self.is_negated { !self.ascii } else { self.ascii };
        for code in (0..128).filter(|code| listed >> code & 1 == 1) {
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == code => *last = code,
                _ => ranges.push((code, code)),
            }
        }
        ranges.extend(self.members.iter().filter_map(|member| match *member {
            Member::Range(first, last) => {
                (!last.is_ascii()).then(|| (u32::from(first).max(128), last.into()))
            }
            Member::Class(_, is_inside) => (!is_inside).then_some((128, char::MAX.into())),
        }));
        if ranges.is_empty() {
            return out.push_str("(?s:.)");
        }
        out.push_str(if self.is_negated { "[^" } else { "[" });
        ranges
            .into_iter()
            .for_each(|(first, last)| _ = write!(out, r"\x{{{first:x}}}-\x{{{last:x}}}"));
        out.push(']');
    }
}

impl Node {
    pub const EMPTY: Self = Self::Sequence(Vec::new());

    fn children(&self) -> &[Node] {
        match self {
            Self::Sequence(all) | Self::Choice(all) => all,
            Self::Repeat(node, _) => std::slice::from_ref(node),
            Self::Group(_, node) => std::slice::from_ref(node),
            _ => &[],
        }
    }

    pub fn contains(&self, wanted: &impl Fn(&Node) -> bool) -> bool {
        wanted(self) || self.children().iter().any(|child| child.contains(wanted))
    }

    pub fn has_reference(&self) -> bool {
        self.contains(&|node| matches!(node, Self::Reference(..)))
    }

    /// The numbers of the groups within it.
    pub fn groups(&self) -> Vec<usize> {
        let own = if let Self::Group(number, _) = self { Some(*number) } else { None };
        own.into_iter().chain(self.children().iter().flat_map(Self::groups)).collect()
    }

    /// Whether this very node wants the shortest match or the longest, if it cares.
    pub fn own_preference(&self) -> Option<bool> {
        match self {
            Self::Choice(_) => Some(false),
            Self::Repeat(_, count) => count.is_lazy,
            _ => None,
        }
    }

    /// Likewise, as the first part of it that cares decides.
    pub fn is_lazy(&self) -> Option<bool> {
        self.own_preference().or_else(|| self.children().iter().find_map(Self::is_lazy))
    }

    /// In the syntax of `regex-automata`, with the classes of ASCII. False if that cannot say it.
    pub fn translate(&self, out: &mut String) -> bool {
        let mut enclose = |opening, nodes: &[Node], separator| {
            out.push_str(opening);
            let is_said = nodes.iter().enumerate().all(|(at, node)| {
                out.push_str(if at > 0 { separator } else { "" });
                node.translate(out)
            });
            out.push(')');
            is_said
        };
        match self {
            Self::Look(_) | Self::Reference(..) => return false,
            Self::Sequence(all) => return all.iter().all(|node| node.translate(out)),
            Self::Choice(all) => return enclose("(?:", all, "|"),
            Self::Group(..) => return enclose("(", self.children(), ""),
            Self::Repeat(_, Count { least, most, is_lazy }) => {
                let is_said = enclose("(?:", self.children(), "");
                let most = most.map_or(String::new(), |most| most.to_string());
                _ = write!(
                    out,
                    "{{{least},{most}}}{}",
                    if *is_lazy == Some(true) { "?" } else { "" }
                );
                return is_said;
            }
            Self::Set(set) => set.translate(out),
            Self::Boundary(boundary) => out.push_str(match boundary {
                Boundary::TextStart => r"\A",
                Boundary::TextEnd => r"\z",
                Boundary::LineStart => "(?m:^)",
                Boundary::LineEnd => "(?m:$)",
                Boundary::WordStart => r"(?-u:\b{start})",
                Boundary::WordEnd => r"(?-u:\b{end})",
                Boundary::Word => r"(?-u:\b)",
                Boundary::NotWord => r"(?-u:\B)",
            }),
        }
        true
    }
}
