//! The characters of one encoding, as a table for each direction.
//!
//! The tables are drawn from `encoding_rs`, which follows the web's standard. That standard merges
//! related encodings and fills their gaps, so each table keeps only what its own encoding has.

use super::Encoding;
use rustc_hash::FxHashMap;

/// How bytes group into characters.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// One byte each, with control characters from 0x80 to 0x9f.
    Iso,
    /// One byte each, and no control characters beyond ASCII.
    CodePage,
    /// Two bytes from 0xa1 up. 0x8e may be the first, and 0x8f may precede them.
    Euc,
    /// Two bytes, or one for a half-width kana.
    ShiftJis,
    Double,
    /// Two bytes, or four if the second is a digit.
    Gb18030,
}

impl Form {
    /// Of the character that `bytes` start with, even if they end before it does.
    pub fn length(self, bytes: &[u8]) -> usize {
        match (self, bytes) {
            (Self::Iso | Self::CodePage, _) | (_, [..0x80, ..]) => 1,
            (Self::ShiftJis, [0xa1..=0xdf, ..]) => 1,
            (Self::Euc, [0x8f, ..]) => 3,
            (Self::Gb18030, [_, b'0'..=b'9', ..]) => 4,
            _ => 2,
        }
    }

    /// Whether the bytes have the shape of a character, which need not be an assigned one.
    pub fn allows(self, code: &[u8]) -> bool {
        let fits = match (self, code) {
            (_, [_]) | (Self::Double, _) => true,
            (Self::Euc, [0x8e | 0x8f | 0xa1..=0xfe, rest @ ..]) => {
                rest.iter().all(|byte| (0xa1..=0xfe).contains(byte))
            }
            (Self::ShiftJis, [0x81..=0x9f | 0xe0..=0xfc, 0x40..=0x7e | 0x80..=0xfc]) => true,
            (Self::Gb18030, [0x81..=0xfe, 0x40..=0x7e | 0x80..=0xfe]) => true,
            (Self::Gb18030, [0x81..=0xfe, _, 0x81..=0xfe, b'0'..=b'9']) => true,
            _ => false,
        };
        fits && code.len() == self.length(code) && !code.contains(&0)
    }
}

/// A character's bytes, as a big-endian number.
type Code = u32;

pub struct Repertoire {
    pub form: Form,
    source: &'static encoding_rs::Encoding,
    characters: FxHashMap<Code, char>,
    codes: FxHashMap<char, Code>,
}

impl Repertoire {
    pub fn new(encoding: Encoding, form: Form, source: &'static encoding_rs::Encoding) -> Self {
        let mut this = Self { form, source, characters: <_>::default(), codes: <_>::default() };
        let is_wide = !matches!(form, Form::Iso | Form::CodePage);
        let wide = (0x8140..=0xfefe).take_while(|_| is_wide);
        let wide = wide.chain((0x8f_a1a1..=0x8f_fefe).take_while(|_| encoding == Encoding::EucJp));
        for code in (0x80..=0xff).chain(wide) {
            let character = with_bytes(code, |bytes| this.ask_library(bytes));
            let Some(character) = corrected(encoding, form, code, character) else { continue };
            this.characters.insert(code, character);
            let is_preferred = |code: &[u8]| *source.encode(&character.to_string()).0 == *code;
            // Some characters have two codes. In Shift JIS, PostgreSQL puts IBM's before NEC's.
            if !this.codes.contains_key(&character)
                || encoding == Encoding::Sjis && code >= 0xfa40 && this.codes[&character] >= 0x8740
                || with_bytes(code, is_preferred)
            {
                this.codes.insert(character, code);
            }
        }
        this
    }

    fn ask_library(&self, code: &[u8]) -> Option<char> {
        let code = Some(code).filter(|code| self.form.allows(code))?;
        let text = self.source.decode_without_bom_handling_and_without_replacement(code)?;
        text.parse().ok()
    }

