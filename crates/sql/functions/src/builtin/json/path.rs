//! Changing the part of a `jsonb` value that a path leads to.

use super::as_index;
use crate::Call;
use crate::declare::RowFunction;
use crate::value::{Nullable, Parsed, Text, Value, as_str};
use unlatch_types::json::{Builder, Event, Json, Jsonb, Kind, Sink};
use unlatch_types::{Bump, Datum, Result, SqlError, SqlState};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    Delete,
    /// Only what is there.
    Replace,
    /// Also adds a last step that is missing.
    Set,
    Insert {
        is_after: bool,
    },
    /// Through subscripts: adds all that is missing, and pads arrays with nulls.
    Assign,
}

/// A path that leads nowhere changes nothing.
pub(super) fn edit<'a>(
    value: Jsonb<'a>,
    path: &[Datum<'_>],
    how: Edit,
    new: Jsonb<'_>,
    arena: &'a Bump,
) -> Result<Jsonb<'a>> {
    if path.is_empty() || value.count() == 0 && matches!(how, Edit::Delete | Edit::Replace) {
        return Ok(value);
    }
    let mut editor = Editor { builder: Builder::default(), path, how, new };
    editor.descend(Some(value), 0)?;
    Ok(editor.builder.finish(arena))
}

/// The work of [`Construct::SetJsonPart`](crate::Construct::SetJsonPart).
pub(crate) struct AssignPath;

impl RowFunction for AssignPath {
    fn row<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
        let path = &arguments[3..];
        if path.iter().any(|step| step.is_null()) {
            let message = "jsonb subscript in assignment must not be null";
            return Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
        }
        let empty = if arguments[2].is_true() { Jsonb::EMPTY_ARRAY } else { Jsonb::EMPTY_OBJECT };
        let [old, new] = [0, 1].map(|at| Nullable::<Parsed>::from_datum(arguments[at]).flatten());
        let (old, new) = (old.unwrap_or(empty), new.unwrap_or(Jsonb::NULL));
        edit(old, path, Edit::Assign, new, call.arena).map(Jsonb::to_datum)
    }
}

struct Editor<'e> {
    builder: Builder,
    path: &'e [Datum<'e>],
    how: Edit,
    new: Jsonb<'e>,
}

fn existing_key() -> SqlError {
    SqlError::invalid_parameter("cannot replace existing key")
}

impl Editor<'_> {
    fn copy(&mut self, value: Jsonb<'_>) -> Result<()> {
        self.builder.push(Event::Value(Json::Binary(value)))
    }

    /// Writes what is to stand where the first `level` steps lead, and `old` stood.
    fn descend(&mut self, old: Option<Jsonb<'_>>, level: usize) -> Result<()> {
        SqlError::check_stack()?;
        let Some(&step) = self.path.get(level) else { return self.copy(self.new) };
        let step = Text::from_datum(step).ok_or_else(|| {
            let message = format!("path element at position {} is null", level + 1);
            SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
        })?;
        match (old, as_index(step)) {
            (None, Some(index)) => self.array(Jsonb::EMPTY_ARRAY, index.max(0), level),
            (None, None) => self.object(Jsonb::EMPTY_OBJECT, step, level),
            (Some(old), _) if old.kind() == Kind::Object => self.object(old, step, level),
            (Some(old), Some(index)) if old.kind() == Kind::Array => self.array(old, index, level),
            (Some(old), None) if old.kind() == Kind::Array => {
                let (position, step) = (level + 1, as_str(step));
                let message =
                    format!("path element at position {position} is not an integer: \"{step}\"");
                Err(SqlError::new(SqlState::INVALID_TEXT_REPRESENTATION, message))
            }
            _ if self.how == Edit::Assign => Err(existing_key().with_detail(
                "The path assumes key is a composite object, but it is a scalar value.",
            )),
            (Some(old), _) => self.copy(old),
        }
    }

    fn is_last(&self, level: usize) -> bool {
        level + 1 == self.path.len()
    }

    /// Whether there will be a member at this step.
    fn keeps(&self, exists: bool, level: usize) -> bool {
        match self.how {
            Edit::Delete => exists && !self.is_last(level),
            Edit::Replace => exists,
            Edit::Set | Edit::Insert { .. } => exists || self.is_last(level),
            Edit::Assign => true,
        }
    }

    fn object(&mut self, object: Jsonb<'_>, key: &[u8], level: usize) -> Result<()> {
        let old = object.field(key);
        if old.is_some() && self.is_last(level) && matches!(self.how, Edit::Insert { .. }) {
            return Err(
                existing_key().with_hint("Try using the function jsonb_set to replace key value.")
            );
        }
        self.builder.push(Event::OpenObject)?;
        for (name, value) in object.members().filter(|&(name, _)| name != key) {
            self.builder.push(Event::Key(name))?;
            self.copy(value)?;
        }
        if self.keeps(old.is_some(), level) {
            self.builder.push(Event::Key(key))?;
            self.descend(old, level + 1)?;
        }
        self.builder.push(Event::Close)
    }

    fn array(&mut self, array: Jsonb<'_>, index: i64, level: usize) -> Result<()> {
        let count = array.count() as i64;
        if index < -count && self.how == Edit::Assign {
            let message =
                format!("path element at position {} is out of range: {index}", level + 1);
            return Err(SqlError::invalid_parameter(message));
        }
        let index = if index < 0 { index + count } else { index };
        // The elements from `start` to `end`, one or none, give way.
        let (start, end) = match self.how {
            Edit::Insert { is_after } if self.is_last(level) => {
                (index + i64::from(is_after), index + i64::from(is_after))
            }
            _ => (index, index + 1),
        };
        let [start, end] = [start, end].map(|position| position.clamp(0, count) as usize);
        let old = (start < end).then(|| array.member(start).1);
        self.builder.push(Event::OpenArray)?;
        array.elements().take(start).try_for_each(|element| self.copy(element))?;
        if self.how == Edit::Assign {
            (count..index).try_for_each(|_| self.builder.push(Event::Null))?;
        }
        if self.keeps(old.is_some(), level) {
            self.descend(old, level + 1)?;
        }
        array.elements().skip(end).try_for_each(|element| self.copy(element))?;
        self.builder.push(Event::Close)
    }
}
