//! Functions of `json` and `jsonb`. Where both types have one, it is written once.

pub(super) mod access;
pub(super) mod aggregate;
pub(super) mod construction;
pub(super) mod editing;
mod encoding;
pub(super) mod expansion;
mod path;
pub(super) mod population;
pub(crate) mod standard;

pub(crate) use access::ExtractPath;
pub(crate) use path::AssignPath;

use unlatch_types::json::{Builder, Event, Layout, Sink, Writer};
use unlatch_types::{Bump, Datum, Result, Type};

/// A value of either type, being made.
#[derive(Clone)]
enum Output {
    Text(Writer),
    Binary(Builder),
}

impl Output {
    fn new(ty: Type, layout: Layout) -> Self {
        if ty == Type::Json {
            Self::Text(Writer::new(layout))
        } else {
            Self::Binary(Builder::default())
        }
    }

    fn finish(self, arena: &Bump) -> Datum<'_> {
        match self {
            Self::Text(writer) => Datum::Bytes(arena.alloc_slice_copy(&writer.into_text())),
            Self::Binary(builder) => builder.finish(arena).to_datum(),
        }
    }

    fn close(mut self, arena: &Bump) -> Result<Datum<'_>> {
        self.push(Event::Close)?;
        Ok(self.finish(arena))
    }
}

impl Sink for Output {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        match self {
            Self::Text(writer) => writer.push(event),
            Self::Binary(builder) => builder.push(event),
        }
    }
}

/// A step of a path as an index into an array.
fn as_index(step: &[u8]) -> Option<i64> {
    crate::value::as_str(step.trim_ascii_start()).parse::<i32>().ok().map(i64::from)
}
