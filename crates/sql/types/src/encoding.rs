//! The encodings that text can be converted from and to. The server's own is always UTF-8.

use crate::{Result, SqlError, SqlState, validate_text};
use encoding_rs::*;
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Latin1,
    /// Another with one byte for each character, and its name.
    Table(&'static str, &'static encoding_rs::Encoding),
}

static TABLES: [(&str, &encoding_rs::Encoding); 22] = [
    ("LATIN2", &ISO_8859_2_INIT),
    ("LATIN3", &ISO_8859_3_INIT),
    ("LATIN4", &ISO_8859_4_INIT),
    ("LATIN6", &ISO_8859_10_INIT),
    ("LATIN7", &ISO_8859_13_INIT),
    ("LATIN8", &ISO_8859_14_INIT),
    ("LATIN9", &ISO_8859_15_INIT),
    ("LATIN10", &ISO_8859_16_INIT),
    ("ISO_8859_5", &ISO_8859_5_INIT),
    ("ISO_8859_6", &ISO_8859_6_INIT),
    ("ISO_8859_7", &ISO_8859_7_INIT),
    ("ISO_8859_8", &ISO_8859_8_INIT),
    ("KOI8R", &KOI8_R_INIT),
    ("WIN866", &IBM866_INIT),
    ("WIN1250", &WINDOWS_1250_INIT),
    ("WIN1251", &WINDOWS_1251_INIT),
    ("WIN1252", &WINDOWS_1252_INIT),
    ("WIN1253", &WINDOWS_1253_INIT),
    ("WIN1254", &WINDOWS_1254_INIT),
    ("WIN1255", &WINDOWS_1255_INIT),
    ("WIN1256", &WINDOWS_1256_INIT),
    ("WIN1257", &WINDOWS_1257_INIT),
];

impl Encoding {
    /// Case and punctuation do not count.
    pub fn named(name: &str) -> Result<Self> {
        let plain = |name: &str| {
            name.replace(|it: char| !it.is_ascii_alphanumeric(), "").to_ascii_uppercase()
        };
        match &*plain(name) {
            "UTF8" | "UNICODE" | "SQLASCII" => Ok(Self::Utf8),
            "LATIN1" | "ISO88591" => Ok(Self::Latin1),
            sought => {
                let found = TABLES
                    .iter()
                    .find(|(own, table)| plain(own) == sought || plain(table.name()) == sought);
                let (own, table) = found.ok_or_else(|| {
                    SqlError::unsupported(format_args!("the encoding \"{name}\""))
                })?;
                Ok(Self::Table(own, table))
            }
        }
    }

    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        match self {
            Self::Utf8 => validate_text(bytes).map(Cow::Borrowed),
            _ => self.decode_legacy(bytes),
        }
    }

    fn decode_legacy(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        let text = match self {
            Self::Table(_, table) => {
                table.decode_without_bom_handling_and_without_replacement(bytes)
            }
            _ => Some(mem::decode_latin1(bytes)),
        };
        let text = text
            .filter(|text| !self.lacks_any_of(text))
            .ok_or_else(|| untranslatable(self, Self::Utf8))?;
        validate_text(text.as_bytes())?;
        Ok(text)
    }

    /// Takes valid UTF-8.
    pub fn encode(self, text: &[u8]) -> Result<Cow<'_, [u8]>> {
        let bytes = match self {
            Self::Utf8 => return Ok(text.into()),
            Self::Latin1 => {
                let text = validate_text(text)?;
                mem::is_str_latin1(text).then(|| mem::encode_latin1_lossy(text))
            }
            Self::Table(_, table) => {
                let text = validate_text(text)?;
                let (bytes, _, has_failed) = table.encode(text);
                (!has_failed && !self.lacks_any_of(text)).then_some(bytes)
            }
        };
        bytes.ok_or_else(|| untranslatable(Self::Utf8, self))
    }

    /// The library fills the gaps in the code pages of Windows with control characters.
    fn lacks_any_of(self, text: &str) -> bool {
        self.name().starts_with("WIN") && text.contains(|it| ('\u{80}'..='\u{9f}').contains(&it))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF8",
            Self::Latin1 => "LATIN1",
            Self::Table(name, _) => name,
        }
    }
}

fn untranslatable(from: Encoding, to: Encoding) -> SqlError {
    let (from, to) = (from.name(), to.name());
    let message =
        format!("a character in encoding \"{from}\" has no equivalent in encoding \"{to}\"");
    SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
}
