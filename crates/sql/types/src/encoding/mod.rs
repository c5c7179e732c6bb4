//! The encodings that text can be converted from and to. The server's own is always UTF-8.

mod repertoire;

use crate::{Result, SqlError, SqlState, validate_text};
use encoding_rs::*;
use repertoire::{Form, Repertoire};
use std::borrow::Cow;
use std::sync::OnceLock;

macro_rules! encodings {
    ($($variant:ident $names:literal $($form:ident $source:ident)?;)*) => {
        /// In the order of PostgreSQL's numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Encoding {
            $($variant,)*
        }

        static DEFINITIONS: &[Definition] = &[$(Definition {
            encoding: Encoding::$variant,
            names: $names,
            conversion: [$(Some((Form::$form, &$source)),)? None][0],
        },)*];
    };
}

struct Definition {
    encoding: Encoding,
    /// The first is the one that is shown.
    names: &'static str,
    /// With the library's encoding that holds all its characters.
    conversion: Option<(Form, &'static encoding_rs::Encoding)>,
}

encodings! {
    SqlAscii     "SQL_ASCII";
    EucJp        "EUC_JP"                         Euc      EUC_JP_INIT;
    EucCn        "EUC_CN"                         Euc      GBK_INIT;
    EucKr        "EUC_KR"                         Euc      EUC_KR_INIT;
    EucTw        "EUC_TW";
    EucJis2004   "EUC_JIS_2004";
    Utf8         "UTF8 UNICODE";
    MuleInternal "MULE_INTERNAL";
    Latin1       "LATIN1 ISO88591"                Iso      WINDOWS_1252_INIT;
    Latin2       "LATIN2 ISO88592"                Iso      ISO_8859_2_INIT;
    Latin3       "LATIN3 ISO88593"                Iso      ISO_8859_3_INIT;
    Latin4       "LATIN4 ISO88594"                Iso      ISO_8859_4_INIT;
    Latin5       "LATIN5 ISO88599"                Iso      WINDOWS_1254_INIT;
    Latin6       "LATIN6 ISO885910"               Iso      ISO_8859_10_INIT;
    Latin7       "LATIN7 ISO885913"               Iso      ISO_8859_13_INIT;
    Latin8       "LATIN8 ISO885914"               Iso      ISO_8859_14_INIT;
    Latin9       "LATIN9 ISO885915"               Iso      ISO_8859_15_INIT;
    Latin10      "LATIN10 ISO885916"              Iso      ISO_8859_16_INIT;
    Win1256      "WIN1256 WINDOWS1256"            CodePage WINDOWS_1256_INIT;
    Win1258      "WIN1258 WINDOWS1258 ABC TCVN TCVN5712 VSCII" CodePage WINDOWS_1258_INIT;
    Win866       "WIN866 WINDOWS866 ALT"          CodePage IBM866_INIT;
    Win874       "WIN874 WINDOWS874"              CodePage WINDOWS_874_INIT;
    Koi8R        "KOI8R KOI8"                     CodePage KOI8_R_INIT;
    Win1251      "WIN1251 WINDOWS1251 WIN"        CodePage WINDOWS_1251_INIT;
    Win1252      "WIN1252 WINDOWS1252"            CodePage WINDOWS_1252_INIT;
    Iso5         "ISO_8859_5"                     Iso      ISO_8859_5_INIT;
    Iso6         "ISO_8859_6"                     Iso      ISO_8859_6_INIT;
    Iso7         "ISO_8859_7"                     Iso      ISO_8859_7_INIT;
    Iso8         "ISO_8859_8"                     Iso      ISO_8859_8_INIT;
    Win1250      "WIN1250 WINDOWS1250"            CodePage WINDOWS_1250_INIT;
    Win1253      "WIN1253 WINDOWS1253"            CodePage WINDOWS_1253_INIT;
    Win1254      "WIN1254 WINDOWS1254"            CodePage WINDOWS_1254_INIT;
    Win1255      "WIN1255 WINDOWS1255"            CodePage WINDOWS_1255_INIT;
    Win1257      "WIN1257 WINDOWS1257"            CodePage WINDOWS_1257_INIT;
    Koi8U        "KOI8U"                          CodePage KOI8_U_INIT;
    Sjis         "SJIS SHIFTJIS MSKANJI WIN932 WINDOWS932" ShiftJis SHIFT_JIS_INIT;
    Big5         "BIG5 WIN950 WINDOWS950"         Double   BIG5_INIT;
    Gbk          "GBK WIN936 WINDOWS936"          Double   GBK_INIT;
    Uhc          "UHC WIN949 WINDOWS949"          Double   EUC_KR_INIT;
    Gb18030      "GB18030"                        Gb18030  GB18030_INIT;
    Johab        "JOHAB";
    ShiftJis2004 "SHIFT_JIS_2004";
}

impl Encoding {
    pub fn with_number(number: i64) -> Option<Self> {
        Some(DEFINITIONS.get(usize::try_from(number).ok()?)?.encoding)
    }

