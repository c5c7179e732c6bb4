//! Errors that point into the statement.
//!
//! While a statement is bound, an error's position counts bytes, as the parser's locations do.
//! [`in_characters`] converts it on the way out.

use crate::Location;
use unlatch_types::{Result, SqlError, SqlState};

pub(crate) trait At {
    fn at(self, location: Location) -> Self;
}

impl At for SqlError {
    fn at(self, location: Location) -> Self {
        match location.offset() {
            Some(offset) => self.with_position(offset as u32 + 1),
            None => self,
        }
    }
}

impl<T> At for Result<T> {
    fn at(self, location: Location) -> Self {
        self.map_err(|error| error.at(location))
    }
}

pub(crate) fn in_characters(mut error: SqlError, text: &str) -> SqlError {
    let before = error.position.and_then(|position| text.get(..position as usize - 1));
    error.position = before.map(|before| before.chars().count() as u32 + 1);
    error
}

pub(crate) fn syntax_error(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::SYNTAX_ERROR, message)
}

/// Fails on the first of these features that the statement uses.
pub(crate) fn refuse<const N: usize>(features: [(bool, &str); N]) -> Result<()> {
    match features.into_iter().find(|&(used, _)| used) {
        Some((_, feature)) => Err(SqlError::unsupported(feature)),
        None => Ok(()),
    }
}

/// For a part of the parser's tree that the grammar always provides.
pub(crate) fn required<T>(part: Option<T>) -> Result<T> {
    part.ok_or_else(malformed)
}

pub(crate) fn malformed() -> SqlError {
    SqlError::internal("the parser returned an unexpected tree")
}
