//! The position and SQLSTATE of a parser error, which the parser's safe interface leaves out.
#![allow(unsafe_code)]

use pg_raw_parse::{Error, raw};
use std::ffi::CString;
use unlatch_types::{SqlError, SqlState};

/// Phrases of the parser's errors that are not 42601.
const STATES: &[(&str, SqlState)] = &[
    ("invalid byte sequence", SqlState::CHARACTER_NOT_IN_REPERTOIRE),
    ("provided more than once", SqlState::DUPLICATE_OBJECT),
    ("constraints cannot be", SqlState::FEATURE_NOT_SUPPORTED),
    ("implemented", SqlState::FEATURE_NOT_SUPPORTED),
    ("is no longer supported", SqlState::FEATURE_NOT_SUPPORTED),
    ("TRIGGER is not supported", SqlState::FEATURE_NOT_SUPPORTED),
    ("supported on recursive views", SqlState::FEATURE_NOT_SUPPORTED),
    ("is only supported for", SqlState::FEATURE_NOT_SUPPORTED),
    ("only string constants are supported", SqlState::FEATURE_NOT_SUPPORTED),
    ("cannot include schema elements", SqlState::FEATURE_NOT_SUPPORTED),
    ("cannot have output arguments", SqlState::FEATURE_NOT_SUPPORTED),
    ("with a VARIADIC direct argument", SqlState::FEATURE_NOT_SUPPORTED),
    ("database cannot be changed", SqlState::FEATURE_NOT_SUPPORTED),
    ("column number must be", SqlState::INVALID_PARAMETER_VALUE),
    ("precision for type float", SqlState::INVALID_PARAMETER_VALUE),
    ("unrecognized JSON encoding", SqlState::INVALID_PARAMETER_VALUE),
    ("unrecognized partitioning", SqlState::INVALID_PARAMETER_VALUE),
    ("role name", SqlState::RESERVED_NAME),
    ("frame start", SqlState::WINDOWING_ERROR),
    ("frame end", SqlState::WINDOWING_ERROR),
];

pub(super) fn describe(text: &str, error: &Error) -> SqlError {
    let Error::Parse(error) = error else {
        let message = "invalid byte sequence for encoding \"UTF8\": 0x00";
        return SqlError::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message);
    };
    let message = error.to_string();
    // What follows a quotation mark is the client's text.
    let own_words = message.split('"').next().unwrap_or_default();
    let position = position(text);
    let state = match STATES.iter().find(|(phrase, _)| own_words.contains(phrase)) {
        Some(&(_, state)) => state,
        None if message == "invalid Unicode escape" && !is_in_unicode_literal(text, position) => {
            SqlState::INVALID_ESCAPE_SEQUENCE
        }
        None => SqlState::SYNTAX_ERROR,
    };
    let mut error = SqlError::new(state, message);
    error.position = position;
    error
}

/// Whether a position is in `U&'...'`, whose bad escapes are reported otherwise than those of `E'...'`.
fn is_in_unicode_literal(text: &str, position: Option<u32>) -> bool {
    let before: String = text.chars().take(position.unwrap_or(0) as usize).collect();
    before.replace("''", "").rsplit_once(['\'', '"']).is_some_and(|(head, _)| head.ends_with('&'))
}

/// Parses `text` again, to learn at which character it fails.
fn position(text: &str) -> Option<u32> {
    let text = CString::new(text).ok()?;
    // SAFETY: the first parse has initialised the library on this thread. The parser catches its
    // own errors, so no jump crosses a Rust frame. It allocates in a context that is ours alone,
    // and that is no longer current when it is deleted. The error and the warnings are from
    // `malloc`, belong to the caller, and are freed once.
    let position = unsafe {
        let context = raw::AllocSetContextCreateInternal(
            std::ptr::null_mut(),
            c"error position".as_ptr(),
            raw::ALLOCSET_DEFAULT_MINSIZE as _,
            raw::ALLOCSET_DEFAULT_INITSIZE as _,
            raw::ALLOCSET_DEFAULT_MAXSIZE as _,
        );
        let previous = raw::MemoryContextSwitchTo(context);
        let mode = raw::PgQueryParseMode::PG_QUERY_PARSE_DEFAULT;
        let result = raw::pg_query_raw_parse(text.as_ptr(), mode as _);
        raw::MemoryContextSwitchTo(previous);
        raw::MemoryContextDelete(context);
        libc::free(result.stderr_buffer.cast());
        let position = result.error.as_ref()?.cursorpos;
        raw::pg_query_free_error(result.error);
        position
    };
    u32::try_from(position).ok().filter(|&position| position > 0)
}

#[cfg(test)]
mod tests {
    use crate::parse;
    use unlatch_types::SqlState;

    fn failure(text: &str) -> (SqlState, Option<u32>) {
        let error = parse(text).err().unwrap();
        (error.state, error.position)
    }

    #[test]
    fn positions_count_characters() {
        assert_eq!(failure("select 'äö' frm from"), (SqlState::SYNTAX_ERROR, Some(21)));
    }

    #[test]
    fn the_state_follows_the_parsers_words_alone() {
        assert_eq!(failure("select 1::float(0)"), (SqlState::INVALID_PARAMETER_VALUE, Some(17)));
        assert_eq!(failure("implemented"), (SqlState::SYNTAX_ERROR, Some(1)));
    }
}
