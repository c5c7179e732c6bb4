//! Privileges, and `aclitem`: those that one role has given to another.
//!
//! | Bytes of an `aclitem` | Field, big-endian |
//! |-----------------------|-------------------|
//! | 0..4                  | grantee           |
//! | 4..8                  | grantor           |
//! | 8..10                 | privileges        |
//! | 10..12                | grantable ones    |

use crate::codec::{Codec, is_blank};
use crate::{Bump, Datum, Environment, Names, Oid, Result, SqlError, SqlState};
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A set of privileges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Privileges(pub u16);

/// The letter and the name of each bit.
#[rustfmt::skip]
const SPELLINGS: [(char, &str); 15] = [
    ('a', "INSERT"), ('r', "SELECT"), ('w', "UPDATE"), ('d', "DELETE"), ('D', "TRUNCATE"),
    ('x', "REFERENCES"), ('t', "TRIGGER"), ('X', "EXECUTE"), ('U', "USAGE"), ('C', "CREATE"),
    ('T', "TEMPORARY"), ('c', "CONNECT"), ('s', "SET"), ('A', "ALTER SYSTEM"), ('m', "MAINTAIN"),
];

impl Privileges {
    pub const NONE: Self = Self(0);
    pub const INSERT: Self = Self(1);
    pub const SELECT: Self = Self(1 << 1);
    pub const UPDATE: Self = Self(1 << 2);
    pub const DELETE: Self = Self(1 << 3);
    pub const TRUNCATE: Self = Self(1 << 4);
    pub const REFERENCES: Self = Self(1 << 5);
    pub const TRIGGER: Self = Self(1 << 6);
    pub const EXECUTE: Self = Self(1 << 7);
    pub const USAGE: Self = Self(1 << 8);
    pub const CREATE: Self = Self(1 << 9);
    pub const TEMPORARY: Self = Self(1 << 10);
    pub const CONNECT: Self = Self(1 << 11);
    pub const SET: Self = Self(1 << 12);
    pub const MAINTAIN: Self = Self(1 << 14);

    /// Those with these letters, which are the ones in an `aclitem`.
    pub fn lettered(letters: &str) -> Self {
        Self::matching(|letter, _| letters.contains(letter))
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("temp") { "temporary" } else { name };
        Some(Self::matching(|_, known| known.eq_ignore_ascii_case(name))).filter(|it| it.any())
    }

    fn matching(matches: impl Fn(char, &str) -> bool) -> Self {
        let bits =
            SPELLINGS.iter().enumerate().filter(|(_, (letter, name))| matches(*letter, name));
        Self(bits.map(|(bit, _)| 1 << bit).sum())
    }

    pub fn any(self) -> bool {
        self != Self::NONE
    }

    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    pub fn intersects(self, other: Self) -> bool {
        (self & other).any()
    }

