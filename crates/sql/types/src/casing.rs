//! Which letters a collation knows, and how it changes their case.

use crate::Type;
use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Casing {
    /// Only those of ASCII.
    #[default]
    Ascii,
    /// Unicode's, one character for one.
    Simple,
    /// Unicode's, where one character may become several.
    Full,
    /// Likewise, and a word goes on over an apostrophe or a full stop.
    Linguistic,
    /// Likewise, with the dotted and the dotless I as different letters.
    Turkic,
}

impl Type {
    #[inline]
    pub fn casing(self) -> Casing {
        self.collation().map_or(Casing::Ascii, |(collation, _)| collation.casing())
    }
}

pub fn general_category(character: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(character)
}

impl Casing {
    pub fn is_letter(self, character: char) -> bool {
        character.is_ascii_alphabetic() || self != Self::Ascii && character.is_alphabetic()
    }

    pub fn is_digit(self, character: char) -> bool {
        match self {
            Self::Ascii | Self::Simple => character.is_ascii_digit(),
            _ => general_category(character) == GeneralCategory::DecimalNumber,
        }
    }

    pub fn is_alphanumeric(self, character: char) -> bool {
        self.is_letter(character) || self.is_digit(character)
    }

    pub fn lower_character(self, character: char) -> char {
        match self {
            Self::Ascii => character.to_ascii_lowercase(),
            _ => character.to_lowercase().next().unwrap_or(character),
        }
    }

    pub fn upper_character(self, character: char) -> char {
        let mut upper = character.to_uppercase();
        match self {
            Self::Ascii => character.to_ascii_uppercase(),
            _ => upper.next().filter(|_| upper.len() == 0).unwrap_or(character),
        }
    }

    pub fn lower(self, text: &str) -> String {
        match self {
            Self::Ascii | Self::Simple => text.chars().map(|it| self.lower_character(it)).collect(),
            Self::Full | Self::Linguistic => text.to_lowercase(),
            Self::Turkic => {
                text.replace("I\u{307}", "i").replace('İ', "i").replace('I', "ı").to_lowercase()
            }
        }
    }

    pub fn upper(self, text: &str) -> String {
        match self {
            Self::Ascii | Self::Simple => text.chars().map(|it| self.upper_character(it)).collect(),
            Self::Full | Self::Linguistic => text.to_uppercase(),
            Self::Turkic => text.replace('i', "İ").to_uppercase(),
        }
    }

    /// The same for all texts that differ in case alone.
    pub fn fold(self, text: &str) -> String {
        let mut folded = String::with_capacity(text.len());
        for character in text.chars() {
            match (self, character) {
                (Self::Ascii | Self::Simple, 'İ') | (_, 'ı') => folded.push(character),
                _ => {
                    folded +=
                        &self.lower(&self.upper(&self.lower(character.encode_utf8(&mut [0; 4]))))
                }
            }
        }
        folded
    }

    /// Each word with a capital, and the rest of it in lower case.
    pub fn title(self, mut text: &str) -> String {
        let mut out = String::with_capacity(text.len());
        while let Some(first) = text.chars().next() {
            let (word, rest) = text.split_at(self.word_length(text).max(first.len_utf8()));
            let lower = self.lower(word);
            let first_lower = self.lower(&word[..first.len_utf8()]);
            out += &self.capital(first);
            out += lower.strip_prefix(&first_lower).unwrap_or_default();
            text = rest;
        }
        out
    }

    fn capital(self, letter: char) -> String {
        let upper = self.upper(letter.encode_utf8(&mut [0; 4]));
        let (head, tail) = upper.split_at(upper.chars().next().map_or(0, char::len_utf8));
        match (self, head) {
            (Self::Ascii | Self::Simple, _) => upper,
            // These digraphs have a form with one capital.
            (_, "Ǆ") => "ǅ".to_owned(),
            (_, "Ǉ") => "ǈ".to_owned(),
            (_, "Ǌ") => "ǋ".to_owned(),
            (_, "Ǳ") => "ǲ".to_owned(),
            _ => head.to_owned() + &self.lower(tail),
        }
    }

    fn word_length(self, text: &str) -> usize {
        let mut previous = ' ';
        let mut goes_on = |&(at, character): &(usize, char)| {
            let next = text[at + character.len_utf8()..].chars().next().unwrap_or(' ');
            let is_joint = match character {
                _ if !matches!(self, Self::Linguistic | Self::Turkic) || at == 0 => false,
                '\'' | '’' | '.' | '·' => [Self::is_letter, Self::is_digit]
                    .iter()
                    .any(|is| is(self, previous) && is(self, next)),
                _ => {
                    character == '_'
                        || general_category(character) == GeneralCategory::NonspacingMark
                }
            };
            previous = character;
            is_joint || self.is_alphanumeric(character)
        };
        text.char_indices().find(|it| !goes_on(it)).map_or(text.len(), |(at, _)| at)
    }
}
