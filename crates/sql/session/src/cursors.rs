//! The cursors that DECLARE opens.
//!
//! The protocol's portals share their names. One that SQL names is *adopted*: it becomes a cursor.

use crate::Format;
use crate::backend::{Backend, Outcome};
use crate::prepared::{Command, Prepared};
use crate::results::Shape;
use crate::session::Request;
use crate::transaction::Block;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unlatch_binder::{CursorOptions, Movement, ROW_IDENTITY};
use unlatch_executor::{self as executor, Execution};
use unlatch_planner::{Body, Plan};
use unlatch_types::{Oid, Result, SqlError, SqlState};

#[derive(Default)]
pub struct Cursors(FxHashMap<Box<str>, Cursor>);

pub struct Cursor {
    pub query: Arc<Prepared>,
    /// For the simple protocol, which cannot choose.
    pub formats: &'static [Format],
    /// For Execute: those that Bind chose, if it was a portal.
    pub bound_formats: Vec<Format>,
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
            text: crate::redact(&cursor.query.text).into_owned(),
            is_held: cursor.is_held,
            is_binary: !cursor.formats.is_empty(),
            scrolls: cursor.scrolls,
            created: Some(cursor.declared),
            ..Default::default()
        });
        all.collect()
    }

    /// Whether the open transaction has declared one WITH HOLD.
    pub fn has_new_held(&self) -> bool {
        self.0.values().any(|cursor| cursor.is_held && cursor.savepoint.is_some())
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
        if *is_held {
            self.core.forbid_if_restricted("create a cursor WITH HOLD")?;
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
            bound_formats: Vec::new(),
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

    /// Makes a cursor of the portal with this name, if there is one and it only reads.
    pub fn adopt_portal(&mut self, name: &str) {
        let Ok(portal) = self.handles.find_portal(name).map(|at| &self.handles[at]) else { return };
        let query = self.handles.statement_of(&portal.source);
        let only_reads = matches!(
            query.command,
            Command::Plan(Plan { body: Body::Query(_), explain: None, .. })
        );
        let may_be_running =
            portal.execution.borrow().is_none() && self.core.nesting.is_in_routine();
        if !only_reads || may_be_running || portal.is_adopted.replace(true) {
            return;
        }
        let execution = portal.execution.take().map(|mut it| std::mem::take(&mut *it));
        let columns = query.columns.as_ref().map_or(0, Vec::len);
        let rows = executor::Cursor::resume(execution, columns, portal.sent);
        let cursor = Cursor {
            query: query.clone(),
            formats: &[],
            bound_formats: portal.formats.to_vec(),
            rows: (!portal.has_failed).then(|| rows.into()),
            is_held: false,
            tables: Vec::new(),
            scrolls: false,
            declared: self.core.statement_started,
            savepoint: Some(portal.savepoint),
        };
        self.core.cursors.0.insert(name.into(), cursor);
        self.core.transaction.has_loose_ends = true;
        self.core.request.get_or_insert_with(|| Request::ForgetAdoptedPortals.into());
    }

    /// An Execute message that names a cursor.
    #[cold]
    pub fn execute_cursor(&mut self, name: &str, max_rows: u64) -> Result<Outcome> {
        self.core.transaction.admit(false)?;
        let cursor = self.core.cursors.get(name).ok_or_else(|| self.no_cursor(name))?;
        let (query, formats) = (cursor.query.clone(), cursor.bound_formats.clone());
        let Self { core, client, handles, .. } = self;
        let mut backend =
            Backend { core, client: *client, handles, shape: Shape::of(&query, &formats) };
        let rows =
            backend.fetch(name, Movement::Over(max_rows.try_into().unwrap_or(i64::MAX)), true)?;
        Ok(match rows == max_rows {
            true => Outcome::Suspended,
            false => Outcome::Complete { tag: "SELECT", rows: Some(rows) },
        })
    }

    /// The query of a cursor or a portal, with the formats of its rows in the simple protocol.
    pub fn query_of_cursor(&self, name: &str) -> Option<(&Prepared, &'static [Format])> {
        if let Some(cursor) = self.core.cursors.get(name) {
            return Some((&cursor.query, cursor.formats));
        }
        let portal = &self.handles[self.handles.find_portal(name).ok()?];
        Some((self.handles.statement_of(&portal.source), &[]))
    }

    /// Counts the rows. They are sent if `sends`, in the shape that the statement announced.
    pub fn fetch(&mut self, name: &str, movement: Movement, sends: bool) -> Result<u64> {
        self.adopt_portal(name);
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
        self.adopt_portal(name);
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
        if self.handles.find_portal(name).is_ok_and(|at| !self.handles[at].is_adopted.get()) {
            return SqlError::unsupported("using this kind of portal as a cursor");
        }
        SqlError::new(SqlState::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
    }
}

#[cold]
pub fn duplicate(name: &str) -> SqlError {
    SqlError::new(SqlState::DUPLICATE_CURSOR, format!("cursor \"{name}\" already exists"))
}