    /// Each privilege by itself, with its name.
    pub fn each(self) -> impl Iterator<Item = (Self, &'static str)> {
        let all = SPELLINGS.iter().enumerate().map(|(bit, &(_, name))| (Self(1 << bit), name));
        all.filter(move |&(one, _)| self.contains(one))
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Privileges {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Privileges {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Privileges {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AclItem {
    /// [`AclItem::PUBLIC`] stands for every role.
    pub grantee: Oid,
    pub grantor: Oid,
    pub privileges: Privileges,
    /// Those among the privileges that the grantee may pass on.
    pub grantable: Privileges,
}

impl AclItem {
    pub const PUBLIC: Oid = Oid::INVALID;

    pub fn new(grantee: Oid, grantor: Oid, privileges: Privileges) -> Self {
        Self { grantee, grantor, privileges, grantable: Privileges::NONE }
    }

    pub fn from_datum(datum: Datum<'_>) -> Self {
        let bits = datum.as_bytes().iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        Self {
            grantee: Oid((bits >> 64) as u32),
            grantor: Oid((bits >> 32) as u32),
            privileges: Privileges((bits >> 16) as u16),
            grantable: Privileges(bits as u16),
        }
    }

    pub fn to_datum(self, arena: &Bump) -> Datum<'_> {
        let roles = u128::from(self.grantee.0) << 64 | u128::from(self.grantor.0) << 32;
        let bits = roles | u128::from(self.privileges.0) << 16 | u128::from(self.grantable.0);
        Datum::Bytes(arena.alloc_slice_copy(&bits.to_be_bytes()[4..]))
    }
}

pub(crate) struct Granted;

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn malformed(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
}

/// Takes a name, which may be empty, from the start of the text.
fn take_name(text: &mut &str) -> String {
    let (mut name, mut is_quoted) = (String::new(), false);
    *text = text.trim_start_matches(is_blank);
    while let Some(next) = text.chars().next() {
        match next {
            '"' if is_quoted && text.starts_with("\"\"") => {
                name.push('"');
                *text = &text[1..];
            }
            '"' => is_quoted = !is_quoted,
            _ if is_quoted || is_plain(next) || !next.is_ascii() => name.push(next),
            _ => break,
        }
        *text = &text[next.len_utf8()..];
    }
    *text = text.trim_start_matches(is_blank);
    name
}

fn parse(mut text: &str, names: &dyn Names) -> Result<AclItem> {
    let role = |name: &str| {
        names.role_oid(name).ok_or_else(|| {
            SqlError::new(SqlState::UNDEFINED_OBJECT, format!("role \"{name}\" does not exist"))
        })
    };
    let mut grantee = take_name(&mut text);
    if !text.starts_with('=') {
        if grantee != "group" && grantee != "user" {
            return Err(malformed(format!("unrecognized key word: \"{grantee}\"")));
        }
        grantee = take_name(&mut text);
    }
    let text = text.strip_prefix('=').ok_or_else(|| malformed("missing \"=\" sign"))?;
    let end = text.find(|it: char| !it.is_ascii_alphabetic() && it != '*').unwrap_or(text.len());
    let ((letters, mut rest), mut item) = (text.split_at(end), AclItem::default());
    let mut last = Privileges::NONE;
    for letter in letters.chars() {
        if letter == '*' {
            item.grantable |= last;
            continue;
        }
        last = Privileges::matching(|known, _| known == letter);
        if !last.any() {
            return Err(malformed("invalid mode character: must be one of \"arwdDxtXUCTcsAm\""));
        }
        item.privileges |= last;
    }
    item.grantee = if grantee.is_empty() { AclItem::PUBLIC } else { role(&grantee)? };
    item.grantor = Oid::SUPERUSER;
    if let Some(after) = rest.strip_prefix('/') {
        rest = after;
        item.grantor = match &*take_name(&mut rest) {
            "" => return Err(malformed("a name must follow the \"/\" sign")),
            name => role(name)?,
        };
    }
    if !rest.trim_matches(is_blank).is_empty() {
        return Err(malformed("extra garbage at the end of the ACL specification"));
    }
    Ok(item)
}

impl Codec for Granted {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        environment: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        Ok(parse(text, environment.names())?.to_datum(arena))
    }

    fn parse_binary<'a>(&self, _: &'a [u8], _: &'a Bump) -> Result<Datum<'a>> {
        let message = "no binary input function available for type aclitem";
        Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message))
    }

    fn write_text(&self, value: Datum<'_>, environment: &dyn Environment, out: &mut Vec<u8>) {
        let name = |role| match environment.names().role_name(role) {
            Some(name) if name.chars().all(is_plain) => name,
            Some(name) => format!("\"{}\"", name.replace('"', "\"\"")),
            None => role.to_string(),
        };
        let item = AclItem::from_datum(value);
        if item.grantee != AclItem::PUBLIC {
            out.extend(name(item.grantee).bytes());
        }
        out.push(b'=');
        for (one, _) in item.privileges.each() {
            out.push(SPELLINGS[one.0.trailing_zeros() as usize].0 as u8);
            out.extend(item.grantable.contains(one).then_some(b'*'));
        }
        out.push(b'/');
        out.extend(name(item.grantor).bytes());
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(value.as_bytes());
    }
}
