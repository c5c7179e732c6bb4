//! The sampled history of waits, which PostgreSQL does not have.

use crate::Columns;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use crate::value::Value;
use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use unlatch_base::Event;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_catalog::{Catalog, Relation};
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
    known: Rc<RefCell<Known>>,
}

/// What one reading of the view has looked up, by database. A hot row is in many samples.
#[derive(Default)]
struct Known {
    catalogs: HashMap<unlatch_types::Oid, Arc<Catalog>>,
    keys: HashMap<(unlatch_types::Oid, Target), Option<String>>,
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
        let known = Rc::<RefCell<_>>::default();
        Ok(samples.into_iter().map(move |sample| Self { sample, known: known.clone() }))
    }

    /// One of the names of the relation that was waited for.
    fn name(&self, scope: &Scope<'_>, of: fn(Relation<'_>) -> &str) -> Result<Value> {
        let (database, mut known) = (self.sample.database, self.known.borrow_mut());
        let Some(target) = self.sample.target else { return Ok(Value::NULL) };
        let catalog = match known.catalogs.entry(database) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(scope.ask(|host| host.catalog_of(database))?),
        };
        Ok(catalog.relation(target.relation).map(of).into())
    }

    fn key(&self, scope: &Scope<'_>) -> Result<Value> {
        let (database, mut known) = (self.sample.database, self.known.borrow_mut());
        let Some(target) = self.sample.target else { return Ok(Value::NULL) };
        let key = match known.keys.entry((database, target)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(scope.ask(|host| host.row_key(database, target))??)
            }
        };
        Ok(key.as_ref().into())
    }

    fn query(&self, scope: &Scope<'_>) -> Result<Value> {
        let text = scope.ask(|host| host.monitor().history.text(self.sample.statement()))?;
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
                schemaname: row.name(scope, |it| &it.table().schema_name)?,
                relname: row.name(scope, |it| it.name())?,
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
