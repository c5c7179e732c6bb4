//! Running SQL/JSON paths.

mod datetime;
pub(crate) mod functions;
mod method;
mod predicate;
pub(crate) mod standard;
mod walk;

use datetime::Moment;
use std::cell::RefCell;
use std::rc::Rc;
use unlatch_types::json::{Jsonb, Kind};
use unlatch_types::jsonpath::Path;
use unlatch_types::{Bump, Datum, Numeric, Result, SqlError, SqlState};

/// How many paths a worker keeps parsed.
const CACHED: usize = 16;
const MAX_CACHED_BYTES: usize = 16 << 10;

pub(crate) fn parsed(value: Datum<'_>) -> Result<Rc<Path>> {
    type Recent = Vec<(Box<[u8]>, Rc<Path>)>;
    thread_local!(static RECENT: RefCell<Recent> = const { RefCell::new(Vec::new()) });
    RECENT.with_borrow_mut(|recent| {
        match recent.iter().position(|(known, _)| **known == *value.as_bytes()) {
            Some(at) => recent[..=at].rotate_right(1),
            None => {
                // So that no more than one long path stays in memory.
                recent.retain(|(known, _)| known.len() <= MAX_CACHED_BYTES);
                recent.truncate(CACHED - 1);
                recent.insert(0, (value.as_bytes().into(), Rc::new(Path::read(value)?)));
            }
        }
        Ok(recent[0].1.clone())
    })
}

/// What a path yields.
#[derive(Clone, Copy)]
enum Item<'v> {
    Json(Jsonb<'v>),
    Moment(Moment),
}

impl<'v> Item<'v> {
    fn of_kind(self, kind: Kind) -> Option<Jsonb<'v>> {
        match self {
            Self::Json(value) if value.kind() == kind => Some(value),
            _ => None,
        }
    }

    fn number(self) -> Option<Numeric> {
        self.of_kind(Kind::Number).map(Jsonb::as_numeric)
    }

    fn string(self) -> Option<&'v str> {
        self.of_kind(Kind::String).map(|it| Datum::Bytes(it.payload()).as_str())
    }

    fn to_json<'a>(self, arena: &'a Bump) -> Jsonb<'a> {
        match self {
            Self::Json(value) => Jsonb::from_datum(value.to_datum().copy_to(arena)),
            Self::Moment(moment) => Jsonb::of_string(moment.to_text().as_bytes(), arena),
        }
    }
}

/// `None` for an error that comes of the data, which a path may take for "unknown" or ignore.
fn unless_of_data<T>(outcome: Result<T>) -> Result<Option<T>> {
    let is_of_data = |error: &SqlError| {
        error.state.as_str().starts_with("22")
            && ![SqlState::INVALID_REGULAR_EXPRESSION, SqlState::INVALID_PARAMETER_VALUE]
                .contains(&error.state)
    };
    outcome.map(Some).or_else(|error| if is_of_data(&error) { Ok(None) } else { Err(error) })
}
