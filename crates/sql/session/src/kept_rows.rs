//! An Execute with a limit on rows, for a statement that cannot stop halfway: FETCH, EXECUTE or
//! SHOW. It runs to its end, and its portal keeps the rows.

use crate::backend::{Backend, Outcome};
use crate::handles::Source;
use crate::prepared::{Command, Prepared};
use crate::results::Shape;
use crate::{Client, Session};
use std::cell::RefCell;
use std::sync::Arc;
use unlatch_binder::Destination;
use unlatch_executor::{Pooled, RowSpool};
use unlatch_types::{Bump, Result};

pub struct KeptRows {
    pub statement: Arc<Prepared>,
    rows: RefCell<Pooled<RowSpool>>,
    tag: &'static str,
    is_counted: bool,
}

impl Session {
    #[inline(never)]
    pub(crate) fn run_limited(
        &mut self,
        at: usize,
        max_rows: u64,
        client: &mut dyn Client,
    ) -> Result<Outcome> {
        let statement = self.handles.statement_of(&self.handles[at].source);
        let cannot_stop = match &statement.command {
            Command::Redirected(it) => matches!(it.destination, Destination::Execute(_)),
            command => matches!(command, Command::Utility(_)),
        };
        let has_run = self.handles[at].execution.borrow().is_none();
        if !cannot_stop || statement.columns.is_none() || has_run {
            return self.run_portal(at, max_rows, client);
        }
        let statement = statement.clone();
        self.core.nesting.captured = Some(Pooled::default());
        let outcome = self.run_portal(at, u64::MAX, client);
        let rows = self.core.nesting.captured.take().unwrap_or_default().into();
        let (tag, is_counted) = match outcome? {
            Outcome::Complete { tag, rows } => (tag, rows.is_some()),
            other => return Ok(other),
        };
        self.handles[at].source =
            Source::Kept(KeptRows { statement, rows, tag, is_counted }.into());
        self.run_portal(at, max_rows, client)
    }

    /// `None` if the portal keeps no rows.
    pub(crate) fn send_kept_rows(
        &mut self,
        at: usize,
        max_rows: u64,
        client: &mut dyn Client,
    ) -> Result<Option<Outcome>> {
        let Self { core, handles } = self;
        let portal = &handles[at];
        let Source::Kept(kept) = &portal.source else { return Ok(None) };
        let (mut rows, mut arena) = (kept.rows.borrow_mut(), Pooled::<Bump>::default());
        let count = max_rows.min(rows.len() as u64 - portal.sent);
        let shape = Shape::of(&kept.statement, &portal.formats);
        let mut backend = Backend { core, client, handles, shape };
        for row in portal.sent..portal.sent + count {
            backend.poll_interrupts()?;
            arena.reset();
            let values = rows.get(row as usize, &arena)?;
            backend.send_row(|column| values[column])?;
        }
        let outcome = match count == max_rows {
            true => Outcome::Suspended,
            false => Outcome::Complete { tag: kept.tag, rows: kept.is_counted.then_some(count) },
        };
        drop(rows);
        handles[at].sent += count;
        Ok(Some(outcome))
    }
}
