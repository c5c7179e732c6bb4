//! The cursors that DECLARE opens.

use crate::Format;
use crate::backend::Backend;
use crate::prepared::Prepared;
use crate::results::Shape;
use crate::transaction::Block;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unlatch_binder::{CursorOptions, Movement, ROW_IDENTITY};
use unlatch_executor::{self as executor, Execution};
use unlatch_types::{Oid, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Cursors(FxHashMap<Box<str>, Cursor>);

pub struct Cursor {
    pub query: Arc<Prepared>,
    /// For the simple protocol, which cannot choose.
    pub formats: &'static [Format],
    /// `None` while it runs, and after it has failed.
    rows: Option<Box<executor::Cursor>>,
    is_held: bool,
    /// As in [`CursorOptions::tables`].
    tables: Vec<Oid>,
    scrolls: bool,
    declared: unlatch_types::Timestamp,
    /// The latest savepoint's number when it was opened. `None` once that transaction has committed.
    savepoint: Option<u64>,
}

impl Cursors {
    pub fn get(&self, name: &str) -> Option<&Cursor> {
        self.0.get(name)
    }

    #[inline]
    pub fn check_free(&self, name: &str) -> Result<()> {
        if !self.0.is_empty() && self.0.contains_key(name) { Err(duplicate(name)) } else { Ok(()) }
    }

    /// False if there is no such cursor.
    pub fn close(&mut self, name: &str) -> bool {
        self.0.remove(name).is_some()
    }

    pub fn describe(&self) -> Vec<unlatch_sysviews::Statement> {
        let all = self.0.iter().map(|(name, cursor)| unlatch_sysviews::Statement {
            name: name.to_string(),
            text: cursor.query.text.to_string(),
            is_held: cursor.is_held,
            is_binary: !cursor.formats.is_empty(),
            scrolls: cursor.scrolls,
            created: Some(cursor.declared),
            ..Default::default()
        });
        all.collect()
    }

    pub fn close_all(&mut self) {
        self.0.clear();
    }

    pub fn close_since(&mut self, savepoint: u64) {
        self.0.retain(|_, cursor| cursor.savepoint < Some(savepoint));
    }

    pub fn end_transaction(&mut self, is_committed: bool) {
        self.0.retain(|_, cursor| {
            cursor.savepoint.take().is_none()
                || is_committed && cursor.is_held && cursor.rows.is_some()
        });
    }

    /// The queries that still need their snapshots and tables.
    #[inline]
    pub fn unfinished(&self) -> impl Iterator<Item = &Prepared> {
        let reads = |cursor: &&Cursor| cursor.rows.as_ref().is_some_and(|rows| rows.reads_tables());
        self.0.values().filter(reads).map(|cursor| &*cursor.query)
    }
}

impl Backend<'_> {
    pub fn declare(
        &mut self,
        options: &CursorOptions,
        query: &Arc<Prepared>,
        execution: Execution,
    ) -> Result<()> {
        let CursorOptions { name, is_binary, scrolls, is_held, tables } = options;
        if !is_held && !self.core.transaction.is_in_block() {
            return Err(crate::transaction::only_in_blocks("DECLARE CURSOR"));
        }
        self.core.cursors.check_free(name)?;
        if self.handles.find_portal(name).is_ok() {
            return Err(duplicate(name));
        }
        let (shown, hidden) =
            (query.columns.as_ref().map_or(0, Vec::len), tables.len() * ROW_IDENTITY.len());
        let cursor = Cursor {
            query: query.clone(),
            formats: if *is_binary { &[Format::Binary] } else { &[] },
            rows: Some(Box::new(executor::Cursor::new(execution, shown, hidden, *scrolls))),
            is_held: *is_held,
            tables: tables.clone(),
            scrolls: *scrolls != Some(false),
            declared: self.core.statement_started,
            savepoint: Some(self.core.savepoints.latest_number),
        };
        self.core.cursors.0.insert(name.as_str().into(), cursor);
        self.core.transaction.has_loose_ends = true;
        // No COMMIT will come to do it.
        if self.core.transaction.block != Block::Explicit {
            self.materialize_held_cursors()
        } else {
            Ok(())
        }
    }

    /// Counts the rows. They are sent if `sends`, in the shape that the statement announced.
    pub fn fetch(&mut self, name: &str, movement: Movement, sends: bool) -> Result<u64> {
        if sends && let Some(cursor) = self.core.cursors.get(name) {
            Shape::check_same(self.shape, &cursor.query)?;
        }
        self.with_cursor(name, |rows, query, backend| {
            rows.fetch(movement, sends, query.plan()?, backend)
        })
    }

    /// The identity of the row of a table that a cursor is on.
    pub fn row_of_cursor(&mut self, name: &str, table: Oid) -> Result<[i64; 2]> {
        let invalid = |problem: &str| {
            SqlError::new(SqlState::INVALID_CURSOR_STATE, format!("cursor \"{name}\" {problem}"))
        };
        let row = self.with_cursor(name, |rows, _, _| rows.hidden_values())?;
        let cursor = self.core.cursors.get(name).filter(|cursor| cursor.savepoint.is_some());
        let tables = &cursor.ok_or_else(|| invalid("is held from a previous transaction"))?.tables;
        let row = row.ok_or_else(|| invalid("is not positioned on a row"))?;
        let identities = tables.iter().zip(row.as_chunks().0);
        let mut found = identities
            .filter(|&(&read, &[_, holder])| read == table || holder == i64::from(table.0));
        let table = self.core.catalog.table(table).map_or("", |table| &table.name);
        match (found.next(), found.next()) {
            (Some((_, &identity)), None) => Ok(identity),
            (None, _) => {
                Err(invalid(&format!("is not a simply updatable scan of table \"{table}\"")))
            }
            _ => Err(invalid(&format!(
                "has multiple FOR UPDATE/SHARE references to table \"{table}\""
            ))),
        }
    }

    /// Precedes a commit.
    pub fn materialize_held_cursors(&mut self) -> Result<()> {
        let is_due = |cursor: &Cursor| {
            cursor.is_held && cursor.rows.as_ref().is_some_and(|it| it.reads_tables())
        };
        let due = self.core.cursors.0.iter().filter(|(_, cursor)| is_due(cursor));
        for name in due.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.with_cursor(&name, |rows, query, backend| {
                rows.materialize(query.plan()?, backend)
            })?;
        }
        Ok(())
    }

    pub fn close_cursor(&mut self, name: &str) -> Result<()> {
        if self.core.cursors.close(name) { Ok(()) } else { Err(self.no_cursor(name)) }
    }

    fn with_cursor<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut executor::Cursor, &Prepared, &mut Self) -> Result<T>,
    ) -> Result<T> {
        let Some(cursor) = self.core.cursors.0.get_mut(name) else {
            return Err(self.no_cursor(name));
        };
        let mut rows = cursor.rows.take().ok_or_else(|| {
            let message = format!("portal \"{name}\" cannot be run");
            SqlError::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
        })?;
        let query = cursor.query.clone();
        let result = work(&mut rows, &query, self)?;
        if let Some(cursor) = self.core.cursors.0.get_mut(name) {
            cursor.rows = Some(rows);
        }
        Ok(result)
    }

    pub fn no_cursor(&self, name: &str) -> SqlError {
        if self.handles.find_portal(name).is_ok() {
            return SqlError::unsupported("using a portal of the protocol as a cursor");
        }
        SqlError::new(SqlState::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
    }
}

#[cold]
pub fn duplicate(name: &str) -> SqlError {
    SqlError::new(SqlState::DUPLICATE_CURSOR, format!("cursor \"{name}\" already exists"))
}
