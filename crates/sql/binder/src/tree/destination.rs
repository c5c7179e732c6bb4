//! The statements that wrap a query, and send its rows somewhere else than to the client.

use super::CopyOptions;

#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    /// COPY TO.
    Copy(CopyOptions),
    /// DECLARE.
    Cursor(CursorOptions),
    /// EXECUTE of the statement with this name. The query's one row holds the arguments.
    Execute(String),
    Call(crate::ProcedureCall),
}

#[derive(Debug, Clone, PartialEq)]
pub struct CursorOptions {
    pub name: String,
    pub is_binary: bool,
    /// `None` if neither SCROLL nor NO SCROLL is stated.
    pub scrolls: Option<bool>,
    pub is_held: bool,
    /// The tables for each of which the query's rows end in the columns of [`ROW_IDENTITY`](crate::ROW_IDENTITY).
    pub tables: Vec<unlatch_types::Oid>,
}

/// Where FETCH or MOVE takes a cursor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Movement {
    /// Over so many rows, each of which counts. Backward if negative.
    Over(i64),
    /// To the row so far from the current one.
    Relative(i64),
    /// To the row with this number, counted from the end if negative.
    Absolute(i64),
}