    /// Any that PostgreSQL knows. Case and punctuation do not count.
    pub fn known_as(name: &str) -> Option<Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_uppercase())
        }
        let is_named =
            |it: &&Definition| it.names.split(' ').any(|it| letters(it).eq(letters(name)));
        DEFINITIONS.iter().find(is_named).map(|definition| definition.encoding)
    }

    /// One that text can be converted to.
    pub fn named(name: &str) -> Result<Self> {
        let unknown = || SqlError::invalid_parameter(format!("invalid encoding name \"{name}\""));
        let encoding = Self::known_as(name).ok_or_else(unknown)?;
        if encoding.converts() && DEFINITIONS[encoding as usize].conversion.is_none() {
            return Err(SqlError::unsupported(format_args!("the encoding \"{name}\"")));
        }
        Ok(encoding)
    }

    pub fn name(self) -> &'static str {
        let names = DEFINITIONS[self as usize].names;
        names.split_once(' ').map_or(names, |(first, _)| first)
    }

    /// False if its text is the server's as it is.
    #[inline]
    pub fn converts(self) -> bool {
        self != Self::Utf8 && self != Self::SqlAscii
    }

    /// Whether a character's later bytes may look like ASCII. None of them is below `0`.
    pub fn embeds_ascii(self) -> bool {
        self as u8 >= Self::Sjis as u8
    }

    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>> {
        if !self.converts() || bytes.is_ascii() {
            return validate_text(bytes).map(Cow::Borrowed);
        }
        self.decode_characters(bytes).map(Cow::Owned)
    }

    fn decode_characters(self, mut rest: &[u8]) -> Result<String> {
        let (repertoire, mut text) = (self.repertoire(), String::with_capacity(2 * rest.len()));
        while !rest.is_empty() {
            let code;
            (code, rest) = rest.split_at(repertoire.form.length(rest).min(rest.len()));
            text.push(repertoire.character(code).ok_or_else(|| {
                if repertoire.form.allows(code) {
                    return untranslatable(code, self, Self::Utf8);
                }
                self.invalid_sequence(code)
            })?);
        }
        Ok(text)
    }

    /// Takes valid UTF-8.
    #[inline]
    pub fn encode(self, text: &[u8]) -> Result<Cow<'_, [u8]>> {
        if !self.converts() || text.is_ascii() {
            return Ok(text.into());
        }
        let (repertoire, mut bytes) = (self.repertoire(), Vec::with_capacity(text.len()));
        for character in validate_text(text)?.chars() {
            if !repertoire.write(character, &mut bytes) {
                return Err(untranslatable(character.to_string().as_bytes(), Self::Utf8, self));
            }
        }
        Ok(bytes.into())
    }

    /// For messages, which must get through: a character that is lacking becomes `?`.
    pub fn encode_loosely(self, text: &str) -> Cow<'_, [u8]> {
        if !self.converts() {
            return text.as_bytes().into();
        }
        let (repertoire, mut bytes) = (self.repertoire(), Vec::new());
        for character in text.chars() {
            if !repertoire.write(character, &mut bytes) {
                bytes.push(b'?');
            }
        }
        bytes.into()
    }

    #[cold]
    pub(crate) fn invalid_sequence(self, code: &[u8]) -> SqlError {
        let (name, code) = (self.name(), in_hex(code));
        let message = format!("invalid byte sequence for encoding \"{name}\": {code}");
        SqlError::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message)
    }

    fn repertoire(self) -> &'static Repertoire {
        const COUNT: usize = Encoding::ShiftJis2004 as usize + 1;
        static BUILT: [OnceLock<Repertoire>; COUNT] = [const { OnceLock::new() }; COUNT];
        BUILT[self as usize].get_or_init(|| {
            let conversion = DEFINITIONS[self as usize].conversion;
            let (form, source) = conversion.expect("`named` refuses the others");
            Repertoire::new(self, form, source)
        })
    }
}

fn in_hex(code: &[u8]) -> String {
    code.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(" ")
}

#[cold]
fn untranslatable(code: &[u8], from: Encoding, to: Encoding) -> SqlError {
    let (code, from, to) = (in_hex(code), from.name(), to.name());
    let message = format!(
        "character with byte sequence {code} in encoding \"{from}\" \
         has no equivalent in encoding \"{to}\""
    );
    SqlError::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
}
