//! Making a `jsonb` value from events.

use super::binary::{WIDTH_SHIFT, key_order};
use super::{Event, Json, Jsonb, Kind, Sink, check_size};
use crate::{Bump, Datum, Numeric, Result};

/// Of equal keys, the last one counts.
#[derive(Clone, Default)]
pub struct Builder {
    bytes: Vec<u8>,
    open: Vec<Container>,
    /// Those of all open containers, outermost first.
    members: Vec<Extent>,
}

#[derive(Clone, Copy)]
struct Container {
    kind: Kind,
    start: usize,
    first_member: usize,
}

/// Where a member's key starts, its value starts, and it ends.
type Extent = [u32; 3];

impl Builder {
    pub fn finish<'a>(&self, arena: &'a Bump) -> Jsonb<'a> {
        Jsonb(arena.alloc_slice_copy(&self.bytes))
    }

    fn position(&self) -> u32 {
        self.bytes.len() as u32
    }

    fn end_value(&mut self, payload: &[u8], tag: u8) -> Result<()> {
        self.bytes.extend_from_slice(payload);
        self.bytes.push(tag);
        check_size(self.bytes.len())?;
        let end = self.position();
        match (self.open.last(), self.members.last_mut()) {
            (Some(Container { kind: Kind::Object, .. }), Some(member)) => member[2] = end,
            (Some(_), _) => self.members.push([0, 0, end]),
            (None, _) => {}
        }
        Ok(())
    }

    fn open(&mut self, kind: Kind) -> Result<()> {
        self.open.push(Container {
            kind,
            start: self.bytes.len(),
            first_member: self.members.len(),
        });
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(container) = self.open.pop() else { return Ok(()) };
        let Container { kind, start, first_member } = container;
        if kind == Kind::Object {
            self.sort_members(container);
        }
        // Each member has a byte at least, so their count fits where their offsets do.
        let width = match self.bytes.len() - start {
            ..0x100 => 1,
            0x100..0x1_0000 => 2,
            _ => 4,
        };
        let count = (self.members.len() - first_member) as u32;
        for extent in self.members.drain(first_member..) {
            for offset in &extent[if kind == Kind::Object { 0 } else { 2 }..] {
                self.bytes.extend_from_slice(&(offset - start as u32).to_le_bytes()[..width]);
            }
        }
        self.end_value(&count.to_le_bytes()[..width], kind as u8 | (width as u8) << WIDTH_SHIFT)
    }

    fn sort_members(&mut self, object: Container) {
        let key = |&[start, end, _]: &Extent| &self.bytes[start as usize..end as usize];
        let members = &mut self.members[object.first_member..];
        members.sort_by(|left, right| key_order(key(left), key(right)));
        if members.windows(2).all(|pair| key(&pair[0]) != key(&pair[1])) {
            return;
        }
        // The values that were overridden must not be stored.
        let last_of_each = members.chunk_by(|left, right| key(left) == key(right));
        let kept: Vec<Extent> = last_of_each.map(|same| same[same.len() - 1]).collect();
        let old = self.bytes.split_off(object.start);
        self.members.truncate(object.first_member);
        for extent in kept {
            let (from, to) = (extent[0], self.position());
            self.bytes.extend_from_slice(
                &old[from as usize - object.start..extent[2] as usize - object.start],
            );
            self.members.push(extent.map(|offset| offset - from + to));
        }
    }
}

impl Sink for Builder {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Null => self.end_value(&[], Kind::Null as u8),
            Event::Boolean(value) => self.end_value(&[value.into()], Kind::Boolean as u8),
            Event::String(text) => self.end_value(text, Kind::String as u8),
            Event::Number(digits) => {
                Datum::Bytes(digits).as_str().parse::<Numeric>()?.pack(|header, digits| {
                    self.bytes.extend_from_slice(&header);
                    self.end_value(digits, Kind::Number as u8)
                })
            }
            Event::Value(Json::Binary(value)) => {
                self.end_value(value.payload(), value.0[value.0.len() - 1])
            }
            Event::Value(text) => text.replay(self),
            Event::OpenArray => self.open(Kind::Array),
            Event::OpenObject => self.open(Kind::Object),
            Event::Key(key) => {
                let start = self.position();
                self.bytes.extend_from_slice(key);
                self.members.push([start, self.position(), 0]);
                Ok(())
            }
            Event::Close => self.close(),
        }
    }
}