    #[inline]
    pub fn character(&self, code: &[u8]) -> Option<char> {
        match *code {
            [byte @ 1..0x80] => Some(byte.into()),
            // These are too many for a table, and follow a rule.
            [_, _, _, _] => self.ask_library(code).filter(|it| !self.codes.contains_key(it)),
            _ => {
                let code = code.iter().fold(0, |code, &byte| code << 8 | Code::from(byte));
                self.characters.get(&code).copied()
            }
        }
    }

    /// Appends the character, and says whether the encoding has it.
    #[inline]
    pub fn write(&self, character: char, out: &mut Vec<u8>) -> bool {
        if character.is_ascii() {
            out.push(character as u8);
        } else if let Some(&code) = self.codes.get(&character) {
            with_bytes(code, |bytes| out.extend_from_slice(bytes));
        } else if self.form == Form::Gb18030 {
            let mut buffer = [0; 4];
            let (bytes, _, has_failed) = self.source.encode(character.encode_utf8(&mut buffer));
            if has_failed || bytes.len() != 4 {
                return false;
            }
            out.extend_from_slice(&bytes);
        } else {
            return false;
        }
        true
    }
}

fn with_bytes<T>(code: Code, work: impl FnOnce(&[u8]) -> T) -> T {
    work(&code.to_be_bytes()[code.leading_zeros() as usize / 8..])
}

/// What a code means to PostgreSQL, given what it means to the library.
fn corrected(encoding: Encoding, form: Form, code: Code, read: Option<char>) -> Option<char> {
    use Encoding::*;
    let mut differing = DIFFERING.iter().filter(|it| it.0 == encoding).flat_map(|it| it.1);
    if let Some(&(_, character)) = differing.find(|it| it.0 == code) {
        return char::from_u32(character);
    }
    match (encoding, code, read) {
        (_, 0x80..0xa0, _) if form == Form::Iso => char::from_u32(code),
        (_, _, Some(..'\u{a0}'))
        | (EucCn | Gbk | Sjis, _, Some('\u{e000}'..='\u{f8ff}'))
        | (Win1255, 0xca, _)
        | (EucCn | EucKr, ..0xa1a1, _)
        | (EucCn | EucJp, 0xf8a1..=0xfefe, _)
        | (Big5, ..0xa140 | 0xa3c0..0xa440 | 0xc6a1..0xc940 | 0xf9dd.., _)
        | (Big5, 0xa15a | 0xa1c3 | 0xa1c5 | 0xa1fe | 0xa240 | 0xa2cc | 0xa2ce, _) => None,
        (Gb18030, 0xa6d9..=0xa6df, _) => char::from_u32(code - 0xa6d9 + 0xe78d),
        _ => read,
    }
}

#[rustfmt::skip]
const DIFFERING: &[(Encoding, &[(Code, u32)])] = &[
    (Encoding::Koi8U, &[(0xae, 0x255d), (0xbe, 0x256c)]),
    (Encoding::EucCn, &[(0xa1a4, 0x30fb), (0xa1aa, 0x2015)]),
    (Encoding::EucKr, &[(0xa2e8, 0x327e)]),
    (Encoding::Uhc, &[(0xa2e8, 0x327e)]),
    (Encoding::Big5, &[
        (0xa145, 0x2022), (0xa14e, 0xff64), (0xa1c2, 0x203e), (0xa1e3, 0x223c), (0xa1f2, 0x2641),
        (0xa1f3, 0x2609), (0xa241, 0xff0f), (0xa242, 0xff3c), (0xa244, 0xa5), (0xa246, 0xa2),
        (0xa247, 0xa3),
    ]),
    // PostgreSQL has the edition of 2000.
    (Encoding::Gb18030, &[
        (0xa3a0, 0xe5e5), (0xa6ec, 0xe794), (0xa6ed, 0xe795), (0xa6f3, 0xe796), (0xa8bc, 0xe7c7),
        (0xfe59, 0xe81e), (0xfe61, 0xe826), (0xfe66, 0xe82b), (0xfe67, 0xe82c), (0xfe6d, 0xe832),
        (0xfe7e, 0xe843), (0xfe90, 0xe854), (0xfea0, 0xe864),
    ]),
];
