//! DECLARE, FETCH and MOVE.

use crate::binder::Binder;
use crate::error::required;
use crate::{CursorOptions, Destination, Movement, Statement, Utility, lock_clause_name};
use pg_raw_parse::nodes::{DeclareCursorStmt, FetchStmt};
use pg_raw_parse::raw::FetchDirection::*;
use unlatch_types::{Result, SqlError, SqlState};

const BINARY: i32 = 0x01;
const SCROLL: i32 = 0x02;
const NO_SCROLL: i32 = 0x04;
const INSENSITIVE: i32 = 0x08;
const ASENSITIVE: i32 = 0x10;
const HOLD: i32 = 0x20;

impl Binder<'_> {
    pub(crate) fn declare(&mut self, declare: &DeclareCursorStmt) -> Result<Statement> {
        let has = |options| declare.options & options == options;
        for (pair, names) in [
            (SCROLL | NO_SCROLL, "SCROLL and NO SCROLL"),
            (INSENSITIVE | ASENSITIVE, "ASENSITIVE and INSENSITIVE"),
        ] {
            if has(pair) {
                let message = format!("cannot specify both {names}");
                return Err(SqlError::new(SqlState::INVALID_CURSOR_DEFINITION, message));
            }
        }
        self.destination = Some(Destination::Cursor(CursorOptions {
            name: required(declare.portalname())?.to_owned(),
            is_binary: has(BINARY),
            scrolls: (has(SCROLL) || has(NO_SCROLL)).then_some(has(SCROLL)),
            is_held: has(HOLD),
            tables: Vec::new(),
        }));
        match self.any_statement(declare.query())? {
            Statement::WithChanges(_) => {
                let message = "DECLARE CURSOR must not contain data-modifying statements in WITH";
                Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message))
            }
            Statement::Select(mut query) => {
                if let Some(lock) = query.locks.first() {
                    check_lockable(declare.options, lock_clause_name(lock.mode))?;
                }
                if let Some(Destination::Cursor(options)) = &mut self.destination {
                    options.tables = query.identify_rows();
                }
                Ok(Statement::Select(query))
            }
            other => Ok(other),
        }
    }
}

fn check_lockable(options: i32, clause: &str) -> Result<()> {
    let (state, kind) = match options {
        _ if options & HOLD != 0 => (SqlState::FEATURE_NOT_SUPPORTED, "CURSOR WITH HOLD"),
        _ if options & SCROLL != 0 => (SqlState::FEATURE_NOT_SUPPORTED, "SCROLL CURSOR"),
        _ if options & INSENSITIVE != 0 => {
            (SqlState::INVALID_CURSOR_DEFINITION, "INSENSITIVE CURSOR")
        }
        _ => return Ok(()),
    };
    Err(SqlError::new(state, format!("DECLARE {kind} ... {clause} is not supported")))
}

pub(super) fn fetch(fetch: &FetchStmt) -> Result<Utility> {
    let movement = match fetch.direction {
        FETCH_FORWARD => Movement::Over(fetch.how_many),
        FETCH_BACKWARD => Movement::Over(-fetch.how_many),
        FETCH_ABSOLUTE => Movement::Absolute(fetch.how_many),
        _ => Movement::Relative(fetch.how_many),
    };
    let cursor = required(fetch.portalname())?.to_owned();
    Ok(Utility::Fetch { cursor, movement, sends_rows: !fetch.ismove })
}
