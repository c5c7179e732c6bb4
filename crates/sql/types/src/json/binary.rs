//! The stored form of `jsonb`.
//!
//! A value ends in a tag: its [`Kind`], plus 16 times the width of a container's numbers, which is
//! 1, 2 or 4 bytes, little-endian. Before the tag comes:
//!
//! | Kind    | Content                                                                        |
//! |---------|--------------------------------------------------------------------------------|
//! | null    | nothing                                                                        |
//! | string  | its UTF-8                                                                      |
//! | number  | a packed `numeric`                                                             |
//! | boolean | 0 or 1                                                                         |
//! | array   | the elements; where each ends; their count                                     |
//! | object  | keys, each followed by its value; where each key starts and ends and its value ends; their count |
//!
//! An object's directory is sorted by the keys' lengths and then their bytes, for binary search.
//! Because directories come last, building never moves a member. Offsets count from the container's
//! start, so every part of a document is a value as it stands.

use super::{Event, Json, Kind, Layout, Sink, Writer};
use crate::{Bump, Datum, Numeric, Result};
use smallvec::SmallVec;
use std::cmp::Ordering;

pub(super) const WIDTH_SHIFT: u32 = 4;

#[derive(Clone, Copy)]
pub struct Jsonb<'a>(pub(super) &'a [u8]);

pub(super) fn key_order(left: &[u8], right: &[u8]) -> Ordering {
    // Most differ in length or at once, which spares a call.
    (left.len(), left.first()).cmp(&(right.len(), right.first())).then_with(|| left.cmp(right))
}

impl<'a> Jsonb<'a> {
    pub const NULL: Self = Self(&[Kind::Null as u8]);
    pub const EMPTY_ARRAY: Self = Self(&[0, Kind::Array as u8 | 1 << WIDTH_SHIFT]);
    pub const EMPTY_OBJECT: Self = Self(&[0, Kind::Object as u8 | 1 << WIDTH_SHIFT]);

    pub fn of_bool(value: bool) -> Self {
        Self(if value { &[1, Kind::Boolean as u8] } else { &[0, Kind::Boolean as u8] })
    }

    pub fn of_string(text: &[u8], arena: &'a Bump) -> Self {
        Self::of_parts(&[text, &[Kind::String as u8]], arena)
    }

    /// The number must be finite.
    pub fn of_number(value: &Numeric, arena: &'a Bump) -> Self {
        value
            .pack(|header, digits| Self::of_parts(&[&header, digits, &[Kind::Number as u8]], arena))
    }

    fn of_parts(parts: &[&[u8]], arena: &'a Bump) -> Self {
        let mut bytes = bumpalo::collections::Vec::with_capacity_in(
            parts.iter().map(|it| it.len()).sum(),
            arena,
        );
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        Self(bytes.into_bump_slice())
    }

    pub fn from_datum(datum: Datum<'a>) -> Self {
        Self(datum.as_bytes())
    }

    pub fn to_datum(self) -> Datum<'a> {
        Datum::Bytes(self.0)
    }

    #[inline]
    fn tag(self) -> u8 {
        self.0[self.0.len() - 1]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        use Kind::*;
        static KINDS: [Kind; 6] = [Null, String, Number, Boolean, Array, Object];
        KINDS[usize::from(self.tag() % (1 << WIDTH_SHIFT))]
    }

    /// A scalar's content.
    #[inline]
    pub fn payload(self) -> &'a [u8] {
        &self.0[..self.0.len() - 1]
    }

    pub fn is_true(self) -> bool {
        self.kind() == Kind::Boolean && self.payload() == [1]
    }

    /// The container's number that is so many places before its last.
    #[inline]
    fn number(self, from_end: usize) -> usize {
        let (payload, width) = (self.payload(), usize::from(self.tag() >> WIDTH_SHIFT));
        if width == 1 {
            return payload[payload.len() - 1 - from_end].into();
        }
        let bytes = &payload[payload.len() - (from_end + 1) * width..][..width];
        bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    /// The number of members. A scalar has none.
    #[inline]
    pub fn count(self) -> usize {
        self.number(0)
    }

    /// A key, which is empty in an array, and a value.
    #[inline(always)]
    pub fn member(self, index: usize) -> (&'a [u8], Self) {
        let following = self.count() - index;
        if self.kind() == Kind::Array {
            let start = if index == 0 { 0 } else { self.number(following + 1) };
            return (&[], Self(&self.0[start..self.number(following)]));
        }
        let at = 3 * following;
        let (start, middle, end) = (self.number(at), self.number(at - 1), self.number(at - 2));
        (&self.0[start..middle], Self(&self.0[middle..end]))
    }

    pub fn members(self) -> impl ExactSizeIterator<Item = (&'a [u8], Self)> + Clone {
        (0..self.count()).map(move |index| self.member(index))
    }

    /// An array's elements; or anything else, as the only one.
    pub fn elements(self) -> impl Iterator<Item = Self> + Clone {
        let is_array = self.kind() == Kind::Array;
        let own = self.members().take(if is_array { usize::MAX } else { 0 });
        own.map(|(_, value)| value).chain((!is_array).then_some(self))
    }

    pub fn field(self, key: &[u8]) -> Option<Self> {
        let (mut low, mut high) = (0, if self.kind() == Kind::Object { self.count() } else { 0 });
        while low < high {
            let middle = (low + high) / 2;
            let (name, value) = self.member(middle);
            match key_order(name, key) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(value),
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    pub(super) fn walk(self) -> Walk<'a> {
        Walk { next: Some(self), open: SmallVec::new() }
    }

    pub(super) fn replay(self, sink: &mut dyn Sink) -> Result<()> {
        self.walk().try_for_each(|step| {
            sink.push(match step {
                Step::Key(key) => Event::Key(key),
                Step::Close => Event::Close,
                Step::Value(value) => match value.kind() {
                    Kind::Null => Event::Null,
                    Kind::Array => Event::OpenArray,
                    Kind::Object => Event::OpenObject,
                    _ => Event::Value(Json::Binary(value)),
                },
            })
        })
    }

    pub fn to_text(self, layout: Layout) -> Vec<u8> {
        let mut writer = Writer::new(layout);
        writer.write_binary(self);
        writer.into_text()
    }

    pub fn as_numeric(self) -> Numeric {
        Numeric::unpack(self.payload())
    }
}

pub(super) enum Step<'a> {
    /// After a container come its members, and then `Close`.
    Value(Jsonb<'a>),
    Key(&'a [u8]),
    Close,
}

/// A document's parts, in the order of its text.
pub(super) struct Walk<'a> {
    next: Option<Jsonb<'a>>,
    /// Containers, with how many of their members were met.
    open: SmallVec<[(Jsonb<'a>, usize); 8]>,
}

impl<'a> Iterator for Walk<'a> {
    type Item = Step<'a>;

    fn next(&mut self) -> Option<Step<'a>> {
        if self.next.is_none() {
            let (container, done) = self.open.last_mut()?;
            if *done == container.count() {
                self.open.pop();
                return Some(Step::Close);
            }
            let (key, value) = container.member(*done);
            *done += 1;
            self.next = Some(value);
            if container.kind() == Kind::Object {
                return Some(Step::Key(key));
            }
        }
        let value = self.next.take()?;
        if !value.kind().is_scalar() {
            self.open.push((value, 0));
        }
        Some(Step::Value(value))
    }
}
