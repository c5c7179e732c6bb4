//! The sampled history of waits, which PostgreSQL does not have.

use crate::Columns;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use unlatch_base::Event;
use unlatch_catalog::Relation;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_monitor::{Sample, Target};
use unlatch_types::Type::{Float8, Int4, Int8, Name, Oid, Text, Tid, TimestampTz};
use unlatch_types::{Result, Timestamp};

/// How far back `pg_stat_recent_waits` looks.
const RECENT_MICROSECONDS: i64 = 10_000_000;
/// As in `pg_stat_activity`. Every sample repeats its statement's text.
const MAX_TEXT_BYTES: usize = 1023;

#[rustfmt::skip]
pub(crate) const COLUMNS: Columns = &[
    ("sample_time", TimestampTz), ("seconds", Float8), ("datid", Oid), ("datname", Name),
    ("pid", Int4), ("usename", Name), ("state", Text), ("wait_event_type", Text),
    ("wait_event", Text), ("query_id", Int8), ("query", Text), ("relid", Oid),
    ("schemaname", Name), ("relname", Name), ("row_ctid", Tid), ("row_key", Text),
    ("blocker_pid", Int4),
];

struct Row {
    sample: Sample,
    /// Those that this reading has looked up. A hot row is in many samples.
    keys: Rc<RefCell<HashMap<Target, Option<String>>>>,
}

impl Row {
    /// Those that the current role may see.
    fn all<'s>(
        scope: &'s Scope<'_>,
        after: Option<Timestamp>,
    ) -> Result<impl Iterator<Item = Self> + use<'s>> {
        let mut samples = scope.ask(|host| host.monitor().history.samples(after))?;
        if !scope.own_rights().acts_for(READ_ALL_STATS) {
            samples.retain(|it| scope.own_rights().acts_for(it.role));
        }
        let keys = Rc::<RefCell<_>>::default();
        Ok(samples.into_iter().map(move |sample| Self { sample, keys: keys.clone() }))
    }

    /// Only the reader's own database has names for it.
    fn own_target(&self, scope: &Scope<'_>) -> Option<Target> {
        self.sample.target.filter(|_| self.sample.database == scope.database_oid())
    }

    fn relation<'s>(&self, scope: &'s Scope<'_>) -> Option<Relation<'s>> {
        scope.relation(self.own_target(scope)?.relation)
    }

    fn key(&self, scope: &Scope<'_>) -> Result<Option<String>> {
        let Some(target) = self.own_target(scope) else { return Ok(None) };
        if let Some(known) = self.keys.borrow().get(&target) {
            return Ok(known.clone());
        }
        let key = scope.ask(|host| host.row_key(target))??;
        self.keys.borrow_mut().insert(target, key.clone());
        Ok(key)
    }

    fn query(&self, scope: &Scope<'_>) -> Result<Value> {
        let text = scope.ask(|host| host.monitor().history.text(self.sample.query_id))?;
        Ok(text.as_ref().map(|it| &it[..it.floor_char_boundary(MAX_TEXT_BYTES)]).into())
    }
}

macro_rules! history {
    ($($view:literal after $after:expr;)*) => {
        rows! {$(
            $view of SERVER by []
            |scope, _| for row in Row::all(scope, $after)? => {
                sample_time: row.sample.time,
                seconds: f64::from(row.sample.microseconds) / 1e6,
                datid: row.sample.database,
                datname: scope.database(row.sample.database).map(|it| &it.name),
                pid: row.sample.process_id,
                usename: scope.role_name(row.sample.role),
                state: row.sample.state.name(),
                wait_event_type: row.sample.event.map(Event::kind),
                wait_event: row.sample.event.map(Event::name),
                query_id: row.sample.query_id,
                query: row.query(scope)?,
                relid: row.sample.target.map(|it| it.relation),
                schemaname: row.relation(scope).map(|it| &it.table().schema_name),
                relname: row.relation(scope).map(Relation::name),
                row_ctid: row.sample.target.and_then(|it| it.row).map(|(_, id)| id),
                row_key: row.key(scope)?,
                // The id of a prepared transaction is beyond those of connections.
                blocker_pid: row.sample.blocker.map(|it| i32::try_from(it).unwrap_or(0)),
            }
        )*}
    };
}

pub(crate) const HISTORY: Sources = history! {
    "pg_stat_wait_history" after None;
    "pg_stat_recent_waits" after Some(Timestamp(Timestamp::now().0 - RECENT_MICROSECONDS));
};

pub(crate) const EVENTS: Sources = rows! {
    "pg_wait_events" of SERVER by []
    |_, _| for event in Event::ALL => {
        name: event.name(),
        description: event.description(),
        ..|column| (column == "type").then(|| event.kind().into())
    }
};
